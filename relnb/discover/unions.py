"""Files with one header that together form a table, such as one per year."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from relnb.discover import vocabulary
from relnb.discover.hints import Names
from relnb.discover.profile import Profile
from relnb.discover.sketch import count_distinct
from relnb.discover.spelling import spellings
from relnb.model.declarations import Table

_FEWEST_COLUMNS = 4
"""Narrower tables have the same header by chance."""


def possible_unions(tables: Mapping[str, Table], spoken_for: Collection[str]) -> Iterator[Table]:
    """Tables with the same columns, and names that differ by a number, a month or one word."""
    by_header: dict[frozenset[str], list[str]] = defaultdict(list)
    for name, table in tables.items():
        if not (table.key or table.parts or name in spoken_for):
            by_header[frozenset(table.columns)].append(name)
    taken = {name.casefold() for name in tables}
    for names in by_header.values():
        for name, parts in _families(names):
            while name.casefold() in taken:
                name += "_all"
            taken.add(name.casefold())
            yield Table(name=name, columns=tables[parts[0]].columns, parts=tuple(sorted(parts)))


def belong_together(union: Table, parts: Sequence[Profile], names: Names) -> bool:
    """Parts have different keys. Snapshots of a table, and look-up lists, have the same ones."""
    repeated = _share_of_repeated_keys(parts)
    if len(set(map(_without_period, union.parts))) == 1:
        return repeated is None or repeated < 0.2
    # Sales orders and purchase orders are two things if some column names one of them.
    subjects = {names.subjects[part] for part in union.parts} - {names.subjects[union.name]}
    forms = {form for subject in subjects for form in spellings(subject)}
    is_named = not forms.isdisjoint(names.mentioned)
    return repeated == 0 and len(union.columns) >= _FEWEST_COLUMNS and not is_named


def _families(names: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    for family_of in (_without_period, _without_last_word, _without_first_word):
        groups = defaultdict(list)
        for name in names:
            groups[family_of(name)].append(name)
        yield from ((family, parts) for family, parts in groups.items() if len(parts) > 1)
        names = [parts[0] for parts in groups.values() if len(parts) == 1]


def _without_period(name: str) -> str:
    """`shop.Sales_2025-Q1` gives `shop.Sales`."""
    pieces = (
        "_".join(
            word
            for word in re.findall(r"[^\W\d_]+", piece)
            if word.casefold() not in vocabulary.PERIODS
        )
        for piece in name.split(".")
    )
    return ".".join(filter(None, pieces)) or "combined"


def _without_last_word(name: str) -> str:
    return re.sub(r"(?<=[^\W_])[ _-]+[^\W_]+$", "", name)


def _without_first_word(name: str) -> str:
    return re.sub(r"^[^\W_]+[ _-]+(?=[^\W_])", "", name)


def _share_of_repeated_keys(parts: Sequence[Profile]) -> float | None:
    """Of the keys beyond the largest part, those that another part has too. None without keys."""
    key = max(parts, key=lambda part: part.rows).table.key
    sketches = [part.keys[key].values for part in parts if part.rows and key in part.keys]
    if len(sketches) < 2:
        return None
    limit = min(sketch.limit for sketch in sketches)
    kept = [sketch.codes[sketch.codes <= limit] for sketch in sketches]
    codes = np.concatenate(kept)
    return (len(codes) - count_distinct(codes)) / max(1, len(codes) - max(map(len, kept)))
