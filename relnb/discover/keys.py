"""Which columns to try as a table's key, judged by their names and the first rows."""

import math
from itertools import combinations

from relnb.discover import vocabulary
from relnb.discover.head import Head
from relnb.discover.hints import Names, Place
from relnb.discover.sketch import combined, count_distinct
from relnb.discover.spelling import ColumnName
from relnb.model.declarations import Columns

NEARLY = 0.9
"""A column with this share of distinct values is taken for a key with faults."""

_MAX_SINGLES = 6
_MAX_COMPOSITES = 3
_MAX_PARTS = 4
_PART_POOL = 8
_QUICK_ROWS = 1_000


class KeyChoices:
    """The likely keys of one table. Each list has the likeliest first."""

    def __init__(self, table: str, names: Names, head: Head) -> None:
        self._table, self._names, self._head = table, names, head
        columns = names.columns[table]
        self._order = {
            column: position
            for position, column in enumerate(c for c in columns if not _counts_rows(columns[c]))
        }
        self._columns = [column for column in head.samples if column in self._order]
        nearly_unique = filter(self._is_nearly_unique, self._columns)
        self.singles = sorted(nearly_unique, key=self._rank, reverse=True)[:_MAX_SINGLES]

    def is_identifier(self, column: str) -> bool:
        """Whether a column is named as this table's own id, and so is its key even with faults."""
        return self._names.is_own_id(Place(self._table, column), self._order[column])

    def is_named_as_key(self, column: str) -> bool:
        name = self._names[Place(self._table, column)]
        return bool(name.marker) or name.is_generic

    def is_first(self, column: str) -> bool:
        return self._order[column] == 0

    def is_plausible(self, column: str) -> bool:
        """Whether a unique column could be meant as a key, and is not unique by accident."""
        is_text = self._head.samples[column].shape == "text"
        return self.is_first(column) or self.is_named_as_key(column) or is_text

    def composites(self) -> list[Columns]:
        """The smallest sets of columns that are unique together, though none is alone."""
        head = self._head
        pool = [
            column
            for column in self._columns
            if head.samples[column].filled == head.rows and 1 < head.distinct[column] < head.rows
        ]
        pool = sorted(pool, key=self._cost)[:_PART_POOL]
        pool.sort(key=self._order.__getitem__)
        if len(pool) < 2 or not self._is_unique(tuple(pool)):
            return []
        found: dict[Columns, float] = {}
        for size in range(2, _MAX_PARTS + 1):
            for parts in combinations(pool, size):
                merit = self._merit(parts)
                has_smaller = any(set(parts) > set(smaller) for smaller in found)
                if merit is not None and not has_smaller and self._is_unique(parts):
                    found[parts] = merit
        return sorted(found, key=found.__getitem__, reverse=True)[:_MAX_COMPOSITES]

    def _is_nearly_unique(self, column: str) -> bool:
        head = self._head
        filled = head.samples[column].filled
        if not head.rows:
            return self.is_identifier(column) or (
                self.is_first(column) and self.is_named_as_key(column)
            )
        return filled > head.rows / 2 and head.distinct[column] >= min(
            NEARLY * filled, max(4, filled - 1)
        )

    def _rank(self, column: str) -> tuple[bool, ...]:
        name = self._names[Place(self._table, column)]
        is_clean = self._head.distinct[column] == self._head.rows
        return (
            self.is_identifier(column) and self.is_first(column),
            self.is_identifier(column),
            self.is_first(column),
            bool(name.marker) and is_clean,
            bool(name.marker),
            name.is_generic,
            is_clean,
        )

    def _cost(self, column: str) -> float:
        """Keys come first in a table, and are named as keys."""
        is_marked = self._names[Place(self._table, column)].marker
        return math.log2(1 + self._order[column]) + (0 if is_marked else 1)

    def _merit(self, parts: Columns) -> float | None:
        """Many varied columns are unique by accident, which counts only if they lead the table."""
        rows = self._head.rows
        possible = math.prod(self._head.distinct[part] for part in parts)
        expected_repeats = rows**2 / 2 / possible
        is_leading = self._order[parts[-1]] < len(parts)
        if possible < rows or not (is_leading or expected_repeats > 3):
            return None
        surprise = min(math.log2(1 + expected_repeats), 10)
        return surprise / 2 - sum(1 + self._cost(part) for part in parts)

    def _is_unique(self, parts: Columns) -> bool:
        def is_unique_in(rows: int) -> bool:
            codes = combined(self._head.coded[part].exact[:rows] for part in parts)
            return count_distinct(codes) == len(codes)

        rows = self._head.rows
        return is_unique_in(_QUICK_ROWS) and (rows <= _QUICK_ROWS or is_unique_in(rows))


def _counts_rows(name: ColumnName) -> bool:
    return all(word in vocabulary.ROW_COUNTERS or word.isdigit() for word in name.words)
