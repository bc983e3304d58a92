"""Tables that may hold the same data."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from relnb.model.declarations import Columns, Table
from relnb.model.report import Alike

_SUFFIX = re.compile(r"(?<=\w)[ _-]?(bulk|sync|read)$", re.IGNORECASE)
_SHARE_IN_COMMON = 0.8
_LARGEST_FAMILY = 24
"""Further tables are paired with the first only: daily files would give pairs without end."""

_Pairs = Iterator[tuple[str, str, str]]


def alike_pairs(tables: Mapping[str, Table]) -> list[Alike]:
    """Pair the tables that are alike, each pair once and in the order of the names."""
    reasons: dict[tuple[str, str], str] = {}
    for rule in (_declared_equivalent, _same_but_for_suffix, _same_key_and_columns):
        for one, other, reason in rule(tables):
            if one != other:
                reasons.setdefault((min(one, other), max(one, other)), reason)
    return [
        Alike(first=first, second=second, reason=reason)
        for (first, second), reason in sorted(reasons.items())
    ]


def _declared_equivalent(tables: Mapping[str, Table]) -> _Pairs:
    for name, table in tables.items():
        for other in table.equivalents:
            if other in tables:
                yield name, other, "one is declared as equivalent for reading the other"


def _same_but_for_suffix(tables: Mapping[str, Table]) -> _Pairs:
    variants: dict[str, list[str]] = defaultdict(list)
    for name in tables:
        earlier = variants[_SUFFIX.sub("", name).casefold()]
        for other in earlier:
            if other.casefold() != name.casefold():
                yield name, other, "the names differ only by the suffix Bulk, Sync or Read"
        earlier.append(name)


def _same_key_and_columns(tables: Mapping[str, Table]) -> _Pairs:
    """Two tables that share enough columns share one of their rarest, so only those meet."""
    parts = {part for table in tables.values() for part in table.parts}
    columns = {
        name: {column.casefold() for column in table.columns}
        for name, table in tables.items()
        if table.key and name not in parts
    }
    uses = Counter(column for own in columns.values() for column in own)
    holders: dict[tuple[Columns, str], list[str]] = defaultdict(list)
    for name, own in columns.items():
        key = tuple(sorted(column.casefold() for column in tables[name].key))
        may_differ = len(own) - math.floor(_SHARE_IN_COMMON * len(own))
        rarest = sorted(own, key=lambda column: (uses[column], column))[: may_differ + 1]
        pairs = []
        for other in sorted({other for column in rarest for other in holders[key, column]}):
            common, larger = len(own & columns[other]), max(len(own), len(columns[other]))
            if common / larger >= _SHARE_IN_COMMON:
                reason = f"the same key, and {common} of {larger} columns in common"
                pairs.append((name, other, reason))
        if len(pairs) >= _LARGEST_FAMILY:
            yield pairs[0]
            continue
        yield from pairs
        for column in rarest:
            holders[key, column].append(name)
