"""Reading OData: paging, the forms of an answer, and the calls it takes."""

import json
import logging
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest

import relnb
from relnb.demo.loopback import Loopback, Response
from relnb.sources.web import OData, fetch, odata_query
from tests.sources.web.support import attached, books, column, outcome, page_calls, read, reason


def test_the_demo_platform_shows_its_planted_faults(clock):
    with relnb.demo.platform(clock=clock) as platform:
        analysis = relnb.check(platform.connect(), clock=clock)
    results = {
        result.table + "." + result.columns[0]: result for result in analysis.report.relations
    }
    lines = results["invoice_lines.invoice_id"]
    assert [(each.partition, each.verdict) for each in lines.partitions] == [
        ("north", "confirmed"),
        ("south", "contradicted"),
    ]
    assert results["invoices.customer_id"].verdict == "confirmed"
    assert results["payslips.employee_id"].verdict == "not_testable"
    assert "no right to read payslips" in results["payslips.employee_id"].reason
    assert analysis.report.calls == len(platform.ledger)


@pytest.mark.parametrize("next_links", [True, False])
def test_a_read_costs_its_pages_one_call_a_table_and_the_metadata(start, clock, next_links):
    platform = start()
    platform.next_links = next_links
    assert outcome(read(platform.url, clock=clock)) == ("confirmed", 125, 0)
    assert len(platform.ledger) == 4 + 13 + 2 + 1
    assert all("memo" not in call.options["$select"] for call in page_calls(platform))


@pytest.mark.parametrize("support", ["ignored", "refused"])
@pytest.mark.parametrize("option", ["$count", "$orderby", "$select"])
@pytest.mark.parametrize("next_links", [True, False])
def test_a_service_that_lacks_an_option_is_still_read_whole(
    start, clock, option, support, next_links
):
    platform = start(books(30, 120, orphans=[120]))
    platform.options, platform.next_links = {option: support}, next_links
    assert outcome(read(platform.url, clock=clock)) == ("contradicted", 120, 1)


def test_a_silent_cap_is_found_without_any_count(start, clock):
    platform = start(books(orphans=[125]))
    platform.options, platform.next_links = {"$count": "ignored"}, False
    platform.interfere = lambda asked: Response(b"", 404) if "$count" in asked.path else None
    assert outcome(read(platform.url, clock=clock)) == ("contradicted", 125, 1)


def test_a_capped_service_that_cannot_skip_is_paged_by_key(start, clock):
    platform = start(books(orphans=[125]))
    platform.options, platform.next_links = {"$skip": "ignored"}, False
    assert outcome(read(platform.url, clock=clock)) == ("contradicted", 125, 1)


def test_a_capped_service_without_a_way_on_fails_the_table(start, clock):
    platform = start()
    platform.options, platform.next_links = {"$skip": "ignored", "$filter": "ignored"}, False
    assert outcome(read(platform.url, clock=clock))[0] == "not_testable"


def test_a_service_that_sends_everything_at_once_takes_one_call_a_table(start, clock):
    platform = start(books(300, 2000), page_rows=10**6)
    assert outcome(read(platform.url, clock=clock, read_whole=True)) == ("confirmed", 2000, 0)
    assert [call.rows for call in page_calls(platform)] == [300, 0, 2000]


def test_an_oversized_table_is_asked_for_in_parts(start, clock, monkeypatch):
    monkeypatch.setattr(fetch, "MAX_BYTES", 1500)
    monkeypatch.setattr(odata_query, "_OWN_PAGE_ROWS", 40)
    platform = start(page_rows=10**6)
    assert outcome(read(platform.url, clock=clock)) == ("confirmed", 125, 0)


def test_a_stale_total_neither_ends_nor_fails_a_read(running, clock):
    for total in (3, 11):
        pages = {
            "": {"value": [{"id": n} for n in (1, 2, 3)], "@odata.nextLink": "T?$skiptoken=x"},
            "x": {"value": [{"id": n} for n in (4, 5)]},
        }

        def answer(asked, pages=pages, total=total):
            page = (
                {"value": []}
                if "$skip" in asked.options
                else pages[asked.options.get("$skiptoken", "")]
            )
            return {**page, "@odata.count": total}

        assert column(service(running, clock, 4, "Edm.Int32", answer), "T", "id") == [1, 2, 3, 4, 5]


def service(running, clock, version, edm_type, answer):
    """A service with one entity set T, keyed by an `id` of the given type."""
    metadata = f"""<Edmx Version="{"4.0" if version == 4 else "1.0"}"><DataServices>
        <Schema Namespace="N"><EntityType Name="T"><Key><PropertyRef Name="id"/></Key>
        <Property Name="id" Type="{edm_type}"/></EntityType>
        <EntityContainer Name="C"><EntitySet Name="T" EntityType="N.T"/></EntityContainer>
        </Schema></DataServices></Edmx>""".encode()
    server = running(
        Loopback(lambda asked: Response(metadata if "$metadata" in asked.path else answer(asked)))
    )
    return attached(OData(f"{server.origin}/service/"), clock)


@pytest.mark.parametrize(
    ("version", "page"),
    [
        (2, lambda rows, link: {"d": {"results": rows, "__count": "2", "__next": link}}),
        (2, lambda rows, link: {"d": rows, "__next": link}),
        (2, lambda rows, link: {"value": rows, "odata.nextLink": link, "odata.count": "2"}),
        (4, lambda rows, link: {"value": rows, "@odata.nextLink": link}),
        (
            4,
            lambda rows, link: {
                "value": rows,
                "@nextLink": link,
                "@context": "/service/$metadata#T",
            },
        ),
    ],
)
@pytest.mark.parametrize(
    "link", ["T?$skiptoken=a%2Bb", "http://inner.invalid/service/T?$skiptoken=a%2Bb"]
)
def test_each_form_of_a_page_and_a_next_link(running, clock, version, page, link):
    def answer(asked):
        if asked.target == "/service/T?$skiptoken=a%2Bb":
            return page([{"id": 2}], None)
        return page([{"id": 1}], link)

    assert column(service(running, clock, version, "Edm.Int32", answer), "T", "id") == [1, 2]


GUID = "0f8fad5b-d9cb-469f-a165-70867728950e"


@pytest.mark.parametrize(
    ("version", "edm_type", "sent", "value", "literal"),
    [
        (2, "Edm.Int64", "9007199254740993", 2**53 + 1, "9007199254740993L"),
        (4, "Edm.Int64", 2**53 + 1, 2**53 + 1, "9007199254740993"),
        (2, "Edm.Decimal", "2.50", Decimal("2.5"), "2.5M"),
        (2, "Edm.Guid", GUID, GUID, f"guid'{GUID}'"),
        (4, "Edm.Guid", GUID.upper(), GUID.upper(), GUID),
        (
            2,
            "Edm.DateTime",
            "/Date(86400000)/",
            datetime(1970, 1, 2),
            "datetime'1970-01-02T00:00:00'",
        ),
        (4, "Edm.Date", "2024-01-02", datetime(2024, 1, 2), "2024-01-02"),
        (
            4,
            "Edm.DateTimeOffset",
            "2024-01-02T01:00:00+01:00",
            datetime(2024, 1, 2),
            "2024-01-02T00:00:00Z",
        ),
        (4, "Edm.String", " O'Neil & #1+", " O'Neil & #1+", "' O''Neil & #1+'"),
    ],
)
def test_values_arrive_exact_and_go_back_as_literals(
    running, clock, version, edm_type, sent, value, literal
):
    filters = []

    def answer(asked):
        filters.append(asked.options.get("$filter"))
        return {"value": [{"id": sent}], "@odata.count": 1}

    connection = service(running, clock, version, edm_type, answer)
    assert column(connection, "T", "id") == [value]
    assert column(connection, "T", "id", matching=pl.DataFrame({"id": [value]})) == [value]
    assert filters == [None, f"id eq {literal}"]


def test_five_refused_tables_stop_the_partition(start, clock):
    tables = {"invoices": books()["invoices"], **{f"t{n}": books()["lines"] for n in range(8)}}
    platform = start(tables, refused=[f"t{n}" for n in range(8)])
    analysis = read(platform.url, clock=clock)
    assert sum(call.status == 403 for call in platform.ledger) == 5
    assert "403" in reason(analysis)


def test_partitions_come_from_the_settings_where_the_address_lists_none(start, clock):
    platform = start(partitions=["a", "b c"])
    with pytest.raises(relnb.SettingError, match="partitions"):
        relnb.Analysis(platform.url)
    assert outcome(read(platform.url, clock=clock, partitions=["b c"])) == ("confirmed", 125, 0)
    assert {call.partition for call in platform.ledger} == {"b c"}


def test_every_call_is_journalled_without_row_values(start, clock, caplog):
    platform = start(books(orphans=[77]))
    with caplog.at_level(logging.DEBUG):
        analysis = read(platform.url, clock=clock)
    steps = [json.loads(line) for line in analysis.export("ndjson").splitlines()]
    assert sum(step["event"] == "request" for step in steps) == len(platform.ledger)
    assert any("1000077" in call.options.get("$filter", "") for call in platform.ledger)
    assert "$select=" in caplog.text
    assert "1000077" not in caplog.text + analysis.export("ndjson")
