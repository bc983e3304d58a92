"""The referenced side of a relation: its canonical values, and the index over them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from relnb.verify import dates
from relnb.verify.dictionaries import (
    Codes,
    Dictionary,
    IntegerDictionary,
    dictionary_of,
    integer_dictionary,
)
from relnb.verify.domain import Domain, spellings_in, survey
from relnb.verify.keys import KeyStore, Repeats
from relnb.verify.spool import Spool, sharded
from relnb.verify.values import Integers, Mask, Values, frame_of, surplus_of

_INDEX_BYTES_PER_ROW = 48


class Index:
    """Rows of one or more columns, in memory. It gives codes as a dictionary does."""

    def __init__(self, keys: pl.DataFrame, nullable: int = 0) -> None:
        """The last `nullable` columns may hold nulls, which there match other nulls."""
        self._first_nullable = keys.width - nullable
        self._parts: list[Dictionary] = []
        self._packs: dict[int, IntegerDictionary] = {}
        codes, span = self._add_part(keys.to_series(0)), self._parts[0].span
        for place in range(1, keys.width):
            part = self._add_part(keys.to_series(place))
            codes *= self._radix(place)
            codes += part
            span = (span + 1) * self._radix(place)
            # Renumbering keeps the next product within 64 bits.
            if span >= 1 << 30 or place == keys.width - 1:
                self._packs[place], codes = integer_dictionary(codes, span.bit_length())
                span = self._packs[place].span
        self.span = span
        self.rows = keys.height
        self._surplus = _surplus(codes, span)
        self.distinct = self.rows - len(self._surplus)
        self.nbytes = span + sum(each.nbytes for each in [*self._parts, *self._packs.values()])

    def _add_part(self, column: pl.Series) -> Integers:
        dictionary, codes = dictionary_of(column.drop_nulls())
        self._parts.append(dictionary)
        if not column.null_count():
            return codes
        spread = np.full(len(column), dictionary.span + 1)
        spread[column.is_not_null().to_numpy()] = codes
        return spread

    def _radix(self, place: int) -> int:
        """Room for a part's codes, for its miss and for its null."""
        return self._parts[place].span + 2

    def find(self, parts: Sequence[Values]) -> Codes:
        found = self._parts[0].find(parts[0])
        for place in range(1, len(parts)):
            packed = found.codes * self._radix(place)
            packed += self._parts[place].find(parts[place]).codes
            if place >= self._first_nullable:
                packed[parts[place].nulls] += 1
            pack = self._packs.get(place)
            found = pack.find_numbers(packed) if pack else Codes(packed, found.missed)
        return found

    def childless(self, hit: Mask) -> int:
        """The rows whose code is not marked in `hit`."""
        lone_values = self.distinct - np.count_nonzero(hit[:-1])
        return int(lone_values + np.count_nonzero(~hit[self._surplus]))


def _surplus(codes: Integers, span: int) -> Integers:
    """The codes of the rows beyond the first of each value."""
    present = np.zeros(span, np.bool_)
    present[codes] = True
    if np.count_nonzero(present) == len(codes):
        return codes[:0].copy()
    return surplus_of(codes.copy())


@dataclass
class Sweep:
    """The result of matching many rows at once against keys on disk."""

    found: Mask
    distinct_hits: int = 0
    childless: int = 0


class Referenced:
    """A whole referenced key. The last `carried` columns of the store are attributes of it."""

    def __init__(self, store: KeyStore, carried: int = 0) -> None:
        self.store = store
        self._carried = carried
        self._width = len(store.columns) - carried
        self.domains = [*_key_domains(store, self._width), *self._carried_domains()]
        self._held: dict[tuple[int, str], bool] = {}
        self._shards: list[Spool] = []
        self.index: Index | None = None
        """Absent where the keys do not fit the budget."""
        if fits_in_memory(store):
            self.index = self._index_of(self.chunks())
            store.budget.for_indexes -= self.index.nbytes
        unique = bool(self.index and self.index.distinct == self.index.rows)
        self.repeats = Repeats() if carried else store.repeats(self.domains, proven_unique=unique)

    def release(self) -> None:
        """Give the index's memory back. Questions are then answered from the store."""
        if self.index:
            self.store.budget.for_indexes += self.index.nbytes
            self.index = None

    def _carried_domains(self) -> Iterator[Domain]:
        for place in range(self._width, len(self.store.columns)):
            column, null_values = self.store.column(place), self.store.null_values
            yield survey(column, null_values, numbers_by_value=True).with_namibia()

    def chunks(self) -> Iterator[pl.DataFrame]:
        """The canonical values of the filled rows."""
        for chunk in self.store.canonical(self.domains):
            unfilled = [name for name in chunk.columns[: self._width] if chunk[name].null_count()]
            yield chunk.drop_nulls(unfilled) if unfilled else chunk

    def _index_of(self, chunks: Iterable[pl.DataFrame]) -> Index:
        nothing = frame_of(domain.own(pl.Series([], dtype=pl.Int64)) for domain in self.domains)
        return Index(pl.concat([nothing, *chunks], rechunk=False), self._carried)

    def holds_spelling(self, place: int, spelling: str) -> bool:
        """Whether a column really has a value that elsewhere may stand for none."""
        if (place, spelling) not in self._held:
            domain = self.domains[place]
            self._held[place, spelling] = spelling not in domain.empty and any(
                spellings_in(Values(raw).plain, [spelling]) for raw in self.store.column(place)
            )
        return self._held[place, spelling]

    @cached_property
    def possible_dates(self) -> dict[int, set[str]]:
        """For each column of dates, all that its values can mean."""
        return {
            place: dates.possible_dates(
                {text for raw in self.store.column(place) for text in domain.own(raw).drop_nulls()}
            )
            for place, domain in enumerate(self.domains)
            if domain.kind == "date"
        }

    def read(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Values as this key would write them."""
        return frame_of(
            domain.read(Values(part), ()) for domain, part in zip(self.domains, rows, strict=True)
        )

    def holds(self, canonical: pl.DataFrame) -> Mask:
        """Which of these filled values the key holds."""
        if self.index:
            codes = self.index.find([Values(part) for part in canonical]).codes
            return np.not_equal(codes, self.index.span)
        asked = Index(canonical)
        hit = np.zeros(asked.span + 1, np.bool_)
        for chunk in self.chunks():
            hit[asked.find([Values(part) for part in chunk]).codes] = True
        return hit[asked.find([Values(part) for part in canonical]).codes]

    def sweep(self, canonical: Iterable[pl.DataFrame], rows: int) -> Sweep:
        """Cut both sides by hash, and match one part at a time."""
        budget, names = self.store.budget, [str(place) for place in range(len(self.domains))]
        count = budget.shards_for(_index_bytes(self.store))
        self._shards = self._shards or sharded(self.chunks(), names, count, budget)
        asked = sharded(self._numbered(canonical), names, count, budget)
        sweep = Sweep(np.zeros(rows, np.bool_))
        for keys, questions in zip(self._shards, asked, strict=True):
            index = self._index_of(keys)
            hit = np.zeros(index.span + 1, np.bool_)
            for chunk in questions:
                codes = index.find([Values(chunk[name]) for name in names]).codes
                hit[codes] = True
                sweep.found[chunk["number"].to_numpy()] = codes != index.span
            questions.clear()
            sweep.distinct_hits += int(np.count_nonzero(hit[:-1]))
            sweep.childless += index.childless(hit)
        return sweep

    def _numbered(self, canonical: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Rows in the types of the keys, without those that no key can match for their type."""
        start = 0
        for chunk in canonical:
            pairs = zip(self.domains, chunk, strict=True)
            uniform = frame_of(domain.uniform(Values(part)) for domain, part in pairs)
            fits = [uniform[part.name].is_not_null() | part.is_null() for part in chunk]
            numbers = pl.Series("number", np.arange(chunk.height) + start)
            yield uniform.hstack([numbers]).filter(*fits)
            start += chunk.height


def fits_in_memory(store: KeyStore) -> bool:
    return _index_bytes(store) <= max(store.budget.for_indexes, 0)


def _index_bytes(store: KeyStore) -> int:
    return store.spool.nbytes + _INDEX_BYTES_PER_ROW * store.spool.rows


def _key_domains(store: KeyStore, width: int) -> list[Domain]:
    """A null spelling in a text key is a value, as Namibia's is, unless a key with it repeats."""
    surveyed = [store.domain(place) for place in range(width)]
    doubtful = [
        set(domain.empty) - {"", "\\N"} if domain.kind == "text" else set() for domain in surveyed
    ]
    if not any(doubtful):
        return surveyed
    hopeful = [
        domain.holding(spellings) for domain, spellings in zip(surveyed, doubtful, strict=True)
    ]
    names = [str(place) for place in range(width)]
    has_one = pl.any_horizontal(
        pl.col(name).is_in(list(spellings))
        for name, spellings in zip(names, doubtful, strict=True)
        if spellings
    )
    rows = pl.concat(chunk.drop_nulls().filter(has_one) for chunk in store.canonical(hopeful))
    repeated = rows.filter(rows.is_duplicated())
    return [
        surveyed[place].holding(doubtful[place] - spellings_in(part, doubtful[place]))
        for place, part in enumerate(repeated)
    ]
