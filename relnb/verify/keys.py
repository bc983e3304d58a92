"""The key values of one table, collected page by page, and the repeats among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from relnb.model.declarations import Columns
from relnb.verify.batch import Batch, storable
from relnb.verify.dictionaries import integer_dictionary
from relnb.verify.domain import Domain, Kind, survey
from relnb.verify.spool import Budget, Spool, in_groups
from relnb.verify.values import Integers, Values, frame_of, stacked, surplus_of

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

    def __init__(self, columns: Columns, budget: Budget, *, rows_shift: bool) -> None:
        self.columns = columns
        self.budget = budget
        self.spool = Spool(budget)
        self.null_values: set[str] = set()
        self.is_whole = False
        self._rows_shift = rows_shift
        self._page_starts: list[int] = []
        self._surveyed: dict[int, Domain] = {}

    def start_page(self) -> None:
        if self._rows_shift:
            self._page_starts.append(self.spool.rows)

    def add(self, batch: Batch) -> None:
        self.null_values.update(batch.null_values)
        # Values that may be sent back to a platform keep their type.
        compact = len(batch) >= _WORTH_COMPACTING and not self._rows_shift
        frame = frame_of(map(_compacted if compact else storable, batch.parts(self.columns)))
        if batch.weights is not None:
            # A grouped answer has no key, and may stand for more rows than memory holds.
            copies = np.where(frame.to_series().is_null(), 1, batch.weights)
            frame = frame[np.repeat(np.arange(len(batch)), copies)]
        self.spool.append(frame)

    def domain(self, place: int) -> Domain:
        """What a column holds, if every null spelling in it is taken as empty."""
        if place not in self._surveyed:
            self._surveyed[place] = survey(self.column(place), self.null_values)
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

    def with_values(self, place: int, spellings: set[str]) -> Domain:
        """The domain of a column in which these null spellings are values after all."""
        domain = self.domain(place)
        if not spellings & domain.empty:
            return domain
        return replace(domain, empty=domain.empty - spellings)

    def canonical(self, domains: Sequence[Domain]) -> Iterator[pl.DataFrame]:
        for chunk in self.spool:
            yield frame_of(domain.own(raw) for domain, raw in zip(domains, chunk, strict=False))

    def rows_at(self, positions: Sequence[int]) -> pl.DataFrame:
        """The rows at these rising positions, as they came."""
        wanted, start, found = np.array(positions, np.int64) - 1, 0, []
        for chunk in self.spool if positions else ():
            here = wanted[(wanted >= start) & (wanted < start + chunk.height)]
            if len(here):
                found.append(chunk[here - start])
            start += chunk.height
        return stacked(found) if found else frame_of(pl.Series([]) for _ in self.columns)

    def repeats(self, domains: Sequence[Domain], examples: int) -> Repeats:
        """Count the filled rows whose value an earlier row has too."""
        repeats = Repeats()
        if all(d.kind == "integer" for d in domains) and _rises(self.canonical(domains)):
            return repeats
        names = [str(place) for place in range(len(domains))]
        nbytes = self.spool.nbytes - self.spool.in_memory + 32 * self.spool.rows
        for group in in_groups(_numbered(self.canonical(domains)), names, nbytes, self.budget):
            suspects = group[_sharing_a_hash(group.select(names))]
            self._count(suspects, names, repeats)
            later = suspects.filter(~pl.struct(names).is_first_distinct())["position"]
            repeats.positions = sorted([*repeats.positions, *later.head(examples)])[:examples]
        return repeats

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


def _compacted(values: Values) -> pl.Series:
    if values.plain.dtype == pl.String:
        return storable(values)
    return values.plain.shrink_dtype()


def _numbered(chunks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The filled rows, each with its position."""
    start = 1
    for chunk in chunks:
        yield chunk.hstack([pl.Series("position", np.arange(chunk.height) + start)]).drop_nulls()
        start += chunk.height


def _rises(chunks: Iterator[pl.DataFrame]) -> bool:
    """Whether rows of integers come in strictly rising order, which proves them unique."""
    last = None
    for chunk in chunks:
        filled = chunk.drop_nulls() if any(part.null_count() for part in chunk) else chunk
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


def _sharing_a_hash(rows: pl.DataFrame) -> Integers:
    """The places of rows that may equal another; sorting hashes is the quickest way to them."""
    hashes = rows.hash_rows().to_numpy().view(np.int64)
    shared = surplus_of(hashes)
    if not len(shared):
        return shared
    dictionary, _ = integer_dictionary(shared)
    return np.flatnonzero(dictionary.find_numbers(hashes).codes != dictionary.span)
