"""Takes the pages of one partition's tables, in any order, and keeps the counts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, pairwise
from types import MappingProxyType
from typing import NamedTuple

import polars as pl

from relnb.model.counts import Counts, KeyCounts
from relnb.model.declarations import Columns, Relation, Table, Target
from relnb.model.page import Page
from relnb.model.report import Likeness
from relnb.verify import primary
from relnb.verify.batch import Batch
from relnb.verify.conditions import condition
from relnb.verify.diagnosis import Elsewhere, could_be_meant
from relnb.verify.index import Referenced, fits_in_memory
from relnb.verify.keys import KeyStore
from relnb.verify.lookup import Incomparable, looked_ahead
from relnb.verify.relation import RelationTest
from relnb.verify.spool import CHUNK_ROWS, Budget
from relnb.verify.values import Values

_SEARCHED_ROWS = 1_000_000
"""A primary key that nothing refers to is kept up to this size, in case orphans turn up in it."""


class _Key(NamedTuple):
    """Columns of a table whose values are collected, once for all the tests that need them."""

    table: str
    columns: Columns
    where: str | None = None
    carried: int = 0


class Verifier:
    """Tests relations and primary keys. One thread at a time may use it.

    Args:
        relations: The relations to test; they are told apart by their `id`.
        tables: The tables, for their keys. A table that is not listed has none.
        examples: How many offending rows to name for each relation and key.
        rows_shift: Rows can move between pages, so a repeat across pages is only doubtful.
        keep_offenders: Keep every offending row, for `offenders` and `excuse`.
        select: Further columns to keep of offending rows, by table.
        keep_keys: The tables that `compare_keys` may be asked about.
        memory_mb: Past this, keys and waiting rows go to temporary files.
    """

    def __init__(
        self,
        relations: Sequence[Relation],
        tables: Mapping[str, Table],
        *,
        examples: int = 10,
        rows_shift: bool = False,
        keep_offenders: bool = False,
        select: Mapping[str, Columns] = MappingProxyType({}),
        keep_keys: Collection[str] = (),
        memory_mb: float = 2048,
    ) -> None:
        self._tables = tables
        self._examples = examples
        self._rows_shift = rows_shift
        self._keep_keys = set(keep_keys)
        self._budget = Budget(memory_mb)
        self._rows: Counter[str] = Counter()
        self._positions: Counter[str] = Counter()
        self._finished: dict[str, KeyCounts] = {}
        self._stores: dict[_Key, KeyStore] = {}
        self._referenced: dict[_Key, Referenced] = {}
        self._tests: dict[str, RelationTest] = {}
        self._tests_of: dict[str, list[RelationTest]] = defaultdict(list)
        self._users_of: dict[str, dict[_Key, list[RelationTest]]] = defaultdict(dict)
        for relation in {relation.id: relation for relation in relations}.values():
            shown = (*self._table(relation.table).key, *select.get(relation.table, ()))
            test = RelationTest(relation, shown, None if keep_offenders else examples, self._budget)
            self._tests[relation.id] = test
            self._tests_of[relation.table].append(test)
            for key in _keys_of(test):
                self._users_of[key.table].setdefault(key, []).append(test)

    def columns(self, table: str) -> Columns:
        """What the table's key and the relations that are still tested need of it."""
        needed: list[str] = []
        for key in self._live_keys(table):
            needed += key.columns + (condition(key.where).columns if key.where else ())
        for test in self._live_tests(table):
            needed += test.columns
        return tuple(dict.fromkeys(needed))

    def add(self, table: str, page: Page) -> None:
        keys = self._live_keys(table)
        for key in keys:
            self._store(key).start_page()
        lookups = [each for test in self._live_tests(table) for each in test.lookups_ahead()]
        stores = [self._store(key) for key in keys if not key.where]
        large = page.frame.height > CHUNK_ROWS
        for batch in looked_ahead(self._batches(table, page), lookups, stores, large=large):
            for key in keys:
                self._collect(key, batch)
            for test in self._live_tests(table):
                with self._sparing_the_rest([test]):
                    test.add(batch)

    def finish(self, table: str) -> None:
        """All pages of the table were added."""
        if table in self._finished:
            return
        users = self._users_of[table]
        for key in self._live_keys(table):
            self._store(key).is_whole = True
            if any(test.is_live for test in users.get(key, ())):
                self._index(key)
        self._finished[table] = self._count_key(table)
        for test in self._live_tests(table):
            with self._sparing_the_rest([test]):
                test.finish()
        for test in dict.fromkeys(test for tests in users.values() for test in tests):
            self._connect(test)

    def reset(self, table: str) -> None:
        """Forget the pages of a table that is not finished."""
        del self._rows[table], self._positions[table]
        for key in [key for key in self._stores if key.table == table]:
            self._stores.pop(key).spool.clear()
        for test in self._live_tests(table):
            test.reset()

    def drop(self, relation: Relation) -> None:
        """Test a relation no further. Its counts stay."""
        self._tests[relation.id].drop()

    def problem(self, relation: Relation) -> str | None:
        """Why the relation cannot be tested on this data, if so."""
        return self._tests[relation.id].problem

    def exceptions_seen(self, relation: Relation) -> int:
        """The orphans and mismatches that are settled so far."""
        return self._tests[relation.id].offenders.counts.total()

    def counts(
        self, relation: Relation, others: Mapping[str, Verifier] = MappingProxyType({})
    ) -> Counts:
        """The counts so far. `others` are the other partitions, where orphans may turn up."""
        test, table = self._tests[relation.id], self._table(relation.table)
        targets = [self._stores.get(key) for key in _keys_of(test) if not key.carried]
        shown_key = () if table.key_origin == "found" else table.key
        examples = test.offenders.examples(self._examples, shown_key, relation)
        diagnosis = test.diagnosis()
        elsewhere = self._elsewhere(test, others)
        return replace(
            test.counts(),
            ref_rows=sum(store.spool.rows for store in targets if store),
            examples=(*examples, *test.repeat_examples(relation))[: self._examples],
            diagnosis=diagnosis.findings(relation, elsewhere) if diagnosis else (),
        )

    def key_counts(self, table: str) -> KeyCounts:
        """The rows so far and, once the table is finished, the faults of its key."""
        return replace(self._finished.get(table, KeyCounts()), rows=self._rows[table])

    def compare_keys(self, first: str, second: str) -> Likeness:
        """Compare the keys of two finished tables that were named in `keep_keys`."""
        stores = [self._store(_Key(name, self._table(name).key)) for name in (first, second)]
        return primary.compare(*stores)

    def waiting_values(self, relation: Relation) -> pl.DataFrame:
        """The distinct filled values that wait for the referenced table, as they came."""
        return self._tests[relation.id].waiting_values()

    def offenders(self, relation: Relation) -> pl.DataFrame:
        """The offending rows: `_row`, `_problem`, and their kept columns as they came."""
        return self._tests[relation.id].offenders.frame()

    def excuse(self, relation: Relation, rows: Sequence[int]) -> None:
        """These `_row`s are no offenders after all. It needs `keep_offenders`."""
        self._tests[relation.id].excuse(rows)

    def repeated_values(self, relation: Relation, limit: int) -> pl.DataFrame:
        """Values of `ref_columns` that repeat across pages only, as they came."""
        referenced = self._referenced.get(_keys_of(self._tests[relation.id])[0])
        if referenced is None:
            return pl.DataFrame(schema=dict.fromkeys(relation.ref_columns, pl.String()))
        rows = referenced.store.rows_at(sorted(referenced.repeats.doubtful_positions)[:limit])
        return pl.DataFrame(dict(zip(relation.ref_columns, rows, strict=True)))

    def close(self) -> None:
        """Release the kept rows and temporary files. Take the counts first."""
        self._budget.close()

    def _table(self, name: str) -> Table:
        return self._tables.get(name) or Table(name=name)

    def _live_tests(self, table: str) -> list[RelationTest]:
        return [test for test in self._tests_of[table] if test.is_live]

    def _live_keys(self, table: str) -> list[_Key]:
        users, own = self._users_of[table], self._table(table).key
        wanted = [key for key, tests in users.items() if any(test.is_live for test in tests)]
        return list(dict.fromkeys([_Key(table, own), *wanted])) if own else wanted

    def _store(self, key: _Key) -> KeyStore:
        if key not in self._stores:
            self._stores[key] = KeyStore(
                key.columns, self._budget, examples=self._examples, rows_shift=self._rows_shift
            )
        return self._stores[key]

    def _batches(self, table: str, page: Page) -> Iterator[Batch]:
        """Cut a page into pieces that stay in the processor's cache."""
        weights = None if page.weights is None else page.weights.cast(pl.Int64).to_numpy()
        for start, end in pairwise(_cuts(page.frame)):
            piece = page.frame if end - start == page.frame.height else page.frame[start:end]
            first = self._positions[table] + 1
            batch = Batch(
                {column.name: Values(column) for column in piece.get_columns()},
                range(first, first + piece.height),
                None if weights is None else weights[start:end],
                page.null_values,
            )
            self._positions[table] += len(batch)
            self._rows[table] += batch.rows
            yield batch

    def _collect(self, key: _Key, batch: Batch) -> None:
        with self._sparing_the_rest(self._users_of[key.table].get(key, ())):
            if key.where:
                batch = batch.take(condition(key.where).places(batch), key.columns)
            self._store(key).add(batch)

    @contextmanager
    def _sparing_the_rest(self, tests: Sequence[RelationTest]) -> Iterator[None]:
        try:
            yield
        except Incomparable as problem:
            for test in tests:
                test.give_up(str(problem))

    def _index(self, key: _Key) -> None:
        store = self._store(key)
        for other, referenced in () if fits_in_memory(store) else self._referenced.items():
            if all(test.is_over for test in self._users_of[other.table].get(other, ())):
                referenced.release()
        self._referenced[key] = Referenced(store, key.carried)

    def _connect(self, test: RelationTest) -> None:
        keys = _keys_of(test)
        if test.is_live and all(key in self._referenced for key in keys):
            whole = [self._referenced[key] for key in keys]
            with_carried = whole.pop() if test.carried else None
            with self._sparing_the_rest([test]):
                test.refer_to(whole, with_carried)

    def _count_key(self, name: str) -> KeyCounts:
        table = self._table(name)
        if not table.key:
            return KeyCounts()
        key = _Key(name, table.key)
        store = self._store(key)
        counts = primary.count_key(table, store)
        is_needed = key in self._referenced or name in self._keep_keys
        if not is_needed and store.spool.rows > _SEARCHED_ROWS:
            self._stores.pop(key).spool.clear()
        return counts

    def _elsewhere(self, test: RelationTest, others: Mapping[str, Verifier]) -> Iterator[Elsewhere]:
        """The keys of other partitions and of other tables that may hold a test's orphans."""
        own = _keys_of(test)[0]
        for partition, verifier in others.items():
            if verifier is not self and own in verifier._referenced:
                place = f"{own.table} of partition {partition}"
                yield Elsewhere("other_partition", place, verifier._referenced[own])
        for key, store in self._stores.items():
            if not store.is_whole or key.where or key.carried:
                continue
            name = Target(key.table, key.columns)
            if could_be_meant(test.relation, test.targets[0].store, name, store):
                if key not in self._referenced:
                    self._index(key)
                yield Elsewhere("other_table", str(name), self._referenced[key])


def _cuts(frame: pl.DataFrame) -> list[int]:
    """Where to cut a page: at the seams that it has anyway if it can, since that copies nothing."""
    seams = accumulate(frame.to_series().chunk_lengths()) if frame.width else ()
    cuts = [0]
    for seam in [*seams, frame.height]:
        rows = seam - cuts[-1]
        if rows >= CHUNK_ROWS // 4 or (rows and seam == frame.height):
            pieces = -(-rows // CHUNK_ROWS)
            cuts += [seam - rows * piece // pieces for piece in reversed(range(pieces))]
    return cuts


def _keys_of(test: RelationTest) -> list[_Key]:
    """Each target and, last, the first target with its carried attributes."""
    relation = test.relation
    first = _Key(relation.ref_table, relation.ref_columns, relation.ref_where)
    keys = [first, *(_Key(target.table, target.columns) for target in relation.also_in)]
    if test.carried:
        columns = (*first.columns, *test.carried.values())
        keys.append(first._replace(columns=columns, carried=len(test.carried)))
    return keys
