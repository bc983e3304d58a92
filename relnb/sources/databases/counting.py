"""Count where the data lives, with the results that the verifier would give."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

import polars as pl

from relnb.model.counts import Cardinality, Counts, Example, Found, KeyCounts, Problem
from relnb.model.declarations import Columns, Relation, Table
from relnb.model.verdicts import needs_unique_target
from relnb.sources.connection import Counted
from relnb.sources.databases.backend import Backend
from relnb.sources.databases.catalogue import Catalogue
from relnb.sources.databases.comparing import Comparer, Rows, Way, way_to_compare
from relnb.sources.databases.diagnosing import DIAGNOSED_VALUES, diagnose
from relnb.sources.databases.link import Link, frame_of_rows
from relnb.sources.databases.tally import Sums, Tally
from relnb.verify.examples import ids_of
lazy from relnb.sources.databases.conditions import condition_sql


@dataclass(frozen=True)
class _Answer:
    totals: dict[str, int]
    worst: pl.DataFrame
    """The most frequent offending values."""
    weights: pl.Series


class RelationCount:
    """The test of one relation. Making it raises `Unsupported` if its types rule SQL out."""

    def __init__(self, backend: Backend, catalogue: Catalogue, relation: Relation) -> None:
        self._backend, self._relation = backend, relation
        self._stored = catalogue.table(relation.table)
        self._carried = {} if relation.must_not_match else relation.carried
        first, *others = relation.targets

        def rows(table: str, columns: Sequence[str], where: str | None = None) -> Rows:
            return _rows(backend, catalogue, table, columns, where)

        self._sides = [
            rows(relation.table, [*relation.columns, *self._carried], relation.where),
            rows(first.table, [*first.columns, *self._carried.values()], relation.ref_where),
            *(rows(target.table, target.columns) for target in others),
        ]
        self._ways: list[Way] = [
            way_to_compare(
                backend,
                [side.columns[at] for side in self._sides_with(at)],
                as_database=relation.origin == "platform",
            )
            for at in range(len(self._sides[0].columns))
        ]

    def count(self, link: Link, table: Table, examples: int) -> Counted:
        relation = self._relation
        keys, with_carried = self._tallies(link, table)
        sums = self._sums(keys)
        answer = _ask(link, keys, sums, self._offending(keys), DIAGNOSED_VALUES)
        counts, statements = self._counts(keys, answer.totals), [keys.totals_sql(sums)]
        if with_carried:
            sums = {"rows_that_agree": ("own", f"{with_carried.filled} AND ref1 > 0")}
            statements.append(with_carried.totals_sql(sums))
            agreeing = int(link.rows(statements[-1])[0][0] or 0)
            counts = replace(counts, mismatches=answer.totals["found_in_ref1"] - agreeing)
        if counts.orphans and not relation.must_not_match:
            findings = diagnose(link, keys, relation, answer.worst, answer.weights, counts)
            counts = replace(counts, diagnosis=findings)
        sought: dict[Problem, tuple[Tally, str | None]] = {}
        if counts.orphans:
            sought[self._problem] = keys, keys.among(answer.worst.to_series().head(examples))
        if with_carried and counts.mismatches:
            sought["mismatch"] = with_carried, None
        found = self._examples(link, table, sought, examples)
        if counts.ref_repeats and relation.declared and needs_unique_target(relation):
            found += tuple(self._repeated(link, keys, examples - len(found)))
        return Counted(counts=replace(counts, examples=found), sql=";\n\n".join(statements))

    def offenders(self, link: Link, table: Table, columns: Columns) -> Iterator[pl.DataFrame]:
        """Every offending row, with `_problem` after the columns."""
        keys, with_carried = self._tallies(link, table)
        shown = self._stored.pick(columns)
        for problem, tally in ((self._problem, keys), ("mismatch", with_carried)):
            if tally:
                for frame in link.frames(tally.rows_sql(shown, found=problem == "forbidden")):
                    received = self._backend.received(frame, shown)
                    yield received.with_columns(_problem=pl.lit(problem))

    @cached_property
    def _problem(self) -> Problem:
        return "forbidden" if self._relation.must_not_match else "orphan"

    def _sides_with(self, at: int) -> list[Rows]:
        """Only the first target has the carried attributes."""
        return [side for side in self._sides if at < len(side.columns)]

    def _tallies(self, link: Link, table: Table) -> tuple[Tally, Tally | None]:
        comparer = Comparer(self._backend, link.rows)
        parts = [
            comparer.part(self._sides_with(at), at, way, table.null_values or ())
            for at, way in enumerate(self._ways)
        ]
        keys = Tally(self._backend, self._sides, parts[: len(self._relation.columns)])
        if not self._carried:
            return keys, None
        return keys, Tally(self._backend, self._sides[:2], parts, len(self._carried))

    def _offending(self, tally: Tally) -> str:
        found = ">" if self._relation.must_not_match else "="
        return f"{tally.filled} AND own > 0 AND {' + '.join(tally.refs)} {found} 0"

    def _sums(self, tally: Tally) -> Sums:
        filled, offending = tally.filled, self._offending(tally)
        sums = {
            "all_rows": ("own", ""),
            "filled_rows": ("own", filled),
            "empty_rows": ("own", tally.empty),
            "orphans": ("own", offending),
            "distinct_orphans": ("1", offending),
        }
        for ref in tally.refs:
            sums |= {
                f"rows_of_{ref}": (ref, ""),
                f"found_in_{ref}": ("own", f"{filled} AND {ref} > 0"),
                f"repeats_in_{ref}": (f"{ref} - 1", f"{ref} > 1 AND {filled}"),
                f"shared_in_{ref}": ("1", f"own > 1 AND {ref} > 0 AND {filled}"),
                f"childless_in_{ref}": (ref, f"own = 0 AND {filled}"),
            }
        return sums

    def _counts(self, tally: Tally, totals: dict[str, int]) -> Counts:
        def over_targets(name: str) -> int:
            return sum(totals[f"{name}_{ref}"] for ref in tally.refs)

        relation, repeats = self._relation, over_targets("repeats_in")
        unfilled = totals["all_rows"] - totals["filled_rows"]
        cardinality = Cardinality(
            shape="many_to_many"
            if repeats
            else "one_to_many"
            if over_targets("shared_in")
            else "one_to_one",
            optional=unfilled > 0,
            childless=over_targets("childless_in"),
        )
        return Counts(
            filled=totals["filled_rows"],
            empty=totals["empty_rows"],
            partly_filled=unfilled - totals["empty_rows"],
            orphans=totals["orphans"],
            distinct_orphans=totals["distinct_orphans"],
            ref_rows=over_targets("rows_of"),
            ref_repeats=repeats,
            found_in=tuple(
                Found(table=target.table, columns=target.columns, rows=totals[f"found_in_{ref}"])
                for target, ref in zip(relation.targets, tally.refs, strict=True)
                if relation.kind == "textual" or relation.also_in
            ),
            taken_as_empty=dict(sum((Counter(p.taken_as_empty) for p in tally.parts), Counter())),
            cardinality=None if relation.must_not_match else cardinality,
        )

    def _repeated(self, link: Link, tally: Tally, limit: int) -> Iterator[Example]:
        """Referenced values that repeat, as far as there is room for more examples."""
        for at, target in enumerate(self._relation.targets, 1):
            if limit <= 0:
                return
            alone = tally.of_side(at)
            rows = link.rows(alone.worst_sql(f"own > 1 AND {alone.filled}", limit))
            values = frame_of_rows(rows, 1 + len(tally.parts)).get_columns()[1:]
            yield from (
                Example(problem="repeated", value=v) for v in ids_of(target.columns, values)
            )
            limit -= len(rows)

    def _examples(
        self, link: Link, table: Table, sought: dict[Problem, tuple[Tally, str | None]], limit: int
    ) -> tuple[Example, ...]:
        """Rows of each problem in turn, so that a rare one is not crowded out."""
        key = () if table.key_origin == "found" else table.key
        value = self._relation.columns if self._relation.declared else ()
        shown = self._stored.pick([*key, *value])
        turns: list[tuple[int, Example]] = []
        for problem, (tally, among) in sought.items() if shown and limit else ():
            sql = tally.rows_sql(shown, found=problem == "forbidden", among=among)
            rows = link.rows(self._backend.limited(sql, limit))
            parts = frame_of_rows(rows, len(shown)).get_columns()
            keys, values = ids_of(key, parts[: len(key)]), ids_of(value, parts[len(key) :])
            turns += enumerate(
                Example(problem=problem, key=key_ids or {}, value=value_ids or {})
                for key_ids, value_ids in zip_longest(keys, values)
            )
        return tuple(example for _, example in sorted(turns, key=lambda turn: turn[0])[:limit])


class KeyCount:
    """The test of one primary key, or for a table without one its number of rows."""

    def __init__(self, backend: Backend, catalogue: Catalogue, table: Table) -> None:
        self._backend, self._table = backend, table
        self._rows = _rows(backend, catalogue, table.name, table.key, None)
        self._ways = [
            way_to_compare(backend, [column], as_database=table.key_origin == "platform")
            for column in self._rows.columns
        ]

    def count(self, link: Link, examples: int) -> KeyCounts:
        table, sides = self._table, [self._rows]
        rows = int(link.rows(f"SELECT COUNT(*) FROM {sides[0].source()}")[0][0])
        if not table.key:
            return KeyCounts(rows=rows)
        comparer = Comparer(self._backend, link.rows)
        parts = [comparer.part(sides, at, way, ()) for at, way in enumerate(self._ways)]
        tally = Tally(self._backend, sides, parts)
        sums = {
            "not_filled": ("own", f"NOT ({tally.filled})"),
            "repeats": ("own - 1", f"own > 1 AND {tally.filled}"),
        }
        answer = _ask(link, tally, sums, tally.no_key, max(examples, 1))
        worst = answer.worst.head(examples)
        return KeyCounts(
            rows=rows,
            key_not_filled=answer.totals["not_filled"],
            key_repeats=answer.totals["repeats"],
            key_examples=tuple(
                Example(problem="not_filled" if None in row else "repeated", key=ids)
                for row, ids in zip(worst.rows(), ids_of(table.key, list(worst)), strict=True)
                if table.key_origin != "found"
            ),
        )


def _rows(
    backend: Backend, catalogue: Catalogue, table: str, columns: Sequence[str], where: str | None
) -> Rows:
    stored = catalogue.table(table)
    if where:
        where = condition_sql(backend, stored, where)
    return Rows(backend.table_sql(stored.place), stored.pick(columns), where)


def _ask(link: Link, tally: Tally, sums: Sums, offending: str, limit: int) -> _Answer:
    if tally.backend.keeps_subqueries:
        rows = link.rows(tally.both_sql(sums, offending, limit))
        totals, worst = rows[0], [row[len(sums) :] for row in rows if row[len(sums)] is not None]
    else:
        *totals, offenders = link.rows(tally.totals_sql({**sums, "worst": ("1", offending)}))[0]
        worst = link.rows(tally.worst_sql(offending, limit)) if offenders else []
    worst.sort(key=lambda row: -int(row[0]))
    weights, *parts = frame_of_rows(worst, 1 + len(tally.parts))
    named = {name: int(total or 0) for name, total in zip(sums, totals, strict=False)}
    return _Answer(named, pl.DataFrame(parts), weights.cast(pl.Int64))
