"""The settings of an analysis, checked in one place for Python, the command line and the panels."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

import msgspec

from relnb.errors import SettingError, suggestion


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See docs/reference.md for what each one does."""

    partitions: tuple[str, ...] | None = None
    share_minute: float = 0.75
    share_hour: float = 0.75
    share_day: float = 0.6
    test_enforced: bool = False
    declared_only: bool = False
    stop_at_first: bool | None = None
    read_whole: bool = False
    keep_pages: bool = True
    cache_dir: str | None = None
    cache_days: float = 7
    refresh: bool | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    examples: int = 10
    discover_from_data: bool | None = None
    count_in: Literal["auto", "source", "polars"] = "auto"
    timeout: float = 3600
    memory_mb: float = 2048

    def changed(self, **changes: object) -> Settings:
        """Return these settings with `changes` applied, or raise `SettingError`."""
        types = {field.name: field.type for field in fields(self)}
        checked: dict[str, Any] = {}
        for name, value in changes.items():
            if name not in types:
                raise SettingError(f"There is no setting {name!r}.{suggestion(name, types)}")
            try:
                checked[name] = msgspec.convert(_READERS.get(name, _as_given)(value), types[name])
            except (ValueError, TypeError, msgspec.ValidationError) as error:
                raise SettingError(f"{name} cannot be {value!r}: {error}.") from None
        return replace(self, **checked)

    def covers(self, table: str) -> bool:
        """Whether `include` and `exclude` let a table take part."""

        def matches(patterns: tuple[str, ...]) -> bool:
            folded = table.casefold()
            return any(p == table or fnmatchcase(folded, p.casefold()) for p in patterns)

        return (not self.include or matches(self.include)) and not matches(self.exclude)


def _as_given(value: Any) -> Any:
    return value


def _share(value: Any) -> float:
    """Read `75`, `75 %`, `0,75` or `0.75`. Without a percent sign, 1 is the whole."""
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 <= number <= 100:
        raise ValueError("a share lies between 0 and 100 %, typed as 75, 75 % or 0.75")
    return number / 100 if text.endswith("%") or number > 1 else number


def _names(value: Any) -> tuple[str, ...]:
    if isinstance(value, str | int):
        return (str(value),)
    return tuple(dict.fromkeys(map(str, value or ())))


def _not_negative(value: Any) -> Any:
    if not 0 <= value < math.inf:
        raise ValueError("it must be 0 or more")
    return value


def _positive(value: Any) -> Any:
    if not 0 < value < math.inf:
        raise ValueError("it must be more than 0")
    return value


_READERS: dict[str, Callable[[Any], Any]] = {
    "partitions": lambda value: None if value is None else _names(value),
    "share_minute": _share,
    "share_hour": _share,
    "share_day": _share,
    "cache_dir": lambda value: None if value is None else os.fspath(value),
    "cache_days": _not_negative,
    "include": _names,
    "exclude": _names,
    "examples": _not_negative,
    "timeout": _positive,
    "memory_mb": _positive,
}
