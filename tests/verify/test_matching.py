"""When a value is filled, and when two match."""

import uuid
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

import relnb
from relnb.model.page import Page
from relnb.verify.domain import ZERO_GUID
from tests.verify.feed import TEXT_NULLS, counts, relation, single, verified

GUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
AMSTERDAM = timezone(timedelta(hours=1))


@pytest.mark.parametrize(
    ("referring", "referenced"),
    [
        (7, "7"),
        ("7", 7),
        (7.0, 7),
        (7, 7.0),
        ("7.0", 7),
        ("7.00", "7"),
        ("7", "7.0"),
        ("-0.0", 0),
        (-7, "-7"),
        (Decimal("7.00"), 7),
        (Decimal("7.50"), 7.5),
        (7.5, "7.50"),
        ("7.50", 7.5),
        (1e-7, "0.0000001"),
        (1e22, str(10**22)),
        (2**64 - 1, str(2**64 - 1)),
        (-(2**63), str(-(2**63))),
        (GUID.upper(), GUID),
        (GUID, GUID.upper()),
        (uuid.UUID(GUID).bytes, GUID.upper()),
        (uuid.UUID(GUID), GUID),
        (True, "True"),
        (date(2024, 1, 31), "2024-01-31"),
        (datetime(2024, 1, 31), date(2024, 1, 31)),
        ("2024-01-31 00:00:00.000", date(2024, 1, 31)),
        ("2024-01-31T09:30:00.500Z", datetime(2024, 1, 31, 9, 30, 0, 500_000)),
        ("2024-01-31T10:30+01:00", datetime(2024, 1, 31, 9, 30, tzinfo=UTC)),
        (datetime(2024, 1, 31, 10, 30, tzinfo=AMSTERDAM), "2024-01-31 09:30:00"),
        ("31-01-2024", date(2024, 1, 31)),
        ("1/31/2024 9:30 PM", "2024-01-31T21:30:00"),
        ("31 Jan 2024", "January 31, 2024"),
        ("31-JAN-24", "2024/1/31"),
        (date(2024, 1, 31), "31.01.2024"),
    ],
)
def test_these_match(referring, referenced):
    result = counts([referring], [referenced])
    assert (result.filled, result.orphans) == (1, 0)


@pytest.mark.parametrize(
    ("referring", "referenced"),
    [
        ("007", 7),
        (7, "007"),
        ("+7", 7),
        ("-0", 0),
        ("7 ", "7"),
        ("07.0", 7),
        ("1e3", 1000),
        ("09223372036854775807", 2**63 - 1),
        ("abc", "ABC"),
        ("1.10", "1.1"),
        (1.5, 1),
        (Decimal("1.5"), 2),
        (2**53 + 1, float(2**53)),
        (float(2**53), 2**53 + 1),
        (str(2**53 + 1) + ".0", 2**53),
        (2**64 + 1, 2**64),
        (2**63 - 1, -(2**63)),
        (True, 1),
        (1.0, True),
        (datetime(2024, 1, 31, 0, 0, 1), date(2024, 1, 31)),
        ("31-02-2024", date(2024, 3, 2)),
        (0, 1),
        (-1, 1),
    ],
)
def test_these_differ(referring, referenced):
    result = counts([referring], [referenced])
    assert (result.filled, result.orphans) == (1, 1)


def test_text_with_a_point_is_a_whole_number_only_among_whole_numbers():
    assert counts(["7.0"], ["7", "8"]).orphans == 0
    assert counts(["7.0"], ["7", "A"]).orphans == 1
    assert counts(["7.0"], ["7", "7.5"]).orphans == 1


def test_guids_in_a_mixed_column_match_in_any_case_and_other_text_does_not():
    long = "X" * 36
    assert counts([GUID, "abc", long.lower()], [GUID.upper(), "ABC", long]).orphans == 2


def test_null_empty_text_and_nan_are_not_filled():
    assert counts([None, "", "a"], ["a", None, ""]).empty == 2
    assert counts([float("nan"), None, 1.0], [1]).empty == 2


def test_null_spellings_are_empty_and_the_evidence_says_so():
    result = counts(["NULL", "\\N", "NA", "NA", "1"], ["1", "NULL", "NA"], null_values=TEXT_NULLS)
    assert (result.filled, result.empty, result.orphans) == (1, 4, 0)
    assert result.taken_as_empty == {"NULL": 1, "\\N": 1, "NA": 2}


def test_null_spellings_are_values_in_a_typed_source():
    assert counts(["NULL", "NA"], ["a"]).orphans == 2


@pytest.mark.parametrize("referring", [[-1, 1], ["-1", "1"]])
def test_a_number_can_be_a_null_spelling(referring):
    result = counts(referring, [1], null_values=("-1",))
    assert (result.filled, result.taken_as_empty) == (1, {"-1": 1})


def test_a_spelling_that_the_key_holds_is_a_value():
    result = counts(["NA", "NULL", "\\N"], ["NA", "NL", "\\N"], null_values=TEXT_NULLS)
    assert (result.filled, result.orphans) == (1, 0)
    assert result.taken_as_empty == {"NULL": 1, "\\N": 1}


def test_namibia_is_a_value_in_a_composite_key():
    pair = relation("country city", "country city")
    data = {
        "parent": {"country": ["NA", "NA", "NL"], "city": ["Windhoek", "Rundu", "Delft"]},
        "child": {"country": ["NA", "NA", "NULL"], "city": ["Rundu", "Delft", "Delft"]},
    }
    result = verified([pair], data, null_values=TEXT_NULLS).counts(pair)
    assert (result.filled, result.partly_filled, result.orphans) == (2, 1, 1)


def test_a_repeated_spelling_gives_neither_repeats_nor_orphans():
    parent = Page(pl.DataFrame({"id": ["NA", "NA", "NL"]}), TEXT_NULLS)
    one = relation()
    result = verified([one], {"parent": [parent], "child": {"ref": ["NA", "NL"]}}).counts(one)
    assert (result.filled, result.orphans, result.ref_repeats) == (1, 0, 0)


def test_the_zero_guid_is_empty_unless_the_key_holds_it():
    assert counts([ZERO_GUID], [GUID]).taken_as_empty == {ZERO_GUID: 1}
    assert counts([ZERO_GUID], [GUID, ZERO_GUID]).filled == 1


@pytest.mark.parametrize("page_rows", [1, 10])
def test_a_late_row_shows_which_way_to_read_a_column_of_dates(page_rows):
    days = [date(2024, 2, 1), date(2024, 1, 31)]
    assert counts(["01/02/2024", "31/01/2024"], days, page_rows=page_rows).orphans == 0
    assert counts(["01/02/2024", "01/31/2024"], days, page_rows=page_rows).orphans == 1
    assert counts(days, ["01/02/2024", "31/01/2024"], page_rows=page_rows).orphans == 0


@pytest.mark.parametrize(
    ("referring", "referenced", "column"),
    [
        (["01/02/2024"], [date(2024, 2, 1)], "ref"),
        (["01/02/24"], [date(2024, 2, 1)], "ref"),
        (["01/02/2024"], ["31-01-2024", "01-02-2024"], "ref"),
        (["01/02/2024", "31/01/2024", "01/31/2024"], ["2024-01-31", "2024-02-01"], "ref"),
        ([date(2024, 2, 1)], ["01/02/2024"], "id"),
    ],
)
def test_ambiguous_dates_are_a_problem_and_no_orphans(referring, referenced, column):
    verifier, one = single(referring, referenced)
    assert f"the dates in {column} can be read day first or month first" in verifier.problem(one)
    assert verifier.exceptions_seen(one) == 0


def test_ambiguous_dates_that_are_written_alike_match():
    assert counts(["01/02/2024"], ["01/02/2024", "03/04/2024"]).orphans == 0
    assert counts(["01/02/2024"], ["01/02/2024", "31/01/2024"]).orphans == 0


def test_an_ambiguous_date_that_is_missing_either_way_is_an_orphan():
    assert counts(["05/06/2024"], [date(2024, 2, 1)]).orphans == 1
    assert counts(["05/06/2024", "01/02/2024"], ["01/02/2024"]).orphans == 1


def checked(source):
    schema = {
        "relations": [
            {"table": "child", "columns": ["ref"], "ref_table": "parent", "ref_columns": ["id"]}
        ]
    }
    (result,) = relnb.check(source, schema, declared_only=True).report.relations
    return result.filled, result.orphans


@pytest.mark.parametrize(
    ("suffix", "parent", "child", "expected"),
    [
        pytest.param("csv", "id\n7\n", "ref\n007\n7\n", (2, 1), id="inference merges 007 and 7"),
        pytest.param("csv", "id\nNA\nNL\n", "ref,n\nNA,1\nNL,NA\n", (2, 0), id="Namibia"),
        pytest.param("json", '[{"id": 1}]', '[{"ref": 1}, {"ref": 1.5}]', (2, 1), id="1.5 cut"),
        pytest.param(
            "json", f'[{{"id": {2**70}}}]', f'[{{"ref": {2**70 + 1}}}]', (1, 1), id="over 64 bits"
        ),
        pytest.param(
            "json", '[{"id": 1}]', '[{"ref": 1}, {"ref": 1.0}, {"ref": true}]', (3, 1), id="True"
        ),
    ],
)
def test_wrong_answers_that_readers_invite(tmp_path, suffix, parent, child, expected):
    (tmp_path / f"parent.{suffix}").write_text(parent)
    (tmp_path / f"child.{suffix}").write_text(child)
    assert checked(tmp_path) == expected


def test_null_does_not_match_null_as_in_a_pandas_merge():
    frames = {
        "parent": pd.DataFrame({"id": ["a", None]}),
        "child": pd.DataFrame({"ref": ["a", None]}),
    }
    assert checked(frames) == (1, 0)


def test_a_referenced_null_hides_no_orphan_as_under_not_in():
    assert counts([1, 2], [1, None]).orphans == 1


def test_integers_with_nulls_do_not_pass_through_floats():
    result = counts([2**53 + 1, None, 2**53], [2**53, None])
    assert (result.filled, result.orphans) == (2, 1)
    assert result.examples[0].value == {"ref": str(2**53 + 1)}
