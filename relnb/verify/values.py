"""Values of any type in two plain forms: 64-bit integers where they all are, otherwise text.

The integer 7 and the text `7` are one value, so either form of a column may stand for the other.
"""

import uuid
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import numpy.typing as npt
import polars as pl

from relnb.verify import dates

Integers = npt.NDArray[np.integer[Any]]
Mask = npt.NDArray[np.bool_]

NOWHERE: Integers = np.empty(0, np.int64)
NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
GUID = r"^\{?[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\}?$"

_WORTH_A_MATRIX = 1024
_INLINE_BYTES = 12
"""Polars keeps a text up to this length in place, so that comparing it is quick as it is."""
_WIDEST_MATRIX = 128

# By length of text, the largest number that can be written shorter.
_FITS_SHORTER = np.array([-1, -1, *(10**digits - 1 for digits in range(1, 19)), 2**63 - 1])


class Parsed(NamedTuple):
    numbers: Integers
    others: Integers
    """Positions that hold no integer; `numbers` means nothing there."""


class Values:
    """One column of one page. Each form is worked out once, however many tests ask for it."""

    def __init__(self, raw: pl.Series) -> None:
        self.raw = raw
        self.coded: Any = None
        """The first text dictionary that looked these values up, with its answer."""

    def __len__(self) -> int:
        return len(self.raw)

    @cached_property
    def _typed(self) -> pl.Series:
        return _integers_or_text(self.raw)

    @cached_property
    def text(self) -> pl.Series:
        return self._typed.cast(pl.String)

    @cached_property
    def nulls(self) -> Integers:
        return _null_positions(self._typed)

    @cached_property
    def parsed(self) -> Parsed:
        if self._typed.dtype == pl.String:
            return _parse(self._typed)
        return Parsed(_without_nulls(self._typed), self.nulls)

    @cached_property
    def plain(self) -> pl.Series:
        """Integers if no value is anything else, otherwise text."""
        typed = self._typed
        if typed.dtype != pl.String:
            return typed
        if len(typed) and not (typed[0] or typed[-1] or "0").lstrip("-").isdigit():
            return typed
        if len(self.parsed.others) > len(self.nulls):
            return typed
        return self.integers

    @cached_property
    def compact(self) -> pl.Series:
        """For keeping: integers in the narrowest type that holds them."""
        if self.plain.dtype == pl.String:
            return self.storable
        if self.plain.has_nulls():
            return self.plain.shrink_dtype()
        numbers = self.parsed.numbers
        reach = min(int(numbers.min()), -1 - int(numbers.max()), -1)
        return pl.Series(numbers.astype(np.min_scalar_type(reach), copy=False))

    @property
    def storable(self) -> pl.Series:
        """The values as they came, unless they are Python objects, which no file can hold."""
        return self.text if self.raw.dtype == pl.Object else self.raw

    @property
    def integers(self) -> pl.Series:
        """The integers among the values, with null for the rest."""
        if self._typed.dtype == pl.Int64:
            return self._typed
        numbers, others = self.parsed
        series = pl.Series(numbers)
        return series.scatter(others, None) if len(others) else series


def frame_of(parts: Iterable[pl.Series]) -> pl.DataFrame:
    """Name columns by position, since users' names may repeat or read as Polars patterns."""
    return pl.DataFrame({str(place): part for place, part in enumerate(parts)})


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames below one another. A column whose type differs between them becomes text."""
    mixed = [
        name
        for place, name in enumerate(frames[0].columns)
        if len({frame.dtypes[place] for frame in frames} - {pl.Null()}) > 1
    ]
    if mixed:
        frames = [
            frame.with_columns(Values(frame[name]).text.alias(name) for name in mixed)
            for frame in frames
        ]
    return pl.concat(frames, how="vertical_relaxed", rechunk=False)


def surplus_of(numbers: Integers) -> Integers:
    """What is left when one of each number is taken away. Sorts them in place."""
    numbers.sort()
    return numbers[1:].compress(numbers[1:] == numbers[:-1])


def per_distinct(series: pl.Series, respell: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a slow conversion to text to each distinct value only."""
    distinct = series.drop_nulls().unique()
    if distinct.is_empty() or 2 * len(distinct) > len(series):
        return respell(series)
    return series.replace_strict(distinct, respell(distinct), default=None)


def without_trailing_zeros(text: pl.Series) -> pl.Series:
    """`7.0` as `7` and `7.50` as `7.5`. Text that is no plain number stays as it is."""
    short = text.str.replace(r"^(-?(?:0|[1-9][0-9]*))(?:\.0+|(\.[0-9]*[1-9])0+)$", "${1}${2}")
    return short.set(short.eq_missing("-0") & (text != "-0"), "0")


def with_lower_case_guids(text: pl.Series) -> pl.Series:
    if not _may_hold_upper_case_guids(text):
        return text
    return text.str.to_lowercase().zip_with(text.str.contains(GUID), text)


def matrix_of(text: pl.Series) -> npt.NDArray[np.uint8] | None:
    """Long texts of one length, such as GUIDs, as rows of bytes, which compare faster."""
    if len(text) < _WORTH_A_MATRIX:
        return None
    width = len((text[0] or "").encode())
    if not _INLINE_BYTES < width <= _WIDEST_MATRIX:
        return None
    if (_without_nulls(text.str.len_bytes()) != width).any():
        return None
    rows = text.cast(pl.Binary).bin.reinterpret(dtype=pl.Array(pl.UInt8, width))
    return rows.to_numpy()


def _may_hold_upper_case_guids(text: pl.Series) -> bool:
    lengths = _without_nulls(text.str.len_bytes())
    if not ((lengths >= 36) & (lengths <= 38)).any():
        return False
    if (matrix := matrix_of(text)) is None:
        return bool(text.str.contains("[A-F]").any())
    return bool((matrix - ord("A")).min() <= ord("F") - ord("A"))


def _null_positions(series: pl.Series) -> Integers:
    return np.flatnonzero(series.is_null().to_numpy()) if series.null_count() else NOWHERE


def _without_nulls(integers: pl.Series, stand_in: int = 0) -> Integers:
    # With a null in it, NumPy would get floats.
    return (integers.fill_null(stand_in) if integers.null_count() else integers).to_numpy()


def _parse(text: pl.Series) -> Parsed:
    """Polars reads `007` and `+7` as 7 too, which shows in that they are longer than `7`."""
    lenient = text.cast(pl.Int64, strict=False)
    numbers = _without_nulls(lenient, -1)
    lengths = _without_nulls(text.str.len_bytes())
    doubtful = np.flatnonzero(numbers <= _FITS_SHORTER.take(lengths, mode="clip"))
    if len(doubtful):
        exact = (lenient[doubtful].cast(pl.String) == text[doubtful]).fill_null(False)
        doubtful = doubtful[~exact.to_numpy()]
    return Parsed(numbers, doubtful)


def _integers_or_text(raw: pl.Series) -> pl.Series:
    dtype = raw.dtype
    if dtype in (pl.Int64, pl.String):
        return raw
    if dtype.is_integer() or dtype == pl.Null:
        integers = raw.cast(pl.Int64, strict=False)
        return integers if integers.null_count() == raw.null_count() else raw.cast(pl.String)
    if dtype.is_float():
        return _from_floats(raw.fill_nan(None))
    if dtype.is_decimal():
        return _from_decimals(raw)
    if dtype == pl.Date:
        return _from_days(raw.to_physical().cast(pl.Int64))
    if dtype == pl.Datetime:
        return per_distinct(raw, dates.typed_as_text)
    if dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        return raw.cast(pl.String)
    return pl.Series([_object_as_text(value) for value in raw.to_list()], dtype=pl.String)


def _from_days(days: pl.Series) -> pl.Series:
    """Many rows fall on few days, so each day of their range is written only once."""
    first, last = (cast(int, end or 0) for end in (days.min(), days.max()))
    if last - first >= len(days):
        return days.cast(pl.Date).cast(pl.String)
    calendar = pl.Series(np.arange(first, last + 1)).cast(pl.Date).cast(pl.String)
    return calendar.gather(days - first)


def _from_floats(floats: pl.Series) -> pl.Series:
    integers = floats.cast(pl.Int64, strict=False)
    if integers.null_count() == floats.null_count() and (floats == floats.floor()).all():
        return integers
    text = floats.cast(pl.String)
    # The shortest spelling of a large float is not its exact value, and may have an exponent.
    unusual = (text.str.contains("e", literal=True) | (floats.abs() >= 2**24)) & floats.is_finite()
    if len(places := unusual.arg_true()):
        exact = [
            str(int(number)) if number.is_integer() else format(Decimal(shortest), "f")
            for number, shortest in zip(floats[places], text[places], strict=True)
        ]
        text = text.scatter(places, exact)
    return without_trailing_zeros(text)


def _from_decimals(decimals: pl.Series) -> pl.Series:
    integers = decimals.cast(pl.Int64, strict=False)
    if integers.cast(decimals.dtype, strict=False).eq_missing(decimals).all():
        return integers
    return without_trailing_zeros(decimals.cast(pl.String))


def _object_as_text(value: object) -> str | None:
    if isinstance(value, bytes):
        return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
    return None if value is None else str(value)
