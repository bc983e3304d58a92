"""The counting SQL, once for every database and Spark.

It stacks the referring and the referenced rows and groups them by value. That gives every count
in one pass, and leaves the planner no join that could turn into a loop over both tables.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from relnb.sources.databases.backend import Backend
from relnb.sources.databases.catalogue import Column
from relnb.sources.databases.comparing import Part, Rows

Sums = Mapping[str, tuple[str, str]]
"""For each name, an amount and the condition under which it is summed."""
_HALF = 2**31 - 1


@dataclass(frozen=True)
class Tally:
    """Each value, as `k0`, `k1`…, with its rows on each side: `own`, then `ref1`, `ref2`…

    With one side only, it holds just the values that a key may not have.
    """

    backend: Backend
    sides: Sequence[Rows]
    parts: Sequence[Part]
    carried: int = 0
    """The last parts that are attributes, for which null is a value."""

    @property
    def names(self) -> list[str]:
        return [f"k{at}" for at in range(len(self.parts))]

    @property
    def refs(self) -> list[str]:
        return [f"ref{at}" for at in range(1, len(self.sides))]

    @property
    def filled(self) -> str:
        return " AND ".join(f"{name} IS NOT NULL" for name in self.names[: self._width])

    @property
    def empty(self) -> str:
        return " AND ".join(f"{name} IS NULL" for name in self.names)

    @property
    def no_key(self) -> str:
        return f"own > 1 OR NOT ({self.filled})"

    def of_side(self, at: int) -> Tally:
        """The values of one side alone, whose rows are then `own`."""
        parts = [replace(part, sql=(part.sql[at],)) for part in self.parts]
        return Tally(self.backend, [self.sides[at]], parts)

    def totals_sql(self, sums: Sums) -> str:
        return f"WITH {self._values()}\n{_totals(sums)}"

    def worst_sql(self, condition: str, limit: int) -> str:
        """The most frequent values for which `condition` holds, each with its rows."""
        return f"WITH {self._values()}\n{self._worst(condition, limit)}"

    def both_sql(self, sums: Sums, condition: str, limit: int) -> str:
        """The totals in front of each of the worst values, or of nulls if there is none."""
        return (
            f"WITH {self._values()}\nSELECT * FROM ({_totals(sums)}) totals "
            f"LEFT JOIN ({self._worst(condition, limit)}) worst ON 1 = 1"
        )

    def rows_sql(self, shown: Sequence[Column], *, found: bool, among: str | None = None) -> str:
        """The filled referring rows that some target holds, or that none does.

        With carried attributes, only rows whose key is found. `among` narrows the search down.
        """
        refs = enumerate(self.refs, 1)
        joins = [f"LEFT {self._join(ref, at, len(self.parts), among)}" for at, ref in refs]
        if self.carried:
            joins.append(self._join("parent", 1, self._width, among))
        held = " OR ".join(f"{ref}.k0 IS NOT NULL" for ref in self.refs)
        if self.backend.dialect == "sqlite" and self.parts[0].way == "as_database":
            # Around version 3.40, a join on an automatic index overlooks the collation RTRIM.
            own = ", ".join(part.sql[0] for part in self.parts)
            keys = f"SELECT {self._selected(1, self._width)} FROM {self.sides[1].source()}"
            joins, held = [], f"CASE WHEN ({own}) IN ({keys}) THEN 1 ELSE 0 END"
        conditions = [self.sides[0].where, among and f"{self.parts[0].sql[0]} {among}"]
        conditions += [f"{part.sql[0]} IS NOT NULL" for part in self.parts[: self._width]]
        conditions.append(held if found else f"NOT ({held})")
        return (
            f"SELECT {self.backend.select_list(shown)} FROM {self.sides[0].table} t "
            f"{' '.join(joins)} WHERE {' AND '.join(f'({each})' for each in conditions if each)}"
        )

    def among(self, values: pl.Series) -> str | None:
        """A test for these values of the first part, if its type has plain literals."""
        first = self.parts[0]
        if first.way == "as_text":
            return f"IN ({self.backend.literals(values.cast(pl.String).to_list())})"
        if values.dtype.is_integer() and first.column.family == "integer":
            return f"IN ({', '.join(map(str, values))})"
        return None

    @property
    def _width(self) -> int:
        return len(self.parts) - self.carried

    def _join(self, alias: str, at: int, width: int, among: str | None) -> str:
        rows = self.sides[at].source(among and f"{self.parts[0].sql[at]} {among}")
        equal = [
            f"{theirs} = {own}"
            if place < self._width
            else f"({theirs} = {own} OR {theirs} IS NULL AND {own} IS NULL)"
            for place in range(width)
            for own, theirs in [(self.parts[place].sql[0], f"{alias}.k{place}")]
        ]
        distinct = f"SELECT DISTINCT {self._selected(at, width)} FROM {rows}"
        return f"JOIN ({distinct}) {alias} ON {' AND '.join(equal)}"

    def _selected(self, at: int, width: int) -> str:
        return ", ".join(f"{self.parts[place].sql[at]} AS k{place}" for place in range(width))

    def _values(self) -> str:
        key, counters = ", ".join(self.names), ["own", *self.refs]
        stacked = []
        # A referenced side comes first: in SQLite the first of a union gives the collation.
        for at in reversed(range(len(self.sides))):
            # A zero of the count's own type lets PostgreSQL merge the sides without a new sort.
            counts = (f"{'0 * ' * (n != at)}COUNT(*) AS {c}" for n, c in enumerate(counters))
            stacked += self._groups(at, ", ".join(counts))
        union = "FROM (\n    " + "\n    UNION ALL\n    ".join(stacked) + "\n  ) u"
        if len(self.sides) == 1:
            return f"per_value AS (\n  SELECT * {union} WHERE {self.no_key})"
        sums = ", ".join(f"SUM({counter}) AS {counter}" for counter in counters)
        return f"per_value AS (\n  SELECT {key}, {sums} {union} GROUP BY {key})"

    def _groups(self, at: int, counts: str) -> list[str]:
        """Queries that together give each value of one side once."""
        key = ", ".join(self.names)
        rows = f"(SELECT {self._selected(at, len(self.parts))} FROM {self.sides[at].source()}) s"
        families = [column.family for column in self.sides[at].columns[: len(self.parts)]]
        is_pair = families == [part.column.family for part in self.parts] == ["integer"] * 2
        if not (is_pair and self.backend.packs_pairs):
            return [f"SELECT {key}, {counts} FROM {rows} GROUP BY {key}"]
        fits = f"k0 BETWEEN 0 AND {_HALF} AND k1 BETWEEN 0 AND {_HALF}"
        # `OFFSET 0` keeps the two columns themselves out of the sort.
        pairs = f"(SELECT (k0::int8 << 32) + k1 AS pair FROM {rows} WHERE {fits} OFFSET 0) p"
        return [
            f"SELECT pair >> 32 AS k0, pair & {_HALF} AS k1, {counts} FROM {pairs} GROUP BY pair",
            f"SELECT {key}, {counts} FROM {rows} WHERE ({fits}) IS NOT TRUE GROUP BY {key}",
        ]

    def _worst(self, condition: str, limit: int) -> str:
        fetched = [
            f"{self.backend.fetched(name, part.column)} AS v{name}"
            for name, part in zip(self.names, self.parts, strict=True)
        ]
        return self.backend.limited(
            f"SELECT own, {', '.join(fetched)} FROM per_value WHERE {condition} "
            f"ORDER BY own DESC, {', '.join(self.names)}",
            limit,
        )


def _totals(sums: Sums) -> str:
    lines = (
        f"SUM(CASE WHEN {condition} THEN {amount} END) AS {name}"
        if condition
        else f"SUM({amount}) AS {name}"
        for name, (amount, condition) in sums.items()
    )
    return "SELECT\n  " + ",\n  ".join(lines) + "\nFROM per_value"
