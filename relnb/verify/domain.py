"""What a whole key column turns out to hold, which decides how other spellings of it are read."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Literal

import polars as pl

from relnb.verify import dates
from relnb.verify.threads import in_threads
from relnb.verify.values import (
    GUID,
    NUMBER,
    Values,
    per_distinct,
    with_lower_case_guids,
    without_trailing_zeros,
)

ZERO_GUID = "00000000-0000-0000-0000-000000000000"
_BOOLEAN = "^(true|false|True|False|TRUE|FALSE)$"
_FEW_SPELLINGS = 4
_SHORT_INTEGERS = (pl.Int8, pl.Int16, pl.Int32)
Kind = Literal["integer", "number", "date", "boolean", "guid", "text"]


@dataclass(frozen=True)
class Domain:
    kind: Kind
    empty: frozenset[str] = frozenset()
    """The spellings in this column that stand for no value."""
    has_nulls: bool = False
    style: dates.Style = field(default_factory=dates.Style)
    is_canonical: bool = False
    """The column's own values need no respelling."""
    decimals: dict[str, str] = field(default_factory=dict)
    """How a text column writes the numbers that it pads: `7.5` to `7.50`."""

    def holding(self, spellings: Collection[str]) -> Domain:
        """This domain, if these null spellings are values after all."""
        return replace(self, empty=self.empty.difference(spellings))

    def with_namibia(self) -> Domain:
        """`NA` among other text is a value."""
        return self.holding(["NA"]) if self.kind == "text" else self

    def read(
        self, values: Values, empty: Collection[str], order: dates.Order | None = None
    ) -> pl.Series:
        """The one spelling of each value, and null for the spellings in `empty`."""
        series = blanked(values.plain, empty)
        if self.decimals and values.raw.dtype.is_numeric():
            return series.cast(pl.String).replace(self.decimals)
        if series.dtype != pl.String:
            return series
        if self.kind == "integer":
            return series.str.replace(r"^(?:-(0)|(-?(?:0|[1-9][0-9]*)))\.0+$", "${1}${2}")
        if self.kind == "number":
            return without_trailing_zeros(series)
        if self.kind == "boolean":
            return series.str.to_lowercase().zip_with(series.str.contains(_BOOLEAN), series)
        if self.kind == "date" and not self.style.is_ambiguous:
            return per_distinct(series, lambda text: dates.respelled(text, order))
        return with_lower_case_guids(series)

    def own(self, raw: pl.Series) -> pl.Series:
        """Some of the column's own values, canonical and always of the same type."""
        values = Values(raw)
        if self.is_canonical and not self.empty:
            return self.uniform(values)
        return self.uniform(Values(self.read(values, self.empty, self.style.order)))

    def uniform(self, values: Values) -> pl.Series:
        return values.integers if self.kind == "integer" else values.text


def blanked(plain: pl.Series, spellings: Collection[str]) -> pl.Series:
    """The series with null in place of these spellings."""
    marks = _written_as(plain, spellings)
    return plain.set(marks, None) if marks is not None and marks.any() else plain


def spellings_in(plain: pl.Series, spellings: Collection[str]) -> set[str]:
    marks = _written_as(plain, spellings)
    if marks is None or not marks.any():
        return set()
    return set(plain.filter(marks).unique().cast(pl.String))


def _written_as(plain: pl.Series, spellings: Collection[str]) -> pl.Series | None:
    wanted: list[str] | list[int] = list(spellings)
    if plain.dtype != pl.String:
        wanted = [int(text) for text in spellings if _is_integer(text)]
    elif len(wanted) <= _FEW_SPELLINGS and wanted:
        return reduce(or_, (plain == spelling for spelling in wanted))
    return plain.is_in(wanted) if wanted else None


def _is_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and len(text) < 19 and str(int(text)) == text


def survey(
    chunks: Iterable[pl.Series],
    null_values: Collection[str],
    *,
    numbers_by_value: bool = False,
    large: bool = False,
) -> Domain:
    """Look at a whole column. All the `null_values` in it are taken as empty."""
    spellings = {"", *null_values}

    def seen(chunk: pl.Series) -> _Survey:
        part = _Survey(spellings, numbers_by_value)
        part.see(chunk)
        return part

    whole = _Survey(spellings, numbers_by_value)
    for part in in_threads(seen, chunks, worthwhile=large):
        whole.join(part)
    return whole.domain()


class _Survey:
    def __init__(self, spellings: set[str], numbers_by_value: bool) -> None:
        self._spellings = spellings
        self._has_numbers = any(map(_is_integer, spellings))
        self._numbers_by_value = numbers_by_value
        self._empty: set[str] = set()
        self._kinds: set[Kind] = set()
        self._has_nulls = self._has_fractions = False
        self._is_canonical = True
        self._style = dates.Style()
        self._decimals: dict[str, str] = {}

    def see(self, raw: pl.Series) -> None:
        plain = raw if raw.dtype in _SHORT_INTEGERS and not self._has_numbers else Values(raw).plain
        empty = spellings_in(plain, self._spellings)
        self._empty |= empty
        self._has_nulls |= plain.has_nulls()
        filled = blanked(plain, empty)
        filled = filled.drop_nulls() if filled.has_nulls() else filled
        if filled.is_empty():
            return
        if filled.dtype != pl.String or (empty and Values(filled).plain.dtype != pl.String):
            self._kinds.add("integer")
        elif _all_match(filled, NUMBER):
            self._see_numbers(filled, typed=raw.dtype.is_numeric())
        elif _all_match(filled, dates.ANY):
            self._kinds.add("date")
            self._is_canonical &= raw.dtype.is_temporal()
            self._style = self._style.seeing(filled)
        elif _all_match(filled, _BOOLEAN):
            self._kinds.add("boolean")
            self._is_canonical = False
        else:
            self._see_text(filled)

    def join(self, other: _Survey) -> None:
        self._numbers_by_value |= other._numbers_by_value
        self._empty |= other._empty
        self._kinds |= other._kinds
        self._has_nulls |= other._has_nulls
        self._has_fractions |= other._has_fractions
        self._is_canonical &= other._is_canonical
        self._style |= other._style
        self._decimals |= other._decimals

    def _see_numbers(self, text: pl.Series, *, typed: bool) -> None:
        short = without_trailing_zeros(text)
        has_fractions = bool(short.str.contains(".", literal=True).any())
        self._kinds.add("number" if Values(short).plain.dtype == pl.String else "integer")
        self._has_fractions |= has_fractions
        self._numbers_by_value |= typed and has_fractions
        if (padded := short != text).any():
            self._is_canonical = False
            self._decimals.update(zip(short.filter(padded), text.filter(padded), strict=True))

    def _see_text(self, text: pl.Series) -> None:
        like_guids = all(re.match(GUID, value) for value in text[:16]) and bool(
            (text.str.len_bytes() == 36).all()
        )
        self._kinds.add("guid" if like_guids else "text")
        self._is_canonical &= with_lower_case_guids(text) is text

    def domain(self) -> Domain:
        kinds, decimals = self._kinds, {}
        kind: Kind = next(iter(kinds)) if len(kinds) == 1 else "text"
        if kinds == {"integer", "number"}:
            kind = "number"
        if kind == "number" and self._has_fractions and not self._numbers_by_value:
            kind, decimals = "text", self._decimals
        style = self._style if kind == "date" else dates.Style()
        empty = frozenset(self._empty)
        return Domain(kind, empty, self._has_nulls, style, self._is_canonical, decimals)


def _all_match(text: pl.Series, pattern: str) -> bool:
    return bool(re.match(pattern, text[0]) and text.str.contains(pattern).all())
