import json

from relnb.lineage import trace_lineage
from tests.support import shared


def test_every_public_case_gives_its_value_edges():
    lines = shared("lineage", "cases.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [json.loads(line) for line in lines]
    found = {}
    for case in cases:
        lineage = trace_lineage(case["sql"], case["dialect"])
        chains = lineage.end_to_end().rows()
        found[case["origin"]] = {(s, t) for s, t, kind in chains if kind in ("fdd", "fddi")}
    assert len(found) == 58
    assert found == {case["origin"]: set(map(tuple, case["edges"])) for case in cases}
