"""The first rows of a table, which is all of a small one."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relnb.discover.coding import Coded, Look, Shape, code_page, joined, looks, plain_columns
from relnb.discover.sketch import Codes, Sketch, count_distinct, starts
from relnb.discover.spelling import ColumnName
from relnb.model.declarations import Columns, Table
from relnb.model.page import Page

Read = Callable[[str, Columns], Iterator[Page]]

HEAD_ROWS = 100_000
_HEAD_CELLS = 3_000_000
_FEWEST_ROWS = 2_000
_SAMPLE_VALUES = 1_000


@dataclass(frozen=True)
class Sample:
    """What is kept of a column that may refer to something."""

    look: Look | None
    """Unknown where the column is empty."""
    values: Sketch
    counts: NDArray[np.int64]
    """The rows that hold each of the values."""
    filled: int
    distinct: int
    largest: int | None

    @property
    def shape(self) -> Shape | None:
        return self.look.shape if self.look else None

    @property
    def is_unique(self) -> bool:
        return self.distinct == self.filled


@dataclass(frozen=True)
class Head:
    """The columns that could be or hold a key, in the table's order."""

    rows: int
    is_whole: bool
    coded: dict[str, Coded]
    samples: dict[str, Sample]

    @cached_property
    def distinct(self) -> dict[str, int]:
        """Exact values, where the samples count loose ones."""
        return {
            column: sample.distinct
            if sample.is_unique or coded.is_tidy
            else count_distinct(coded.exact[coded.filled])
            for (column, coded), sample in zip(
                self.coded.items(), self.samples.values(), strict=True
            )
        }


def read_head(table: Table, names: dict[str, ColumnName], read: Read) -> Head:
    columns = tuple(names)
    if not columns:
        return Head(0, False, {}, {})
    limit = min(HEAD_ROWS, max(_FEWEST_ROWS, _HEAD_CELLS // len(columns)))
    pages, is_whole = _first_pages(read(table.name, columns), limit)
    seen: dict[str, Look] = {}
    for page in pages:
        if unseen := [column for column in columns if column not in seen]:
            seen |= looks(replace(page, frame=page.frame[unseen]))
    plain = set(columns).intersection(*(plain_columns(page.frame) for page in pages))
    kept = tuple(
        column
        for column in columns
        if column in plain
        and (column in table.key or _may_hold_keys(names[column], seen.get(column)))
    )
    pieces: dict[str, list[Coded]] = defaultdict(list)
    for page in pages:
        for column, piece in code_page(page, kept).items():
            pieces[column].append(piece)
    coded = {column: joined(pieces[column]) if pages else _NO_ROWS for column in kept}
    samples = {column: _sample(coded[column], seen.get(column)) for column in kept}
    return Head(sum(page.frame.height for page in pages), is_whole, coded, samples)


_NO_ROWS = Coded(np.empty(0, np.uint64), np.empty(0, np.uint64), np.empty(0, np.bool_))


def _first_pages(pages: Iterator[Page], limit: int) -> tuple[list[Page], bool]:
    taken: list[Page] = []
    for page in pages:
        if page.frame.height > limit:
            return [*taken, replace(page, frame=page.frame.head(limit))], False
        if page.frame.height:
            taken.append(page)
            limit -= page.frame.height
    return taken, True


def _may_hold_keys(name: ColumnName, look: Look | None) -> bool:
    if name.is_quantity:
        return False
    return bool(name.marker) or look is None or look.shape not in ("fraction", "prose")


def _sample(coded: Coded, look: Look | None) -> Sample:
    ordered: Codes = np.sort(coded.loose[coded.filled])
    first_rows = np.flatnonzero(starts(ordered))
    every = Sketch(ordered[first_rows], len(ordered))
    if len(ordered) and look is None:
        look = Look("integer" if 2 * len(every.numbers) > len(first_rows) else "text")
    is_integer = look is not None and look.shape == "integer" and len(every.numbers)
    counts = np.diff(first_rows[: _SAMPLE_VALUES + 1], append=len(ordered))[:_SAMPLE_VALUES]
    return Sample(
        look=look,
        values=Sketch(every.codes[:_SAMPLE_VALUES].copy(), int(counts.sum())),
        counts=counts,
        filled=len(ordered),
        distinct=len(first_rows),
        largest=_largest(every.numbers) if is_integer else None,
    )


def _largest(numbers: NDArray[np.int64]) -> int:
    """A lone number far above the others, such as 9999, stands for unknown."""
    is_lone = len(numbers) > 4 and numbers[-1] > 2 * numbers[-2]
    return int(numbers[-2 if is_lone else -1])
