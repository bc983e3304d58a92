"""The test of a primary key, and the comparison of two tables' keys."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from relnb.model.counts import Example, KeyCounts, Problem
from relnb.model.declarations import Table
from relnb.model.report import Likeness
from relnb.verify.domain import Domain
from relnb.verify.examples import ids_of
from relnb.verify.keys import KeyStore, filled_rows
from relnb.verify.spool import in_groups
from relnb.verify.values import Values, frame_of

_WORTH_FRAMES = 2000


def _domains(store: KeyStore) -> list[Domain]:
    return [store.domain(place).with_namibia() for place in range(len(store.columns))]


def count_key(table: Table, store: KeyStore) -> KeyCounts:
    domains, examples = _domains(store), store.examples
    not_filled, first_not_filled = _not_filled(store, domains, examples)
    repeats = store.repeats(domains)
    shown = [
        *_examples(table, store, "repeated", repeats.positions),
        *_examples(table, store, "not_filled", first_not_filled),
    ]
    return KeyCounts(
        key_not_filled=not_filled,
        key_repeats=repeats.certain,
        key_doubtful=repeats.doubtful,
        key_examples=tuple(shown[:examples]),
    )


def _not_filled(store: KeyStore, domains: list[Domain], examples: int) -> tuple[int, list[int]]:
    if not any(domain.has_nulls or domain.empty for domain in domains):
        return 0, []
    count, start = 0, 1
    first: list[int] = []
    for chunk in store.canonical(domains):
        places = np.flatnonzero(chunk.select(pl.any_horizontal(pl.all().is_null())).to_series())
        count += len(places)
        first += (places[: examples - len(first)] + start).tolist()
        start += chunk.height
    return count, first


def _examples(
    table: Table, store: KeyStore, problem: Problem, positions: list[int]
) -> list[Example]:
    if not positions:
        return []
    keys = ids_of(table.key, store.rows_at(positions).get_columns())
    return [
        Example(problem=problem, position=position, key={} if table.key_origin == "found" else key)
        for position, key in zip(positions, keys, strict=True)
    ]


def compare(first: KeyStore, second: KeyStore) -> Likeness:
    if len(first.columns) != len(second.columns):
        return "NoKeysInCommon"
    only_first, only_second, both = _overlap(first, second)
    if not only_first:
        return "FirstInSecond" if only_second else "SameKeys"
    if not only_second:
        return "SecondInFirst"
    return "Overlapping" if both else "NoKeysInCommon"


def _overlap(first: KeyStore, second: KeyStore) -> tuple[bool, ...]:
    """Whether some key is only in the first, only in the second, and in both."""
    if first.spool.rows + second.spool.rows < _WORTH_FRAMES:
        one, other = ({row for c in _as_text(s) for row in c.rows()} for s in (first, second))
        return bool(one - other), bool(other - one), bool(one & other)
    names = [str(place) for place in range(len(first.columns))]
    nbytes = sum(store.spool.nbytes + 64 * store.spool.rows for store in (first, second))
    sides = (c.with_columns(side=n) for n, s in ((1, first), (2, second)) for c in _as_text(s))
    seen: set[int] = set()
    for group in in_groups(sides, names, nbytes, first.budget):
        seen.update(group.unique().group_by(names).agg(pl.col("side").sum())["side"].unique())
    return tuple(side in seen for side in (1, 2, 3))


def _as_text(store: KeyStore) -> Iterator[pl.DataFrame]:
    for chunk in store.canonical(_domains(store)):
        yield filled_rows(frame_of(Values(part).text for part in chunk))
