"""Turn Python values of any mix into one Polars column, without changing which are equal."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from types import NoneType
from typing import Any

import polars as pl

_MAX_DIGITS = 38
"""What a Polars decimal holds."""
_MAX_EXPONENT = 400
"""Beyond any float. `1e999999999` is short in JSON, but would take a gigabyte in full."""
_NUMBERS = frozenset({int, float, Decimal})
_SHARED_TYPES: dict[type, type[pl.DataType]] = {
    str: pl.String,
    int: pl.Int64,
    bool: pl.Boolean,
    date: pl.Date,
    bytes: pl.Binary,
}


def column_of(name: str, values: Sequence[Any]) -> pl.Series:
    """Give the values the type they share, or else write them as text. NaN becomes null."""
    types = set(map(type, values)) - {NoneType}
    with suppress(OverflowError, TypeError, UnicodeError):
        if len(types) == 1 and (dtype := _SHARED_TYPES.get(next(iter(types)))):
            return pl.Series(name, values, dtype)
    if types == {float}:
        return pl.Series(name, values, pl.Float64).fill_nan(None)
    if types and types <= _NUMBERS:
        return _numbers(name, values)
    if types and types <= {date, datetime} and not any(map(_has_zone, values)):
        return pl.Series(name, [_as_moment(value) for value in values], pl.Datetime("us"))
    return pl.Series(name, [text_of(value) for value in values], pl.String)


def text_of(value: object) -> str | None:
    """Write a value so that equal values of different types read the same: 7.0 as `7`."""
    match value:
        case None:
            return None
        case str():
            return value if value.isascii() else value.encode(errors="backslashreplace").decode()
        case bool():
            return "true" if value else "false"
        case float() if math.isnan(value):
            return None
        case float():
            return _decimal_text(Decimal(int(value) if value.is_integer() else str(value)))
        case Decimal():
            return _decimal_text(value)
        case datetime() if value.tzinfo is None and value.time() == time.min:
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.hex()
    return str(value)


def _decimal_text(number: Decimal) -> str | None:
    if number.is_nan():
        return None
    if number.is_zero():
        return "0"
    if number.is_infinite() or abs(number.adjusted()) > _MAX_EXPONENT:
        return str(number)
    digits = format(number, "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _numbers(name: str, values: Sequence[Any]) -> pl.Series:
    """Go by way of the digits, which is exact where a float is not."""
    digits = [text_of(value) for value in values]
    text = pl.Series(name, digits, pl.String)
    parts = [number.lstrip("-").partition(".") for number in digits if number]
    scale = max((len(fraction) for _, _, fraction in parts), default=0)
    width = max((len(whole) for whole, _, _ in parts), default=0)
    if width + scale > _MAX_DIGITS or not all((whole + rest).isdigit() for whole, _, rest in parts):
        return text
    return text.cast(pl.Int64 if scale == 0 and width < 19 else pl.Decimal(_MAX_DIGITS, scale))


def _has_zone(value: date | None) -> bool:
    return isinstance(value, datetime) and value.tzinfo is not None


def _as_moment(value: date | None) -> date | None:
    return datetime.combine(value, time.min) if type(value) is date else value
