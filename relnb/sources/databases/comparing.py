"""Columns as SQL expressions that are equal exactly where the matching rules say so.

What SQL cannot do exactly raises `Unsupported`, and the relation streams through the verifier.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from relnb.sources.connection import Unsupported
from relnb.sources.databases.backend import Backend
from relnb.sources.databases.catalogue import Column
from relnb.sources.databases.link import Row
from relnb.verify import dates
from relnb.verify.domain import ZERO_GUID
from relnb.verify.values import NUMBER

Way = Literal["typed", "as_text", "as_database"]

_LIKE_A_GUID = "LIKE '%________-____-____-____-____________%'"


@dataclass(frozen=True)
class Rows:
    """Some columns of some rows of a table, which the SQL calls `t`."""

    table: str
    columns: tuple[Column, ...]
    where: str | None = None

    def source(self, *conditions: str | None) -> str:
        where = " AND ".join(f"({each})" for each in (self.where, *conditions) if each)
        return f"{self.table} t WHERE {where}" if where else f"{self.table} t"


@dataclass(frozen=True)
class Part:
    """One column of a key: its expression on each side, the referring side first."""

    sql: tuple[str, ...]
    column: Column
    """The type of the expressions."""
    way: Way
    taken_as_empty: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class _Survey:
    """What one scan of a column shows about the way it is written."""

    spellings: dict[str, int]
    extremes: tuple[str, ...] = ()
    has_capital_guids: bool = False
    has_padded_numbers: bool = False
    has_other_than_iso_days: bool = False

    def may_be(self, pattern: str) -> bool:
        return all(re.match(pattern, text) for text in self.extremes)


def way_to_compare(backend: Backend, columns: Sequence[Column], *, as_database: bool) -> Way:
    """Decide from the types alone."""
    families = {column.family for column in columns}
    if as_database:
        return "as_database"
    if not backend.inexact_values:
        if families <= {"integer", "decimal"} or families in ({"guid"}, {"date"}, {"boolean"}):
            return "typed"
        if families == {"moment"} and len({column.type for column in columns}) == 1:
            return "typed"
        if not families <= {"integer", "text", "guid"}:
            raise Unsupported("SQL does not compare these types exactly.")
    if not all(backend.as_text("x", column) for column in columns):
        raise Unsupported("It is not known how this database compares text.")
    return "as_text"


def has_own_rules(backend: Backend, columns: Collection[Column]) -> bool:
    """Whether the database may call values equal that the matching rules do not, or the reverse."""
    families = {column.family for column in columns}
    if backend.inexact_values:
        return families != {"integer"}
    return "text" in families or families == {"decimal", "float"}


class Comparer:
    """Spells the parts of a key, after a look at the data where the types do not say enough."""

    def __init__(self, backend: Backend, fetch: Callable[[str], list[Row]]) -> None:
        self._backend, self._fetch = backend, fetch

    def part(self, sides: Sequence[Rows], at: int, way: Way, null_values: Collection[str]) -> Part:
        """With only one side, that is a primary key."""
        backend, columns = self._backend, [side.columns[at] for side in sides]
        may_be_guid = len(sides) > 1 and (way == "as_text" or columns[0].family in ("text", "guid"))
        spellings = [*null_values, *[ZERO_GUID] * may_be_guid]
        surveys = [self._survey(side, at, way, spellings) for side in sides]
        own, keys = surveys[0], surveys[1:] or surveys
        empty = {
            spelling: rows
            for spelling, rows in own.spellings.items()
            if rows and not any(key.spellings[spelling] for key in keys)
        }
        plain = [backend.column_sql(column) for column in columns]
        if way == "as_text":
            for key in keys:
                _refuse_other_spellings(own, key)
            sql = [
                self._text(column, survey) for column, survey in zip(columns, surveys, strict=True)
            ]
        elif way == "as_database":
            sql = [backend.like_parent(plain[0], columns[0], columns[-1])]
            sql += map(backend.as_parent, plain[1:])
        else:
            sql = plain
        blank = [""] if way == "as_database" and self._holds_text(columns[0]) else []
        if unfilled := [*blank, *empty]:
            text = backend.as_text(plain[0], columns[0]) or plain[0]
            sql[0] = (
                f"CASE WHEN {text} IN ({backend.literals(unfilled)}) THEN NULL ELSE {sql[0]} END"
            )
        typed = Column("", "text", "text") if way == "as_text" else columns[-1]
        return Part(tuple(sql), typed, way, empty)

    def _holds_text(self, column: Column) -> bool:
        return column.family == "text" or bool(self._backend.inexact_values)

    def _text(self, column: Column, survey: _Survey) -> str:
        text = f"{self._backend.as_text(self._backend.column_sql(column), column)}"
        if survey.has_capital_guids:
            is_guid = f"{text} {_LIKE_A_GUID} AND {self._backend.is_guid(text)}"
            text = f"CASE WHEN {is_guid} THEN LOWER({text}) ELSE {text} END"
        return f"NULLIF({text}, '')" if self._holds_text(column) else text

    def _survey(self, side: Rows, at: int, way: Way, spellings: Sequence[str]) -> _Survey:
        backend, column = self._backend, side.columns[at]
        if way != "as_text" and not spellings:
            return _Survey({})
        plain = backend.column_sql(column)
        tests = [f"x = {backend.literal(spelling)}" for spelling in spellings]
        extremes, text = [], backend.as_text(plain, column) or plain
        if way == "as_text":
            inexact, text = backend.inexact_values or "1 = 0", f"NULLIF({text}, '')"
            extremes = [f"{end}(CASE WHEN NOT ({inexact}) THEN x END)" for end in ("MIN", "MAX")]
            tests += [f"x {_LIKE_A_GUID} AND x <> LOWER(x)", "x LIKE '%.%0'"]
            tests += ["x NOT LIKE '____-__-__'", inexact]
        sums = [f"SUM(CASE WHEN {test} THEN 1 ELSE 0 END)" for test in tests]
        (row,) = self._fetch(
            f"SELECT {', '.join([*sums, *extremes])} "
            f"FROM (SELECT {text} AS x, {plain} AS held FROM {side.source()}) s"
        )
        counts = [int(count or 0) for count in row[: len(sums)]]
        found = dict(zip(spellings, counts, strict=False))
        if way != "as_text":
            return _Survey(found)
        capitals, padded, not_iso, has_inexact = map(bool, counts[len(spellings) :])
        if has_inexact:
            raise Unsupported("The column holds values that SQL does not write exactly.")
        return _Survey(found, tuple(filter(None, row[len(sums) :])), capitals, padded, not_iso)


def _refuse_other_spellings(own: _Survey, key: _Survey) -> None:
    """Against a key of numbers `7.0` is 7, and against one of dates so is `1-2-2024` a date."""
    if key.may_be(NUMBER) and (own.has_padded_numbers or key.has_padded_numbers):
        raise Unsupported("The text holds numbers that can be written in more than one way.")
    not_iso = own.has_other_than_iso_days or key.has_other_than_iso_days
    if key.extremes and key.may_be(dates.ANY) and not_iso:
        raise Unsupported("The text holds dates that can be written in more than one way.")
