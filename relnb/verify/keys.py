"""The key values of one table, collected page by page, and the repeats among them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from relnb.model.declarations import Columns
from relnb.verify.batch import Batch
from relnb.verify.dictionaries import fingerprints, integer_dictionary
from relnb.verify.domain import Domain, Kind, survey
from relnb.verify.spool import Budget, Spool, in_groups
from relnb.verify.threads import in_threads
from relnb.verify.values import NOWHERE, Integers, frame_of, stacked, surplus_of

_WORTH_COMPACTING = 4096


@dataclass
class Repeats:
    certain: int = 0
    doubtful: int = 0
    positions: list[int] = field(default_factory=list)
    """The first few rows that repeat an earlier one, counted from 1."""
    doubtful_positions: list[int] = field(default_factory=list)
    """One row of each value that repeats across pages only."""


class KeyStore:
    """Some columns of a table, kept until the table is whole."""

    def __init__(
        self, columns: Columns, budget: Budget, *, examples: int, rows_shift: bool
    ) -> None:
        self.columns = columns
        self.budget = budget
        self.spool = Spool(budget)
        self.null_values: set[str] = set()
        self.examples = examples
        self.is_whole = False
        self._repeats: tuple[Sequence[Domain], Repeats] | None = None
        self._rows_shift = rows_shift
        self._page_starts: list[int] = []
        self._surveyed: dict[int, Domain] = {}

    def start_page(self) -> None:
        if self._rows_shift:
            self._page_starts.append(self.spool.rows)

    def kept_of(self, batch: Batch) -> list[pl.Series]:
        """The form in which a batch is kept. Any thread may ask."""
        # Values that may be sent back to a platform keep their type.
        compact = len(batch) >= _WORTH_COMPACTING and not self._rows_shift
        return [part.compact if compact else part.storable for part in batch.parts(self.columns)]

    def add(self, batch: Batch) -> None:
        self.null_values.update(batch.null_values)
        frame = frame_of(self.kept_of(batch))
        if batch.weights is not None:
            # A grouped answer has no key, and may stand for more rows than memory holds.
            copies = np.where(frame.to_series().is_null(), 1, batch.weights)
            frame = frame[np.repeat(np.arange(len(batch)), copies)]
        self.spool.append(frame)

    def domain(self, place: int) -> Domain:
        """What a column holds, if every null spelling in it is taken as empty."""
        if place not in self._surveyed:
            self._surveyed[place] = survey(
                self.column(place), self.null_values, large=self.spool.is_large
            )
        return self._surveyed[place]

    @cached_property
    def kinds(self) -> list[Kind]:
        return [self.domain(place).kind for place in range(len(self.columns))]

    @cached_property
    def bounds(self) -> tuple[Any, Any] | None:
        """The least and the greatest value of the first column."""
        firsts = map(self.domain(0).own, self.column(0))
        ends: list[Any] = [end for first in firsts for end in (first.min(), first.max())]
        ends = [end for end in ends if end is not None]
        return (min(ends), max(ends)) if ends else None

    def column(self, place: int) -> Iterator[pl.Series]:
        return (chunk.to_series(place) for chunk in self.spool)

    def canonical(self, domains: Sequence[Domain]) -> Iterator[pl.DataFrame]:
        return self._each_canonical(domains, lambda chunk: chunk)

    def _each_canonical[T](
        self, domains: Sequence[Domain], work: Callable[[pl.DataFrame], T]
    ) -> Iterator[T]:
        def on_canonical(chunk: pl.DataFrame) -> T:
            pairs = zip(domains, chunk, strict=False)
            return work(frame_of(domain.own(raw) for domain, raw in pairs))

        return in_threads(on_canonical, self.spool, worthwhile=self.spool.is_large)

    def rows_at(self, positions: Sequence[int]) -> pl.DataFrame:
        """The rows at these rising positions, as they came."""
        wanted, start, found = np.array(positions, np.int64) - 1, 0, []
        for chunk in self.spool if positions else ():
            here = wanted[(wanted >= start) & (wanted < start + chunk.height)]
            if len(here):
                found.append(chunk[here - start])
            start += chunk.height
        return stacked(found) if found else frame_of(pl.Series([]) for _ in self.columns)

    def repeats(self, domains: Sequence[Domain], *, proven_unique: bool = False) -> Repeats:
        """The filled rows whose value an earlier row has too."""
        if self._repeats is None or self._repeats[0] != domains:
            self._repeats = (domains, Repeats() if proven_unique else self._find_repeats(domains))
        return self._repeats[1]

    def _find_repeats(self, domains: Sequence[Domain]) -> Repeats:
        repeats, examples = Repeats(), self.examples
        if all(domain.kind == "integer" and not domain.empty for domain in domains) and _rises(
            self.spool
        ):
            return repeats
        names = [str(place) for place in range(len(domains))]
        suspects = self._suspects(domains)
        for group in in_groups(suspects, names, suspects.nbytes + 96 * suspects.rows, self.budget):
            self._count(group, names, repeats)
            later = group.filter(~pl.struct(names).is_first_distinct())["position"]
            repeats.positions = sorted([*repeats.positions, *later.head(examples)])[:examples]
        return repeats

    def _suspects(self, domains: Sequence[Domain]) -> Spool:
        """The filled rows that may equal another. Sorting fingerprints is the quick way to them."""
        suspects = Spool(self.budget)
        shared = self._shared_fingerprints(domains)
        if shared is not None and not len(shared):
            return suspects
        dictionary = None if shared is None else integer_dictionary(shared)[0]

        def suspected(chunk: pl.DataFrame) -> tuple[pl.DataFrame, Integers]:
            if dictionary is None:
                return chunk, np.arange(chunk.height)
            codes = dictionary.find_numbers(fingerprints(chunk)).codes
            return chunk, np.flatnonzero(codes != dictionary.span)

        start = 1
        for chunk, places in self._each_canonical(domains, suspected):
            if len(places):
                rows = chunk[places].hstack([pl.Series("position", places + start)])
                suspects.append(filled_rows(rows))
            start += chunk.height
        return suspects

    def _shared_fingerprints(self, domains: Sequence[Domain]) -> Integers | None:
        """None if there are too many to hold."""
        frames = self._each_canonical(
            domains, lambda chunk: pl.Series("0", fingerprints(filled_rows(chunk))).to_frame()
        )
        shared = NOWHERE
        for group in in_groups(frames, ["0"], 16 * self.spool.rows, self.budget):
            # NumPy asks for large pages of memory, which are much cheaper to touch.
            numbers = np.concatenate([piece.to_numpy() for piece in group["0"].get_chunks()])
            shared = np.concatenate([shared, surplus_of(numbers)])
            if self.budget.shards_for(64 * len(shared)) > 1:
                return None
        return shared

    def _count(self, rows: pl.DataFrame, names: list[str], repeats: Repeats) -> None:
        pages = np.searchsorted(self._page_starts, rows["position"].to_numpy(), side="left")
        values = (
            rows.with_columns(page=pl.Series(pages))
            .group_by(names)
            .agg(pl.col("position").min(), rows=pl.len(), pages=pl.col("page").n_unique())
        )
        repeats.certain += int((values["rows"] - values["pages"]).sum())
        repeats.doubtful += int((values["pages"] - 1).sum())
        across = values.filter(pl.col("pages") > 1, pl.col("pages") == pl.col("rows"))
        repeats.doubtful_positions += across["position"].to_list()


def filled_rows(chunk: pl.DataFrame) -> pl.DataFrame:
    return chunk.drop_nulls() if any(part.has_nulls() for part in chunk) else chunk


def _rises(chunks: Iterable[pl.DataFrame]) -> bool:
    """Whether these are integers in strictly rising order, which proves them unique."""
    last = None
    for filled in map(filled_rows, chunks):
        if not all(dtype.is_integer() and dtype != pl.Int128 for dtype in filled.dtypes):
            return False
        if filled.is_empty():
            continue
        *leading, final = (part.to_numpy() for part in filled)
        rising = final[1:] > final[:-1]
        for part in reversed(leading):
            rising = (part[1:] > part[:-1]) | (rising & (part[1:] == part[:-1]))
        if not rising.all() or (last is not None and filled.row(0) <= last):
            return False
        last = filled.row(-1)
    return True
