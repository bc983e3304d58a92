from dataclasses import replace

import pytest

from relnb.model.counts import Counts
from relnb.model.declarations import Relation, Tolerance
from relnb.model.verdicts import is_tolerated, judge

KEY = Relation(table="a", columns=("b",), ref_table="b", ref_columns=("id",))


@pytest.mark.parametrize(
    ("relation", "counts", "complete", "verdict"),
    [
        ({}, {"filled": 5}, True, "confirmed"),
        ({}, {"filled": 5}, False, "open"),
        ({}, {}, True, "not_testable"),
        ({}, {"filled": 5, "orphans": 1}, False, "contradicted"),
        ({}, {"filled": 5, "mismatches": 1}, True, "contradicted"),
        ({}, {"filled": 5, "ref_repeats": 1}, True, "contradicted"),
        ({"unique": False}, {"filled": 5, "ref_repeats": 1}, True, "confirmed"),
        ({"must_not_match": True}, {"filled": 5, "ref_repeats": 1}, True, "confirmed"),
        ({"kind": "candidate"}, {"filled": 5}, True, "holds_candidate"),
        ({"kind": "candidate"}, {"filled": 5, "orphans": 1}, True, "contradicted"),
        ({"kind": "textual"}, {"filled": 5, "orphans": 5, "ref_repeats": 1}, True, "counted"),
        ({"kind": "textual"}, {"filled": 5, "orphans": 5}, False, "open"),
    ],
)
def test_verdicts(relation, counts, complete, verdict):
    assert judge(replace(KEY, **relation), Counts(**counts), complete=complete)[0] == verdict


@pytest.mark.parametrize(
    ("tolerance", "counts", "complete", "tolerated"),
    [
        ({"count": 3}, {}, True, True),
        ({"count": 2}, {}, True, False),
        ({"fraction": 0.03}, {}, True, True),
        ({"fraction": 0.029}, {}, True, False),
        ({"count": 3}, {}, False, False),
        ({"count": 3}, {"ref_repeats": 1}, True, False),
    ],
)
def test_tolerance(tolerance, counts, complete, tolerated):
    relation = replace(KEY, tolerance=Tolerance(reason="known", **tolerance))
    found = Counts(filled=100, orphans=2, mismatches=1, **counts)
    assert is_tolerated(relation, found, complete=complete) is tolerated
