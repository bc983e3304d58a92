"""A table that can be searched, sorted and filtered, and stays quick with thousands of rows."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple, TypedDict

import anywidget
import msgspec
import traitlets

from relnb.widgets.controls import STATIC, shared_layout


class Styled(TypedDict, total=False):
    """A cell that is more than its text."""

    text: str
    order: float
    """Sorts the column in place of the text."""
    colour: str
    mark: str
    bar: float | None
    """From 0 to 1, or None for work of unknown length."""


Cell = str | int | Styled | None


class Column(NamedTuple):
    title: str
    kind: Literal["text", "number", "choice"] = "text"
    """A `choice` column gets a filter with its values."""
    optional: bool = False
    """Left out where the grid is too narrow for its other columns."""


class _Lender(anywidget.AnyWidget):
    _esm = "export default {}"
    script = traitlets.Unicode().tag(sync=True)


@cache
def _lender() -> _Lender:
    return _Lender(script=(STATIC / "grid.js").read_text("utf-8"), layout=shared_layout())


def _as_text(content: object, _: object) -> str:
    """Both ends of a widget walk through and copy nested state, but pass a string as it is."""
    return msgspec.json.encode(content).decode()


class Grid(anywidget.AnyWidget):
    """Rows by id. `selected` is the id of one row, and `checked` the ids of those with a tick.

    The rows are widget state, which a saved notebook may hold: give ids and counts only.
    """

    _esm = STATIC / "borrow.js"
    lender = traitlets.Unicode().tag(sync=True)
    options = traitlets.Dict().tag(sync=True)
    content = traitlets.Any({"columns": [], "rows": []}).tag(sync=True, to_json=_as_text)
    selected = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    checked = traitlets.List(traitlets.Unicode()).tag(sync=True)
    disabled = traitlets.Bool(False).tag(sync=True)

    def __init__(
        self,
        label: str,
        columns: Sequence[Column],
        *,
        empty: str = "",
        pick: Literal["one", "many"] | None = None,
        height: int = 10,
    ) -> None:
        """`height` is in rows, and `empty` the words to show while there are none."""
        options = {"label": label, "empty": empty, "pick": pick, "height": height}
        super().__init__(options=options, lender=_lender().model_id, layout=shared_layout())
        self._columns = columns

    def show(self, rows: Mapping[str, Sequence[Cell]], hide: Collection[str] = ()) -> None:
        """Replace the rows. Columns in `hide` are left out, and so are those without a value."""
        kept = [
            index
            for index, column in enumerate(self._columns)
            if column.title not in hide
            and any(row[index] not in (None, "") for row in rows.values())
        ]
        self.content = {
            "columns": [self._columns[index]._asdict() for index in kept],
            "rows": [[key, *(row[index] for index in kept)] for key, row in rows.items()],
        }
        if self.selected not in rows:
            self.selected = None
