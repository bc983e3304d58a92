"""Look-ups, grouping and filters, also where a platform refuses or ignores them."""

import polars as pl
import pytest

from relnb.demo.loopback import Response
from relnb.demo.store import DemoTable
from relnb.sources.connection import Request, Unsupported
from tests.sources.web.support import attached, books, column, outcome, page_calls, read


def look_up(connection, values, table="invoices", name="id", **request):
    return column(connection, table, name, matching=pl.DataFrame({name: values}), **request)


def test_look_ups_come_in_batches_that_fit_a_url(start, clock):
    platform, lengths = start(books(5000, 1), page_rows=100), []
    platform.interfere = lambda asked: lengths.append(len(asked.target))
    wanted = list(range(4501, 5101))
    assert sorted(look_up(attached(platform.connect(), clock), wanted)) == wanted[:500]
    assert max(lengths) <= 2048
    assert len(page_calls(platform)) <= 9


def test_a_value_of_another_type_matches_by_value_or_not_at_all(start, clock):
    connection = attached(start().connect(), clock)
    assert look_up(connection, ["7", "8.0", "009", "x' or 1 eq 1", "", None, "1.5", "9" * 12]) == [
        7,
        8,
    ]
    assert look_up(connection, [7.0]) == [7]


def test_a_composite_key_is_looked_up_and_resumed(start, clock):
    rows = [{"a": f"it's {n // 7}", "b": n % 7} for n in range(50)]
    connection = attached(start({"t": DemoTable(rows, key=("a", "b"))}).connect(), clock)
    request = {"table": "t", "columns": ("a", "b")}
    (page,) = connection.pages(Request(**request, matching=pl.DataFrame(rows[20:23])))
    assert page.frame.to_dicts() == rows[20:23]
    first = next(connection.pages(Request(**request)))
    connection.begin()
    rest = connection.pages(Request(**request, resume=first.position))
    assert [row for page in rest for row in page.frame.to_dicts()] == rows[10:]


def test_a_platform_that_limits_the_terms_gets_smaller_batches(start, clock):
    platform = start(books(500, 1), page_rows=100)
    platform.interfere = lambda asked: (
        Response(b"", 400) if asked.options.get("$filter", "").count(" or ") > 24 else None
    )
    connection = attached(platform.connect(), clock)
    assert len(look_up(connection, range(1, 201))) == 200
    assert sum(call.status == 400 for call in platform.ledger) == 1
    assert connection.access("invoices", "").look_up_batch == 20


@pytest.mark.parametrize("way", ["ignored", "refused", "finds nothing"])
def test_a_filter_that_does_not_work_is_given_up(start, clock, way):
    platform = start()
    if way == "finds nothing":
        platform.interfere = lambda asked: (
            Response({"value": []}) if "$filter" in asked.options else None
        )
    else:
        platform.options = {"$filter": way}
    connection = attached(platform.connect(), clock)
    with pytest.raises(Unsupported):
        look_up(connection, range(20, 50), live=way == "refused")
    assert connection.access("invoices", "").look_up_batch == 0
    assert len(platform.ledger) <= 1 + 3


def groups(connection):
    pages = connection.pages(Request(table="lines", columns=("invoice_id",), grouped=True))
    return {
        value: n
        for page in pages
        for value, n in zip(page.frame["invoice_id"], page.weights, strict=True)
    }


def test_groups_carry_their_rows_as_weights(start, clock):
    connection = attached(start(books(25), groups=True).connect(), clock)
    assert groups(connection) == dict.fromkeys(range(1, 26), 5)


@pytest.mark.parametrize("way", ["ignored", "refused", "cut off"])
def test_groups_that_are_not_whole_are_given_up(start, clock, way):
    platform = start(groups=True)
    platform.options, platform.next_links = (
        ({}, False) if way == "cut off" else ({"$apply": way}, True)
    )
    connection = attached(platform.connect(), clock)
    assert connection.access("lines", "").groups
    with pytest.raises(Unsupported):
        groups(connection)
    assert not connection.access("lines", "").groups
    assert len(page_calls(platform)) <= 1


def test_only_filled_rows_are_given_or_the_filter_is_given_up(start, clock):
    rows = [{"id": n, "other": n if n % 20 == 0 else None} for n in range(1, 101)]
    platform = start({"t": DemoTable(rows)})
    connection = attached(platform.connect(), clock)
    assert column(connection, "t", "other", any_filled=("other",)) == [20, 40, 60, 80, 100]
    platform.options = {"$filter": "ignored"}
    with pytest.raises(Unsupported):
        column(connection, "t", "other", any_filled=("other",), live=True)
    assert not connection.access("t", "").filters_filled


@pytest.mark.parametrize(("invoices", "lines"), [(50_000, 200), (200, 50_000)])
def test_a_lopsided_relation_takes_a_tenth_of_the_calls(start, clock, invoices, lines):
    platform = start(books(invoices, lines, orphans=[150]), page_rows=100, groups=True)
    analysis = read(platform.url, clock=clock, stop_at_first=False)
    assert outcome(analysis) == ("contradicted", lines, 1)
    assert len(platform.ledger) <= 502 / 10


def test_the_evidence_gives_the_call_without_credentials(start, clock):
    platform = start()
    result = read(platform.connect(params={"key": "secret"}), clock=clock).report.relations[0]
    assert f"GET {platform.url}/lines?$select=id,invoice_id" in result.reproduce
    assert "secret" not in result.reproduce


def test_a_key_that_the_schema_repeats_is_tested_where_nothing_else_is(start):
    schema = {"tables": {"invoices": {"key": ["id"]}}}
    analysis = read(start().connect(), schema, include=["invoices"])
    assert analysis.tables["key_verdict"].to_list() == ["unique"]
