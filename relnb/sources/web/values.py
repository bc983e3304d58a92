"""Values of a known column type: read from JSON, written into a filter, and compared loosely."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import polars as pl

from relnb.model.declarations import ColumnType
from relnb.sources.cells import column_of, text_of

_GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?([eE][-+]?[0-9]{1,2})?")
_TICKS = re.compile(r"/Date\((-?\d{1,15})([-+]\d{1,4})?\)/")
_EPOCH = datetime(1970, 1, 1)


def typed(column: pl.Series, kind: ColumnType | None) -> pl.Series:
    """Give numbers and dates that came as text their type, unless some value is not of it."""
    if column.dtype != pl.String or kind not in ("integer", "number", "date"):
        return column
    if (
        kind == "integer"
        and (whole := column.cast(pl.Int64, strict=False)).count() == column.count()
    ):
        return whole
    read = _moment if kind == "date" else _number
    return column_of(column.name, [text and _or(read(text), text) for text in column.to_list()])


def canonical(value: object, kind: ColumnType | None) -> str | None:
    """A value as text of the column's type; nothing where it cannot be of that type."""
    text = text_of(value)
    if not text:
        return None
    match kind:
        case "integer":
            digits = text_of(_number(text))
            return digits if digits and digits.lstrip("-").isdecimal() else None
        case "number":
            return text_of(_number(text))
        case "guid":
            return text.lower() if _GUID.fullmatch(text) else None
        case "date":
            return moment.isoformat() if (moment := _moment(text)) else None
        case "boolean":
            return text.lower() if text.lower() in ("true", "false") else None
    return text


def whole_number(value: object) -> int | None:
    """A count, which may come as text."""
    text = str(value)
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else None


def loosely(text: str | None) -> str:
    """What a platform may take for the same value: it can ignore case, padding and zeros."""
    folded = unicodedata.normalize("NFKD", text or "").strip().casefold()
    plain = "".join(letter for letter in folded if not unicodedata.combining(letter))
    return text_of(_number(plain.lstrip("0") or "0")) or plain


def _or(value: object, fallback: str) -> object:
    return fallback if value is None else value


def _number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def _moment(text: str) -> datetime | None:
    """Read ISO 8601 or `/Date(ms)/`, as a time in UTC without a zone."""
    with suppress(ValueError, OverflowError):
        if ticks := _TICKS.fullmatch(text):
            return _EPOCH + timedelta(milliseconds=int(ticks[1]), minutes=-int(ticks[2] or 0))
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None
