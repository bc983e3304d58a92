"""Convert a column to a database type, or refuse: no value is cut or rounded on the way."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

import polars as pl
import sqlalchemy as sa

from relnb.errors import LoadError
from relnb.verify.values import NUMBER, Values, without_trailing_zeros

SqlType = sa.types.TypeEngine[Any]

_MAX_DIGITS = 38
_EXACT_IN_A_SINGLE = 6
_EXACT_IN_A_DOUBLE = 15
_INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INTEGER": 32, "BIGINT": 64}
_TRUTH = {"true": True, "false": False, "t": True, "f": False, "1": True, "0": False}
_ISO_DATE = r"^\d{4}-\d\d-\d\d$"
_ISO_MOMENT = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d(:?\d\d)?)?)?$"
_ZONE = r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)$"


def inferred(column: pl.Series) -> pl.Series:
    """Text as the narrowest type that gives every value back. `007` stays text."""
    if column.dtype != pl.String or column.null_count() == len(column):
        return column
    with suppress(LoadError):
        if (plain := Values(column).plain).dtype != pl.String:
            return plain.alias(column.name)
        if column.str.contains(NUMBER).all():
            decimals = _decimals(column, sa.Numeric())
            # 1.1 and 1.10 are versions, not one amount.
            return decimals if decimals.n_unique() == column.n_unique() else column
        if column.str.contains(_ISO_DATE).all():
            return _dates(column)
        if column.str.contains(_ISO_MOMENT).all():
            return _moments(column, sa.DateTime(timezone=bool(column.str.contains(_ZONE).any())))
    return column


def sql_type(column: pl.Series) -> SqlType:
    """A type that holds the column, with room for later loads."""
    dtype = column.dtype
    if (
        dtype in (pl.UInt64, pl.Int128)
        and column.cast(pl.Int64, strict=False).ne_missing(column).any()
    ):
        return sa.Numeric(_MAX_DIGITS, 0)
    if dtype.is_integer():
        return sa.BigInteger()
    if isinstance(dtype, pl.Decimal):
        return sa.Numeric(_MAX_DIGITS, dtype.scale)
    if isinstance(dtype, pl.Datetime):
        return sa.DateTime(timezone=dtype.time_zone is not None)
    if dtype.is_float():
        return sa.Double()
    plain: dict[object, SqlType] = {
        pl.Boolean: sa.Boolean(),
        pl.Date: sa.Date(),
        pl.Time: sa.Time(),
        pl.Binary: sa.LargeBinary(),
        pl.String: sa.Text(),
        pl.Null: sa.Text(),
    }
    if dtype.base_type() not in plain:
        raise LoadError(f"No SQL type fits {column.name!r}, a {dtype.base_type()}. Convert it.")
    return plain[dtype.base_type()]


def fitted(column: pl.Series, target: SqlType) -> pl.Series:
    """The column as its target will hold it."""
    if column.dtype == pl.Null:
        column = column.cast(pl.String)
    match target:
        case sa.Boolean():
            result = _truths(column)
        case sa.Integer():
            result = _integers(column, target)
        case sa.Float():
            result = floats(column, single=_is_single(target))
        case sa.Numeric():
            result = _decimals(column, target)
        case sa.DateTime():
            result = _moments(column, target)
        case sa.Date():
            result = _dates(column)
        case sa.Time():
            result = _within_precision(column, target)
        case sa.String():
            result = _texts(column, target.length)
        case _:
            result = column
    return result.alias(column.name)


def floats(column: pl.Series, *, single: bool = False) -> pl.Series:
    """Numbers fit a float if it gives their digits back."""
    if column.dtype == pl.Float64 and not single:
        return column
    text = as_text(column)
    result = text.cast(pl.Float32 if single else pl.Float64, strict=False)
    _require(column, result.is_not_null(), "is no number")
    _require(column, ~text.str.contains(r"^[+-]?0\d"), "would lose its leading zeros")
    exact_digits = _EXACT_IN_A_SINGLE if single else _EXACT_IN_A_DOUBLE
    doubtful = (text.str.len_bytes() > exact_digits) | text.str.contains("[eE]")
    places = (doubtful & text.str.contains(r"\d")).arg_true()
    for place, given, held in zip(
        places, text[places], result[places].cast(pl.String), strict=True
    ):
        if Decimal(given) != Decimal(held):
            raise _misfit(column, place, "would be rounded")
    return result


def as_text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        zone = "%:z" if column.dtype.time_zone else ""
        return column.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{zone}")
    if column.dtype == pl.Time:
        return column.dt.to_string("%H:%M:%S%.f")
    if column.dtype.is_float():
        return Values(column).text.alias(column.name)
    if column.dtype in (pl.Binary, pl.Duration) or column.dtype.is_nested():
        raise LoadError(f"{column.name!r} is a {column.dtype.base_type()}, unlike its target.")
    return column.cast(pl.String)


def _texts(column: pl.Series, length: int | None) -> pl.Series:
    text = as_text(column)
    if length:
        _require(column, text.str.len_chars() <= length, f"is longer than {length} characters")
    return text


def _truths(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Boolean:
        return column
    lower = as_text(column).str.to_lowercase()
    truths = lower.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    _require(column, truths.is_not_null(), "is neither true nor false")
    return truths


def _integers(column: pl.Series, target: SqlType) -> pl.Series:
    numbers = column
    if column.dtype == pl.Boolean:
        numbers = column.cast(pl.Int64)
    elif not column.dtype.is_integer():
        text = without_trailing_zeros(as_text(column))
        numbers = text.cast(pl.Int128, strict=False)
        _require(column, numbers.cast(pl.String) == text, "is no plain whole number")
    bits = _INTEGER_BITS.get(type(target).__name__, 64)
    low = 0 if getattr(target, "unsigned", False) else -(2 ** (bits - 1))
    if numbers.dtype != pl.Int64 or (low, bits) != (-(2**63), 64):
        inside = numbers.cast(pl.Int128).is_between(low, low + 2**bits - 1)
        _require(column, inside, f"does not fit in {bits} bits")
    return numbers.cast(pl.UInt64 if (low, bits) == (0, 64) else pl.Int64)


def _decimals(column: pl.Series, target: sa.Numeric[Any]) -> pl.Series:
    text = without_trailing_zeros(as_text(column))
    _require(column, text.str.contains(NUMBER), "is no plain number")
    parts = text.str.strip_prefix("-").str.split_exact(".", 1).struct.unnest()
    whole, fraction = (part.str.len_bytes().fill_null(0) for part in parts)
    whole = whole.set(parts.to_series().eq_missing("0"), 0)
    scale = (target.scale or 0) if target.precision else _needed_scale(column, fraction)
    digits = min(target.precision or _MAX_DIGITS, _MAX_DIGITS) - scale
    _require(column, fraction <= scale, f"has more than {scale} decimals")
    _require(column, whole <= digits, f"has more than {digits} digits before the point")
    return text.cast(pl.Decimal(_MAX_DIGITS, scale))


def _needed_scale(column: pl.Series, fraction: pl.Series) -> int:
    """As many decimals as were written: a column of 5.00 is one of amounts."""
    written = as_text(column).str.extract(r"\.(\d+)$").str.len_bytes()
    return min(int(pl.concat([fraction, written.alias(fraction.name)]).max() or 0), _MAX_DIGITS)  # type: ignore[arg-type]


def _dates(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Date:
        return column
    moments = _moments(column, sa.DateTime())
    _require(column, moments == moments.dt.truncate("1d"), "has a time of day")
    return moments.dt.date()


def _moments(column: pl.Series, target: sa.DateTime) -> pl.Series:
    """A moment with a zone is written in UTC where the target keeps no zone."""
    moments = column if column.dtype in (pl.Date, pl.Datetime) else _parsed_moments(column)
    if moments.dtype == pl.Date:
        moments = moments.cast(pl.Datetime("us"))
    moments = _within_precision(moments, target).dt.cast_time_unit("us")
    if not getattr(moments.dtype, "time_zone", None):
        return moments
    in_utc = moments.dt.convert_time_zone("UTC")
    return in_utc if target.timezone else in_utc.dt.replace_time_zone(None)


def _parsed_moments(column: pl.Series) -> pl.Series:
    text = as_text(column)
    _require(column, text.str.contains(_ISO_MOMENT), "is no date as 2026-01-31")
    _require(column, ~text.str.contains(r"\.\d{6}0*[1-9]"), "is finer than a microsecond")
    full = (
        text.str.replace(" ", "T")
        .str.replace(r"^(.{10})$", "${1}T00:00")
        .str.replace(r"^(.{16})($|[Z+-])", "${1}:00${2}")
    )
    zone = "%#z" if text.str.contains(_ZONE).any() else ""
    moments = full.str.to_datetime(f"%Y-%m-%dT%H:%M:%S%.f{zone}", time_unit="us", strict=False)
    _require(column, moments.is_not_null(), "is no date, or lacks the zone that others have")
    return moments


def _within_precision(column: pl.Series, target: SqlType) -> pl.Series:
    # MySQL calls it fsp, and has no decimals unless it is given.
    given = getattr(target, "fsp", None) or 0 if hasattr(target, "fsp") else None
    digits = next(d for d in (given, getattr(target, "precision", None), 6) if d is not None)
    if column.dtype == pl.String:
        fits = ~column.str.contains(rf"\.\d{{{digits}}}0*[1-9]")
    elif column.dtype == pl.Datetime("us") and digits >= 6:
        return column
    elif column.dtype in (pl.Datetime, pl.Time):
        fits = column.dt.nanosecond() % 10 ** (9 - min(digits, 6)) == 0
    else:
        raise LoadError(f"{column.name!r} is a {column.dtype.base_type()}, unlike its target.")
    _require(column, fits, f"has more than {digits} decimals of a second")
    return column


def _is_single(target: sa.Float[Any]) -> bool:
    return type(target).__name__ in ("REAL", "FLOAT") and (target.precision or 0) <= 24


def _require(column: pl.Series, fits: pl.Series, otherwise: str) -> None:
    misfits = (~fits.fill_null(False) & column.is_not_null()).arg_true()
    if len(misfits):
        raise _misfit(column, misfits[0], otherwise)


def _misfit(column: pl.Series, place: int, why: str) -> LoadError:
    return LoadError(
        f"The value of {column.name!r} in row {place + 1:,} {why}. Nothing was loaded."
    )
