"""The toolbar and the list of tables, above the pages that edit the selected one."""

import threading
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Protocol

from relnb.export.phrases import moment, printable
from relnb.model.wording import counted
from relnb.widgets.app import App
from relnb.widgets.catalog.columns import ColumnsPage
from relnb.widgets.catalog.preview import PreviewPage
from relnb.widgets.catalog.rules import FilterPage, FormulasPage, JoinsPage
from relnb.widgets.catalog.sources import SourcesPage, source_words
from relnb.widgets.controls import Notice, Widget, html, markup, row, tabs, text_field
from relnb.widgets.grid import Cell, Column, Grid

if TYPE_CHECKING:
    from relnb.catalog import Catalog

_TABLES = [
    Column("Table"),
    Column("Sources"),
    Column("Key", optional=True),
    Column("Kept", "choice"),
    Column("Rows", "number"),
    Column("Loaded"),
]


class Page(Protocol):
    widget: Widget

    def show(self, table: str) -> None: ...


class Editor:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._loading = False
        self._lock = threading.RLock()
        self._notice = notice = Notice()
        self._title, self._outcome = html(), html()
        self._load = notice.button(
            "Load in Full", partial(self._start, False), icon="play", button_style="primary"
        )
        self._update = notice.button("Load Changes", partial(self._start, True), icon="refresh")
        self._stop = notice.button("Stop", catalog.stop, icon="stop")
        self._file = text_field("File", "file terse", placeholder="relnb.toml")
        self._tables = Grid("tables", _TABLES, empty="No table is defined yet.", pick="one")
        self._sources = SourcesPage(catalog, self._select)
        self._pages: dict[str, Page] = {
            "Sources": self._sources,
            "Preview": PreviewPage(catalog),
            "Columns": ColumnsPage(catalog),
            "Formulas": FormulasPage(catalog),
            "Filter": FilterPage(catalog),
            "Joins": JoinsPage(catalog),
        }
        self._tabs = tabs({title: page.widget for title, page in self._pages.items()})
        toolbar = row(
            row(self._load, self._update, self._stop),
            row(self._file, notice.button("Save Schema", self._save)),
            classes="toolbar",
        )
        parts = self._title, toolbar, notice.widget, self._outcome, self._tables, self._tabs
        self.app = App(*parts)
        notice.watch(self._tables, self._show_page, "selected")
        notice.watch(self._tabs, self._show_page, "selected_index")
        catalog.observe(self._refresh)
        self._refresh()

    def show(self) -> None:
        self.app.show(*self._saved())

    def _refresh(self) -> None:
        catalog = self._catalog
        with self._lock, self._notice.catching():
            state = "Unsaved changes" if catalog.has_unsaved_changes else ""
            state = "Loading" if self._loading else state
            self._title.value = markup("title", catalog.source.name, "defined tables", state)
            self._load.disabled = self._update.disabled = self._loading or not catalog.names
            self._stop.disabled = not self._loading
            (self._tabs.add_class if self._loading else self._tabs.remove_class)("relnb-waiting")
            if not self._loading:
                self._tables.show({name: self._row(name) for name in catalog})
                self._select(self._tables.selected or next(iter(catalog), None))
                self._show_page()
                self.app.update_saved(*self._saved())

    def _row(self, name: str) -> list[Cell]:
        definition, load = self._catalog.definition(name), self._catalog.last_load(name)
        return [
            name,
            ", ".join(map(source_words, definition.origins)),
            ", ".join(definition.key),
            "Staged" if definition.staged else "In memory",
            None if load is None or definition.security_filter else load.rows,
            moment(load.started_at) if load else "Not yet",
        ]

    def _select(self, name: str | None) -> None:
        self._tables.selected = name

    def _show_page(self) -> None:
        """Only the page in view asks the catalog, since asking may read the source."""
        name = self._tables.selected
        if self._loading:
            return
        if name is None:
            self._tabs.selected_index = 0
            self._sources.show(None)
        else:
            self._pages[self._tabs.titles[self._tabs.selected_index]].show(name)

    def _start(self, incremental: bool) -> None:
        def show_progress(table: str, rows: int) -> None:
            self._notice.say(f"Loading {table}: {counted(rows, 'row')} so far.", "neutral")
            self.app.signal_alive()

        def load() -> None:
            with self._notice.catching():
                done = self._catalog.load(incremental, progress=show_progress)
                self._notice.say(f"Loaded {counted(len(done.tables), 'table')}.")
                self._outcome.value = markup("hints", repr(done).splitlines())
            self._loading = False
            self._refresh()

        self._loading, self._outcome.value = True, ""
        self._refresh()
        threading.Thread(target=load, name="relnb-load", daemon=True).start()

    def _save(self) -> None:
        path = self._catalog.save(self._file.value.strip() or None)
        self._notice.say(f"Saved {path.name}.")

    def _saved(self) -> tuple[str, str]:
        text = "\n".join(map(printable, repr(self._catalog).splitlines()))
        return f"<pre>{escape(text)}</pre>", text
