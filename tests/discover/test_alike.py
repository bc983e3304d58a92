import random
from itertools import combinations

import pytest

from relnb.discover.alike import alike_pairs
from relnb.model.declarations import Table


def pairs(*tables):
    return {(pair.first, pair.second) for pair in alike_pairs({t.name: t for t in tables})}


@pytest.mark.parametrize("variant", ["ItemsBulk", "ItemsSync", "Items_read", "Items bulk"])
def test_names_that_differ_by_a_suffix(variant):
    assert pairs(Table(name="Items"), Table(name=variant), Table(name="ItemsOld")) == {
        ("Items", variant)
    }


def test_two_variants_are_alike_without_their_original():
    assert pairs(Table(name="ItemsBulk"), Table(name="ItemsSync")) == {("ItemsBulk", "ItemsSync")}


def test_a_declared_equivalent():
    assert pairs(Table(name="b", equivalents=("a", "gone")), Table(name="a")) == {("a", "b")}


def test_same_key_and_four_fifths_of_the_columns_as_by_trying_every_pair():
    rng = random.Random(1)
    tables = [
        Table(
            name=f"t{number:03}",
            columns=("id", "no", *rng.sample("abcdefghijkl", rng.randint(1, 12))),
            key=rng.choice([("id",), ("no",), ()]),
        )
        for number in range(120)
    ]
    expected = {
        (a.name, b.name)
        for a, b in combinations(tables, 2)
        if a.key == b.key != ()
        and 5 * len({*a.columns} & {*b.columns}) >= 4 * max(len(a.columns), len(b.columns))
    }
    assert len(expected) > 20
    assert pairs(*tables) == expected


def test_daily_files_give_pairs_in_proportion_to_their_number():
    days = {
        f"day{n:03}": Table(name=f"day{n:03}", columns=("id",), key=("id",)) for n in range(365)
    }
    pairs = {(pair.first, pair.second) for pair in alike_pairs(days)}
    assert len(pairs) == 24 * 23 // 2 + 365 - 24
    assert {("day022", "day023"), ("day000", "day364")} <= pairs
