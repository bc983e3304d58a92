"""Seeded random tables in random forms, against counts worked out on the values they stand for."""

import random
import uuid
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from relnb.model.counts import Cardinality
from relnb.model.declarations import Target
from relnb.model.page import Page
from tests.verify.feed import relation, verified

KINDS = {
    "dense": lambda n: n - 5,
    "sparse": lambda n: (n * 0x9E3779B97F4A7C15) % 2**64 - 2**63,
    "huge": lambda n: 2**63 - 20 + n,
    "guid": lambda n: uuid.uuid5(uuid.NAMESPACE_OID, str(n)),
    "text": lambda n: ["{}", "0{}", "{} ", "a{}", "A{}", "é long enough {}"][n % 6].format(n // 6),
    "date": lambda n: date(2024, 1, 20) + timedelta(n),
}


def written(kind, values, rng):
    """One page of a column, in one of the forms that a source could give it."""

    def typed(convert, dtype):
        return pl.Series([None if v is None else convert(v) for v in values], dtype=dtype)

    def text(*spellings):
        empty = [None, "", "NULL", "\\N"]
        chosen = [rng.choice(empty) if v is None else rng.choice(spellings)(v) for v in values]
        return pl.Series(chosen, dtype=pl.String)

    def midnight(day):
        return datetime(day.year, day.month, day.day)

    whole = [
        lambda: text(str),
        lambda: text(str, "{}.0".format),
        lambda: typed(Decimal, pl.Decimal(38, 2)),
    ]
    forms = {
        "dense": [*whole, lambda: typed(int, pl.Int16), lambda: typed(float, pl.Float64)],
        "sparse": [*whole, lambda: typed(int, pl.Int64)],
        "huge": [*whole, lambda: typed(int, pl.UInt64)],
        "guid": [
            lambda: text(str, lambda v: str(v).upper()),
            lambda: typed(lambda v: v.bytes, pl.Binary),
        ],
        "text": [lambda: text(str), lambda: typed(str, pl.Categorical)],
        "date": [
            lambda: typed(lambda v: v, pl.Date),
            lambda: typed(midnight, pl.Datetime("ns")),
            lambda: text(str, "{}T00:00:00Z".format, "{:%d %b %Y}".format),
        ],
    }
    return rng.choice(forms[kind])()


def random_rows(rng, kinds, count, spread):
    nulls = rng.choice([0, 0.15])
    return [
        tuple(None if rng.random() < nulls else KINDS[k](rng.randrange(spread)) for k in kinds)
        for _ in range(count)
    ]


def paged(rng, rows, kinds, names):
    size = rng.choice([3, 17, 1000])
    pages = []
    for start in range(0, len(rows), size):
        columns = zip(names, kinds, zip(*rows[start : start + size], strict=True), strict=True)
        frame = pl.DataFrame({name: written(kind, values, rng) for name, kind, values in columns})
        pages.append(Page(frame, ("NULL", "\\N")))
    return pages


def filled(rows):
    return [row for row in rows if None not in row]


@pytest.mark.parametrize("seed", range(60))
def test_counts_equal_the_oracle(seed):
    rng = random.Random(seed)
    width = rng.choice([1, 1, 2, 3])
    kinds = [rng.choice(list(KINDS)) for _ in range(width + 1)]
    spread = {1: 40, 2: 7, 3: 3}[width]
    rows = {
        name: random_rows(rng, kinds, rng.choice([0, 12, 40]), spread)
        for name in ("child", "parent", "other")
    }
    # Text keys that are nothing but a null spelling would hold it, as Namibia's code is held.
    rows["parent"], rows["other"] = (
        [row for row in rows[name] if "text" not in kinds or None not in row[:width]]
        for name in ("parent", "other")
    )
    names = ["a", "b", "c"][:width]
    key = " ".join(names)
    carrying = relation(key, key, carried={"x": "x"})
    either = relation(key, key, also_in=(Target("other", tuple(names)),))
    forbidden = relation(key, key, must_not_match=True)
    order = rng.sample(list(rows), 3)
    verifier = verified(
        [carrying, either, forbidden],
        {name: paged(rng, rows[name], kinds, [*names, "x"]) for name in order},
        keys={"child": tuple(names), "parent": tuple(names)},
        memory_mb=0.01 if seed % 5 == 0 else 2048,
    )

    values = {name: [row[:width] for row in table] for name, table in rows.items()}
    children, parents = filled(values["child"]), filled(values["parent"])
    orphans = [value for value in children if value not in parents]
    empty = values["child"].count((None,) * width)
    counts = verifier.counts(carrying)
    assert (counts.filled, counts.empty) == (len(children), empty)
    assert counts.partly_filled == len(rows["child"]) - len(children) - empty
    assert counts.orphans == len(orphans)
    assert counts.mismatches == sum(
        row[:width] in parents and row not in rows["parent"] for row in rows["child"]
    )
    assert (counts.ref_rows, counts.ref_repeats) == (
        len(rows["parent"]),
        len(parents) - len(set(parents)),
    )
    assert verifier.exceptions_seen(carrying) == counts.exceptions
    if parents:
        assert counts.distinct_orphans == len(set(orphans))
    most_children = max(Counter(v for v in children if v in parents).values(), default=0)
    shape = "one_to_many" if most_children > 1 else "one_to_one"
    assert counts.cardinality == Cardinality(
        shape="many_to_many" if counts.ref_repeats else shape,
        optional=len(children) < len(rows["child"]),
        childless=sum(value not in children for value in parents),
    )

    counts = verifier.counts(either)
    nowhere = [
        position
        for position, value in enumerate(values["child"], 1)
        if value in orphans and value not in values["other"]
    ]
    assert counts.orphans == len(nowhere)
    assert [e.position for e in counts.examples if e.problem == "orphan"] == nowhere[:10]
    assert [found.rows for found in counts.found_in] == [
        sum(value in values[name] for value in children) for name in ("parent", "other")
    ]
    assert verifier.counts(forbidden).orphans == len(children) - len(orphans)

    for name, table in [("child", children), ("parent", parents)]:
        key_counts = verifier.key_counts(name)
        assert key_counts.rows == len(rows[name])
        assert key_counts.key_not_filled == len(rows[name]) - len(table)
        assert key_counts.key_repeats == len(table) - len(set(table))
