"""Pages as codes. All columns of a page are handled as one, so wide and small tables are quick."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from relnb.discover.sketch import Codes, Mask, number_codes
from relnb.model.declarations import Columns
from relnb.model.page import Page
from relnb.verify.domain import ZERO_GUID
from relnb.verify.values import Values

Shape = Literal["integer", "text", "date", "fraction", "prose"]

_PATTERNS = {
    "integers": r"^\s*[-+]?([0-9]+|[0-9]*\.0+)\s*$",
    "dates": r"^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}($|[ T][0-9])|^[0-9]{1,2}:[0-9]{2}",
    "fractions": r"^-?[0-9]*[.,][0-9]*[1-9][0-9]*(e.*)?$",
    "separators": r"[[:alnum:]][,;|][[:alnum:]]",
}
_TEXT = pl.col("text").fill_null("")
_TESTS = [
    *(_TEXT.str.contains(test).cast(pl.UInt32).alias(name) for name, test in _PATTERNS.items()),
    _TEXT.str.len_chars().alias("width"),
]
_PEEK_ROWS = 200
_STACK_ROWS = 50_000
_LONGEST_KEY = 100


@dataclass(frozen=True)
class Coded:
    """Some rows of a column."""

    exact: Codes
    """Equal where the verifier takes two values as equal; these decide what is unique."""
    loose: Codes
    """Equal in spite of spaces, letter case and leading zeros, so dirty relations show too."""
    filled: Mask

    def __getitem__(self, rows: slice | np.ndarray) -> Coded:
        exact = self.exact[rows]
        return Coded(exact, exact if self.is_tidy else self.loose[rows], self.filled[rows])

    @property
    def is_tidy(self) -> bool:
        """The two codes are the same, as they are for whole numbers."""
        return self.loose is self.exact


@dataclass(frozen=True)
class Look:
    """What a column's first values look like."""

    shape: Shape
    width: float = 8
    has_separators: bool = False


def joined(pieces: list[Coded]) -> Coded:
    if len(pieces) == 1:
        return pieces[0]
    return Coded(
        np.concatenate([piece.exact for piece in pieces]),
        np.concatenate([piece.loose for piece in pieces]),
        np.concatenate([piece.filled for piece in pieces]),
    )


def looks(page: Page) -> dict[str, Look]:
    """How the plain columns of a page look, apart from those that begin empty."""
    frame = page.frame[:: max(1, page.frame.height // _PEEK_ROWS)]
    columns = plain_columns(frame)
    if not (columns and frame.height):
        return {}
    text = Values(_stacked(frame, columns)).text
    is_filled = _is_filled(text, page.null_values).to_numpy()
    tests = text.to_frame("text").select(_TESTS).to_numpy() * is_filled[:, None]
    sums = np.column_stack([is_filled, tests]).reshape(len(columns), frame.height, -1).sum(axis=1)
    return {
        column: _look(*(count / filled for count in counts))
        for column, (filled, *counts) in zip(columns, sums.tolist(), strict=True)
        if filled
    }


def _look(integers: float, dates: float, fractions: float, separators: float, width: float) -> Look:
    shape: Shape = "date" if dates > 0.5 else "integer" if integers > 0.5 else "text"
    if width > _LONGEST_KEY:
        shape = "prose"
    elif fractions > 0.02 and fractions + integers > 0.9:
        shape = "fraction"
    return Look(shape, width, separators > 0.01)


def plain_columns(frame: pl.DataFrame) -> Columns:
    return tuple(
        column
        for column, dtype in frame.schema.items()
        if not (dtype.is_nested() or dtype in (pl.Boolean, pl.Object, pl.Duration))
    )


def code_page(page: Page, columns: Columns) -> dict[str, Coded]:
    frame, rows = page.frame, page.frame.height
    at_once = max(1, _STACK_ROWS // max(rows, 1))
    coded: dict[str, Coded] = {}
    for start in range(0, len(columns), at_once):
        group = columns[start : start + at_once]
        stack = _code(Values(_stacked(frame, group)), page.null_values)
        coded |= {column: stack[n * rows : (n + 1) * rows] for n, column in enumerate(group)}
    return coded


def _stacked(frame: pl.DataFrame, columns: Columns) -> pl.Series:
    if len(columns) == 1:
        return frame.get_column(columns[0])
    return pl.concat([Values(frame.get_column(column)).text for column in columns]).rechunk()


def _is_filled(text: pl.Series, null_values: tuple[str, ...]) -> pl.Series:
    return ~text.is_in(["", ZERO_GUID, *null_values]).fill_null(True)


def _code(values: Values, null_values: tuple[str, ...]) -> Coded:
    numbers, others = values.parsed
    exact = number_codes(numbers.astype(np.int64, copy=False))
    filled = np.ones(len(values), dtype=np.bool_)
    for spelling in null_values:
        if spelling.lstrip("-").isdecimal():
            filled &= (values.text != spelling).fill_null(False).to_numpy()
    filled[others] = False
    if len(others) == len(values.nulls):
        return Coded(exact, exact, filled)
    text = values.text[others]
    filled[others] = _is_filled(text, null_values).to_numpy()
    loose = exact.copy()
    exact[others], loose[others] = text.hash().to_numpy(), _loose_codes(text)
    return Coded(exact, loose, filled)


def _loose_codes(text: pl.Series) -> Codes:
    tidy = text.str.strip_chars().str.to_lowercase().str.replace(r"[ t]00:00:00$|\.0+$", "")
    numbers = tidy.cast(pl.Int64, strict=False)
    as_numbers = number_codes(numbers.fill_null(0).to_numpy())
    return np.where(numbers.is_null().to_numpy(), tidy.hash().to_numpy(), as_numbers)
