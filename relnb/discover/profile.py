"""All that discovery keeps of a table: samples of its columns, and sketches of its keys."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from relnb.discover.coding import Coded, code_page
from relnb.discover.head import Head, Read, Sample, read_head
from relnb.discover.hints import Names
from relnb.discover.keys import KeyChoices, is_nearly_all
from relnb.discover.sketch import Sketch, Sketcher, combined
from relnb.model.declarations import Columns, Table

_SAMPLE_ROWS = 1_000
_KEPT_VALUES = 2**18


@dataclass(frozen=True)
class Key:
    """Columns that others may refer to, over all rows of their table."""

    values: Sketch
    rows: int
    filled: int
    distinct_share: float
    is_proven: bool
    """Every row was seen to have a value of its own, however that is spelled."""

    @property
    def is_nearly_unique(self) -> bool:
        return is_nearly_all(self.distinct_share, self.filled)

    @property
    def is_nearly_clean(self) -> bool:
        return self.is_nearly_unique and is_nearly_all(self.filled / (self.rows or 1), self.rows)

    @property
    def is_clean(self) -> bool:
        return self.filled == self.rows and self.distinct_share == 1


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
    main: str | None
    """The primary key if it is one column, or else a first column that is nearly unique."""
    anchor: str | None
    """The part of a composite key that tells most about a row; without a key, an own id."""


def profile_table(table: Table, names: Names, read: Read) -> Profile:
    """Read a table's first rows and, if it has more, the likely keys of all of them."""
    head = read_head(table, names.columns[table.name], read)
    choices = KeyChoices(table.name, names, head)
    key, keys = _settle_key(table, head, choices, read)
    anchor = choices.anchor(key) if key in keys or not key else None
    singles = [column for column in choices.singles if keys[column,].is_nearly_unique]
    unique = [(c,) for c in singles if (c,) != key and keys[c,].is_proven]
    first = choices.first_column if choices.first_column in singles else None
    kept = [key, *((column,) for column in (*singles, anchor) if column)]
    picked = np.linspace(0, head.rows - 1, min(head.rows, _SAMPLE_ROWS), dtype=np.int64)
    return Profile(
        table=replace(
            table,
            key=key,
            key_origin=table.key_origin or ("found" if key else None),
            unique_columns=tuple(dict.fromkeys([*table.unique_columns, *unique])),
        ),
        rows=max((each.rows for each in keys.values()), default=head.rows),
        head_rows=head.rows,
        is_whole=head.is_whole,
        samples=head.samples,
        some_rows={column: coded[picked] for column, coded in head.coded.items()},
        keys={columns: keys[columns] for columns in kept if columns in keys},
        main=key[0] if len(key) == 1 else first,
        anchor=anchor if (anchor,) in keys else None,
    )


def _settle_key(
    table: Table, head: Head, choices: KeyChoices, read: Read
) -> tuple[Columns, dict[Columns, Key]]:
    """Try the likeliest key on all rows, and the others only if it fails."""
    if table.key:
        likely = [table.key] if head.samples.keys() >= set(table.key) else []
    else:
        likely = choices.primary_keys()
    keys: dict[Columns, Key] = {}
    for attempt in (likely[:1], likely[1:]):
        anchors = filter(None, map(choices.anchor, attempt or [()]))
        wanted = {*attempt, *((column,) for column in (*choices.singles, *anchors))} - set(keys)
        keys |= _scan(wanted, _batches(table.name, head, wanted, read))
        for key in attempt:
            is_tolerable = keys[key].is_nearly_clean and choices.may_have_faults(key)
            if table.key or keys[key].is_clean or is_tolerable:
                return key, keys
    return table.key, keys


def _batches(table: str, head: Head, keys: set[Columns], read: Read) -> Iterator[dict[str, Coded]]:
    columns = tuple(column for column in head.coded if any(column in key for key in keys))
    if columns and head.is_whole:
        yield head.coded
    elif columns:
        yield from (code_page(page, columns) for page in read(table, columns))


def _scan(wanted: Collection[Columns], batches: Iterator[dict[str, Coded]]) -> dict[Columns, Key]:
    scans = {columns: _KeyScan() for columns in wanted}
    for batch in batches:
        for columns, scan in scans.items():
            scan.add([batch[column] for column in columns])
    return {columns: scan.key() for columns, scan in scans.items()}


class _KeyScan:
    """Sketches a key exactly, and loosely too from the first value for which that differs."""

    def __init__(self) -> None:
        self._exact = self._loose = Sketcher()
        self._rows = self._filled = 0

    def add(self, parts: list[Coded]) -> None:
        is_filled = np.logical_and.reduce([part.filled for part in parts])
        self._rows += len(is_filled)
        self._filled += int(np.count_nonzero(is_filled))
        if self._loose is self._exact and not all(part.is_tidy for part in parts):
            self._loose = deepcopy(self._exact)
        self._exact.add(combined(part.exact for part in parts)[is_filled])
        if self._loose is not self._exact:
            self._loose.add(combined(part.loose for part in parts)[is_filled])

    def key(self) -> Key:
        exact = self._exact.sketch()
        loose = exact if self._loose is self._exact else self._loose.sketch()
        is_proven = loose.is_whole and len(loose.codes) == self._rows > 1
        values = loose.thinned(_KEPT_VALUES)
        return Key(values, self._rows, self._filled, exact.distinct_share, is_proven)
