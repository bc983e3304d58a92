"""Which columns to try as a table's key, judged by their names and the first rows."""

import math
from functools import cached_property
from itertools import combinations

from relnb.discover import vocabulary
from relnb.discover.head import Head
from relnb.discover.hints import Names, Place
from relnb.discover.sketch import combined, count_distinct
from relnb.discover.spelling import ColumnName
from relnb.model.declarations import Columns

_MAX_SINGLES = 6
_MAX_COMPOSITES = 3
_MAX_PARTS = 4
_PART_POOL = 8
_QUICK_ROWS = 1_000


def is_nearly_all(share: float, rows: int) -> bool:
    """Nine in ten, or all but one of a handful: the share that a key with faults still has."""
    return share >= min(0.9, 0.99 - 1 / max(rows, 5))


class KeyChoices:
    """The likely keys of one table. Each list has the likeliest first."""

    def __init__(self, table: str, names: Names, head: Head) -> None:
        self._table, self._names, self._head = table, names, head
        self._name = names.columns[table]
        meant = (column for column, name in self._name.items() if not _counts_rows(name))
        self._position = {column: position for position, column in enumerate(meant)}
        self._columns = [column for column in head.samples if column in self._position]

    @property
    def first_column(self) -> str | None:
        return next(iter(self._position), None)

    @cached_property
    def singles(self) -> list[str]:
        """Columns that are unique or nearly so, and not plainly by accident."""
        found = [c for c in self._columns if self._is_plausible(c) and self._is_nearly_unique(c)]
        return sorted(found, key=self._rank, reverse=True)[:_MAX_SINGLES]

    def primary_keys(self) -> list[Columns]:
        """An own id or a unique first column; else a composite; else a column named as a key."""
        clean = [c for c in self.singles if self._head.distinct[c] == self._head.rows]
        obvious: list[Columns] = [
            (column,)
            for column in self.singles
            if self._is_own_id(column) or (column in clean and column == self.first_column)
        ]
        scoped = [key for (column,) in obvious[:1] if (key := self._scoped(column))]
        return [*scoped, *obvious] or [
            *self._composites(),
            *((c,) for c in clean if self._is_named_as_key(c)),
        ]

    def may_have_faults(self, key: Columns) -> bool:
        """A key that is evidently meant stays the key, so that the report shows its faults."""
        if len(key) == 1:
            return self._is_own_id(key[0])
        is_named = all(self._name[part].marker for part in key)
        return is_named and self._is_leading(key) and self._repeats(key, self._head.rows) > 0

    def anchor(self, key: Columns) -> str | None:
        """The part of a composite key that tells most about a row; without a key, an own id."""
        if len(key) < 2:
            return None if key else next(filter(self._is_own_id, self._columns), None)
        owns, distinct = self._names.owns, self._head.distinct
        return max(key, key=lambda part: (owns(Place(self._table, part)), distinct[part]))

    def _is_own_id(self, column: str) -> bool:
        return self._names.is_own_id(Place(self._table, column), self._position[column])

    def _is_named_as_key(self, column: str) -> bool:
        return bool(self._name[column].marker) or self._name[column].is_generic

    def _is_leading(self, parts: Columns) -> bool:
        return self._position[parts[-1]] < len(parts)

    def _is_plausible(self, column: str) -> bool:
        if column == self.first_column:
            return bool(self._head.rows) or self._is_named_as_key(column)
        if self._head.is_whole:
            return self._is_named_as_key(column) or self._head.samples[column].shape == "text"
        return self._is_named_as_key(column)  # Another pass over a large table must be worth it.

    def _is_nearly_unique(self, column: str) -> bool:
        head, filled = self._head, self._head.samples[column].filled
        if not head.rows:
            return column == self.first_column or self._is_own_id(column)
        return filled > head.rows / 2 and is_nearly_all(head.distinct[column] / filled, filled)

    def _rank(self, column: str) -> tuple[bool, ...]:
        name, is_clean = self._name[column], self._head.distinct[column] == self._head.rows
        is_own_id, is_first = self._is_own_id(column), column == self.first_column
        return is_own_id, is_first, bool(name.marker), name.is_generic, is_clean

    def _scoped(self, column: str) -> Columns:
        """An id that repeats only across the few values of the first column, such as a tenant."""
        head, scope = self._head, self.first_column
        if scope not in head.samples or head.distinct[column] == head.rows:
            return ()
        is_scope = head.samples[scope].filled == head.rows > 2 * head.distinct[scope]
        return (scope, column) if is_scope and not self._repeats((scope, column), head.rows) else ()

    def _composites(self) -> list[Columns]:
        """The smallest sets of columns that are unique together, though none is alone."""
        head = self._head
        varied = [
            column
            for column in self._columns
            if head.samples[column].filled == head.rows and 1 < head.distinct[column] < head.rows
        ]
        pool = sorted(sorted(varied, key=self._cost)[:_PART_POOL], key=self._position.__getitem__)
        merits: dict[Columns, float] = {}
        for size in range(2, _MAX_PARTS + 1):
            for parts in combinations(pool, size):
                has_smaller = any(set(parts) > set(smaller) for smaller in merits)
                if not has_smaller and (merit := self._merit(parts)) is not None:
                    merits[parts] = merit
        return sorted(merits, key=merits.__getitem__, reverse=True)[:_MAX_COMPOSITES]

    def _merit(self, parts: Columns) -> float | None:
        """Varied columns are unique by accident, which counts only if they lead the table."""
        rows = self._head.rows
        possible = math.prod(self._head.distinct[part] for part in parts)
        by_chance = rows**2 / 2 / possible
        if possible < 0.99 * rows or not (self._is_leading(parts) or by_chance > 3):
            return None
        merit = min(math.log2(1 + by_chance), 10) / 2 - sum(1 + self._cost(p) for p in parts)
        if not (self._repeats(parts, _QUICK_ROWS) or self._repeats(parts, rows)):
            return merit
        if self.may_have_faults(parts) and self._repeats(parts, rows) < min(
            rows / 100, by_chance / 5
        ):
            return merit - 2
        return None

    def _cost(self, column: str) -> float:
        """Keys come first in a table, and are named as keys."""
        return math.log2(1 + self._position[column]) + (0 if self._name[column].marker else 1)

    def _repeats(self, parts: Columns, rows: int) -> int:
        codes = combined(self._head.coded[part].exact[:rows] for part in parts)
        return len(codes) - count_distinct(codes)


def _counts_rows(name: ColumnName) -> bool:
    return all(word in vocabulary.ROW_COUNTERS or word.isdigit() for word in name.words)
