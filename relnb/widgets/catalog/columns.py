"""The page that edits the columns of a table."""

from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from relnb.catalog.column_types import TYPES
from relnb.catalog.definitions import Function
from relnb.widgets.controls import (
    Binding,
    Notice,
    column,
    offer,
    picker,
    row,
    set_visible,
    switch,
    text_field,
)
from relnb.widgets.grid import Column, Grid

if TYPE_CHECKING:
    from relnb.catalog import Catalog

_COLUMNS = [
    Column("Name"),
    Column("Label"),
    Column("Type", "choice"),
    Column("Function", "choice"),
    Column("Included", "choice"),
]


class ColumnsPage:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._table = catalog, ""
        self._rows: dict[str, dict[str, Any]] = {}
        self._notice = notice = Notice()
        self._grid = Grid("columns", _COLUMNS, pick="one")
        self._type = picker("Type", options=list(TYPES))
        controls = {
            "include": switch("Include"),
            "label": text_field("Label", continuous_update=False),
            "type": self._type,
            "function": picker("Function", options=get_args(Function)),
        }
        self._bindings = [
            Binding(control, partial(self._get, choice), partial(self._set, choice), notice)
            for choice, control in controls.items()
        ]
        self._form = row(*controls.values())
        update = notice.button("Update Columns", self._update, icon="refresh")
        self.widget = column(self._grid, row(update, self._form), notice.widget)
        notice.watch(self._grid, self._fill, "selected")

    def show(self, table: str) -> None:
        if table != self._table:
            self._table, self._grid.selected = table, None
            self._notice.say("")
        self._rows = {}
        with self._notice.catching():
            self._rows = {r["name"]: r for r in self._catalog.columns(table).iter_rows(named=True)}
        self._grid.show(
            {
                name: [name, r["label"], r["type"], r["function"], "Yes" if r["include"] else "No"]
                for name, r in self._rows.items()
            }
        )
        offer(
            self._type, dict.fromkeys([*TYPES, *(r["type"] or "null" for r in self._rows.values())])
        )
        self._fill()

    def _fill(self) -> None:
        set_visible(self._form, self._grid.selected in self._rows)
        for binding in self._bindings if self._grid.selected in self._rows else ():
            binding.refresh()

    def _get(self, choice: str) -> object:
        return self._rows[self._grid.selected or ""][choice]

    def _set(self, choice: str, value: object) -> None:
        name = self._grid.selected
        if name and value is not None:
            is_default = value in (True, "") or (choice, value) == ("label", name)
            self._catalog.set_column(self._table, name, **{choice: None if is_default else value})

    def _update(self) -> None:
        changes = self._catalog.update_columns(self._table)
        parts = [
            f"{what}: {', '.join(names)}."
            for what, names in (("Added", changes.added), ("Removed", changes.removed))
            if names
        ]
        self._notice.say(" ".join(parts) or "The sources have the same columns.")
