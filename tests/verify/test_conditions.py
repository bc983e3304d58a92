from datetime import date

import polars as pl
import pytest

from relnb.errors import SchemaError
from relnb.verify.conditions import condition_columns
from tests.verify.feed import TEXT_NULLS, relation, verified

TYPED = pl.DataFrame(
    {
        "ref": [1, 2, 3, 4],
        "qty": [9, 10, 2**53 + 1, None],
        "most": [10, 9, 5, 5],
        "price": [0.1, 2.5, 10.0, None],
        "code": ["007", "7", "NA", None],
        "paid": [True, False, True, None],
        "due on": [date(2024, 1, 31), date(2024, 2, 1), date(2025, 1, 1), None],
    }
)
AS_TEXT = (
    TYPED.with_columns(pl.col("due on").dt.to_string("%d-%m-%Y")).cast(pl.String).fill_null("NULL")
)


def kept_rows(where, child, **options):
    filtered = relation(where=where)
    verifier = verified([filtered], {"parent": [], "child": child}, **options)
    return verifier.problem(filtered) or [e.position for e in verifier.counts(filtered).examples]


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("qty > 9", [2, 3]),
        ("QTY <> 9", [2, 3]),
        ("qty > '9'", [2, 3]),
        (f"qty = {2**53}", []),
        ("qty in (9, 10)", [1, 2]),
        ("qty between 1 and 9.5", [1]),
        ("qty % 2 = 0", [2]),
        ("qty > -1", [1, 2, 3]),
        ("qty > most", [2, 3]),
        ("price < most", [1, 2]),
        ("qty is null", [4]),
        ("coalesce(qty, 0) = 0", [4]),
        ("price = 0.1 or price >= 10", [1, 3]),
        ("code = '7'", [2]),
        ("code = 'NA'", [3]),
        ("code like '00%' or lower(code) = 'x'", [1]),
        ("paid", [1, 3]),
        ("not paid", [2]),
        ("paid = true and qty < 10", [1]),
        ("paid is not true", [2, 4]),
        ("paid = 1", [1, 3]),
        ("\"due on\" >= '2024-02-01'", [2, 3]),
        ("\"due on\" < date '2024-02-01'", [1]),
        ("\"due on\" in ('2024-01-31', '2025-01-01')", [1, 3]),
        ('extract(year from "due on") = 2025', [3]),
        ('year("due on") = 2025', [3]),
        ('"due on" < current_date', [1, 2, 3]),
        ("case when paid then qty else most end > 9", [3]),
        ("1 = 1", [1, 2, 3, 4]),
    ],
)
def test_a_condition_means_the_same_on_typed_and_on_text_columns(where, rows):
    assert kept_rows(where, TYPED) == rows
    assert kept_rows(where, AS_TEXT, null_values=TEXT_NULLS) == rows


def test_the_referenced_rows_can_be_filtered():
    among = relation(ref_where="current")
    data = {"parent": {"id": [1, 1, 2], "current": ["Y", "N", "N"]}, "child": {"ref": [1, 2]}}
    result = verified([among], data).counts(among)
    assert (result.orphans, result.ref_rows, result.ref_repeats) == (1, 1, 0)


@pytest.mark.parametrize("side", ["where", "ref_where"])
@pytest.mark.parametrize("sql", ["note > 5", "note", "cast(note as integer) = 1", "upper(note)"])
def test_a_condition_that_does_not_fit_sinks_only_its_relation(side, sql):
    unfit, plain = relation(**{side: sql}), relation()
    data = {"parent": {"id": [1], "note": ["hush"]}, "child": {"ref": [2], "note": ["hush"]}}
    verifier = verified([unfit, plain], data)
    assert sql in verifier.problem(unfit)
    assert "hush" not in verifier.problem(unfit)
    assert (verifier.problem(plain), verifier.counts(plain).orphans) == (None, 1)


def test_the_columns_of_a_condition():
    assert condition_columns("a = 'b' and (\"c d\" > 1 or a is null)") == ("a", "c d")


@pytest.mark.parametrize(
    "sql",
    [
        "a in (select id from other)",
        "exists (select 1 from read_csv('other.csv'))",
        "a = 1; drop table b",
        "a > avg(a)",
        "a = :name",
        "a = ",
        "",
        "no_such_function(a) = 1",
    ],
)
def test_what_is_no_test_of_one_row_is_refused(sql):
    with pytest.raises(SchemaError, match="The condition"):
        condition_columns(sql)
