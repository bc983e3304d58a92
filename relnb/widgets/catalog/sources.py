"""The page that adds tables, and edits where their rows come from."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets

from relnb.catalog.definitions import ORIGIN_ENTRIES, Origin
from relnb.catalog.editing import sources_of
from relnb.errors import SettingError
from relnb.widgets.controls import (
    Binding,
    Notice,
    column,
    heading,
    make,
    picker,
    row,
    set_visible,
    switch,
    text_area,
    text_field,
)
from relnb.widgets.grid import Column, Grid

if TYPE_CHECKING:
    from relnb.catalog import Catalog

_KINDS = {"A file": "file", "A query": "query", "A table of the source": "table"}
_FIELDS = {
    "file": ("File", "2026.csv, or orders-*.csv"),
    "table": ("Source table", ""),
    "query": ("Query", "SELECT …"),
    "update_query": ("Update query", "SELECT … WHERE changed > ?"),
    "sheet": ("Sheet", "the first"),
    "encoding": ("Character set", "as detected"),
    "thousands": ("Thousands", "none"),
    "date_format": ("Date format", "%d-%m-%Y"),
    "update_file": ("Update file", ""),
    "update_sheet": ("Update sheet", ""),
    "fetch_size": ("Fetch size", "rows at a time"),
    "connection": ("Connection", "where there are several"),
}
_WIDE = ("file", "table", "query", "update_query")


def source_words(origin: Origin) -> str:
    """A query's text may quote values, so a list names only its kind."""
    return origin.file or origin.table or "a query"


class SourcesPage:
    def __init__(self, catalog: Catalog, select: Callable[[str | None], None]) -> None:
        self._catalog, self._select = catalog, select
        self._table: str | None = None
        self._password = ""
        self._notice = notice = Notice()
        columns = [Column("Source"), Column("Sheet"), Column("Changes from")]
        self._grid = Grid("sources", columns, pick="one", height=5)
        self._name = text_field("Table", placeholder="a new name makes a new table")
        self._kind = picker("Rows from", options=list(_KINDS.items()))
        self._fields = {
            entry: (text_area if "query" in entry else text_field)(label, placeholder=hint)
            for entry, (label, hint) in _FIELDS.items()
        }
        self._secret = make(
            widgets.Password, "field", description="Password", continuous_update=False
        )
        staged = switch("Staged on disk")
        self._staged = Binding(staged, self._is_staged, self._set_staged, notice)
        self._of_table = column(
            self._grid, row(staged, notice.button("Remove Table", self._remove), classes="toolbar")
        )
        self._of_source = row(
            notice.button("Change Source", self._change), notice.button("Remove Source", self._drop)
        )
        self._asked_to_remove: str | None = None
        narrow = [field for entry, field in self._fields.items() if entry not in _WIDE]
        form = column(
            heading("Add a source", "Several sources make one table, matched by column name."),
            make(widgets.HBox, "pairs", children=[self._name, self._kind]),
            *(self._fields[entry] for entry in _WIDE),
            make(widgets.HBox, "pairs", children=[*narrow, self._secret]),
            row(notice.button("Add Source", self._add, button_style="primary"), self._of_source),
            classes="card",
        )
        self.widget = column(self._of_table, notice.widget, form)
        notice.watch(self._kind, self._show_fields)
        notice.watch(self._grid, self._fill, "selected")
        notice.watch(self._secret, self._take_password)
        self._show_fields()

    def show(self, table: str | None) -> None:
        if table != self._table:
            self._table, self._name.value, self._grid.selected = table, table or "", None
        origins = self._catalog.definition(table).origins if table else ()
        self._grid.show(
            {
                str(place): [source_words(o), o.sheet, source_words(o.update) if o.update else None]
                for place, o in enumerate(origins)
            }
        )
        self._staged.refresh()
        set_visible(self._of_table, table)
        set_visible(self._of_source, self._grid.selected)

    def _show_fields(self) -> None:
        for entry, field in self._fields.items():
            set_visible(field, entry in ORIGIN_ENTRIES[self._kind.value])
        set_visible(self._secret, self._kind.value == "file")

    def _fill(self) -> None:
        source = self._sources()[int(self._grid.selected)] if self._grid.selected else {}
        self._kind.value = next((kind for kind in _KINDS.values() if kind in source), "file")
        for entry, field in self._fields.items():
            field.value = str(source.get(entry, ""))
        set_visible(self._of_source, self._grid.selected)

    def _take_password(self) -> None:
        """At once, since a notebook may be saved with the state of its widgets."""
        if self._secret.value:
            self._password, self._secret.value = self._secret.value, ""
            self._secret.placeholder = "kept until the kernel ends"

    def _entered(self) -> dict[str, Any]:
        kind = self._kind.value
        source: dict[str, Any] = {
            entry: field.value if entry == "thousands" else field.value.strip()
            for entry, field in self._fields.items()
            if entry in ORIGIN_ENTRIES[kind]
        }
        if not source[kind]:
            raise SettingError(f"Fill in {_FIELDS[kind][0]} first.")
        if source.get("fetch_size", "").isdecimal():
            source["fetch_size"] = int(source["fetch_size"])
        if self._password and kind == "file":
            self._catalog.passwords[source["file"]] = self._password
            self._password = self._secret.placeholder = ""
        return {entry: value for entry, value in source.items() if value != ""}

    def _add(self) -> None:
        name = self._name.value.strip()
        self._catalog.add_source(name, **self._entered())
        self._select(self._catalog.definition(name).name)
        self._grid.selected = None
        self._fill()

    def _change(self) -> None:
        sources, place = self._sources(), int(self._grid.selected or 0)
        allowed = ORIGIN_ENTRIES[self._kind.value]
        kept = {
            e: value for e, value in sources[place].items() if e in allowed and e not in _FIELDS
        }
        sources[place] = self._entered() | kept
        self._catalog.define(self._table or "", sources=sources)

    def _drop(self) -> None:
        sources = self._sources()
        del sources[int(self._grid.selected or 0)]
        if not sources:
            raise SettingError("A table needs a source. Change this one, or remove the table.")
        self._grid.selected = None
        self._catalog.define(self._table or "", sources=sources)

    def _remove(self) -> None:
        name = self._table or ""
        if self._is_staged() and self._asked_to_remove != name:
            self._asked_to_remove = name
            self._notice.say(f"This deletes the staged rows of {name}. Click again.", "warning")
            return
        self._asked_to_remove = None
        gone = "; ".join(self._catalog.remove(name))
        self._notice.say(f"Removed {name}" + (f", and with it {gone}." if gone else "."))

    def _sources(self) -> list[dict[str, Any]]:
        return sources_of(self._catalog.schema, self._table or "")

    def _is_staged(self) -> bool:
        return self._table is not None and self._catalog.definition(self._table).staged

    def _set_staged(self, staged: bool) -> None:
        self._catalog.define(self._table or "", staged=staged or None)
