"""What the reader relies on: any order, partial reads, offenders, keys."""

from dataclasses import replace

import polars as pl
import pytest

from relnb.model.counts import Cardinality, Example, Found, KeyCounts
from relnb.model.declarations import Table, Target
from relnb.model.page import Page
from relnb.verify import Verifier
from tests.verify.feed import TEXT_NULLS, counts, relation, single, verified

ONE = relation()


def page(**columns):
    return Page(pl.DataFrame(columns))


def test_rows_wait_for_their_referenced_table():
    verifier = Verifier([ONE], {})
    verifier.add("child", page(ref=["1", "9", "9", "", None]))
    verifier.add("parent", page(id=[1]))
    assert verifier.waiting_values(ONE).to_dict(as_series=False) == {"ref": ["1", "9"]}
    assert (verifier.counts(ONE).filled, verifier.exceptions_seen(ONE)) == (3, 0)
    verifier.finish("parent")
    assert (verifier.counts(ONE).filled, verifier.exceptions_seen(ONE)) == (3, 2)
    assert verifier.waiting_values(ONE).is_empty()


def test_a_table_can_refer_to_itself():
    boss = relation("boss", table="staff", ref_table="staff")
    staff = {"id": [1, 2, 3], "boss": [3, None, 4]}
    result = verified([boss], {"staff": staff}, keys={"staff": ("id",)}, page_rows=1).counts(boss)
    assert result.examples == (
        Example(problem="orphan", position=3, key={"id": "3"}, value={"boss": "4"}),
    )


def test_tables_without_pages():
    verifier = verified(
        [ONE], {"parent": [], "child": {"ref": ["a", None]}}, keys={"parent": ("id",)}
    )
    assert (verifier.counts(ONE).orphans, verifier.counts(ONE).ref_rows) == (1, 0)
    assert verifier.key_counts("parent") == KeyCounts()


def test_reset_forgets_a_table_on_both_sides():
    verifier = Verifier([ONE], {})
    verifier.add("parent", page(id=[1, 2]))
    verifier.reset("parent")
    verifier.add("parent", page(id=[1]))
    verifier.finish("parent")
    verifier.add("child", page(ref=[1, 7, 8]))
    verifier.reset("child")
    assert verifier.counts(ONE).filled == verifier.exceptions_seen(ONE) == 0
    verifier.add("child", page(ref=[2]))
    verifier.finish("child")
    result = verifier.counts(ONE)
    assert (result.orphans, result.ref_repeats, result.examples[0].position) == (1, 0, 1)
    assert (result.cardinality.childless, verifier.key_counts("child").rows) == (1, 1)


def test_a_dropped_relation_keeps_its_counts_and_needs_no_columns():
    filtered = relation(where="kind = 'a'", ref_where="live", carried={"unit": "unit"})
    verifier = Verifier([filtered], {"child": Table(name="child", key=("line",))})
    assert set(verifier.columns("child")) == {"line", "ref", "kind", "unit"}
    assert set(verifier.columns("parent")) == {"id", "live", "unit"}
    verifier.finish("parent")
    verifier.add("child", page(line=[1], ref=[5], kind=["a"], unit=["kg"]))
    verifier.drop(filtered)
    assert (verifier.columns("child"), verifier.columns("parent")) == (("line",), ())
    verifier.add("child", page(line=[2]))
    assert verifier.counts(filtered).orphans == verifier.offenders(filtered).height == 1


def test_weights_count_as_rows():
    grouped = Page(pl.DataFrame({"ref": [1, 2, None]}), weights=pl.Series([10, 5, 10**12]))
    for order in (["parent", "child"], ["child", "parent"]):
        data = {"parent": {"id": [1]}, "child": [grouped]}
        result = verified([ONE], {name: data[name] for name in order}).counts(ONE)
        assert (result.filled, result.empty, result.orphans) == (15, 10**12, 5)
        assert (result.distinct_orphans, result.cardinality.shape) == (1, "one_to_many")


def test_carried_attributes_compare_by_value_and_empty_equals_only_empty():
    carrying = relation(carried={"price": "price"})
    data = {
        "parent": {"id": [1, 2], "price": ["7.50", "NULL"]},
        "child": {"ref": [1, 1, 1, 2, 2, 3], "price": ["7.5", "8", None, "", "0", "8"]},
    }
    result = verified([carrying], data, null_values=TEXT_NULLS).counts(carrying)
    assert [(example.position, example.problem) for example in result.examples] == [
        (2, "mismatch"),
        (3, "mismatch"),
        (5, "mismatch"),
        (6, "orphan"),
    ]


def test_each_target_is_counted_on_its_own():
    textual = relation(kind="textual", also_in=(Target("other", ("code",)),))
    data = {
        "parent": {"id": [1, 2]},
        "other": {"code": ["2", "x"]},
        "child": {"ref": ["1", "2", "x", "y"]},
    }
    result = verified([textual], data).counts(textual)
    assert result.found_in == (
        Found(table="parent", columns=("id",), rows=2),
        Found(table="other", columns=("code",), rows=2),
    )
    assert (result.orphans, result.ref_rows) == (1, 4)


def test_values_that_must_not_match():
    banned = relation(must_not_match=True)
    data = {"parent": {"id": [1, None]}, "child": {"ref": ["1", "1.0", "2", None]}}
    result = verified([banned], data).counts(banned)
    assert (result.filled, result.orphans, result.distinct_orphans) == (3, 2, 1)
    assert {example.problem for example in result.examples} == {"forbidden"}


@pytest.mark.parametrize(
    ("referring", "referenced", "expected"),
    [
        ([1, 2], [1, 2], ("one_to_one", False, 0)),
        ([1, None, 9, 9], [1, 2], ("one_to_one", True, 1)),
        ([1, 1], [1, 2, 3], ("one_to_many", False, 2)),
        ([1, 1], [1, 1, 2, 2], ("many_to_many", False, 2)),
    ],
)
def test_cardinality(referring, referenced, expected):
    verifier, one = single(referring, referenced)
    verifier.drop(one)
    shape, optional, childless = expected
    assert verifier.counts(one).cardinality == Cardinality(
        shape=shape, optional=optional, childless=childless
    )


def test_offenders_come_as_they_came_and_can_be_excused():
    carrying = relation(carried={"unit": "unit"})
    child = {
        "line": [1, 2, 3, 4],
        "ref": ["8.0", "8", "1", "9"],
        "unit": ["m"] * 4,
        "note": [*"abcd"],
    }
    verifier = verified(
        [carrying],
        {"parent": {"id": [1], "unit": ["kg"]}, "child": child},
        keys={"child": ("line",)},
        keep_offenders=True,
        select={"child": ("note",)},
        examples=1,
    )
    offenders = verifier.offenders(carrying)
    assert offenders.drop("_row", "_problem").to_dict(as_series=False) == child
    assert offenders["_problem"].to_list() == ["orphan", "orphan", "mismatch", "orphan"]
    assert verifier.counts(carrying).distinct_orphans == 2
    verifier.excuse(carrying, [1, 3, 4])
    verifier.excuse(carrying, [1])
    result = verifier.counts(carrying)
    assert (result.filled, result.orphans, result.mismatches, result.distinct_orphans) == (
        4,
        1,
        0,
        1,
    )
    assert verifier.offenders(carrying)["_row"].to_list() == [result.examples[0].position] == [2]


def test_column_names_are_never_patterns():
    odd = replace(ONE, columns=("^.*$", "position"), ref_columns=("*", "rows"))
    data = {"parent": {"*": [1], "rows": [2]}, "child": {"^.*$": [1, 1], "position": [2, 3]}}
    verifier = verified([odd], data, keep_offenders=True)
    assert verifier.offenders(odd).rows() == [(2, "orphan", 1, 3)]


def test_repeats_across_pages_are_doubtful_only_where_rows_shift():
    data = {"parent": [{"id": ["1", "1", "2"]}, {"id": ["2", "3", "1"]}], "child": {"ref": [1]}}
    shifting = verified([ONE], data, keys={"parent": ("id",)}, rows_shift=True)
    relation_counts, key = shifting.counts(ONE), shifting.key_counts("parent")
    assert (relation_counts.ref_repeats, relation_counts.ref_doubtful) == (1, 2)
    assert (key.key_repeats, key.key_doubtful) == (1, 2)
    assert shifting.repeated_values(ONE, 10).to_dict(as_series=False) == {"id": ["2"]}
    still = verified([ONE], data).counts(ONE)
    assert (still.ref_repeats, still.ref_doubtful) == (3, 0)
    assert [example.value for example in still.examples] == [{"id": "1"}, {"id": "2"}]


@pytest.mark.parametrize(
    ("pages", "not_filled", "repeats"),
    [
        ([[1, 2], [3, 4]], 0, 0),
        ([[1, 2], [2, 3]], 0, 1),
        ([[2, 1], ["2.0", "3"]], 0, 1),
        ([[7], ["007", "7 ", "7"]], 0, 1),
        ([[None, None, 1]], 2, 0),
        ([["1", "NA", "NA", "NULL", ""]], 4, 0),
        ([["NL", "NA", "NULL", "\\N"]], 2, 0),
        ([["NL", "NA", "NA"]], 0, 1),
        (
            [["0f8fad5b-d9cb-469f-a165-70867728950e"], ["0F8FAD5B-D9CB-469F-A165-70867728950E"]],
            0,
            1,
        ),
    ],
)
@pytest.mark.parametrize("relations", [[], [ONE]], ids=["alone", "referenced"])
def test_primary_keys(pages, not_filled, repeats, relations):
    data = {"parent": [{"id": ids} for ids in pages]}
    key = verified(relations, data, keys={"parent": ("id",)}, null_values=TEXT_NULLS).key_counts(
        "parent"
    )
    assert (key.key_not_filled, key.key_repeats) == (not_filled, repeats)
    assert len(key.key_examples) == not_filled + repeats


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (["2", "1", "1"], "SameKeys"),
        ([1, 2, 3], "FirstInSecond"),
        ([2, None], "SecondInFirst"),
        (["2", "x"], "Overlapping"),
        (["01"], "NoKeysInCommon"),
    ],
)
def test_comparing_keys(second, expected):
    keys = {"a": ("id",), "b": ("id",)}
    verifier = verified([], {"a": {"id": [1, 2]}, "b": {"id": second}}, keys=keys, keep_keys=keys)
    assert verifier.compare_keys("a", "b") == expected


def test_no_examples():
    result = counts([5, 6], [1, 1], examples=0, keys={"parent": ("id",)})
    assert (result.orphans, result.ref_repeats, result.examples) == (2, 1, ())
