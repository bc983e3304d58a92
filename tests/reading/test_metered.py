import pytest

import relnb
from tests.reading.platform import Platform, refers, rows

LINES = refers("lines", "invoice", "invoices")


def shop(orphans=(), **options):
    data = {
        "invoices": rows(300),
        "lines": rows(1000, invoice=lambda id: 9000 + id if id in orphans else id % 300 + 1),
    }
    return Platform(data, [LINES], **{"look_up_batch": 20} | options)


def check(platform, **settings):
    return relnb.check(platform, declared_only=True, **settings)


def only(analysis):
    (relation,) = analysis.report.relations
    return relation


def table(analysis, name):
    return next(table for table in analysis.report.tables if table.name == name)


def once(action, when):
    pending = [action]
    return lambda request: pending.pop()() if pending and when(request) else None


def test_the_cheapest_table_comes_first_and_each_page_once():
    platform = shop()
    analysis = check(platform)
    pages = [name for _, name, kind in platform.ledger if kind == "page"]
    assert pages == ["invoices"] * 3 + ["lines"] * 10
    assert (only(analysis).verdict, only(analysis).filled) == ("confirmed", 1000)
    assert analysis.report.calls == len(platform.ledger) == 15
    assert table(analysis, "lines").calls == 11


def test_a_relation_ends_at_its_first_confirmed_exception():
    platform = shop(orphans={150, 900})
    analysis = check(platform)
    result = only(analysis)
    assert (result.verdict, result.orphans, result.counts_complete) == ("contradicted", 1, False)
    assert "partial" in result.reason
    assert platform.asked("lines") == 2
    assert platform.asked("invoices", "live") == platform.asked("lines", "live") == 1
    assert table(analysis, "lines").state == "not_needed"
    assert table(analysis, "lines").key_verdict == "not_read"
    assert analysis.report.exit_code() == 1


def test_turning_stop_at_first_off_completes_the_counts():
    analysis = check(shop(orphans={150, 900}))
    result = only(analysis.configure(stop_at_first=False).read())
    assert (result.orphans, result.filled, result.counts_complete) == (2, 1000, True)


@pytest.mark.parametrize("look_up_batch", [20, 0])
@pytest.mark.parametrize("stop_at_first", [True, False])
@pytest.mark.parametrize("change", ["parent added", "child deleted", "child repaired"])
def test_a_change_during_the_read_is_no_exception(change, stop_at_first, look_up_batch):
    platform = shop(orphans={150}, look_up_batch=look_up_batch)
    data = platform.data[""]
    action = {
        "parent added": lambda: data["invoices"].append({"id": 9150}),
        "child deleted": lambda: data["lines"].pop(149),
        "child repaired": lambda: data["lines"][149].update(invoice=7),
    }[change]
    platform.before_call = once(action, lambda request: request.live)
    result = only(check(platform, stop_at_first=stop_at_first))
    assert (result.verdict, result.orphans, result.examples) == ("confirmed", 0, ())
    assert "gone" in result.notes[0]


@pytest.mark.parametrize("look_up_batch", [20, 0])
def test_a_child_changed_to_another_missing_parent_is_still_an_exception(look_up_batch):
    platform = shop(orphans={150}, look_up_batch=look_up_batch)
    row = platform.data[""]["lines"][149]
    platform.before_call = once(lambda: row.update(invoice=7777), lambda request: request.live)
    assert only(check(platform)).verdict == "contradicted"


def test_a_cleared_exception_does_not_hide_a_real_one():
    platform = shop(orphans=set(range(101, 161)))
    late = [{"id": 9000 + id} for id in range(101, 160)]
    platform.before_call = once(
        lambda: platform.data[""]["invoices"].extend(late), lambda request: request.live
    )
    result = only(check(platform, stop_at_first=False))
    assert (result.verdict, result.orphans) == ("contradicted", 1)
    assert [example.key for example in result.examples] == [{"id": "160"}]


def test_a_filter_that_finds_nothing_clears_no_exception():
    platform = shop(orphans={150})
    platform.filters_find_nothing = True
    assert only(check(platform)).verdict == "contradicted"


def test_an_unconfirmed_exception_stays_open_until_the_next_day():
    platform = shop(orphans={150})
    platform.calls_allowed[""] = 7
    analysis = check(platform)
    assert (only(analysis).verdict, only(analysis).orphans) == ("open", 0)
    assert analysis.report.exit_code() == 4
    assert analysis.report.resume_at.startswith("2030")
    platform.calls_allowed.clear()
    assert only(analysis.read()).verdict == "contradicted"
    assert platform.asked("lines") == 2


def test_stop_keeps_what_was_read():
    platform = shop()
    analysis = relnb.Analysis(platform, declared_only=True)
    platform.before_call = once(
        analysis.stop, lambda request: request.resume is None and platform.asked("lines") == 3
    )
    analysis.read()
    assert (only(analysis).verdict, analysis.report.status) == ("open", "paused")
    assert table(analysis, "lines").rows == 400
    assert (only(analysis.read()).verdict, only(analysis).filled) == ("confirmed", 1000)
    assert platform.asked("lines") == 10


@pytest.mark.parametrize(
    ("position", "key_verdict", "moved", "verdict"),
    [
        (1, "not_unique", False, "contradicted"),
        (250, "doubtful", False, "contradicted"),
        (250, "doubtful", True, "confirmed"),
    ],
)
def test_a_repeated_key_on_one_page_or_two(position, key_verdict, moved, verdict):
    platform = shop()
    invoices = platform.data[""]["invoices"]
    invoices.insert(position, {"id": 1})
    if moved:
        platform.before_call = once(lambda: invoices.pop(0), lambda request: request.live)
    analysis = check(platform)
    assert table(analysis, "invoices").key_verdict == key_verdict
    assert only(analysis).verdict == verdict


def test_a_referenced_table_without_rows_is_not_testable():
    platform = shop()
    platform.data[""]["invoices"].clear()
    analysis = check(platform)
    assert (only(analysis).verdict, analysis.report.exit_code()) == ("not_testable", 3)
    assert platform.asked("lines") == 0


def test_a_refused_table_fails_alone_and_is_tried_again():
    data = {"a": rows(5), "b": rows(5), "c": rows(5, a=int, b=int)}
    platform = Platform(data, [refers("c", "a", "a"), refers("c", "b", "b")])
    platform.refused = {"a"}
    analysis = check(platform)
    refused, fine = analysis.report.relations
    assert (refused.verdict, fine.verdict) == ("not_testable", "confirmed")
    assert "not licensed" in refused.reason
    assert (table(analysis, "a").state, analysis.report.exit_code()) == ("failed", 3)
    platform.refused.clear()
    assert analysis.read().report.exit_code() == 0
    assert platform.asked("b") == 1


def test_five_refusals_in_a_row_stop_the_partition():
    data = {f"t{n}": rows(3, up=int) for n in range(8)}
    platform = Platform(data, [refers(name, "up", name) for name in data])
    platform.refused = set(data)
    analysis = check(platform)
    assert len(platform.ledger) == 5
    assert analysis.relations["verdict"].to_list() == ["not_testable"] * 5 + ["open"] * 3
    assert "not licensed" in analysis.report.notes[0]
    assert analysis.report.exit_code() == 3


def divisions():
    data = {
        "north": {"invoices": rows(5), "lines": rows(9, invoice=lambda id: id)},
        "south": {"invoices": rows(9), "lines": rows(9, invoice=lambda id: id)},
        "unused": {"invoices": [], "lines": []},
    }
    return Platform(data, [LINES], partitioned=True, look_up_batch=20)


def test_contradicted_in_one_partition_is_contradicted():
    result = only(check(divisions()))
    assert (result.verdict, result.filled, result.orphans) == ("contradicted", 18, 4)
    assert [(p.partition, p.verdict) for p in result.partitions] == [
        ("north", "contradicted"),
        ("south", "confirmed"),
        ("unused", "not_testable"),
    ]
    assert {example.partition for example in result.examples} == {"north"}
    assert "other_partition" in {finding.cause for finding in result.diagnosis}


def test_a_partition_with_nothing_to_test_leaves_the_verdict_to_the_others():
    assert only(check(divisions(), partitions=["south", "unused"])).verdict == "confirmed"


def test_a_paused_partition_holds_up_no_other_and_confirms_nothing():
    platform = divisions()
    platform.calls_allowed["north"] = 0
    result = only(check(platform))
    assert result.verdict == "open"
    assert result.partitions[1].verdict == "confirmed"


def test_no_partition_chosen_is_nothing_to_analyse():
    platform = divisions()
    analysis = relnb.Analysis(platform, partitions=[])
    for step in (analysis.plan, analysis.read):
        with pytest.raises(relnb.SettingError, match="nothing to analyse"):
            step()
    assert platform.ledger == []
    with pytest.raises(relnb.SettingError, match="Did you mean 'north'"):
        analysis.configure(partitions="nort")


def test_a_declared_equivalent_is_read_instead_unless_it_is_refused():
    platform = shop()
    platform.data[""]["bulk"] = platform.data[""]["lines"]
    platform = Platform(platform.data[""], [LINES])
    platform.equivalents = {"lines": ("bulk",)}
    assert table(check(platform), "lines").read_through == "bulk"
    assert (platform.asked("lines"), platform.asked("bulk")) == (0, 10)
    platform.refused = {"bulk"}
    analysis = check(platform)
    assert (only(analysis).verdict, table(analysis, "lines").read_through) == ("confirmed", None)


def test_exceptions_lists_every_offending_row_after_a_partial_test():
    analysis = check(shop(orphans={150, 900}))
    assert analysis.exceptions("lines", ["invoice"])["id"].to_list() == [150, 900]
    assert only(analysis).orphans == 1
