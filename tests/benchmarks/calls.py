"""Calls by the demo platform's own ledger: the planner's choice against reading everything.

python -m tests.benchmarks.calls
"""

import random
import tempfile

import relnb
from relnb.demo.store import DemoTable
from tests.benchmarks.measure import print_table

CASES = [
    # referring rows, referenced rows, the share that is filled, whether grouping is announced
    (200, 50_000, 1, False),
    (50_000, 200, 1, True),
    (50_000, 200, 1, False),
    (50_000, 200, 0.02, False),
    (5_000, 5_000, 1, True),
]


def tables(referring, referenced, filled):
    draw = random.Random(0)
    lines = [
        {"id": n, "item": draw.randint(1, referenced) if draw.random() < filled else None}
        for n in range(referring)
    ]
    return {
        "items": DemoTable([{"id": n} for n in range(1, referenced + 1)]),
        "lines": DemoTable(lines, refers={"item": "items"}),
    }


def measure(referring, referenced, filled=1, groups=False, **settings):
    """The calls in the ledger, those that the plan foretold, and the result."""
    with (
        tempfile.TemporaryDirectory() as cache,
        relnb.demo.platform(tables(referring, referenced, filled), limits={}, groups=groups) as api,
    ):
        analysis = relnb.Analysis(api.url, cache_dir=cache, **settings)
        planned = analysis.count_rows().calls + len(api.ledger)
        (result,) = analysis.read().report.relations
        return len(api.ledger), planned, result


def main():
    rows = []
    for case in CASES:
        calls, planned, result = measure(*case)
        whole, _, expected = measure(*case, read_whole=True)
        assert (result.verdict, result.filled) == ("confirmed", expected.filled)
        rows.append([*case, result.strategy, planned, calls, whole, f"{whole / calls:.1f}x"])
    header = ["Referring", "Referenced", "Filled", "Grouping", "Strategy", "Planned", "Calls"]
    print_table([*header, "Read whole", "Fewer"], rows)


if __name__ == "__main__":
    main()
