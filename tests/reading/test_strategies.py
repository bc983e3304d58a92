import random

import pytest

import relnb
from tests.benchmarks.calls import measure
from tests.reading.platform import Platform, refers, rows

ABLE = {"look_up_batch": 40, "groups": True, "filters_filled": True}
COUNTS = ("verdict", "filled", "empty", "orphans", "distinct_orphans", "ref_rows")


def read(data, relations, abilities=ABLE, **settings):
    platform = Platform(data, relations, **abilities)
    return platform, relnb.check(platform, declared_only=True, stop_at_first=False, **settings)


def counts(analysis):
    return {r.id: [getattr(r, name) for name in COUNTS] for r in analysis.report.relations}


def random_case(rng):
    sizes = {name: rng.choice([3, 40, 700, 4000]) for name in "abc"}
    relations = [refers("a", "to_b", "b"), refers("b", "to_c", "c")]
    relations += rng.sample([refers("a", "to_c", "c"), refers("c", "to_c", "c")], rng.randint(0, 2))

    def column(target):
        empty, dirty = rng.choice([0, 0.1, 0.97]), rng.choice([0, 0, 0.02])
        spread = rng.choice([5, sizes[target]])
        return lambda id: (
            None
            if rng.random() < empty
            else 10_000 + rng.randrange(9)
            if rng.random() < dirty
            else rng.randint(1, min(spread, sizes[target]))
        )

    data = {name: rows(size, to_b=column("b"), to_c=column("c")) for name, size in sizes.items()}
    return data, relations


def test_every_strategy_gives_the_counts_of_a_naive_check():
    used = set()
    for seed in range(60):
        rng = random.Random(seed)
        data, relations = random_case(rng)
        abilities = {name: value for name, value in ABLE.items() if rng.random() < 0.7}
        cheap, analysis = read(data, relations, abilities)
        plain, whole = read(data, relations, abilities, read_whole=True)
        assert counts(analysis) == counts(whole), seed
        assert len(cheap.ledger) <= len(plain.ledger) * 1.05 + len(data), seed
        for result in analysis.report.relations:
            values = [row[result.columns[0]] for row in data[result.table]]
            filled = [value for value in values if value is not None]
            orphans = sum(value > len(data[result.ref_table]) for value in filled)
            assert (result.filled, result.orphans) == (len(filled), orphans), seed
            used.add(result.strategy)
        assert {result.strategy for result in whole.report.relations} == {"read"}
    assert used == {"read", "look_up", "group", "filled_only"}


def test_a_look_up_says_what_uniqueness_rests_on():
    data = {"a": rows(200, b=lambda id: id * 7), "b": rows(50_000)}
    platform, analysis = read(data, [refers("a", "b", "b")])
    (result,) = analysis.report.relations
    assert (result.verdict, result.strategy) == ("confirmed", "look_up")
    assert "declaration" in result.notes[0]
    assert analysis.tables["key_verdict"].to_list() == ["unique", "not_read"]
    assert len(platform.ledger) == 9


def test_look_ups_go_only_to_the_key_that_the_platform_declares():
    data = {"a": rows(20, b=int), "b": rows(5000, code=int)}
    relation = {"table": "a", "columns": ["b"], "ref_table": "b", "ref_columns": ["code"]}
    platform = Platform(data, [], **ABLE)
    relnb.check(platform, {"tables": {"b": {"key": ["code"]}}, "relations": [relation]})
    assert (platform.asked("b", "look_up"), platform.asked("b")) == (0, 50)


def test_a_refused_grouping_costs_one_call_and_keeps_the_example_keys():
    data = {"a": rows(3000, b=lambda id: 99 if id == 2500 else id % 9 + 1), "b": rows(9)}
    platform = Platform(data, [refers("a", "b", "b")], **ABLE)
    platform.refuses_grouping = True
    (result,) = relnb.check(platform, declared_only=True).report.relations
    assert platform.asked("a", "group") == 1
    assert (result.strategy, result.examples[0].key) == ("read", {"id": "2500"})


def test_a_grouped_exception_gets_its_row_from_the_live_check():
    data = {"a": rows(3000, b=lambda id: 99 if id == 2500 else id % 9 + 1), "b": rows(9)}
    _, analysis = read(data, [refers("a", "b", "b")])
    (result,) = analysis.report.relations
    assert (result.strategy, result.filled, result.orphans) == ("group", 3000, 1)
    assert (result.examples[0].key, result.examples[0].position) == ({"id": "2500"}, None)


def test_large_pages_undo_a_look_up_that_only_seemed_cheaper():
    data = {"a": rows(2000, b=int), "b": rows(20_000)}
    platform, _ = read(data, [refers("a", "b", "b")], ABLE | {"page_rows": 5000})
    assert (platform.asked("b", "look_up"), platform.asked("b")) == (0, 4)


@pytest.mark.parametrize("sizes", [(200, 50_000), (50_000, 200), (900, 1000)])
def test_the_plan_foretells_the_calls(sizes):
    data = {"a": rows(sizes[0], b=lambda id: id % sizes[1] + 1), "b": rows(sizes[1])}
    platform = Platform(data, [refers("a", "b", "b")], **ABLE)
    analysis = relnb.Analysis(platform, declared_only=True)
    unsized = analysis.plan()
    assert (unsized.at_least, unsized.counting_calls, platform.ledger) == (True, 2, [])
    plan = analysis.count_rows()
    assert (plan.at_least, plan.rows, plan.counting_calls) == (False, sum(sizes), 0)
    assert all(table.estimated for table in plan.tables)
    assert plan.calls + plan.saved_calls == sum(sizes) // 100
    analysis.read()
    assert len(platform.ledger) - 2 == plan.calls


@pytest.mark.parametrize("case", [(200, 50_000), (50_000, 200, 1, True)])
def test_over_http_the_proof_takes_under_a_tenth_of_the_calls(case):
    calls, planned, result = measure(*case)
    assert (result.verdict, result.filled) == ("confirmed", case[0])
    assert calls <= 50_200 / 100 / 10
    assert planned == pytest.approx(calls, rel=0.1)
