"""Asks for the rows that hold given values, in batches, and checks that the filter is honoured."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from relnb.sources.connection import Request, Unsupported
from relnb.sources.web.fetch import Refused
from relnb.sources.web.question import Question, Values
from relnb.sources.web.values import canonical, loosely
from relnb.sources.web.walk import Sheet

if TYPE_CHECKING:
    from relnb.sources.web.platform import WebConnection

_MOST_VALUES = 1000
_SMALL_BATCH = 20
"""Some platforms limit a filter's terms as well as its length; ASP.NET takes about this many."""


@dataclass(frozen=True)
class _Position:
    done: int = 0
    """How many of the sorted values were looked up."""
    size: int = 0
    last: Sheet | None = None
    """The latest page of a batch of `size` values that is under way."""


class LookUps:
    """The look-ups of one connection."""

    def __init__(self, platform: WebConnection) -> None:
        self._platform = platform
        self._habits = platform.habits
        self._proven: set[object] = set()

    def sheets(self, question: Question, request: Request) -> Iterator[tuple[Sheet, object]]:
        """Each page, with the position behind it."""
        assert request.matching is not None
        given = set(_values(question, request.matching))
        values = sorted(value for value in given if self._platform.can_hold(question, value))
        at = request.resume if isinstance(request.resume, _Position) else _Position()
        while at.done < len(values):
            size = at.size or self._batch_size(question, values[at.done : at.done + _MOST_VALUES])
            batch = replace(question, match_values=tuple(values[at.done : at.done + size]))
            with self._habits.trying("filter", question.table.name):
                try:
                    for sheet in self._checked(batch, at.last, live=request.live):
                        unfinished = _Position(at.done, size, sheet)
                        at = unfinished if sheet.leaf.following else _Position(at.done + size)
                        yield sheet, at if at.done < len(values) else None
                    continue
                except Refused as refusal:
                    if refusal.denied or at.last or size == 1:
                        raise Refused(refusal.status) from None  # Its text may repeat the values.
            smaller = _SMALL_BATCH if size > _SMALL_BATCH else 1
            self._habits.limit_batch(question.table.name, smaller)
            if smaller == 1 and not request.live:
                raise Unsupported("The platform looks up one value a call.")

    def _batch_size(self, question: Question, values: list[Values]) -> int:
        fitting = self._platform.batch_size(replace(question, match_values=tuple(values)))
        if not fitting:
            raise Unsupported("The platform cannot be asked for rows by these values.")
        return self._habits.batch(question.table.name, fitting)

    def _checked(self, batch: Question, last: Sheet | None, *, live: bool) -> Iterator[Sheet]:
        asked = {tuple(map(loosely, value)) for value in batch.match_values}
        for sheet in self._platform.walk(batch, live=live, last=last):
            found = {tuple(map(loosely, value)) for value in _values(batch, sheet.frames[0])}
            if not found <= asked or (len(sheet.frames[0]) and not found):
                raise Unsupported("The platform ignores a filter.")
            if found:
                self._proven.add(_kinds(batch))
            elif not live and _kinds(batch) not in self._proven:  # A live check has its own.
                self._control(batch)
            yield sheet

    def _control(self, batch: Question) -> None:
        """A platform may find nothing for a filter it does not understand. Try a known value."""
        seen = self._habits.last_rows.get((batch.table.name, batch.partition))
        if seen is not None and self._finds(batch, seen):
            return
        sample = replace(batch, match_columns=(), match_values=(), sample=True)
        if self._finds(batch, next(self._platform.walk(sample, live=True)).frames[0]) is False:
            raise Unsupported("The platform's filter misses a row that exists.")

    def _finds(self, batch: Question, rows: pl.DataFrame) -> bool | None:
        """Whether a look-up finds one of these rows; `None` where they hold no value to try."""
        if not set(batch.match_columns) <= set(rows.columns):
            return None
        if not (known := list(_values(batch, rows))[-1:]):
            return None
        control = replace(batch, match_values=(*batch.match_values[:-1][:1], *known))
        if next(self._platform.walk(control, live=True)).frames[0].is_empty():
            return False
        self._proven.add(_kinds(batch))
        return True


def _values(question: Question, frame: pl.DataFrame) -> Iterator[Values]:
    """The frame's values that the matched columns could hold. The others match nothing."""
    kinds = [question.table.types.get(name) for name in question.match_columns]
    for row in frame.select(question.match_columns).iter_rows():
        value = tuple(text for text in map(canonical, row, kinds, strict=False) if text is not None)
        if len(value) == len(row):
            yield value


def _kinds(question: Question) -> object:
    """Filters on columns of one type are written alike, so one that works vouches for the rest."""
    types = question.table.types
    return tuple(types.get(name) or (question.table.name, name) for name in question.match_columns)
