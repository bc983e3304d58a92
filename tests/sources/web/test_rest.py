"""JSON REST in its seven paging styles, described in the schema file."""

import re

import pytest

import relnb
from relnb.demo.loopback import Response
from relnb.sources.web import Rest
from tests.sources.web.support import (
    DAY,
    ENDPOINTS,
    RELATION,
    RestServer,
    books,
    outcome,
    read,
    reason,
)

PAGED = [paging for paging in ENDPOINTS if paging != "single"]


@pytest.mark.parametrize("total", [False, True])
@pytest.mark.parametrize("paging", PAGED)
def test_each_style_reads_every_row_of_short_pages(running, clock, paging, total):
    server = running(RestServer(books(30, 120), paging, total=total))
    assert outcome(read(server.origin, server.schema(), clock=clock)) == ("confirmed", 120, 0)
    assert len(server.asked) <= 3 + 12 + 2


@pytest.mark.parametrize("paging", ENDPOINTS)
def test_an_orphan_on_the_last_page_is_checked_live(running, clock, paging):
    server = running(RestServer(books(orphans=[125]), paging))
    assert outcome(read(server.origin, server.schema(), clock=clock)) == ("contradicted", 125, 1)
    assert [asked.options["id"] for asked in server.asked if "id" in asked.options][:2] == [
        "1000125",
        "125",
    ]


def test_a_platform_without_filters_is_read_again_for_the_live_check(running, clock):
    server = running(RestServer(books(orphans=[125]), "link"))
    schema = server.schema(look_up="where_{column}")
    assert outcome(read(server.origin, schema, clock=clock)) == ("contradicted", 125, 1)


@pytest.mark.parametrize("paging", PAGED)
@pytest.mark.parametrize("deleted", [0, 3, 30])
def test_a_resumed_read_skips_no_row(running, clock, paging, deleted):
    server = running(RestServer(books(5, orphans=[71, 81, 91][:: 3 if deleted else 1]), paging))
    schema = server.schema()
    schema["connection"]["limits"] = {"day": 9 if paging in ("page", "offset") else 8}
    assert read(server.origin, schema, clock=clock, share_day=1).report.status == "paused"
    del server.rows["lines"][:deleted]
    clock.sleep(DAY + 2)
    schema["connection"]["limits"] = {}
    analysis = read(server.origin, schema, clock=clock, stop_at_first=False)
    assert outcome(analysis)[::2] == ("contradicted", 1 if deleted else 3)


@pytest.mark.parametrize("past_the_end", ["404", "last page"])
def test_other_answers_past_the_last_page(running, clock, past_the_end):
    server = running(RestServer(books(15, 15), "page"))
    last_page = (
        Response({"data": server.rows["lines"][10:]}),
        Response({"data": server.rows["invoices"][10:]}),
    )
    server.interfere = lambda asked: (
        asked.options["page"] == "3"
        and (Response(b"", 404) if past_the_end == "404" else last_page["invoices" in asked.path])
    )
    assert outcome(read(server.origin, server.schema(), clock=clock)) == ("confirmed", 15, 0)


@pytest.mark.parametrize(
    ("served", "mistake", "message"),
    [
        ("page", {"param": "p"}, "same page again"),
        ("cursor", {"param": "after"}, "next page|same page|leads back"),
        ("cursor", {"next": "paging.aftr"}, "more rows follow"),
        ("link", {"paging": "single"}, "more rows follow"),
        ("link", {"rows": "items"}, "no list of rows in 'items'"),
    ],
)
def test_a_wrong_description_never_passes_for_a_whole_table(
    running, clock, served, mistake, message
):
    server = running(RestServer(books(), served))
    analysis = read(server.origin, server.schema(**mistake), clock=clock)
    assert outcome(analysis)[0] == "not_testable"
    assert re.search(message, reason(analysis))


def test_a_misspelt_referenced_column_makes_no_orphans(running, clock):
    server = running(RestServer(books(), "link"))
    analysis = read(
        server.origin, server.schema([{**RELATION, "ref_columns": ["ID"]}]), clock=clock
    )
    assert "no 'ID'. Did you mean 'id'?" in reason(analysis)


def test_rows_that_end_far_short_of_their_total_are_not_whole(running, clock):
    server = running(RestServer(books(5, 500), "offset", total=True))
    capped = Response({"data": [], "paging": {"total": 500}})
    server.interfere = lambda asked: int(asked.options.get("offset", 0)) >= 100 and capped
    assert "counts 500 rows, but gives only 100" in reason(
        read(server.origin, server.schema(), clock=clock)
    )


@pytest.mark.parametrize(
    ("endpoint", "message"),
    [
        ({"path": "t"}, "say how it pages"),
        ({"paging": "pages"}, "not valid"),
        ({"paging": "page", "sise": 5}, "Did you mean 'size'"),
        ({"paging": "cursor", "next": "next"}, "'param' is missing"),
        ({"paging": "link", "path": "http://127.0.0.1/t"}, "relative"),
    ],
)
def test_a_bad_endpoint_is_named(endpoint, message):
    with pytest.raises(relnb.SchemaError, match=message):
        relnb.Analysis(Rest("http://127.0.0.1:9", tables={"t": endpoint}))


def test_nested_lists_are_tables_that_cost_no_call_of_their_own(running, clock):
    orders = [
        {"id": n, "customer": {"id": n % 3}, "lines": [{"product": 1}, {"product": 2 + (n == 25)}]}
        for n in range(1, 26)
    ]
    products = [{"id": 0}, {"id": 1}, {"id": 2}, {"id": 3}]
    server = running(RestServer({"orders": orders, "products": products}, "link"))
    relations = [
        {"table": table, "columns": [column], "ref_table": "products", "ref_columns": ["id"]}
        for table, column in (("orders.lines", "product"), ("orders", "customer.id"))
    ]
    results = read(server.origin, server.schema(relations), clock=clock).report.relations
    assert {(each.id, each.kind, each.verdict, each.filled) for each in results} == {
        ("orders.lines(product) -> products(id)", "stated", "confirmed", 50),
        ("orders.lines(_parent.id) -> orders(id)", "nesting", "confirmed", 50),
        ("orders(customer.id) -> products(id)", "stated", "confirmed", 25),
    }
    assert len(server.asked) == 3 + 1
    del server.rows["products"][3]
    results = read(server.origin, server.schema(relations), clock=clock).report.relations
    assert (results[0].table, results[0].verdict, results[0].orphans) == (
        "orders.lines",
        "contradicted",
        1,
    )
