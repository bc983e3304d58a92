"""Typed parts of an expression, and how one type stands in for another."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import polars as pl

from relnb.catalog.column_types import TRUTH, common_type, type_name
from relnb.errors import SchemaError
from relnb.verify.values import NUMBER

_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"


class Term(NamedTuple):
    values: pl.Expr
    dtype: pl.DataType


class Fault(NamedTuple):
    """The rows in which a value does not fit a type that the expression needs."""

    rows: pl.Expr
    type: str


class Terms:
    """Conversions never fail and never quote a value: they give null, and note a `Fault`."""

    def __init__(self, schema: Mapping[str, pl.DataType]) -> None:
        self._empty = pl.LazyFrame(schema=dict(schema))
        self._guards: list[pl.Expr] = []
        self.faults: list[Fault] = []

    def of(self, values: pl.Expr) -> Term:
        return Term(values, self._empty.select(values).collect_schema().dtypes()[0])

    def tried(self, term: Term) -> Term:
        """Run it on one empty row, which shows what a look at the types does not."""
        self._empty.clear(1).select(term.values).collect()
        return term

    @contextmanager
    def only_where(self, guard: pl.Expr) -> Iterator[None]:
        """A branch that a row does not take cannot fail for that row."""
        self._guards.append(guard)
        try:
            yield
        finally:
            self._guards.pop()

    def text(self, term: Term) -> pl.Expr:
        text = term.values.cast(pl.String)
        if term.dtype.is_float():
            return text.str.strip_suffix(".0")
        return text.str.replace(r"\.0+$", "") if term.dtype == pl.Datetime else text

    def number(self, term: Term) -> Term:
        """Narrow integers are widened, since they would overflow in silence."""
        if term.dtype.is_integer() or term.dtype in (pl.Boolean, pl.Null):
            wide = pl.Int128() if term.dtype in (pl.UInt64, pl.Int128) else pl.Int64()
            return Term(term.values.cast(wide), wide)
        return term if term.dtype.is_numeric() else self.cast(term, pl.Float64())

    def truth(self, term: Term) -> pl.Expr:
        return self.cast(term, pl.Boolean()).values

    def moment(self, term: Term) -> Term:
        return term if term.dtype in (pl.Date, pl.Datetime) else self.cast(term, pl.Datetime("us"))

    def cast(self, term: Term, dtype: pl.DataType, *, trying: bool = False) -> Term:
        if term.dtype == dtype:
            return term
        if dtype == pl.String:
            return Term(self.text(term), dtype)
        values, is_dated = term.values, dtype in (pl.Date, pl.Datetime)
        if term.dtype == pl.String:
            values = _from_text(values.str.strip_chars(), dtype)
        elif term.dtype != pl.Null and is_dated != (term.dtype in (pl.Date, pl.Datetime)):
            raise SchemaError(f"a {type_name(term.dtype)} cannot be a {type_name(dtype)}")
        elif dtype.is_integer() and (term.dtype.is_float() or term.dtype.is_decimal()):
            values = values.round(0, mode="half_away_from_zero")
        cast = Term(values.cast(dtype, strict=False), dtype)
        is_safe = term.dtype != pl.String and not (dtype.is_integer() or dtype.is_decimal())
        return cast if trying or is_safe else self.checked(term, cast)

    def checked(self, given: Term, result: Term) -> Term:
        filled = given.values != "" if given.dtype == pl.String else given.values.is_not_null()
        rows = pl.all_horizontal(*self._guards, filled, result.values.is_null())
        self.faults.append(Fault(rows, type_name(result.dtype)))
        return result

    def alike(self, terms: Sequence[Term]) -> list[pl.Expr]:
        """The alternatives of a CASE or a COALESCE, in one type."""
        dtype: pl.DataType = pl.Null()
        for term in terms:
            dtype = common_type(dtype, term.dtype)
        typed = [term.dtype for term in terms if term.dtype not in (pl.String, pl.Null)]
        texts = [constant(term) for term in terms if term.dtype == pl.String]
        if typed and typed[0] in (pl.Date, pl.Datetime) and all(map(_is_iso_date, texts)):
            dtype = typed[0] if dtype == pl.String else dtype
        return [self.cast(term, dtype, trying=True).values for term in terms]

    def comparable(self, one: Term, other: Term, *, ordered: bool) -> tuple[pl.Expr, pl.Expr]:
        """Both sides in one type. As in a relation, the text `7` equals 7, and `007` does not."""
        if other.dtype == pl.String and one.dtype != pl.String:
            right, left = self.comparable(other, one, ordered=ordered)
            return left, right
        if pl.Null in (one.dtype, other.dtype):
            dtype = common_type(one.dtype, other.dtype)
            dtype = pl.Boolean() if dtype == pl.Null else dtype
            return one.values.cast(dtype), other.values.cast(dtype)
        if one.dtype == other.dtype == pl.String:
            if ordered and any(_is_iso_date(constant(term)) for term in (one, other)):
                return self.moment(one).values, self.moment(other).values
            return one.values, other.values
        if one.dtype == pl.String:
            if other.dtype.is_numeric():
                return self._text_beside_number(one, other, ordered=ordered)
            is_dated = other.dtype in (pl.Date, pl.Datetime)
            one = self.moment(one) if is_dated else self.cast(one, other.dtype)
        dtype = common_type(one.dtype, other.dtype)
        if dtype == pl.String and pl.Boolean not in (one.dtype, other.dtype):
            names = map(type_name, (one.dtype, other.dtype))
            raise SchemaError("a {} cannot be compared with a {}".format(*names))
        return one.values, other.values

    def _text_beside_number(
        self, text: Term, number: Term, *, ordered: bool
    ) -> tuple[pl.Expr, pl.Expr]:
        given = constant(text)
        if isinstance(given, str) and re.match(NUMBER, given):
            with suppress(SchemaError):
                return literal(float(given) if "." in given else int(given)).values, number.values
        if ordered:
            return self.number(text).values, number.values
        shortest = text.values.str.replace(r"^(-?[0-9]+)(?:\.0+|(\.[0-9]*[1-9])0+)$", "${1}${2}")
        return shortest, self.text(number)


def literal(value: Any) -> Term:
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise SchemaError("a number is too large for a long; write it as text")
    dtype = pl.Series([value]).dtype
    return Term(pl.lit(value, dtype), dtype)


def constant(term: Term) -> Any:
    """The value of a term that uses no column, and otherwise None."""
    return None if term.values.meta.root_names() else pl.select(term.values).item()


def _is_iso_date(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(_ISO_DATE, value) is not None


def _from_text(text: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype == pl.Boolean:
        return text.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
    if dtype.is_integer():
        return text.str.replace(r"\.0+$", "")
    if dtype not in (pl.Date, pl.Datetime):
        return text
    dated = pl.when(text.str.contains("^[0-9]{4}-")).then(text.str.replace(" ", "T", literal=True))
    iso = dated.str.replace("^(.{10})$", "${1}T00:00").str.replace("^(.{16})$", "${1}:00")
    local = iso.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)
    zoned = iso.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", strict=False)
    return pl.coalesce(local, zoned.dt.replace_time_zone(None))
