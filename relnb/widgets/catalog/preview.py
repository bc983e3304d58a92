"""The first rows of a table. They travel as a message, which no saved notebook holds."""

from typing import TYPE_CHECKING

import anywidget

from relnb.widgets.controls import STATIC, Notice, column, html, markup, shared_layout

if TYPE_CHECKING:
    from relnb.catalog import Catalog

_CELL_LENGTH = 200
_MOST_COLUMNS = 200


class _Rows(anywidget.AnyWidget):
    _esm = STATIC / "preview.js"


class PreviewPage:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._message: dict[str, object] = {"columns": [], "rows": []}
        self._notice, self._rows = Notice(), _Rows(layout=shared_layout())
        self._rows.on_msg(lambda *_: self._rows.send(self._message))
        hint = html(markup("hints", ["The first rows. They are never saved with the notebook."]))
        self.widget = column(self._notice.widget, self._rows, hint)

    def show(self, table: str) -> None:
        self._notice.say("")
        self._message = {"columns": [], "rows": []}
        with self._notice.catching():
            frame = self._catalog.preview(table)[:, :_MOST_COLUMNS]
            self._message = {
                "columns": [[values.name, values.dtype.is_numeric()] for values in frame],
                "rows": [
                    ["" if cell is None else str(cell)[:_CELL_LENGTH] for cell in cells]
                    for cells in frame.iter_rows()
                ],
            }
        self._rows.send(self._message)
