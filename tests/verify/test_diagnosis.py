import unicodedata
from datetime import date

import pytest

from tests.verify.feed import counts, relation, single, verified

GUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
LONG = 123456789012345678


def causes(result):
    return {finding.cause: finding.rows for finding in result.diagnosis}


@pytest.mark.parametrize("memory_mb", [2048, 0.0001], ids=["in memory", "on disk"])
@pytest.mark.parametrize(
    ("referring", "referenced", "expected"),
    [
        ([" a", " a", "b", "x"], ["a", "b "], {"trimming": 3}),
        (["7 "], [7], {"trimming": 1}),
        (["abc", "DEF"], ["ABC", "def"], {"letter_case": 2}),
        (["007"], [7], {"leading_zeros": 1}),
        ([7, 8], ["007", "010"], {"leading_zeros": 1}),
        ([" 0A"], ["a"], {"combined": 1}),
        (["1,200", "1.200", "1\u00a0200", "1200,0"], [1200], {"spelling": 4}),
        ([1200], ["1.200", "999"], {"spelling": 1}),
        ([unicodedata.normalize("NFD", "é")], ["é"], {"spelling": 1}),
        ([GUID.replace("-", ""), f"{{{GUID}}}"], [GUID], {"spelling": 2}),
        ([46037, 20260115], [date(2026, 1, 15)], {"spelling": 2}),
        ([date(2026, 1, 15), date(2026, 1, 16)], [46037, 20260116], {"spelling": 2}),
        ([0, 0, -1, 9999, 3], [1, 5], {"sentinel": 4}),
        (["unknown", "x"], ["a"], {"sentinel": 1}),
        ([6, 7, 0], [1, 5], {"above_largest": 2, "sentinel": 1}),
        ([998, 999], [997], {"above_largest": 2}),
        ([date(2024, 2, 1)], [date(2024, 1, 31)], {"above_largest": 1}),
        (["INV-0100"], ["INV-0099"], {"above_largest": 1}),
        (["1.23457E+17", "123456789012345000"], [LONG], {"rounded": 2}),
        ([float(LONG)], [LONG], {"rounded": 1}),
        ([LONG], [123456789012346000], {"rounded": 1}),
        ([LONG - 1], [LONG], {}),
        ([3, 7], [1, 5], {}),
        (["zebra"], ["apple"], {}),
    ],
)
def test_causes(referring, referenced, expected, memory_mb):
    result = counts(referring, referenced, memory_mb=memory_mb)
    assert causes(result) == expected
    assert result.orphans == len(referring)


def test_findings_read_as_sentences():
    assert [finding.text for finding in counts([0, 0, 9], [1]).diagnosis] == [
        "2 orphans may stand for no value: a placeholder ('0') that parent lacks",
        "1 orphan lies above the largest key in parent, as if that was extracted earlier",
    ]


def test_one_part_of_a_composite_value_needs_trimming():
    pair = relation("a b", "a b")
    data = {"parent": {"a": [1], "b": ["x"]}, "child": {"a": [1, 2], "b": ["x ", "x "]}}
    assert causes(verified([pair], data).counts(pair)) == {"trimming": 1}


def test_orphans_in_an_archive_but_not_in_any_table_that_counts_from_one():
    one = relation()
    data = {
        "parent": {"id": [5, 6]},
        "archive": {"id": [1, 2]},
        "unrelated": {"id": range(1, 10)},
        "child": {"ref": [1, 2, 3, 5]},
    }
    keys = dict.fromkeys(["parent", "archive", "unrelated"], ("id",))
    (finding,) = verified([one], data, keys=keys).counts(one).diagnosis
    assert (finding.cause, finding.text) == ("other_table", "2 orphans can be found in archive(id)")


def test_text_orphans_in_any_other_key():
    one = relation()
    data = {"parent": {"id": ["b"]}, "vendors": {"code": ["a"]}, "child": {"ref": ["a"]}}
    result = verified([one], data, keys={"vendors": ("code",), "child": ("ref",)}).counts(one)
    assert [finding.text for finding in result.diagnosis] == [
        "1 orphan can be found in vendors(code)"
    ]


def test_orphans_in_another_partition():
    north, one = single([1, 3], [1, 5])
    south, _ = single([3], [3])
    (finding,) = north.counts(one, {"south": south}).diagnosis
    assert finding.text == "1 orphan can be found in parent of partition south"
