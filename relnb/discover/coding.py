"""Pages as codes. All columns of a page are handled as one, so wide and small tables are quick."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from relnb.discover.sketch import Codes, Mask, number_codes
from relnb.model.declarations import Columns
from relnb.model.page import Page

Shape = Literal["integer", "text", "date", "fraction", "prose"]

_ZERO_GUID = "00000000-0000-0000-0000-000000000000"
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})($|[ T]\d)|^\d\d?:\d\d"
_FRACTION = r"^-?\d*[.,]\d*[1-9]"
_PEEK_ROWS = 200
_LONGEST_KEY = 100


@dataclass(frozen=True)
class Coded:
    """Some rows of a column."""

    exact: Codes
    """Equal where the verifier takes two values as equal; these decide what is unique."""
    loose: Codes
    """Equal in spite of spaces, letter case and leading zeros, so dirty relations show too."""
    filled: Mask

    def __getitem__(self, rows: slice | np.ndarray) -> "Coded":
        return Coded(self.exact[rows], self.loose[rows], self.filled[rows])


@dataclass(frozen=True)
class Look:
    """What a column's first values look like."""

    shape: Shape
    width: float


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
    text = _stacked(frame, columns, page.null_values)
    tests = pl.DataFrame({"text": text}).select(
        filled=pl.col("text").is_not_null(),
        integer=pl.col("text").str.contains(r"^\s*[-+]?\d+(\.0*)?\s*$"),
        date=pl.col("text").str.contains(_DATE),
        fraction=pl.col("text").str.contains(_FRACTION + r"\d*(e.*)?$"),
        width=pl.col("text").str.len_chars(),
    )
    sums = tests.cast(pl.UInt32).fill_null(0).to_numpy().reshape(len(columns), -1, 5).sum(axis=1)
    return {
        column: Look(_shape(*(count / filled for count in counts)), counts[-1] / filled)
        for column, (filled, *counts) in zip(columns, sums.tolist(), strict=True)
        if filled
    }


def _shape(integers: float, dates: float, fractions: float, width: float) -> Shape:
    if width > _LONGEST_KEY:
        return "prose"
    if fractions > 0.02 and fractions + integers > 0.9:
        return "fraction"
    return "date" if dates > 0.5 else "integer" if integers > 0.5 else "text"


def plain_columns(frame: pl.DataFrame) -> Columns:
    return tuple(
        column
        for column, dtype in frame.schema.items()
        if not (dtype.is_nested() or dtype in (pl.Boolean, pl.Object, pl.Duration))
    )


def code_page(page: Page, columns: Columns) -> dict[str, Coded]:
    frame = page.frame
    schema = frame.schema
    coded = {
        column: _code_integers(frame[column])
        for column in columns
        if schema[column] in (pl.Int8, pl.Int16, pl.Int32, pl.Int64)
    }
    if others := tuple(column for column in columns if column not in coded):
        stack, rows = _code_text(_stacked(frame, others, page.null_values)), frame.height
        coded |= {column: stack[n * rows : (n + 1) * rows] for n, column in enumerate(others)}
    return coded


def _stacked(frame: pl.DataFrame, columns: Columns, null_values: tuple[str, ...]) -> pl.Series:
    """The columns as text, one below the other, with null for what is not filled."""
    text = pl.concat([_text(frame[column]) for column in columns]).rename("text")
    value = pl.col("text")
    is_empty = value.is_in(["", _ZERO_GUID, *null_values])
    return text.to_frame().select(pl.when(~is_empty).then(value)).to_series()


def _text(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        return values
    if values.dtype.is_float():
        values = values.fill_nan(None)
    return values.bin.encode("hex") if values.dtype == pl.Binary else values.cast(pl.String)


def _code_integers(values: pl.Series) -> Coded:
    codes = number_codes(values.cast(pl.Int64).fill_null(0).to_numpy())
    return Coded(codes, codes, values.is_not_null().to_numpy())


def _code_text(text: pl.Series) -> Coded:
    numbers = text.cast(pl.Int64, strict=False)
    is_plain = (numbers.cast(pl.String) == text).fill_null(False)
    exact = number_codes(numbers.fill_null(0).to_numpy())
    loose, filled = exact, text.is_not_null().to_numpy()
    if (is_other := filled & ~is_plain.to_numpy()).any():
        others, loose = text.filter(is_other), exact.copy()
        exact[is_other], loose[is_other] = others.hash().to_numpy(), _loose_codes(others)
    return Coded(exact, loose, filled)


def _loose_codes(text: pl.Series) -> Codes:
    tidy = text.str.strip_chars().str.to_lowercase()
    tidy = tidy.str.replace(r"([ t]00:00:00)?(\.0+)?$", "")
    numbers = tidy.cast(pl.Int64, strict=False)
    as_numbers = number_codes(numbers.fill_null(0).to_numpy())
    return np.where(numbers.is_null().to_numpy(), tidy.hash().to_numpy(), as_numbers)
