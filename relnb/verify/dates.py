"""Dates in one spelling: `2024-01-31`, or `2024-01-31T09:30:00.5` in UTC past midnight."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import polars as pl

Order = Literal["dmy", "mdy", "ymd"]

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_YEAR_FIRST = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
_YEAR_LAST = r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}"
_SHORT_YEAR = r"(?:[0-9]{1,2}[-/][0-9]{1,2}[-/]|[0-9]{2}\.[0-9]{2}\.)[0-9]{2}"
_NAMED = rf"(?:[0-9]{{1,2}}[-. ]+{_MONTH}|{_MONTH}[-. ]+[0-9]{{1,2}})[-., ]+(?:[0-9]{{2}}){{1,2}}"
_ISO_IN_UTC = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?Z?)?$"

ANY = rf"(?i)^(?P<day>{_YEAR_FIRST}|{_YEAR_LAST}|{_SHORT_YEAR}|{_NAMED}){_TIME}$"
NEEDS_ORDER = rf"(?i)^(?:{_YEAR_LAST}|{_SHORT_YEAR}|{_NAMED}){_TIME}$"
"""Spellings that may need the rest of their column to be read."""


@dataclass(frozen=True)
class Style:
    """What a column shows about the way its dates are written."""

    orders: frozenset[Order] = frozenset()
    """Those that some value proves, as 31-01-2024 does."""
    separators: frozenset[str] = frozenset()
    has_open_values: bool = False
    """Some value can be read in more than one way."""

    def seeing(self, text: pl.Series) -> Style:
        orders, separators, is_open = set(self.orders), set(self.separators), self.has_open_values
        for day in text.filter(text.str.contains(NEEDS_ORDER)).str.extract(ANY).unique():
            possible = _readings(day)
            is_open |= len(set(possible.values())) > 1
            if len(possible) == 1 and not re.search("[a-zA-Z]", day):
                orders.update(possible)
            separators.update(re.findall("[-/.]", day))
        return Style(frozenset(orders), frozenset(separators), is_open)

    def __or__(self, other: Style) -> Style:
        is_open = self.has_open_values or other.has_open_values
        return Style(self.orders | other.orders, self.separators | other.separators, is_open)

    @property
    def order(self) -> Order | None:
        return next(iter(self.orders)) if len(self.orders) == 1 else None

    @property
    def is_ambiguous(self) -> bool:
        return self.has_open_values and self.order is None


def typed_as_text(moments: pl.Series) -> pl.Series:
    if isinstance(moments.dtype, pl.Datetime):
        if moments.dtype.time_zone:
            moments = moments.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _shortest(moments.cast(pl.String))
    return moments.cast(pl.String)


def respelled(text: pl.Series, order: Order | None) -> pl.Series:
    """Dates in the one spelling. What is no date, or cannot be told without `order`, stays."""
    is_iso = text.str.contains(_ISO_IN_UTC)
    result = _shortest(text).zip_with(is_iso, text)
    if len(places := (~is_iso & text.str.contains(ANY)).arg_true()):
        result = result.scatter(places, [_read(value, order) for value in text[places]])
    return result


def possible_dates(texts: Iterable[str]) -> set[str]:
    """Every date that one of these texts could mean."""
    return {date for text in texts for date in _readings(text).values()}


def _shortest(iso: pl.Series) -> pl.Series:
    bare = iso.str.replace(" ", "T", literal=True).str.strip_suffix("Z")
    return bare.str.replace(r"\.0+$|(\.[0-9]*[1-9])0+$", "${1}").str.strip_suffix("T00:00:00")


def _read(text: str, order: Order | None) -> str:
    possible = _readings(text)
    if len(set(possible.values())) == 1:
        return next(iter(possible.values()))
    return possible.get(order, text) if order else text


def _readings(text: str) -> dict[Order, str]:
    match = re.match(ANY, text.lower())
    if not match:
        return {}
    fields = re.findall("[0-9]+|[a-z]+", match["day"])
    readings: dict[Order, str] = {}
    for order in _orders(fields):
        with suppress(ValueError, OverflowError):
            readings[order] = _moment(dict(zip(order, fields, strict=True)), match)
    return readings


def _orders(fields: list[str]) -> tuple[Order, ...]:
    if fields[0].isalpha():
        return ("mdy",)
    if fields[1].isalpha():
        return ("dmy",)
    if len(fields[0]) == 4:
        return ("ymd",)
    return ("dmy", "mdy", "ymd") if len(fields[0]) == len(fields[2]) == 2 else ("dmy", "mdy")


def _moment(day: dict[str, str], time: re.Match[str]) -> str:
    year = datetime.strptime(day["y"], "%y").year if len(day["y"]) == 2 else int(day["y"])
    month = _MONTHS.index(day["m"][:3]) + 1 if day["m"].isalpha() else int(day["m"])
    hour, minute, second = (int(time[name] or 0) for name in ("hour", "minute", "second"))
    if time["half"]:
        hour = hour % 12 + (12 if time["half"] == "pm" else 0)
    moment = datetime(year, month, int(day["d"]), hour, minute, second)
    if time["zone"] not in (None, "z", "utc"):
        local = datetime.fromisoformat(moment.isoformat() + time["zone"])
        moment = local.astimezone(UTC).replace(tzinfo=None)
    fraction = f".{time['fraction'] or ''}".rstrip("0").rstrip(".")
    return (moment.isoformat() + fraction).removesuffix("T00:00:00")
