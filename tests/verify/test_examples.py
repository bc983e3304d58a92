from dataclasses import replace

import polars as pl
import pytest

from relnb.model.declarations import Table
from relnb.model.page import Page
from relnb.verify import Verifier
from relnb.verify.examples import MASK, id_text
from tests.verify.feed import relation, verified


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("id", "ada@example.org"),
        ("id", "user:ada@example.org"),
        ("id", "NL91ABNA0417164300"),
        ("id", "de89 3704 0044 0532 0130 01"),
        ("id", "078-05-1120"),
        ("id", "+31 20 555 0100"),
        ("id", "(212) 555-0100"),
        ("id", 4111111111111111),
        ("id", "192.0.2.1"),
        ("CustomerPhone", "0205550100"),
        ("BSN", 111222333),
        ("passport_no", "X1234567"),
        ("Last Name", "Lovelace"),
    ],
)
def test_personal_data_is_masked(column, value):
    assert id_text(column, value) == MASK


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("id", 2**53 + 1),
        ("id", "PO202400001234"),
        ("id", "de891234-1234-1234-1234-123456789012"),
        ("id", "2024-01-31"),
        ("EmailAddressID", "17"),
        ("phone_type", "3"),
        ("country_name", "Namibia"),
    ],
)
def test_ids_stay(column, value):
    assert id_text(column, value) == str(value)


def test_a_long_id_is_cut():
    assert len(id_text("id", "x" * 10**6)) == 101


def test_a_value_that_refers_to_a_personal_column_is_masked():
    calls = relation("caller", "phone")
    data = {"parent": {"phone": ["0205550100"]}, "child": {"caller": ["0205550199"]}}
    assert verified([calls], data).counts(calls).examples[0].value == {"caller": MASK}


def test_a_candidate_and_a_found_key_show_no_value():
    candidate = relation(kind="candidate")
    tables = {"child": Table(name="child", key=("name",), key_origin="found")}
    verifier = Verifier([candidate], tables)
    verifier.add("parent", Page(pl.DataFrame({"id": ["classified", "classified"]})))
    verifier.add("child", Page(pl.DataFrame({"name": ["hush"] * 2, "ref": ["hidden", "tbd"]})))
    verifier.finish("parent")
    verifier.finish("child")
    result = verifier.counts(candidate)
    assert [example.position for example in result.examples] == [1, 2]
    assert [finding.cause for finding in result.diagnosis] == ["sentinel"]
    shown = repr([result, verifier.key_counts("child")])
    assert not any(value in shown for value in ["classified", "hush", "hidden", "tbd"])
    accepted = verifier.counts(replace(candidate, kind="stated"))
    assert accepted.examples[0].value == {"ref": "hidden"}


def test_a_rare_mismatch_is_not_crowded_out():
    carrying = relation(carried={"unit": "unit"})
    child = {"ref": [*range(2, 30), 1], "unit": ["m"] * 29}
    verifier = verified(
        [carrying], {"parent": {"id": [1], "unit": ["kg"]}, "child": child}, examples=3
    )
    assert [example.position for example in verifier.counts(carrying).examples] == [1, 2, 29]
