"""What is remembered of the rows that break a relation."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import polars as pl

from relnb.model.counts import Example, Problem
from relnb.model.declarations import Columns, Relation
from relnb.verify.batch import Batch
from relnb.verify.domain import spellings_in
from relnb.verify.examples import ids_of
from relnb.verify.spool import CHUNK_ROWS, Budget, Spool, in_groups
from relnb.verify.values import Integers, frame_of, stacked, surplus_of


class Offenders:
    """Counts them all, keeps every orphan value, and keeps `limit` rows of each problem."""

    def __init__(self, columns: Columns, width: int, limit: int | None, budget: Budget) -> None:
        self.counts: Counter[Problem] = Counter()
        self._columns = columns
        self._names = [str(place) for place in range(width)]
        self._limit = limit
        self._budget = budget
        self._rows = Spool(budget)
        self._kept: Counter[Problem] = Counter()
        self._values = Spool(budget)
        self._has_text = False
        self._distinct: pl.DataFrame | None = None
        self._distinct_count: int | None = 0
        self._excused: set[int] = set()

    def add(
        self, problem: Problem, batch: Batch, places: Integers, values: pl.DataFrame | None = None
    ) -> None:
        """Take the rows at `places`, with their canonical `values` unless they are mismatches."""
        self.counts[problem] += batch.rows_at(places)
        weights = pl.Series("rows", batch.weights_at(places))
        if values is not None:
            self._add_values(values.hstack([weights]))
        room = len(places) if self._limit is None else self._limit - self._kept[problem]
        if room <= 0:
            return
        places = places[:room]
        self._kept[problem] += len(places)
        rows = frame_of(part.storable[places] for part in batch.parts(self._columns))
        notes: dict[str, pl.Series | pl.Expr] = {
            "position": pl.Series(batch.positions_at(places)),
            "problem": pl.lit(problem),
        }
        if self._limit is None:
            for name in self._names:
                value = pl.lit(None) if values is None else values[name]
                notes[f"value {name}"] = value.cast(pl.String)
        self._rows.append(rows.with_columns(weights.head(room), **notes))

    def _add_values(self, values: pl.DataFrame) -> None:
        self._has_text |= pl.String in values.dtypes
        self._distinct = None
        self._distinct_count = None
        if values.height > CHUNK_ROWS // 8 and values.head(1024).n_unique() < 512:
            values = values.group_by(self._names).sum()
        self._values.append(values)

    def values(self) -> Iterator[pl.DataFrame]:
        """The orphan values with their numbers of `rows`. One may come more than once."""
        return iter(self._values) if self._are_many_integers else self._distinct_values()

    @property
    def _are_many_integers(self) -> bool:
        """These are quicker to look at as they are than to group."""
        is_plain = len(self._names) == 1 and not (self._has_text or self._excused)
        return is_plain and self._values.is_large

    def _distinct_values(self) -> Iterator[pl.DataFrame]:
        """Each orphan value once, with its number of `rows`, in as many frames as need be."""
        if self._distinct is not None:
            yield self._distinct
            return
        chunks = iter(self._values)
        if self._has_text:
            chunks = (chunk.cast(dict.fromkeys(self._names, pl.String)) for chunk in chunks)
        nbytes = self._values.nbytes + 96 * self._values.rows
        for group in in_groups(chunks, self._names, nbytes, self._budget):
            distinct = group.group_by(self._names).sum().filter(pl.col("rows") > 0)
            if group.height == self._values.rows and distinct.height <= CHUNK_ROWS:
                self._distinct = distinct
            yield distinct

    def spellings(self, place: int, wanted: Collection[str]) -> set[str]:
        """Which of these occur in one column of the orphans."""
        parts = (chunk.to_series(place) for chunk in self._values)
        return {spelling for part in parts for spelling in spellings_in(part, wanted)}

    def count_distinct(self, *, exact: bool) -> int:
        """While many rows are still coming in, the count for the first of them has to do."""
        if self._distinct_count is None:
            if not exact and self._values.rows > CHUNK_ROWS:
                return next(iter(self._values)).n_unique(self._names)
            self._distinct_count = sum(self._distinct_counts())
        return self._distinct_count

    def _distinct_counts(self) -> Iterator[int]:
        if not self._are_many_integers:
            yield from (values.height for values in self._distinct_values())
            return
        chunks = (chunk.select(self._names) for chunk in self._values)
        for group in in_groups(chunks, self._names, 24 * self._values.rows, self._budget):
            yield group.height - len(surplus_of(group.to_series().to_numpy(writable=True)))

    def _kept_rows(self) -> Iterator[pl.DataFrame]:
        for chunk in self._rows:
            yield chunk.filter(~pl.col("position").is_in(self._excused)) if self._excused else chunk

    def excuse(self, positions: Sequence[int]) -> None:
        for chunk in self._kept_rows():
            cleared = chunk.filter(pl.col("position").is_in(list(positions)))
            for problem, rows in cleared.select("problem", "rows").iter_rows():
                self.counts[problem] -= rows
            values = {name: pl.col(f"value {name}") for name in self._names}
            orphans = cleared.filter(pl.col("problem") != "mismatch")
            self._add_values(orphans.select(**values, rows=-pl.col("rows")))
        self._excused.update(positions)

    def frame(self) -> pl.DataFrame:
        """The rows that were kept, under their columns' own names."""
        chunks = list(self._kept_rows())
        if not chunks:
            schema = dict.fromkeys(["_row", "_problem", *self._columns], pl.String)
            return pl.DataFrame(schema=schema).cast({"_row": pl.Int64})
        rows = stacked(chunks).sort("position")
        notes = {"_row": rows["position"], "_problem": rows["problem"]}
        return pl.DataFrame(notes | dict(zip(self._columns, rows, strict=False)) | notes)

    def examples(self, count: int, key: Columns, relation: Relation) -> tuple[Example, ...]:
        """The first rows of each problem in turn, so that a rare one is not crowded out."""
        turn = pl.int_range(pl.len()).over("problem")
        firsts = [chunk.filter(turn < count) for chunk in self._kept_rows()]
        if not firsts:
            return ()
        rows = stacked(firsts).sort(turn, "position").head(count).sort("position")

        refer_to = dict(zip(relation.columns, relation.ref_columns, strict=True))
        value = relation.columns if relation.declared else ()

        def ids(columns: Columns) -> list[dict[str, str]]:
            parts = [rows.to_series(self._columns.index(name)) for name in columns]
            return ids_of(columns, parts, refer_to) if columns else [{} for _ in range(rows.height)]

        return tuple(
            Example(problem=problem, position=position, key=key_ids, value=value_ids)
            for problem, position, key_ids, value_ids in zip(
                rows["problem"], rows["position"], ids(key), ids(value), strict=True
            )
        )
