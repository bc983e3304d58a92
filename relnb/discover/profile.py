"""All that discovery keeps of a table: samples of its columns, and sketches of its keys."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from relnb.discover.coding import Coded, code_page
from relnb.discover.head import Head, Read, Sample, read_head
from relnb.discover.hints import Names, Place
from relnb.discover.keys import NEARLY, KeyChoices
from relnb.discover.sketch import Sketch, Sketcher, combined
from relnb.model.declarations import Columns, Table

_SAMPLE_ROWS = 1_000


@dataclass(frozen=True)
class Key:
    """Columns that others may refer to, over all rows of their table."""

    values: Sketch
    filled_share: float
    distinct_share: float

    @property
    def is_clean(self) -> bool:
        return self.filled_share == self.distinct_share == 1

    @property
    def is_proven(self) -> bool:
        """Every row was seen to have a value of its own, however that is spelled."""
        return self.is_clean and self.values.is_whole and self.values.distinct_share == 1


@dataclass(frozen=True)
class Profile:
    table: Table
    """With the key and the unique columns that were found."""
    rows: int
    head_rows: int
    """The first rows, which the samples are drawn from."""
    is_whole: bool
    samples: dict[str, Sample]
    some_rows: dict[str, Coded]
    keys: dict[Columns, Key]
    anchor: str | None
    """The part of a composite key that tells most about a row. It is among `keys`."""


def profile_table(table: Table, names: Names, read: Read) -> Profile:
    """Read a table's first rows and, if it has more, the likely keys of all of them."""
    head = read_head(table, names.columns[table.name], read)
    choices = KeyChoices(table.name, names, head)
    singles = [(column,) for column in choices.singles if choices.is_plausible(column)]
    if table.key:
        likely = [table.key] if head.samples.keys() >= set(table.key) else []
    else:
        likely = _likely_keys(choices, head)
    anchors = {key: _anchor(key, table.name, names, head) for key in likely if len(key) > 1}
    wanted = {*singles, *likely, *((anchor,) for anchor in anchors.values())}
    rows, keys = _scan(wanted, _batches(table.name, head, wanted, read))
    key = table.key or next((k for k in likely if _holds(k, keys[k], choices)), ())
    anchor = anchors.get(key)
    singles = [single for single in singles if keys[single].distinct_share >= _nearly(keys[single])]
    unique = [s for s in singles if s != key and keys[s].is_proven and rows > 1]
    picked = np.linspace(0, head.rows - 1, min(head.rows, _SAMPLE_ROWS), dtype=np.int64)
    return Profile(
        table=replace(
            table,
            key=key,
            key_origin=table.key_origin or ("found" if key else None),
            unique_columns=tuple(dict.fromkeys([*table.unique_columns, *unique])),
        ),
        rows=rows or head.rows,
        head_rows=head.rows,
        is_whole=head.is_whole,
        samples=head.samples,
        some_rows={column: coded[picked] for column, coded in head.coded.items()},
        keys={k: keys[k] for k in (key, *singles, (anchor or "",)) if k in keys},
        anchor=anchor,
    )


def _nearly(key: Key) -> float:
    return min(NEARLY, 1 - 1 / max(key.values.rows, 5))


def _likely_keys(choices: KeyChoices, head: Head) -> list[Columns]:
    """An id or a unique first column, else a composite, else any column that is unique."""
    clean = [
        c for c in choices.singles if head.distinct[c] == head.rows and choices.is_plausible(c)
    ]
    obvious = [
        (column,)
        for column in choices.singles
        if choices.is_identifier(column) or (column in clean and choices.is_first(column))
    ]
    if obvious:
        return obvious
    return [
        *choices.composites(),
        *((column,) for column in clean if choices.is_named_as_key(column)),
    ]


def _holds(columns: Columns, key: Key, choices: KeyChoices) -> bool:
    """A table's own id stays its key in spite of a few faults, so that the report shows them."""
    is_identifier = len(columns) == 1 and choices.is_identifier(columns[0])
    return key.is_clean or (
        is_identifier and min(key.filled_share, key.distinct_share) >= _nearly(key)
    )


def _anchor(key: Columns, table: str, names: Names, head: Head) -> str:
    return max(key, key=lambda part: (names.owns(Place(table, part)), head.distinct[part]))


def _batches(table: str, head: Head, keys: set[Columns], read: Read) -> Iterator[dict[str, Coded]]:
    columns = tuple(column for column in head.coded if any(column in key for key in keys))
    if columns and head.is_whole:
        yield head.coded
    elif columns:
        yield from (code_page(page, columns) for page in read(table, columns))


def _scan(
    wanted: set[Columns], batches: Iterable[dict[str, Coded]]
) -> tuple[int, dict[Columns, Key]]:
    exact = {columns: Sketcher() for columns in wanted}
    loose: dict[Columns, Sketcher] = {}
    rows, filled = 0, dict.fromkeys(wanted, 0)
    for batch in batches:
        rows += len(next(iter(batch.values())).filled)
        for columns in wanted:
            parts = [batch[column] for column in columns]
            is_filled = np.logical_and.reduce([part.filled for part in parts])
            filled[columns] += int(np.count_nonzero(is_filled))
            codes = combined(part.exact for part in parts)[is_filled]
            if columns not in loose and not all(part.is_tidy for part in parts):
                loose[columns] = deepcopy(exact[columns])
            exact[columns].add(codes)
            if columns in loose:
                loose[columns].add(combined(part.loose for part in parts)[is_filled])
    keys = {}
    for columns in wanted:
        counted = exact.pop(columns).sketch()
        filled_share = filled[columns] / rows if rows else 1.0
        values = loose.pop(columns).sketch() if columns in loose else counted
        keys[columns] = Key(values, filled_share, counted.distinct_share)
    return rows, keys
