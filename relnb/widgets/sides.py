"""Pickers for the two sides of a relation."""

from collections.abc import Callable, Iterable

from relnb.errors import SettingError
from relnb.model.declarations import Columns, Relation, Table
from relnb.widgets.controls import Notice, Widget, column, offer, picker, row, set_visible


class _Side:
    """A table, and as many of its columns as the relation has."""

    def __init__(self, table: str, column_label: str) -> None:
        self.table = picker(table)
        self._options: Columns = ()
        self._label = column_label
        self._pickers: list[Widget] = []
        self.widget = column(classes="side")

    @property
    def columns(self) -> list[str | None]:
        return [choice.value for choice in self._pickers]

    def resize(self, count: int) -> None:
        self._pickers += [picker(self._label) for _ in range(count - len(self._pickers))]
        del self._pickers[count:]
        self.widget.children = [self.table, *self._pickers]
        self.offer_columns(self._options)

    def choose(self, columns: Columns) -> None:
        for choice, name in zip(self._pickers, columns, strict=False):
            choice.value = name if name in choice.options else None

    def offer_columns(self, options: Columns) -> None:
        self._options = options
        for choice in self._pickers:
            offer(choice, options)


class Sides:
    """`describe` is asked only for a table that is picked."""

    def __init__(self, describe: Callable[[str], Table], notice: Notice) -> None:
        self._describe = describe
        self._own = own = _Side("Table", "Column")
        self._ref = ref = _Side("Refers to table", "Refers to column")
        more = notice.button("Add Column", lambda: self._resize(len(own.columns) + 1))
        self._fewer = notice.button("Remove Column", lambda: self._resize(len(own.columns) - 1))
        self.buttons = more, self._fewer
        self.widget = row(own.widget, ref.widget, classes="cards")
        notice.watch(own.table, lambda: self._offer_columns(own))
        notice.watch(ref.table, self._suggest_key)
        self._resize(1)

    def offer(self, names: Iterable[str]) -> None:
        options = sorted(names, key=str.casefold)
        for side in (self._own, self._ref):
            offer(side.table, options)
            self._offer_columns(side)

    def start_from(self, table: str) -> None:
        self._own.table.value = table

    def fill(self, relation: Relation) -> None:
        self._own.table.value, self._ref.table.value = relation.table, relation.ref_table
        self._resize(len(relation.columns))
        self._own.choose(relation.columns)
        self._ref.choose(relation.ref_columns)

    def chosen(self) -> tuple[str, list[str], str, list[str]]:
        own, ref = list(filter(None, self._own.columns)), list(filter(None, self._ref.columns))
        if not len(own) == len(ref) == len(self._own.columns):
            raise SettingError("Choose both tables and all their columns.")
        return self._own.table.value, own, self._ref.table.value, ref

    def _offer_columns(self, side: _Side) -> Columns:
        """Returns the table's key."""
        table = self._describe(side.table.value) if side.table.value else Table(name="")
        side.offer_columns(table.columns)
        return table.key

    def _suggest_key(self) -> None:
        if key := self._offer_columns(self._ref):
            self._resize(len(key))
            self._ref.choose(key)

    def _resize(self, count: int) -> None:
        self._own.resize(max(1, count))
        self._ref.resize(max(1, count))
        set_visible(self._fewer, count > 1)
