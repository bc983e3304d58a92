"""The test of one relation: sorts the referring rows into empty, found and offending."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from relnb.model.counts import Cardinality, Counts, Example, Found
from relnb.model.declarations import Columns, Relation
from relnb.model.verdicts import needs_unique_target
from relnb.verify.batch import Batch
from relnb.verify.conditions import condition
from relnb.verify.diagnosis import Diagnosis
from relnb.verify.domain import ZERO_GUID, blanked
from relnb.verify.examples import ids_of
from relnb.verify.index import Referenced
from relnb.verify.lookup import Lookup, Misses, looked_ahead
from relnb.verify.offenders import Offenders
from relnb.verify.spool import Budget, Spool
from relnb.verify.values import NOWHERE, Integers, Values, frame_of, stacked


class RelationTest:
    """Rows that come before the referenced keys are whole wait in a spool."""

    def __init__(self, relation: Relation, shown: Columns, limit: int | None, budget: Budget):
        """`shown` are the further columns to keep of `limit` offending rows; None keeps all."""
        self.relation = relation
        self.carried = {} if relation.must_not_match else relation.carried
        self._condition = condition(relation.where) if relation.where else None
        self._kept = tuple(dict.fromkeys([*shown, *relation.columns, *relation.carried]))
        self.columns = self._kept + (self._condition.columns if self._condition else ())
        self._limit = limit
        self._budget = budget
        self.targets: Sequence[Referenced] = ()
        self._with_carried: Referenced | None = None
        self.is_live = True
        self.problem: str | None = None
        self.reset()

    def reset(self) -> None:
        self._is_whole = False
        self.offenders = Offenders(
            self._kept, len(self.relation.columns), self._limit, self._budget
        )
        self._diagnosis: Diagnosis | None = None
        self._cardinality: Cardinality | None = None
        self._waiting = Spool(self._budget)
        self._null_values: tuple[str, ...] = ()
        self._settled: Counter[str] = Counter()
        self._unsettled: Counter[str] = Counter()
        self._taken_as_empty: Counter[str] = Counter()
        self._found = [0 for _ in self.relation.targets]
        self._connect()

    def _connect(self) -> None:
        columns = self.relation.columns
        self._lookups = [Lookup(columns, target) for target in self.targets]
        if self._with_carried:
            self._lookups.append(Lookup((*columns, *self.carried), self._with_carried))

    def refer_to(self, targets: Sequence[Referenced], with_carried: Referenced | None) -> None:
        self.targets, self._with_carried = targets, with_carried
        self._connect()
        self._settle()

    def lookups_ahead(self) -> list[Lookup]:
        """Those that will see the next batches just as they come."""
        return [] if self._condition or self._waiting.rows else self._lookups

    def add(self, batch: Batch) -> None:
        if self._condition:
            batch = batch.take(self._condition.places(batch), self._kept)
        if self._lookups and not self._waiting.rows and not self._needs_whole_table(batch):
            self._test(batch)
            return
        self._null_values = batch.null_values
        self._waiting.append(batch.to_frame(self._kept))
        self._count_unsettled(batch)

    def finish(self) -> None:
        self._is_whole = True
        self._settle()

    def drop(self) -> None:
        self.is_live = False
        self._waiting.clear()
        self._lookups = []

    @property
    def is_over(self) -> bool:
        return not self.is_live or (self._is_whole and bool(self.targets))

    def excuse(self, positions: Sequence[int]) -> None:
        self.offenders.excuse(positions)
        self._diagnosis = None

    def diagnosis(self) -> Diagnosis | None:
        """Once the test is over, if it found orphans."""
        if not (self.is_over and self.offenders.counts["orphan"]):
            return None
        self._diagnosis = self._diagnosis or Diagnosis(self.offenders, self.targets)
        return self._diagnosis

    def give_up(self, problem: str) -> None:
        self.reset()
        self.drop()
        self.problem = problem

    def _needs_whole_table(self, batch: Batch) -> bool:
        return any(lookup.needs_whole_table(batch) for lookup in self._lookups)

    def _waiting_batches(self) -> Iterator[Batch]:
        return (Batch.from_frame(frame, self._kept, self._null_values) for frame in self._waiting)

    def _settle(self) -> None:
        """Test the rows that wait, if all that they wait for is there."""
        if not self._lookups:
            return
        if not self._is_whole and any(map(self._needs_whole_table, self._waiting_batches())):
            return
        for lookup in self._lookups:
            lookup.learn_date_styles(self._waiting_batches())
            if self._is_whole:
                lookup.sweep(self._waiting_batches(), self._waiting.rows)
        self._unsettled.clear()
        batches = self._waiting_batches()
        for batch in looked_ahead(batches, self._lookups, large=self._waiting.is_large):
            self._test(batch)
        self._waiting.clear()
        if self._is_whole:
            self._cardinality = None if self.relation.must_not_match else self._pairing()
            self._lookups = []

    def _count_unsettled(self, batch: Batch) -> None:
        spellings = {"", ZERO_GUID, *batch.null_values}
        parts = [blanked(part.plain, spellings) for part in batch.parts(self.relation.columns)]
        empty_parts = _null_parts(parts)
        unfilled = np.flatnonzero(empty_parts)
        self._count_filled(self._unsettled, batch, unfilled, empty_parts[unfilled])

    def _count_filled(
        self, tally: Counter[str], batch: Batch, unfilled: Integers, empty_parts: Integers
    ) -> None:
        empty = batch.rows_at(unfilled[empty_parts == len(self.relation.columns)])
        partly_filled = batch.rows_at(unfilled) - empty
        tally.update(filled=batch.rows - empty - partly_filled, empty=empty, partly=partly_filled)

    def _test(self, batch: Batch) -> None:
        misses = [lookup.misses(batch) for lookup in self._lookups]
        of_targets = misses[: len(self.targets)]
        for place, missed in enumerate(of_targets):
            self._found[place] += batch.rows - batch.rows_at(missed.places)
        nowhere = _missed_by_all(of_targets)
        orphans = self._without_unfilled(batch, nowhere)
        if self.relation.must_not_match:
            self._add_forbidden(batch, np.delete(np.arange(len(batch)), nowhere.places))
        elif len(orphans.places):
            self.offenders.add("orphan", batch, orphans.places, orphans.canonical)
        if self._with_carried and len(misses[-1].places) > len(misses[0].places):
            unequal = np.setdiff1d(misses[-1].places, misses[0].places, assume_unique=True)
            self.offenders.add("mismatch", batch, unequal)

    def _without_unfilled(self, batch: Batch, missed: Misses) -> Misses:
        """Count the batch's filled and empty rows, and return the filled ones among `missed`."""
        if not any(part.has_nulls() for part in missed.canonical):
            self._count_filled(self._settled, batch, NOWHERE, NOWHERE)
            return missed
        if missed.are_nulls:
            self._count_filled(self._settled, batch, missed.places, np.ones_like(missed.places))
            return Misses(NOWHERE, pl.DataFrame())
        empty_parts = _null_parts(missed.canonical.get_columns())
        unfilled, filled = np.flatnonzero(empty_parts), np.flatnonzero(empty_parts == 0)
        self._count_filled(self._settled, batch, missed.places[unfilled], empty_parts[unfilled])
        for name, part in zip(self.relation.columns, missed.canonical, strict=True):
            self._count_spellings(batch, name, missed.places[part.is_null().to_numpy()])
        return Misses(missed.places[filled], missed.canonical[filled])

    def _count_spellings(self, batch: Batch, column: str, empty: Integers) -> None:
        raw = batch.columns[column].raw[empty]
        if raw.null_count() < len(raw):
            text = Values(raw).text
            for spelling in set(text.unique()) - {None, ""}:
                written = text.eq_missing(spelling).to_numpy()
                self._taken_as_empty[spelling] += batch.rows_at(empty[written])

    def _add_forbidden(self, batch: Batch, places: Integers) -> None:
        if len(places):
            values = self._lookups[0].canonical(batch.take(places, self.relation.columns))
            self.offenders.add("forbidden", batch, places, values)

    def waiting_values(self) -> pl.DataFrame:
        columns, spellings = self.relation.columns, {"", *self._null_values} - {"NA"}
        distinct = []
        for batch in self._waiting_batches():
            parts = batch.parts(columns)
            filled = _null_parts([blanked(part.plain, spellings) for part in parts]) == 0
            distinct.append(
                frame_of(part.raw for part in parts).filter(filled).unique(maintain_order=True)
            )
        if not distinct:
            return pl.DataFrame(schema=dict.fromkeys(columns, pl.String()))
        values = stacked(distinct).unique(maintain_order=True)
        return pl.DataFrame(dict(zip(columns, values, strict=True)))

    def counts(self) -> Counts:
        relation, tally = self.relation, self._settled + self._unsettled
        offences = self.offenders.counts
        repeats = [target.repeats for target in self.targets]
        by_target = relation.kind == "textual" or relation.also_in
        return Counts(
            filled=tally["filled"],
            empty=tally["empty"],
            partly_filled=tally["partly"],
            orphans=offences["orphan"] + offences["forbidden"],
            distinct_orphans=self.offenders.count_distinct(exact=self.is_over),
            mismatches=offences["mismatch"],
            ref_repeats=sum(each.certain for each in repeats),
            ref_doubtful=sum(each.doubtful for each in repeats),
            found_in=tuple(
                Found(table=target.table, columns=target.columns, rows=rows)
                for target, rows in zip(relation.targets, self._found, strict=True)
                if by_target
            ),
            taken_as_empty=dict(self._taken_as_empty),
            cardinality=self._cardinality,
        )

    def repeat_examples(self, relation: Relation) -> Iterator[Example]:
        """Referenced values that repeat, where that contradicts a declared relation."""
        for target in self.targets if relation.declared and needs_unique_target(relation) else ():
            if target.repeats.positions:
                rows = target.store.rows_at(target.repeats.positions).unique(maintain_order=True)
                for value in ids_of(target.store.columns, rows.get_columns()):
                    yield Example(problem="repeated", value=value)

    def _pairing(self) -> Cardinality:
        lookups = self._lookups[: len(self.targets)]
        shares_parents = sum(self._found) > sum(lookup.distinct_hits for lookup in lookups)
        repeats = any(target.repeats.certain for target in self.targets)
        return Cardinality(
            shape="many_to_many" if repeats else "one_to_many" if shares_parents else "one_to_one",
            optional=bool(self._settled["empty"] or self._settled["partly"]),
            childless=sum(lookup.childless for lookup in lookups),
        )


def _null_parts(parts: Sequence[pl.Series]) -> Integers:
    """For each row, how many of its parts are null."""
    count = np.zeros(len(parts[0]), np.int16)
    for part in parts:
        if part.has_nulls():
            count += part.is_null().to_numpy()
    return count


def _missed_by_all(misses: Sequence[Misses]) -> Misses:
    first, *others = misses
    for other in others:
        shared = np.flatnonzero(np.isin(first.places, other.places))
        first = Misses(first.places[shared], first.canonical[shared])
    return first
