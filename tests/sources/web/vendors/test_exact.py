import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import relnb
from relnb.sources.web.vendors.exact import MAX_ERRORS
from tests.sources.web.support import DAY, outcome, reason
from tests.sources.web.vendors.exact_site import SECRET, Site, guid, rows

CONTACTS = "Contacts(Account) -> Accounts(ID)"
LINES = "SalesInvoiceLines(InvoiceID) -> SalesInvoices(InvoiceID)"
REDIRECT = "https://example.com/back"


def crm(accounts=150, contacts=200, orphans=()):
    def account(n):
        return guid("Accounts", 0 if n in orphans else n % accounts + 1)

    return {
        "Accounts": rows("Accounts", accounts),
        "Contacts": rows("Contacts", contacts, Account=account),
    }


def sales(invoices, lines):
    def invoice(n):
        return guid("SalesInvoices", n % invoices + 1)

    return {
        "SalesInvoices": rows("SalesInvoices", invoices),
        "SalesInvoiceLines": rows("SalesInvoiceLines", lines, InvoiceID=invoice),
    }


@pytest.fixture
def site(running, clock):
    """Starts a site with a division for each set of tables, and signs in."""

    def site(*divisions, **arguments):
        site = running(Site(dict(enumerate(divisions or [crm()], 101)), clock, **arguments))
        connection = site.connect()
        connection.session.clock = clock
        connection.sign_in(REDIRECT, site.browser)
        return site

    return site


def analysis_of(site, relation=CONTACTS, **settings):
    return relnb.Analysis(site.connect(), clock=site.clock, **settings).choose([relation])


def test_each_stated_relation_links_its_source_and_the_rest_are_candidates(site):
    server = site()
    relations = relnb.Analysis(server.connect(), clock=server.clock).declarations.relations
    kinds = Counter((r.kind, bool(r.link)) for r in relations)
    assert kinds.keys() == {("stated", True), ("candidate", False)}
    declared = relnb.Analysis(server.connect(), clock=server.clock, declared_only=True)
    assert len(declared.declarations.relations) == kinds["stated", True] > 40


def test_every_shipped_relation_can_be_read(site):
    server = site(crm() | sales(5, 9))
    report = relnb.check(server.connect(), clock=server.clock).report
    confirmed = {r.id for r in report.relations if r.verdict == "confirmed"}
    assert confirmed == {CONTACTS, LINES}
    assert {table.state for table in report.tables} <= {"complete", "not_needed"}
    assert {call.status for call in server.ledger} == {200}


def test_the_current_division_is_the_default_and_each_has_its_verdict(site):
    server = site(crm(), crm(orphans=[9]))
    analysis = analysis_of(server).read()
    assert (analysis.report.partitions, outcome(analysis)[0]) == (("101",), "confirmed")
    assert outcome(analysis.configure(partitions=[101, 102]).read()) == ("contradicted", 400, 1)
    with pytest.raises(relnb.SettingError, match="no partition '103'"):
        analysis.configure(partitions=[103])


def test_tables_are_read_through_sync_as_the_plan_says(site):
    server = site(crm(2500, 4500))
    analysis = analysis_of(server, include=["Accounts", "Contacts"])
    plan = analysis.count_rows()
    assert [t.read_through for t in plan.tables] == ["AccountsSync", "ContactsSync"]
    assert (plan.calls, plan.saved_calls) == (3 + 5, 42 + 75 - 8)
    before = len(server.ledger)
    assert outcome(analysis.read()) == ("confirmed", 4500, 0)
    assert len(server.ledger) - before == len(server.calls("sync/")) == 8


def test_a_look_up_goes_to_the_ordinary_table(site):
    server = site(crm(9000, 20, orphans=[3]))
    analysis = analysis_of(server).read()
    assert (*outcome(analysis), analysis.report.relations[0].strategy) == (
        *("contradicted", 20, 1, "look_up"),
    )
    assert not server.calls("sync/crm/accounts")
    assert {call.status for call in server.ledger} == {200}


def test_mandatory_filtering_costs_one_error_a_table(site):
    server = site(crm(orphans=[4]))
    server.must_filter = {"Accounts", "Contacts"}
    assert outcome(analysis_of(server).read()) == ("contradicted", 200, 1)
    assert [call.path for call in server.ledger if call.status != 200] == [
        *("crm/accounts/$count", "crm/contacts/$count")
    ]


def test_a_refused_sync_table_falls_back_to_bulk_and_then_to_the_table_itself(site):
    server = site()
    server.forbidden = {"sync/crm/accounts", "sync/crm/contacts", "bulk/crm/contacts"}
    analysis = analysis_of(server, read_whole=True).read()
    assert outcome(analysis) == ("confirmed", 200, 0)
    assert [t.read_through for t in analysis.report.tables if t.rows] == ["AccountsBulk", None]


@pytest.mark.parametrize(("must_filter", "form"), [(False, "Bulk"), (True, "Sync")])
def test_the_sync_table_that_mixes_headers_and_lines_is_taken_apart(site, must_filter, form):
    server = site(sales(1200, 2300))
    server.must_filter = {"SalesInvoices", "SalesInvoiceLines"} if must_filter else set()
    analysis = analysis_of(server, LINES).read()
    assert outcome(analysis) == ("confirmed", 2300, 0)
    assert [(t.read_through, t.rows, t.key_verdict) for t in analysis.report.tables if t.rows] == [
        (f"SalesInvoices{form}", 1200, "unique"),
        (f"SalesInvoiceLines{form}", 2300, "unique"),
    ]


def read_over_days(server, overnight=lambda: None, **settings):
    for _ in range(9):
        analysis = analysis_of(server, read_whole=True, stop_at_first=False, **settings).read()
        if analysis.report.status == "finished":
            return analysis
        server.clock.sleep(DAY)
        overnight()
    raise AssertionError("the read does not end")


@pytest.mark.parametrize("exclude", [[], ["*Sync"]])
def test_a_read_of_days_pays_for_no_page_twice_and_keeps_its_sign_in(site, exclude):
    server = site(crm(500, 14_500), day_limit=12)
    assert outcome(read_over_days(server, exclude=exclude)) == ("confirmed", 14_500, 0)
    days = Counter(call.at // DAY for call in server.ledger if call.division == "101")
    assert (len(days), max(days.values())) == (3, 7)
    assert len(server.calls("sync/") + server.calls("bulk/")) == 16
    assert (len(server.grants), server.token_errors) == (3, 0)


def test_a_row_edited_during_a_sync_read_comes_twice_and_contradicts_nothing(site):
    tables = crm(5500, 100)
    server = site(tables, day_limit=12)
    analysis = read_over_days(server, lambda: server.touch(tables["Accounts"][0]))
    assert outcome(analysis) == ("confirmed", 100, 0)
    assert analysis.report.tables[0].key_verdict == "doubtful"


def test_a_division_that_moves_overnight_is_read_anew(site):
    tables = crm(50, 5500, orphans=[5400])
    server = site(tables, day_limit=12)

    def move():
        for version, row in enumerate(reversed(tables["Contacts"]), 2):
            row["Timestamp"] = version

    assert outcome(read_over_days(server, move)) == ("contradicted", 5500, 1)


def test_the_minute_is_waited_for_and_the_token_renewed_in_its_window(site):
    server = site(crm(60, 4_200))
    analysis = analysis_of(server, exclude=["*Sync", "*Bulk"], share_minute=0.1, read_whole=True)
    assert outcome(analysis.read()) == ("confirmed", 4_200, 0)
    minutes = Counter(call.at // 60 for call in server.ledger if call.division == "101")
    assert max(minutes.values()) == 6
    assert {call.status for call in server.ledger} == {200}
    assert (server.grants[1:], server.token_errors) == (["refresh_token"], 0)


def test_error_answers_stay_under_the_limit_over_many_runs(site, clock):
    server = site()
    server.forbidden = {"crm/accounts"}
    reasons = [reason(analysis_of(server, exclude=["*Sync", "*Bulk"]).read()) for _ in range(12)]
    assert len(server.calls("crm/accounts")) == MAX_ERRORS
    assert "403" in reasons[0]
    assert "error answers within an hour" in reasons[-1]
    server.forbidden = set()
    clock.sleep(3601)
    assert outcome(analysis_of(server).read())[0] == "confirmed"


def test_parallel_connections_renew_once(site, clock):
    server = site()
    clock.sleep(DAY)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(analysis_of, [server] * 4))
    assert (len(server.grants), server.token_errors) == (2, 0)


def test_a_rejected_token_is_not_renewed_too_early(site, clock):
    server = site()
    analysis = analysis_of(server)
    server.revoke()
    assert (analysis.read().report.status, server.token_errors) == ("paused", 0)
    clock.sleep(571)
    assert outcome(analysis.read())[0] == "confirmed"


def test_the_tokens_are_private_and_stand_nowhere_else(site):
    server, home = site(), Path(os.environ["RELNB_HOME"])
    analysis = analysis_of(server).read()
    analysis.save(home / "analysis.json")
    files = [path for path in home.rglob("*") if path.is_file()]
    (store,) = [f for f in files if b"refresh-1" in f.read_bytes() or b"access-1" in f.read_bytes()]
    assert (store.parent.name, store.stat().st_mode & 0o777) == ("tokens", 0o600)
    assert not any(SECRET.encode() in path.read_bytes() for path in files)
    analysis.clear_cache()
    assert store.exists()


def test_a_given_refresh_token_seeds_the_store_from_the_schema_file(running, clock, monkeypatch):
    server = running(Site({7: crm()}, clock))
    monkeypatch.setenv("SECRET", SECRET)
    monkeypatch.setenv("FIRST", "refresh-0")
    auth = {"client_id": "app", "client_secret": "${SECRET}", "refresh_token": "${FIRST}"}
    schema = {"connection": {"kind": "exact", "auth": auth}}
    for _ in range(3):
        analysis = relnb.Analysis(server.origin, schema, clock=clock).choose([CONTACTS])
        assert outcome(analysis.read())[0] == "confirmed"
        clock.sleep(DAY)


def test_a_missing_or_wrong_sign_in_says_what_to_do(running, clock):
    server = running(Site({7: crm()}, clock))
    with pytest.raises(relnb.SourceError, match=r"sign_in\(redirect_uri\)"):
        analysis_of(server)
    with pytest.raises(relnb.SourceError, match="whole address"):
        server.connect().sign_in(REDIRECT, lambda login: f"{REDIRECT}?code=one!code&state=other")
    with pytest.raises(relnb.SourceError, match="30 days") as error:
        relnb.Analysis(server.connect(refresh_token="lapsed-secret"))
    assert "lapsed-secret" not in str(error.value)
    assert not server.ledger


def test_a_table_that_is_not_shipped_is_named_by_its_path(site):
    projects = rows("Projects", 70, Account=lambda n: guid("Accounts", n - 1))
    server = site(crm() | {"Projects": projects})
    relation = {"table": "project/Projects", "columns": ["Account"], "ref_table": "Accounts"}
    schema = {"relations": [relation | {"ref_columns": ["ID"]}]}
    analysis = relnb.Analysis(server.connect(), schema, clock=server.clock, stop_at_first=False)
    analysis.choose(["project/Projects(Account) -> Accounts(ID)"])
    assert outcome(analysis.read()) == ("contradicted", 70, 1)
