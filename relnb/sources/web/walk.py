"""Walks the pages of one query, from the cache or the platform, without skipping a row.

A next link or an offset says where to go on only while the table stands still. After a pause, an
expired cursor or a drop in the total, the walk therefore rejoins: it asks for rows that overlap
the last page, and goes on behind the last row it knows.
"""

import hashlib
import io
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import msgspec
import polars as pl

from relnb.errors import TableError
from relnb.model.declarations import Columns
from relnb.sources.cells import text_of
from relnb.sources.connection import StartOver
from relnb.sources.records import Row
from relnb.sources.session import Session
from relnb.sources.web.cache import PageCache
from relnb.sources.web.fetch import Refused
from relnb.sources.web.values import canonical

MAX_EMPTY_PAGES = 100
MAX_PAGES = 1_000_000
_SHORT_WAIT, _LONG_WAIT = 10, 600
"""The seconds after which the walk rejoins where that costs a row, and where it costs a page."""
_PLACE_LOST = "The rows moved while the table was read, and the place was lost."


class BadPaging(TableError):
    """The platform's pages do not lead to the end of the table."""


@dataclass(frozen=True)
class Cursor:
    """A call that gives rows of a query."""

    url: str
    root: str
    """The first call of the query."""
    offset: int = 0
    """The rows of the query that come before this call's."""
    number: int = 0
    """The calls of the query that come before this one."""
    total: int | None = None
    """The size of the query, as last told."""
    optional: bool = False
    """Nothing says that more rows exist, so a refusal or a repeated page is the end."""
    by_key: bool = False
    """It starts at the key of the last known row, so no row can lie in between."""

    @property
    def counts_rows(self) -> bool:
        """Whether it visibly goes by position, which a deleted row shifts."""
        return bool(re.search(rf"(skip|skiptoken|offset)={self.offset}(&|$)", self.url))

    def then(self, url: str, rows: int, total: int | None, *, optional: bool = False) -> Cursor:
        """The call that follows this one's answer."""
        told = self.total if total is None else total
        return Cursor(url, self.root, self.offset + rows, self.number + 1, told, optional)


@dataclass(frozen=True)
class Answer:
    """What one call gave."""

    rows: list[Row]
    asked: Cursor
    following: Cursor | None
    total: int | None = None
    fingerprint: str = ""
    """Tells this answer from another, even after its known rows are cut off."""

    @classmethod
    def of(
        cls, rows: list[Row], asked: Cursor, following: Cursor | None, total: int | None
    ) -> Answer:
        ends = msgspec.json.encode(rows[:1] + rows[-1:])
        return cls(rows, asked, following, total, f"{len(rows)} {hashlib.sha256(ends).hexdigest()}")


@dataclass(frozen=True)
class Leaf:
    """One page of a walk, as it is cached: the needed columns, and the way on."""

    number: int
    rows_through: int
    """The rows of this page and all before it."""
    asked: Cursor
    following: Cursor | None
    total: int | None
    fingerprint: str
    fetched_at: float
    sitting: str
    token: str
    follows: str
    """The token of the page before, so that pages of two walks never mix."""


@dataclass(frozen=True)
class Sheet:
    """A page with its rows: a frame for the table, and one for each needed list in it."""

    leaf: Leaf
    frames: list[pl.DataFrame]
    in_cache: bool = False


class Query(ABC):
    """How one kind of platform answers one question, page by page."""

    key: Columns = ()
    """Columns of the first frame that tell rows apart."""

    @property
    @abstractmethod
    def url(self) -> str:
        """The first call."""

    @abstractmethod
    def first(self) -> Answer: ...

    @abstractmethod
    def fetch(self, cursor: Cursor) -> Answer: ...

    @abstractmethod
    def frames(self, rows: list[Row], start: int) -> list[pl.DataFrame]:
        """The needed columns of rows, of which the first has position `start`.

        For groups, a last frame holds how many rows each stands for.
        """

    def overlaps(self, following: Cursor, last: pl.DataFrame) -> Iterator[Cursor]:
        """Calls that start on or before the last row, cheapest first."""
        return iter(())


class Walk:
    """The pages of one query. Without a `name` to cache them under, all come from the platform."""

    def __init__(
        self,
        query: Query,
        name: object,
        cache: PageCache,
        session: Session,
        wait_for_turn: Callable[[], None],
    ) -> None:
        self._query = query
        self._name = name
        self._cache = cache
        self._session = session
        self._wait_for_turn = wait_for_turn
        self._detours_work = True
        self._urls: set[str] = set()
        self._fingerprints: set[str] = set()

    def sheets(self, last: Sheet | None = None) -> Iterator[Sheet]:
        """Every page after `last`."""
        while self._name and (sheet := self._cached(last)):
            yield (last := sheet)
        try:
            if last is None:
                yield (last := self._keep(self._query.first(), None))
            while last.leaf.following:
                yield (last := self._keep(self._after(last, last.leaf.following), last))
        except BadPaging, StartOver:
            if self._name:
                self._cache.forget((self._name, 0))  # No later read should go on from these.
            raise

    def _cached(self, last: Sheet | None) -> Sheet | None:
        number, follows = (last.leaf.number + 1, last.leaf.token) if last else (0, "")
        stored = self._cache.get((self._name, number), tuple[Leaf, list[bytes]])
        if not stored or stored[0].follows != follows:
            return None
        return Sheet(stored[0], [pl.read_ipc_stream(frame) for frame in stored[1]], in_cache=True)

    def _keep(self, answer: Answer, last: Sheet | None) -> Sheet:
        answer = self._with_rows(answer)
        before = last.leaf.rows_through if last else 0
        frames = self._query.frames(answer.rows, before + 1)
        leaf = Leaf(
            number=last.leaf.number + 1 if last else 0,
            rows_through=before + len(answer.rows),
            asked=answer.asked,
            following=answer.following,
            total=answer.total,
            fingerprint=answer.fingerprint,
            fetched_at=self._session.clock.time(),
            sitting=self._cache.sitting,
            token=secrets.token_hex(8),
            follows=last.leaf.token if last else "",
        )
        if leaf.number >= MAX_PAGES:
            raise BadPaging(f"The platform's pages do not end after {MAX_PAGES:,}.")
        if leaf.following is None:
            self._check_end(answer, len(last.frames[0]) if last else 0)
        self._fingerprints.add(leaf.fingerprint)
        if not (self._name and self._cache.is_on):
            return Sheet(leaf, frames)
        stored = self._cache.put((self._name, leaf.number), (leaf, [*map(_as_bytes, frames)]))
        return Sheet(leaf, frames, stored)

    def _after(self, last: Sheet, cursor: Cursor) -> Answer:
        self._wait_for_turn()
        waited = self._session.clock.time() - last.leaf.fetched_at
        cheap = waited > _SHORT_WAIT and cursor.counts_rows and self._detours(last, cursor)
        paused = waited > _LONG_WAIT or last.leaf.sitting != self._cache.sitting
        if cheap or (paused and not self._names_last_row(last, cursor)):
            return self._rejoin(last, cursor)
        try:
            answer = self._follow(cursor)
        except (Refused, _Repeated) as error:
            if isinstance(error, Refused) and error.denied:
                raise
            return self._rejoin(last, cursor, failure=error)
        if not _has_shrunk(answer):
            return answer
        if last.leaf.total is None:
            raise StartOver(_PLACE_LOST)  # The rows may have moved under any earlier page.
        return self._rejoin(last, cursor)

    def _names_last_row(self, last: Sheet, cursor: Cursor) -> bool:
        """A link that goes on from a key holds its place. Only a GUID is there by no accident."""
        if len(self._query.key) != 1 or cursor.counts_rows or last.frames[0].is_empty():
            return False
        key = canonical(last.frames[0][self._query.key[0]][-1], "guid")
        return bool(key and key in cursor.url.lower() and key not in cursor.root.lower())

    def _follow(self, cursor: Cursor) -> Answer:
        if cursor.url in self._urls:
            raise BadPaging("The platform's next link leads back to a page it already gave.")
        try:
            answer = self._query.fetch(cursor)
            if len(answer.rows) > 1 and answer.fingerprint in self._fingerprints:
                raise _Repeated("The platform gives the same page again instead of the next one.")
        except (Refused, _Repeated) as error:
            if cursor.optional and not (isinstance(error, Refused) and error.denied):
                return Answer([], cursor, None)
            raise
        self._urls.add(cursor.url)
        return answer

    def _with_rows(self, answer: Answer) -> Answer:
        """An empty page that has a next link is not the end."""
        for _ in range(MAX_EMPTY_PAGES):
            if answer.rows or answer.following is None:
                return answer
            answer = self._follow(answer.following)
        raise BadPaging(f"The platform gave {MAX_EMPTY_PAGES} empty pages in a row.")

    def _detours(self, last: Sheet, following: Cursor) -> list[Cursor]:
        """The ways to rejoin without paying for the last page again."""
        if not self._detours_work or not self._marks(last.frames[0]):
            return []
        return list(self._query.overlaps(following, last.frames[0]))

    def _rejoin(self, last: Sheet, following: Cursor, failure: TableError | None = None) -> Answer:
        self._urls.clear()
        doubted = None
        for cursor in self._detours(last, following):
            if (answer := self._try(cursor)) is None:
                continue
            if cursor.by_key and (_has_shrunk(answer) or not answer.rows):
                # Rows further on were deleted, or the platform does not really sort by key.
                doubted = answer
            elif rest := self._behind(answer, last):
                return rest
        self._detours_work = bool(doubted and doubted.rows)
        answer = doubted if self._detours_work else self._try(last.leaf.asked)
        if answer and (rest := self._behind(answer, last)):
            return rest
        raise failure if isinstance(failure, _Repeated) else StartOver(_PLACE_LOST)

    def _try(self, cursor: Cursor) -> Answer | None:
        try:
            return self._query.fetch(cursor)
        except Refused as refusal:
            if refusal.denied:
                raise
            return None

    def _behind(self, answer: Answer, last: Sheet) -> Answer | None:
        """The part of an overlapping answer that is new; nothing if it misses the last page."""
        if not (known := self._marks(last.frames[0])):
            same = answer.fingerprint == last.leaf.fingerprint
            shrunk = (answer.total or 0) < (last.leaf.total or 0)
            return replace(answer, rows=[]) if same and not shrunk else None
        met = answer.asked.by_key and self._starts_after(answer, last)
        while True:
            marks = self._marks(self._query.frames(answer.rows, 1)[0], distinct=False)
            places = {mark: place for place, mark in reversed(list(enumerate(marks)))}
            hit = next((n for n in reversed(range(len(known))) if known[n] in places), None)
            if hit is None:
                return answer if met else None
            met, cut, known = True, places[known[hit]] + 1, known[hit + 1 :]
            if cut < len(marks) or not known or answer.following is None:
                return replace(answer, rows=answer.rows[cut:])
            answer = self._follow(answer.following)  # Inserts pushed known rows onto that page.

    def _starts_after(self, answer: Answer, last: Sheet) -> bool:
        ends = [last.frames[0].tail(1), self._query.frames(answer.rows[:1], 1)[0]]
        return is_ascending([row for end in ends for row in end.select(self._query.key).rows()])

    def _marks(self, frame: pl.DataFrame, *, distinct: bool = True) -> list[object]:
        """What identifies each row; nothing where the key does not."""
        columns = (map(text_of, frame[name]) for name in self._query.key)
        marks: list[object] = list(zip(*columns, strict=True))
        return [] if distinct and len(set(marks)) < len(marks) else marks

    def _check_end(self, answer: Answer, page_rows: int) -> None:
        """A total can be stale, but rows that end on a full page far short of it were capped."""
        rows = answer.asked.offset + len(answer.rows)
        total = answer.asked.total if answer.total is None else answer.total
        if total and rows % 50 == 0 and total - rows > max(page_rows, rows / 10):
            raise BadPaging(f"The platform counts {total:,} rows, but gives only {rows:,}.")


class _Repeated(BadPaging):
    """The platform ignores the way in which the next page was asked for."""


def _has_shrunk(answer: Answer) -> bool:
    before, now = answer.asked.total, answer.total
    return before is not None and now is not None and now < before


def is_ascending(rows: list[tuple[Any, ...]]) -> bool:
    try:
        return all(first <= second for first, second in pairwise(rows))
    except TypeError:
        return False


def _as_bytes(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_ipc_stream(buffer)
    return buffer.getvalue()
