"""The form for a vendor's statement that a relation exists."""

from typing import TYPE_CHECKING

import ipywidgets as widgets

from relnb.errors import SettingError
from relnb.model.declarations import Columns, Relation, Table
from relnb.widgets.controls import (
    Notice,
    Widget,
    column,
    heading,
    make,
    offer,
    picker,
    row,
    set_visible,
    text_field,
)
from relnb.widgets.snapshot import Snapshot

if TYPE_CHECKING:
    from relnb.analysis import Analysis


class _Side:
    """A table, and as many of its columns as the relation has."""

    def __init__(self, table: str, column_label: str) -> None:
        self.table = picker(table)
        self.tables: dict[str, Table] = {}
        self._label = column_label
        self._pickers: list[Widget] = []
        self.widget = column(classes="side")
        self.table.observe(lambda _: self._offer_columns(), "value")

    @property
    def columns(self) -> list[str | None]:
        return [choice.value for choice in self._pickers]

    def resize(self, count: int) -> None:
        self._pickers += [picker(self._label) for _ in range(count - len(self._pickers))]
        del self._pickers[count:]
        self.widget.children = [self.table, *self._pickers]
        self._offer_columns()

    def choose(self, columns: Columns) -> None:
        for choice, name in zip(self._pickers, columns, strict=False):
            choice.value = name if name in choice.options else None

    def _offer_columns(self) -> None:
        table = self.tables.get(self.table.value)
        for choice in self._pickers:
            offer(choice, table.columns if table else ())


class StatementForm:
    def __init__(self, analysis: "Analysis") -> None:
        self._analysis = analysis
        self._notice = notice = Notice()
        self._own = _Side("Table", "Column")
        self._ref = _Side("Refers to table", "Refers to column")
        self._link = text_field("Link", placeholder="https://… in the vendor's documentation")
        self._quote = make(
            widgets.Textarea, "field", description="Quote", placeholder="The words that state it"
        )
        self._add = notice.button("Add Statement", self._add_statement, button_style="primary")
        more = notice.button("Add Column", lambda: self._resize(len(self._own.columns) + 1))
        self._fewer = notice.button(
            "Remove Column", lambda: self._resize(len(self._own.columns) - 1)
        )
        notice.watch(self._ref.table, self._suggest_key)
        self._resize(1)
        self.widget = column(
            heading("Add a statement", "A link and a quote make a relation a stated key."),
            row(self._own.widget, self._ref.widget, classes="cards"),
            self._link,
            self._quote,
            row(self._add, more, self._fewer),
            notice.widget,
            classes="card",
        )

    def refresh(self, snapshot: Snapshot) -> None:
        self._add.disabled = snapshot.reading
        for side in (self._own, self._ref):
            side.tables = self._analysis.declarations.tables
            offer(side.table, sorted(side.tables, key=str.casefold))

    def fill(self, candidate: Relation) -> None:
        """Start a statement that promotes a candidate."""
        self._own.table.value, self._ref.table.value = candidate.table, candidate.ref_table
        self._resize(len(candidate.columns))
        self._own.choose(candidate.columns)
        self._ref.choose(candidate.ref_columns)
        self._notice.say("Give the link and the quote that state this relation.", "neutral")
        self._link.focus()

    def _resize(self, count: int) -> None:
        self._own.resize(max(1, count))
        self._ref.resize(max(1, count))
        set_visible(self._fewer, count > 1)

    def _suggest_key(self) -> None:
        table = self._ref.tables.get(self._ref.table.value)
        if table and table.key:
            self._resize(len(table.key))
            self._ref.choose(table.key)

    def _add_statement(self) -> None:
        own, ref = list(filter(None, self._own.columns)), list(filter(None, self._ref.columns))
        if not len(own) == len(ref) == len(self._own.columns):
            raise SettingError("Choose both tables and all their columns.")
        link, quote = self._link.value.strip(), self._quote.value.strip()
        if not (link and quote):
            raise SettingError("A statement needs both a link and a quote.")
        self._analysis.add_statement(
            self._own.table.value, own, self._ref.table.value, ref, link=link, quote=quote
        )
        self._link.value = self._quote.value = ""
        self._notice.say("Added the statement. Result shows its verdict once it is read.")
