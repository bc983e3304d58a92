"""The types of columns, and how values become one. A value that does not fit becomes null here,
so that the caller can name its row.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

import polars as pl

from relnb.verify import dates
from relnb.verify.values import Values, per_distinct

TYPES: dict[str, pl.DataType] = {
    "string": pl.String(),
    "integer": pl.Int32(),
    "long": pl.Int64(),
    "double": pl.Float64(),
    "date": pl.Date(),
    "timestamp": pl.Datetime("us"),
    "boolean": pl.Boolean(),
    "null": pl.Null(),
}
TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0"], False),
}
EXACT_IN_A_DOUBLE = 2**53
_SAMPLE = 100
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)?(\.[0-9]+)?([eE][-+]?[0-9]+)?$"


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """How a source writes numbers and dates as text."""

    thousands: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    day_order: dates.Order | None = None
    """The order of day and month, where other values of the column have shown it."""


def named_type(name: str) -> pl.DataType | None:
    if digits := re.fullmatch(r"decimal *\( *(\d\d?) *, *(\d\d?) *\)", name.lower()):
        precision, scale = map(int, digits.groups())
        return pl.Decimal(precision, scale) if scale <= precision <= 38 and precision else None
    return TYPES.get(name.lower())


def type_name(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Decimal):
        return f"decimal({dtype.precision},{dtype.scale})"
    if dtype.is_integer():
        return "long" if dtype in (pl.Int64, pl.UInt32, pl.UInt64, pl.Int128) else "integer"
    if dtype.is_float():
        return "double"
    if dtype == pl.Datetime:
        return "timestamp"
    return next((name for name, known in TYPES.items() if known == dtype), str(dtype).lower())


def column(name: str) -> pl.Expr:
    """By name alone, Polars would take `*` and `^…$` for patterns."""
    return pl.col(f"^{pl.escape_regex(name)}$" if name.startswith(("*", "^")) else name)


def blanked(text: pl.Series, spellings: Collection[str]) -> pl.Series:
    is_empty = text.is_in(["", *spellings]).fill_null(False)
    return text.set(is_empty, None) if is_empty.any() else text


def common_type(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    """The type that holds the values of both."""
    if one == other or other == pl.Null:
        return one
    if one == pl.Null:
        return other
    if one.is_numeric() and other.is_numeric():
        if one.is_float() or other.is_float():
            return pl.Float64()
        scales = [dtype.scale for dtype in (one, other) if isinstance(dtype, pl.Decimal)]
        return pl.Decimal(38, max(scales)) if scales else pl.Int64()
    if {one.base_type(), other.base_type()} <= {pl.Date, pl.Datetime}:
        return pl.Datetime("us")
    return pl.String()


def converted(values: pl.Series, dtype: pl.DataType, spelling: Spelling) -> pl.Series:
    """The values as this type, with null for each that does not fit."""
    if values.dtype == dtype:
        return values
    if dtype == pl.Null or values.null_count() == len(values):
        return pl.Series(values.name, dtype=dtype).clear(len(values))
    if values.dtype.is_numeric() and dtype.is_float() and values.dtype != pl.Float32:
        return values.cast(dtype)
    if values.dtype.is_integer() and dtype.is_integer():
        return values.cast(dtype, strict=False)
    if values.dtype in (pl.Date, pl.Datetime) and dtype in (pl.Date, pl.Datetime):
        return _as_moments(values, dtype)
    if values.dtype != pl.String:
        spelling = Spelling(date_format=spelling.date_format)
        values = Values(values).text.alias(values.name)
    if dtype == pl.String:
        return values
    typed = _parsed(values, dtype, spelling)
    if typed.null_count() > values.null_count():
        typed = _parsed(values.str.strip_chars(), dtype, spelling)
    return typed


def guessed(text: pl.Series, spelling: Spelling, *, compared: bool) -> pl.Series:
    """The text as numbers, dates or truth values, if every value is one and stays itself.

    `007` is text. So is `1.10` in a column that is `compared`, where it differs from `1.1`.
    """
    guesses: list[Callable[[pl.Series, Spelling], pl.Series | None]] = [_guess_whole]
    if spelling.date_format:
        guesses.insert(0, _formatted_moments)
    if not compared:
        guesses.append(_guess_double)
    if not (compared and text.str.contains(r"[.,][0-9]{7}").any()):
        guesses.append(_guess_moments)
    sample = (text.drop_nulls() if text.head(_SAMPLE).has_nulls() else text).head(_SAMPLE)
    for guess in (*guesses, _guess_truth):
        for values in (sample, text) if len(text) > _SAMPLE else (text,):
            typed = guess(values, spelling)
            if typed is None or typed.null_count() > values.null_count():
                break
        else:
            assert typed is not None
            return typed
    return text


def may_be_thousands(text: pl.Series, spelling: Spelling) -> bool:
    """Nobody writes fractions as `1.200` beside `35`."""
    if spelling.thousands or spelling.decimal:
        return False
    grouped = r"^-?(0|[1-9][0-9]{0,2}(\.[0-9]{3})?)$"
    if not all(part.str.contains(grouped).all() for part in (text.head(_SAMPLE), text)):
        return False
    return text.str.contains(r"\.[0-9]{2}0$").any() and text.str.contains("^-?[1-9][0-9]*$").any()


def _guess_whole(text: pl.Series, spelling: Spelling) -> pl.Series | None:
    digits = _plain_digits(text, spelling)
    numbers = digits.cast(pl.Int64, strict=False)
    return numbers if _starts_plainly(digits, r"^(0|-[1-9][0-9]*)$") else None


def _guess_double(text: pl.Series, spelling: Spelling) -> pl.Series | None:
    digits = _plain_digits(text, spelling)
    numbers = digits.cast(pl.Float64, strict=False)
    if not (numbers.abs() < EXACT_IN_A_DOUBLE).all() or not _starts_plainly(digits, _PLAIN_NUMBER):
        return None
    # Without a point anywhere, 12E3 is more likely a code than a number.
    has_point = any(part.str.contains(".", literal=True).any() for part in (digits[:99], digits))
    return numbers if has_point else None


def _starts_plainly(digits: pl.Series, pattern: str) -> bool:
    """Only a text that sorts before `1` can start with a zero, a sign or a space."""
    return digits.filter(digits < "1").str.contains(pattern).all()


def _guess_moments(text: pl.Series, spelling: Spelling) -> pl.Series | None:
    return _moments(text, spelling) if text.head(_SAMPLE).str.contains(dates.ANY).all() else None


def _guess_truth(text: pl.Series, _: Spelling) -> pl.Series | None:
    return text == "true" if text.drop_nulls().is_in(["true", "false"]).all() else None


def _parsed(text: pl.Series, dtype: pl.DataType, spelling: Spelling) -> pl.Series:
    if dtype == pl.Boolean:
        return text.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
    if dtype in (pl.Date, pl.Datetime):
        return _as_moments(_moments(text, spelling), dtype)
    digits = _plain_digits(text, spelling)
    if isinstance(dtype, pl.Decimal):
        fits = digits.str.contains(rf"^[-+]?[0-9]*(\.[0-9]{{0,{dtype.scale}}}0*)?$")
        return _where(fits, digits).cast(dtype, strict=False)
    numbers = digits.cast(dtype, strict=False)
    if dtype.is_float():
        return _where(numbers.is_finite(), numbers)
    if numbers.null_count() > digits.null_count():
        return digits.str.replace(r"\.0+$", "").cast(dtype, strict=False)
    return numbers


def _plain_digits(text: pl.Series, spelling: Spelling) -> pl.Series:
    """Numbers with a decimal point and nothing else. With thousands as `.`, `1.5` is none."""
    thousands = spelling.thousands
    if not (thousands or spelling.decimal == ","):
        return text
    mark = spelling.decimal or {".": ",", ",": "."}.get(thousands or "", ".,")
    whole = "[0-9]*"
    if thousands:
        group = r"\s" if thousands.isspace() else pl.escape_regex(thousands)
        whole = f"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    text = _where(text.str.contains(f"^[-+]?{whole}(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?$"), text)
    if thousands:
        text = text.str.replace_all(group, "")
    return text.str.replace(",", ".", literal=True) if "," in mark else text


def _formatted_moments(text: pl.Series, spelling: Spelling) -> pl.Series:
    pattern = spelling.date_format or ""
    has_time = re.search("%[-_0]?[HIkTRXs+]", pattern)
    try:
        moments = text.str.strptime(
            pl.Datetime("us") if has_time else pl.Date(), pattern, strict=False
        )
    except pl.exceptions.PolarsError:
        return pl.Series(text.name, dtype=pl.Date).clear(len(text))
    # %Y would take 24 for the year 24.
    is_early = moments.cast(pl.Date).to_physical() < -354_285
    return _where(~is_early | text.str.contains("[0-9]{4}"), moments) if is_early.any() else moments


def _moments(text: pl.Series, spelling: Spelling) -> pl.Series:
    """Dates, or timestamps if any value has a time. ISO 8601 is understood beside any format."""
    if spelling.date_format:
        moments = _formatted_moments(text, spelling)
        if moments.null_count() == text.null_count():
            return moments
        is_iso = moments.is_null() & text.str.contains("^[0-9]{4}-[0-9]{2}-[0-9]{2}")
        others = _moments(_where(is_iso, text), Spelling())
        dtype = common_type(moments.dtype, others.dtype)
        return _as_moments(moments, dtype).fill_null(_as_moments(others, dtype))
    first = next(iter(text.head(_SAMPLE).drop_nulls()), None) or text.drop_nulls().first() or ""
    if pattern := _iso_format(str(first)):
        moments = _formatted_moments(text, Spelling(date_format=pattern))
        if moments.null_count() == text.null_count():
            return moments
    order = dates.Style().seeing(text.unique()).order or spelling.day_order
    iso = per_distinct(text, lambda distinct: dates.respelled(distinct, order))
    iso = _where(iso.str.contains("^[0-9]{4}-"), iso)
    if not iso.str.contains("T", literal=True).any():
        return iso.str.to_date("%Y-%m-%d", strict=False)
    full = iso.str.replace("^(.{10})$", "${1}T00:00:00")
    return full.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)


def _iso_format(text: str) -> str | None:
    parts = re.fullmatch(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[-+][\d:]+)?)?", text)
    if parts is None:
        return None
    return "%Y-%m-%d" + (f"{parts[1]}%H:%M:%S%.f{'%#z' if parts[2] else ''}" if parts[1] else "")


def _as_moments(moments: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A time with a zone is taken in UTC. A time of day does not fit a date."""
    if moments.dtype == dtype:
        return moments
    if isinstance(moments.dtype, pl.Datetime) and moments.dtype.time_zone:
        moments = moments.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    typed = moments.cast(dtype)
    return _where(typed.cast(moments.dtype) == moments, typed) if dtype == pl.Date else typed


def _where(keep: pl.Series, values: pl.Series) -> pl.Series:
    return values if keep.all() else values.zip_with(keep, values.clear(len(values)))
