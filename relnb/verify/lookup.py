"""Matches the referring columns of one relation against one referenced key."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from relnb.model.declarations import Columns
from relnb.verify import dates
from relnb.verify.batch import Batch
from relnb.verify.dictionaries import Codes
from relnb.verify.domain import ZERO_GUID, spellings_in
from relnb.verify.index import Referenced, Sweep
from relnb.verify.keys import KeyStore
from relnb.verify.threads import in_threads
from relnb.verify.values import NOWHERE, Integers, Values, frame_of


class Incomparable(Exception):
    """A relation cannot be tested on this data. The message says why, and holds no value."""


@dataclass
class Misses:
    """The rows of a batch that the key does not hold, the empty ones included."""

    places: Integers
    canonical: pl.DataFrame
    """Their values, with null for an empty part."""

    @property
    def are_nulls(self) -> bool:
        """Known without a look at the values: one column, in which only the nulls missed."""
        return self.canonical.dtypes == [pl.Null]


class Lookup:
    """Values are first tried as they are written. Only those that miss are respelled."""

    def __init__(self, columns: Columns, referenced: Referenced) -> None:
        self.columns = columns
        self.referenced = referenced
        self._styles = [dates.Style() for _ in columns]
        self._sweep: Sweep | None = None
        self._swept = 0
        index = referenced.index
        self._hit = np.zeros(index.span + 1 if index else 1, np.bool_)
        self._rows_to_next_check = len(self._hit)
        self._all_hit = False

    def needs_whole_table(self, batch: Batch) -> bool:
        return self.referenced.index is None or any(
            text.str.contains(dates.NEEDS_ORDER).any() for text in self._date_texts(batch).values()
        )

    def _date_texts(self, batch: Batch) -> dict[int, pl.Series]:
        return {
            place: values.raw.cast(pl.String)
            for place, values in enumerate(batch.parts(self.columns))
            if self.referenced.domains[place].kind == "date"
            and values.raw.dtype in (pl.String, pl.Categorical, pl.Enum)
        }

    def learn_date_styles(self, batches: Iterable[Batch]) -> None:
        if any(domain.kind == "date" for domain in self.referenced.domains):
            for batch in batches:
                for place, text in self._date_texts(batch).items():
                    self._styles[place] = self._styles[place].seeing(text)

    def sweep(self, batches: Iterable[Batch], rows: int) -> None:
        """With keys on disk: match all the batches that `misses` will get next, in that order."""
        if self.referenced.index is None:
            self._sweep = self.referenced.sweep(map(self.canonical, batches), rows)

    def look_ahead(self, batch: Batch) -> None:
        """Do the bulk of `misses`. This changes nothing but the batch, so any thread may."""
        if index := self.referenced.index:
            batch.found[self] = index.find(batch.parts(self.columns))

    def misses(self, batch: Batch) -> Misses:
        parts = batch.parts(self.columns)
        places = self._missed_as_written(parts, batch.found.pop(self, None))
        if not len(places):
            return Misses(NOWHERE, pl.DataFrame())
        if len(parts) == 1 and len(places) == parts[0].raw.null_count():
            return Misses(places, pl.Series("0").clear(len(places)).to_frame())
        missed = batch.take(places, self.columns)
        canonical = self.canonical(missed)
        pairs = zip(canonical, missed.parts(self.columns), strict=True)
        if self.referenced.index and not all(new.equals(old.plain) for new, old in pairs):
            still = self._find([Values(part) for part in canonical])
            places, canonical = places[still], canonical[still]
        self._refuse_ambiguous_dates(parts, places)
        return Misses(places, canonical)

    def _missed_as_written(self, parts: list[Values], found: Codes | None) -> Integers:
        if self._sweep is None:
            return self._find(parts, found)
        start, self._swept = self._swept, self._swept + len(parts[0])
        return np.flatnonzero(~self._sweep.found[start : self._swept])

    def _find(self, parts: list[Values], found: Codes | None = None) -> Integers:
        index = self.referenced.index
        assert index
        codes, missed = found or index.find(parts)
        if not self._all_hit:
            self._hit[codes] = True
            self._rows_to_next_check -= 8 * len(codes)
            if self._rows_to_next_check < 0:
                self._rows_to_next_check = len(self._hit)
                self._all_hit = self.distinct_hits == index.distinct
        return missed

    def canonical(self, batch: Batch) -> pl.DataFrame:
        """The referring values as the key would write them, with null for an empty part."""
        canonical = []
        for place, values in enumerate(batch.parts(self.columns)):
            domain = self.referenced.domains[place]
            possible = {"", ZERO_GUID, *batch.null_values, *domain.empty}
            spellings = spellings_in(values.plain, possible)
            empty = [each for each in spellings if not self.referenced.holds_spelling(place, each)]
            canonical.append(domain.read(values, empty, self._order(place)))
        return frame_of(canonical)

    def _order(self, place: int) -> dates.Order | None:
        own, referenced = self._styles[place], self.referenced.domains[place].style
        written_alike = not own.orders and own.separators == referenced.separators
        return referenced.order if written_alike else own.order

    def _refuse_ambiguous_dates(self, parts: list[Values], places: Integers) -> None:
        """A date is an orphan only if it is one however it is read."""
        for place, domain in enumerate(self.referenced.domains):
            own = self._styles[place]
            if domain.kind != "date" or not (own.is_ambiguous or domain.style.is_ambiguous):
                continue
            missed = Values(parts[place].raw[places].drop_nulls().unique())
            if len(parts) > 1:
                read = domain.read(missed, (), self._order(place))
                known = (domain.own(raw) for raw in self.referenced.store.column(place))
                missed = Values(missed.text.filter(~read.is_in(pl.concat(known).implode())))
            if dates.possible_dates(missed.text) & self.referenced.possible_dates[place]:
                columns = self.columns if own.is_ambiguous else self.referenced.store.columns
                raise Incomparable(
                    f"the dates in {columns[place]} can be read day first or month first; "
                    "write them year first, or give the table a date_format"
                )

    @property
    def distinct_hits(self) -> int:
        return self._sweep.distinct_hits if self._sweep else int(np.count_nonzero(self._hit[:-1]))

    @property
    def childless(self) -> int:
        if self._sweep:
            return self._sweep.childless
        assert self.referenced.index
        return self.referenced.index.childless(self._hit)


def looked_ahead(
    batches: Iterable[Batch],
    lookups: Sequence[Lookup],
    stores: Sequence[KeyStore] = (),
    *,
    large: bool,
) -> Iterator[Batch]:
    """The batches in order, with the heavy work on large ones done by other threads."""

    def prepared(batch: Batch) -> Batch:
        for lookup in lookups:
            lookup.look_ahead(batch)
        for store in stores:
            store.kept_of(batch)
        return batch

    return in_threads(prepared, batches, worthwhile=True) if large else iter(batches)
