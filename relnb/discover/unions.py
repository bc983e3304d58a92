"""Files with one header that together form a table, such as one per year."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import re

from relnb.discover import vocabulary
from relnb.discover.profile import Profile
from relnb.discover.sketch import count_distinct
from relnb.model.declarations import Table

_TOKEN = re.compile(r"\d+|[^\W\d_]+|[\W_]+")


def possible_unions(tables: Mapping[str, Table], spoken_for: Collection[str]) -> Iterator[Table]:
    """Tables with the same columns, and names that differ by a number, a month or one word."""
    by_header: dict[frozenset[str], list[str]] = defaultdict(list)
    for name, table in tables.items():
        if not (table.key or table.parts or name in spoken_for):
            by_header[frozenset(table.columns)].append(name)
    taken = {name.casefold() for name in tables}
    for names in by_header.values():
        for family, parts in _families(names).items():
            name = family
            while name.casefold() in taken:
                name += "_all"
            taken.add(name.casefold())
            first = tables[parts[0]]
            yield Table(name=name, columns=first.columns, parts=tuple(sorted(parts)))


def _families(names: Sequence[str]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for family_of in (_without_period, _without_last_word):
        groups = defaultdict(list)
        for name in names:
            groups[family_of(name)].append(name)
        families |= {
            family or "combined": parts
            for family, parts in groups.items()
            if len(parts) > 1 and (family or family_of is _without_period)
        }
        names = [parts[0] for parts in groups.values() if len(parts) == 1]
    return families


def _without_period(name: str) -> str:
    """`Sales_2025-Q1` gives `Sales`."""
    kept = [
        word
        for word in re.split(r"[\W\d_]+", name)
        if word and word.casefold() not in vocabulary.PERIODS
    ]
    return "_".join(kept)


def _without_last_word(name: str) -> str:
    return re.sub(r"(^|[\W_]+)[^\W_]+$", "", name)


def belong_together(parts: Sequence[Profile]) -> bool:
    """Parts have different keys. Snapshots of a table, and look-up lists, have the same ones."""
    are_numbered = len({_without_period(part.table.name) for part in parts}) == 1
    largest = max(parts, key=lambda part: part.rows)
    keys = [part.keys.get(largest.table.key) for part in parts if part.rows]
    sketches = [key.values for key in keys if key]
    if len(sketches) < 2:
        return are_numbered
    limit = min(sketch.limit for sketch in sketches)
    codes = np.concatenate([sketch.codes[sketch.codes <= limit] for sketch in sketches])
    repeats = len(codes) - count_distinct(codes)
    if repeats > 0.2 * (len(codes) - len(codes) / len(sketches)):
        return False
    return are_numbered or (
        not repeats and len(sketches) == len(keys) and len(largest.table.columns) > 3
    )
