"""What a platform turns out to do, whatever it says. Learning it once saves calls later."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from relnb.sources.connection import Unsupported
from relnb.sources.web.fetch import Fault, Refused
from relnb.sources.web.question import Question
from relnb.sources.web.walk import Sheet

Ability = Literal["count", "filter", "group", "filled"]
_KEPT_ROWS = 2000
_TABLES_TRIED = 2
"""An ability that fails on this many tables, and works on none, is not tried on more."""


@dataclass
class Lessons:
    """What cost calls to learn. It is cached, so that a resumed read does not pay again."""

    totals_hold: bool = False
    """A call past the total gave no row, so that other totals need no such check."""
    works: set[Ability] = field(default_factory=set)
    fails: dict[Ability, set[str]] = field(default_factory=dict)
    batches: dict[str, int] = field(default_factory=dict)


class Habits:
    """Experience with one platform."""

    def __init__(self) -> None:
        self.lessons = Lessons()
        self.longest_answer = 0
        self.last_rows: dict[tuple[str, str], pl.DataFrame] = {}
        self._page_rows: dict[str, int] = {}

    def allows(self, ability: Ability, table: str) -> bool:
        failed = self.lessons.fails.get(ability, set())
        return table not in failed and (
            ability in self.lessons.works or len(failed) < _TABLES_TRIED
        )

    def record(self, ability: Ability, table: str, *, works: bool) -> None:
        if works:
            self.lessons.works.add(ability)
        else:
            self.lessons.fails.setdefault(ability, set()).add(table)

    @contextmanager
    def trying(self, ability: Ability, table: str) -> Iterator[None]:
        """Turn a refusal of this way of asking into `Unsupported`, and remember it."""
        if not self.allows(ability, table):
            raise Unsupported("The platform did not take this kind of request before.")
        try:
            yield
        except (Unsupported, Refused, Fault) as error:
            if isinstance(error, Refused) and error.denied:
                raise
            if isinstance(error, Fault) and ability in self.lessons.works:
                raise
            self.record(ability, table, works=False)
            raise Unsupported(str(error)) from None
        self.record(ability, table, works=True)

    def see(self, question: Question, sheet: Sheet) -> None:
        rows, following = len(sheet.frames[0]), sheet.leaf.following
        self.longest_answer = max(self.longest_answer, rows)
        if question.grouped or not rows:
            return
        table = question.table.name
        if not question.match_columns and rows <= _KEPT_ROWS:
            self.last_rows[table, question.partition] = sheet.frames[0]
        if following and not following.optional and not question.sample:
            self._page_rows[table] = max(self._page_rows.get(table, 0), rows)

    def page_rows(self, table: str, said: int | None) -> int | None:
        """The table's page size as seen or said, or else the one size that all others have."""
        sizes = set(self._page_rows.values())
        return self._page_rows.get(table) or said or (sizes.pop() if len(sizes) == 1 else None)

    def batch(self, table: str, fitting: int) -> int:
        return min(fitting, self.lessons.batches.get(table, fitting))

    def limit_batch(self, table: str, values: int) -> None:
        self.lessons.batches[table] = values

    def is_whole(self, rows: int, total: int | None) -> bool:
        """Whether a total proves the end. On a round number it may be a cap, like the rows."""
        return rows == total and (self.lessons.totals_hold or rows % 10 != 0)
