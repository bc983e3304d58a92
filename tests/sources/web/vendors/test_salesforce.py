import random
from datetime import UTC, datetime

import polars as pl
import pytest

import relnb
from relnb.sources.record_ids import EMPTY_ID, long_id
from relnb.sources.web.vendors.soql import frame_of_records, selected_columns
from tests.sources.web.support import DAY, outcome, read, reason
from tests.sources.web.vendors.salesforce_org import TOKEN, Org, record_id, records


@pytest.fixture
def org(running, clock):
    def org(accounts=20, contacts=50, orphans=(), **arguments):
        def account(n):
            return record_id("Account", 10**6 + n if n in orphans else n % accounts + 1)

        objects = {
            "Account": records("Account", accounts, Name=lambda n: f"row-value {n}"),
            "Contact": records("Contact", contacts, AccountId=account),
        }
        return running(Org(objects, {"Contact.AccountId": ["Account"]}, clock=clock, **arguments))

    return org


def test_tables_keys_and_relations_come_from_describe(org):
    server = org()
    analysis = read(server.connect())
    assert outcome(analysis) == ("confirmed", 50, 0)
    assert analysis.report.relations[0].kind == "stated"
    assert analysis.tables["key_verdict"].to_list() == ["unique", "unique"]
    assert len(server.ledger) == 1 + 2 + 2 + 2
    assert not server.queries("Name")


def test_a_polymorphic_lookup_is_tested_against_all_its_targets(running):
    def who(n):
        return record_id("Lead" if n % 2 else "Contact", 99 if n == 7 else n % 3 + 1)

    objects = {name: records(name, 3) for name in ("Contact", "Lead", "User")}
    objects["Task"] = records("Task", 10, WhoId=who, OwnerId=lambda n: record_id("User", 1))
    lookups = {"Task.WhoId": ["Contact", "Lead"], "Task.OwnerId": ["Calendar", "User"]}
    server = running(Org(objects, lookups))
    server.unqueryable = {"Calendar"}
    results = {r.columns[0]: r for r in read(server.connect()).report.relations}
    assert (results["WhoId"].verdict, results["WhoId"].orphans) == ("contradicted", 1)
    assert {f.table: f.rows for f in results["WhoId"].found_in} == {"Contact": 5, "Lead": 4}
    assert results["OwnerId"].verdict == "counted"
    assert not server.queries("Calendar")


def test_a_large_organisation_is_described_only_as_far_as_asked(running):
    objects = {f"Setup{n}": records("Other", 1) for n in range(70)}
    objects["Account"] = records("Account", 1)
    objects["Bill__c"] = records("Bill__c", 1, Setup__c=lambda n: record_id("Other", 1))
    server = running(Org(objects, {"Bill__c.Setup__c": ["Setup3"]}))
    assert outcome(read(server.connect())) == ("confirmed", 1, 0)
    assert len(server.queries("describe")) == 2
    assert list(relnb.Analysis(server.connect(objects=["setup7"])).declarations.tables) == [
        "Setup7"
    ]
    assert len(relnb.Analysis(server.connect(), include=["Setup1*"]).declarations.tables) == 11
    with pytest.raises(relnb.SettingError, match="Did you mean 'Account'"):
        relnb.Analysis(server.connect(objects=["Acount"]))


@pytest.mark.parametrize(
    ("sizes", "strategy", "calls"), [((30_000, 700), "look_up", 8), ((2500, 30_000), "group", 9)]
)
def test_cheaper_strategies_give_the_counts_of_a_whole_read(org, sizes, strategy, calls):
    server = org(*sizes)
    server.change("UPDATE Contact SET AccountId = NULL WHERE rowid = 3")
    analysis = read(server.connect())
    assert (analysis.report.relations[0].strategy, len(server.ledger)) == (strategy, calls)
    assert outcome(analysis) == ("confirmed", sizes[1] - 1, 0)
    assert outcome(read(server.connect(), read_whole=True)) == outcome(analysis)


def test_groups_that_the_platform_refuses_fall_back(org):
    server = org(300, 20_000, page_rows=250)
    assert outcome(read(server.connect())) == ("confirmed", 20_000, 0)
    assert len(server.queries("GROUP BY")) == 1


def test_a_read_of_days_outlasts_its_locators_and_skips_no_record(org, clock):
    server = org(5, 400, orphans=[201], limit=25, page_rows=10)
    for day in range(1, 9):
        analysis = read(server.connect(), clock=clock, read_whole=True, stop_at_first=False)
        assert server.used <= 15
        if analysis.report.status == "finished":
            break
        server.change("DELETE FROM Contact WHERE rowid = ?", day)
        clock.sleep(2 * DAY)
        server.used = 0
    assert 2 < day < 5
    assert outcome(analysis) == ("contradicted", 400, 1)
    assert sum(rows for _, rows in server.ledger) < 405 + 10


def test_a_locator_that_expires_in_the_middle_of_a_read_costs_one_call(org):
    server = org(5, 95, page_rows=10)
    analysis = relnb.Analysis(server.connect(), declared_only=True, read_whole=True)
    serve = server._serve
    server._serve = lambda asked: (server.used == 10 and server.locators.clear()) or serve(asked)
    assert outcome(analysis.read()) == ("confirmed", 95, 0)
    assert len(server.queries("Id >= ")) == 1
    assert len(server.ledger) == 5 + 1 + 10 + 1


def test_a_spent_day_pauses_at_once_and_fails_no_table(org, clock):
    server = org()
    analysis = relnb.Analysis(server.connect(), clock=clock)
    server.used, before = server.limit, (clock.time(), len(server.ledger) + 1)
    assert analysis.read().report.status == "paused"
    assert (clock.time(), len(server.ledger)) == before
    assert analysis.report.resume_at
    server.used = 0
    assert outcome(analysis.read()) == ("confirmed", 50, 0)


def test_a_usage_figure_that_lags_does_not_stretch_the_share(org, clock):
    server = org(5, 400, limit=30, page_rows=10)
    server.lag = 10
    assert read(server.connect(), clock=clock, read_whole=True).report.status == "paused"
    assert server.used <= 18 + 1


def test_a_deleted_record_contradicts_and_an_archived_one_does_not(running):
    tasks = records("Task", 5, IsArchived=lambda n: n == 2)
    notes = records("Note__c", 5, Task__c=lambda n: record_id("Task", n))
    server = running(Org({"Task": tasks, "Note__c": notes}, {"Note__c.Task__c": ["Task"]}))
    server.views_all = False
    assert outcome(read(server.connect())) == ("confirmed", 5, 0)
    server.change("UPDATE Task SET IsDeleted = true WHERE rowid = 4")
    analysis = read(server.connect())
    assert outcome(analysis) == ("contradicted", 5, 1)
    assert "1 referenced row is deleted." in analysis.report.relations[0].notes


def test_a_record_that_may_be_hidden_gives_no_verdict(org):
    server = org(20, 95, page_rows=10)
    server.hidden, server.views_all = {record_id("Account", 3)}, False
    analysis = read(server.connect(), read_whole=True)
    assert outcome(analysis) == ("not_testable", 95, 5)
    assert "that this account may see" in reason(analysis)
    assert analysis.report.exit_code() == 3
    assert outcome(read(server.connect(sees_all=True)))[0] == "contradicted"


def test_a_hidden_record_does_not_cover_for_a_deleted_one(org):
    server = org(95, 95, page_rows=10)
    server.hidden, server.views_all = {record_id("Account", 3)}, False
    server.change("UPDATE Account SET IsDeleted = true WHERE rowid = 90")
    assert outcome(read(server.connect(), read_whole=True)) == ("contradicted", 95, 2)


def test_the_empty_id_is_not_filled(org):
    server = org()
    server.change("UPDATE Contact SET AccountId = ? WHERE rowid <= 2", EMPTY_ID)
    assert outcome(read(server.connect())) == ("confirmed", 48, 0)


@pytest.mark.parametrize("accounts", [70, 20_000])
def test_the_short_ids_of_a_report_find_their_records(org, accounts):
    server = org(accounts)
    ids = [record_id("Account", n) for n in range(1, 71)]
    column = [*(id[:15] for id in ids), ids[40].upper(), ids[41].lower(), EMPTY_ID[:15], "none"]
    relation = {"table": "report", "columns": ["account"], "ref_table": "crm.Account"}
    analysis = read(
        {"report": pl.DataFrame({"account": column}), "crm": server.connect(objects=["Account"])},
        {"relations": [relation | {"ref_columns": ["Id"]}]},
    )
    assert outcome(analysis) == ("contradicted", 73, 1)


def test_a_text_field_of_short_ids_is_tested_like_a_lookup(running):
    bills = records("Bill__c", 40, Ref__c=lambda n: record_id("Account", n + (n == 40))[:15])
    server = running(Org({"Account": records("Account", 40), "Bill__c": bills}))
    analysis = relnb.Analysis(server.connect(), declared_only=True)
    analysis.add_statement("Bill__c", ["Ref__c"], "Account", ["Id"])
    assert outcome(analysis.read()) == ("contradicted", 40, 1)


def test_both_forms_of_any_id_lead_to_the_long_one():
    for number in random.Random(0).sample(range(62**9), 300):
        full = record_id("Lead", number)
        assert {long_id(form) for form in (full[:15], full, full.upper(), full.lower())} == {full}


def test_nothing_saved_holds_a_token_or_a_queried_value(org, tmp_path):
    server = org(orphans=[7])
    analysis = read(server.connect(), cache_dir=tmp_path)
    journal = analysis.export("ndjson")
    assert "SELECT AccountId, Id FROM Contact" in journal
    assert record_id("Account", 10**6 + 7) not in journal
    saved = [path.read_bytes() for path in tmp_path.iterdir()]
    assert not any(TOKEN.encode() in text for text in [journal.encode(), *saved])
    with pytest.raises(relnb.TableError, match="MALFORMED_QUERY") as error:
        list(server.connect().query("SELECT Nope FROM Account WHERE Name = ?", ["row-value"]))
    assert "row-value" not in str(error.value)


def test_the_schema_file_names_the_kind_and_the_objects(org, monkeypatch):
    monkeypatch.setenv("SF_TOKEN", TOKEN)
    connection = {"kind": "salesforce", "objects": ["Contact"], "auth": {"token": "${SF_TOKEN}"}}
    assert outcome(read(org().origin, {"connection": connection})) == ("confirmed", 50, 0)


def test_a_users_query_streams_as_frames(running, clock):
    accounts = records(
        "Account", 25, Name=lambda n: f"it's {n}?", At=lambda n: f"2026-01-{n:02}T08:00:00.000+0000"
    )
    connection = running(Org({"Account": accounts}, clock=clock, page_rows=10)).connect()
    soql = "SELECT name, At FROM Account WHERE Name != '?' AND Name != ? AND At > ?"
    frames = list(connection.query(soql, ["it's 25?", datetime(2026, 1, 2, 9)], fetch_size=8))
    assert [frame.height for frame in frames] == [8, 2, 8, 2, 2]
    assert frames[0].row(0, named=True) == {"name": "it's 3?", "At": datetime(2026, 1, 3, 8)}
    (empty,) = connection.query(soql, ["", datetime(2030, 1, 1)])
    assert (empty.columns, empty.height) == (["name", "At"], 0)
    assert connection.now() == datetime.fromtimestamp(clock.time(), UTC)


def test_the_columns_of_a_query_are_known_without_an_answer():
    columns = selected_columns("select c.Id, c.Account.Name,\n toLabel(Type) from Contact c")
    assert columns == ["Id", "Account.Name", "Type"]
    answer = [{"Id": "a", "Account": {"attributes": {}, "Name": "x"}}, {"Id": "b", "Account": None}]
    assert frame_of_records(answer, columns)["Account.Name"].to_list() == ["x", None]
    assert selected_columns("SELECT MAX(A), SUM(B) total, MIN(C) FROM T") == [
        *("expr0", "total", "expr1")
    ]


@pytest.mark.parametrize(
    "soql",
    ["DELETE FROM A", "SELECT FIELDS(ALL) FROM A", "SELECT Id, (SELECT Id FROM B) FROM A", ""],
)
def test_a_query_that_gives_no_flat_table_is_refused(soql):
    with pytest.raises(relnb.SettingError):
        selected_columns(soql)


def test_a_defined_table_is_loaded_and_updated_by_queries(running, clock, tmp_path):
    early, late = "2020-01-01T08:00:00.000+0000", "2099-01-01T08:00:00.000+0000"
    accounts = records("Account", 3, Name=str, At=lambda n: late if n == 3 else early)
    server = running(Org({"Account": accounts}, clock=clock))
    query = "SELECT Id, Name FROM Account"
    source = {"query": query, "update_query": f"{query} WHERE At > ?"}
    schema = {"tables": {"firms": {"key": ["Id"], "staged": True, "sources": [source]}}}
    catalog = relnb.Catalog(server.connect(), schema, staging=tmp_path / "staged")
    catalog.load()
    assert catalog["firms"].collect().height == 3
    (outcome,) = catalog.load(incremental=True)
    assert (outcome.inserted, outcome.rows) == (0, 3)
    assert len(server.queries("At >")) == 1
