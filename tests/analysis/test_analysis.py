import json
import logging
import sqlite3
import threading
from contextlib import closing

import polars as pl
import pytest

import relnb
from tests.reading.platform import Platform, refers, rows

FRAMES = {
    "people": pl.DataFrame({"id": [1, 2, 3], "kind": ["a", "a", "b"]}),
    "firms": pl.DataFrame({"id": [3, 4]}),
    "notes": pl.DataFrame(
        {"no": [1, 2, 3, 4], "about": [1, 4, 9, None], "kind": ["a", "b", "b", "a"]}
    ),
}
ABOUT = {"table": "notes", "columns": ["about"], "ref_table": "people", "ref_columns": ["id"]}


def result(analysis, table, column):
    found = analysis.to_dict()["relations"]
    return next(r for r in found if (r["table"], r["columns"]) == (table, [column]))


def about(**entries):
    schema = {"tables": {"notes": {"key": ["no"]}}, "relations": [ABOUT | entries]}
    return relnb.check(FRAMES, schema, declared_only=True)


def test_nothing_is_judged_before_reading(shop):
    analysis = relnb.Analysis(shop)
    assert set(analysis.relations["verdict"]) == {"open"}
    assert set(analysis.tables["rows"]) == {0}
    assert analysis.show().height == 5
    assert analysis.report.exit_code() == 4
    assert analysis.count_rows().rows == analysis.read().tables["rows"].sum()


def test_failures_come_first(shop):
    analysis = relnb.check(shop)
    assert analysis.relations["verdict"].to_list()[:3] == ["contradicted"] * 2 + ["confirmed"]
    assert analysis.to_dict() == json.loads(analysis.export("json"))
    assert "2 relations are contradicted" in repr(analysis)


@pytest.mark.parametrize(
    ("entries", "verdict", "filled", "orphans"),
    [
        ({}, "contradicted", 3, 2),
        ({"where": "KIND = 'a'"}, "confirmed", 1, 0),
        ({"where": "kind = 'a'", "ref_where": "kind = 'b'"}, "contradicted", 1, 1),
        ({"where": "kind = 'z'"}, "not_testable", 0, 0),
        ({"also_in": [{"table": "firms", "columns": ["id"]}]}, "contradicted", 3, 1),
        ({"condition": "if it is about a person"}, "counted", 3, 2),
        ({"must_not_match": True}, "contradicted", 3, 1),
        ({"table": "NOTES", "columns": ["About"]}, "contradicted", 3, 2),
    ],
)
def test_the_forms_of_a_relation(entries, verdict, filled, orphans):
    found = result(about(**entries), "notes", "about")
    assert (found["verdict"], found["filled"], found["orphans"]) == (verdict, filled, orphans)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"ref_table": "peple"}, "no table 'peple'. Did you mean 'people'"),
        ({"columns": ["abuot"]}, "no column 'abuot'. Did you mean 'about'"),
        ({"where": "knid = 1"}, "Did you mean 'kind'"),
        ({"carried": {"kind": "knd"}}, "Did you mean 'kind'"),
    ],
)
def test_a_wrong_name_is_refused_with_the_nearest(entries, message):
    with pytest.raises(relnb.SchemaError, match=message):
        about(**entries)


def test_exceptions_gives_ids_and_only_the_columns_asked_for():
    analysis = about(carried={"kind": "kind"})
    assert analysis.exceptions("notes", ["about"]).columns == ["no", "about", "_row", "_problem"]
    selected = analysis.exceptions("notes", "about", select=["kind"])
    assert selected.select("no", "kind").rows() == [(2, "b"), (3, "b")]
    assert about(where="kind = 'a'").exceptions("notes", ["about"]).is_empty()


def test_exceptions_of_a_candidate_leave_its_values_out():
    analysis = about(kind="candidate")
    assert "about" not in analysis.exceptions("notes", ["about"]).columns


def test_a_statement_turns_a_candidate_into_a_key_without_a_new_read(shop):
    analysis = relnb.check(shop)
    count = analysis.relations.height
    assert result(analysis, "products", "category_id")["verdict"] == "holds_candidate"
    analysis.add_statement(
        "products", ["category_id"], "categories", ["id"], link="https://example.org", quote="So."
    )
    stated = result(analysis, "products", "category_id")
    assert (stated["kind"], stated["origin"]) == ("stated", "statement")
    assert (stated["verdict"], analysis.relations.height) == ("confirmed", count)


def test_a_new_statement_is_open_until_it_is_read():
    analysis = about(where="kind = 'a'")
    assert analysis.report.exit_code() == 0
    analysis.add_statement("firms", ["id"], "people", ["id"])
    assert (result(analysis, "firms", "id")["verdict"], analysis.report.exit_code()) == ("open", 4)
    assert result(analysis.read(), "firms", "id")["orphans"] == 1


def test_reading_again_sees_a_repaired_file(shop):
    analysis = relnb.check(shop)
    with (shop / "invoices.csv").open("a") as invoices:
        invoices.write("24301,00101,W1,EUR,2026-07-01\n")
    assert result(analysis.read(), "invoice_lines", "invoice_id")["verdict"] == "confirmed"


def test_one_damaged_file_fails_only_the_relations_that_need_it(shop):
    with (shop / "products.csv").open("a") as products:
        products.write("P-1,2,3,4,5\n")
    analysis = relnb.check(shop)
    assert result(analysis, "invoice_lines", "sku")["verdict"] == "not_testable"
    assert "line 42" in result(analysis, "invoice_lines", "sku")["reason"]
    assert result(analysis, "payments", "invoice_id")["verdict"] == "confirmed"


def test_choices_narrow_the_analysis(shop):
    analysis = relnb.Analysis(shop)
    candidate = analysis.candidates()["id"][0]
    assert candidate not in analysis.dismiss(candidate).read().relations["id"]
    assert candidate in analysis.accept(candidate).relations["id"]
    analysis.choose([candidate]).read()
    assert analysis.relations["id"].to_list() == [candidate]
    assert (analysis.tables["state"] == "complete").sum() <= 2


def test_excluded_tables_take_their_relations_along_and_say_so(shop):
    analysis = relnb.check(shop, exclude=["invoice*", "payments"], declared_only=True)
    assert analysis.relations["table"].to_list() == ["customers"]
    assert "leave out 4 declared relations" in analysis.report.notes[-1]


def test_several_sources_in_one_analysis(shop, tmp_path):
    with closing(sqlite3.connect(tmp_path / "crm.db")) as database, database:
        database.execute("create table visits (id integer primary key, invoice integer)")
        database.execute("insert into visits values (1, 24001), (2, 5)")
    platform = Platform({"tickets": rows(3, visit=int)}, [], look_up_batch=9)
    sources = {"crm": tmp_path / "crm.db", "shop": shop, "desk": platform, **FRAMES}
    analysis = relnb.Analysis(sources, declared_only=True)
    analysis.add_statement("crm.visits", ["invoice"], "shop.invoices", ["id"])
    analysis.add_statement("desk.tickets", ["visit"], "crm.visits", ["id"])
    analysis.add_statement("firms", ["id"], "desk.tickets", ["id"])
    assert analysis.read().relations["orphans"].to_list() == [1, 1, 1]


def test_a_background_read_can_be_watched_and_stopped():
    platform = Platform({"a": rows(500, up=int)}, [refers("a", "up", "a")])
    started, proceed = threading.Event(), threading.Event()
    platform.before_call = lambda request: (started.set(), proceed.wait())
    analysis = relnb.Analysis(platform).read(background=True)
    assert started.wait(60)
    assert (analysis.is_reading, analysis.progress().status) == (True, "reading")
    analysis.configure(share_day=10)
    with pytest.raises(relnb.SettingError, match="is reading"):
        analysis.read()
    analysis.stop()
    proceed.set()
    assert analysis.wait(60)
    assert (analysis.report.status, analysis.error) == ("paused", None)


def test_an_unforeseen_error_in_the_background_is_kept_and_confirms_nothing():
    platform = Platform({"a": rows(500, up=int)}, [refers("a", "up", "a")])
    platform.before_call = lambda request: int("a row value")
    analysis = relnb.Analysis(platform).read(background=True)
    assert analysis.wait(60)
    assert isinstance(analysis.error, ValueError)
    assert analysis.relations["verdict"].to_list() == ["open"]
    assert "a row value" not in analysis.export("json")


def test_the_journal_has_the_settings_and_every_step(shop, caplog):
    with caplog.at_level(logging.INFO, "relnb"):
        analysis = relnb.check(shop, declared_only=True)
    events = [json.loads(line)["event"] for line in analysis.export("ndjson").splitlines()]
    assert (events[0], events.count("verdict"), events[-1]) == ("settings", 5, "finished")
    assert "invoices: complete, 300 rows" in caplog.messages


def test_alike_tables_are_compared_by_key():
    frames = {"items": FRAMES["people"], "items_bulk": FRAMES["people"].head(2)}
    schema = {"tables": {name: {"key": ["id"]} for name in frames}}
    (pair,) = relnb.check(frames, schema).to_dict()["alike"]
    assert (pair["first"], pair["result"]) == ("items", "SecondInFirst")


@pytest.mark.parametrize("source", [42, FRAMES["people"], "no/such/folder"])
def test_what_is_no_source_is_refused(source):
    with pytest.raises(relnb.SourceError):
        relnb.Analysis(source)


def test_a_damaged_file_is_named_though_nothing_is_declared_of_it(tmp_path):
    (tmp_path / "sound.csv").write_text("id,b\n1,x\n2,y\n")
    (tmp_path / "torn.csv").write_text('a,b\n1,"x\n2,y\n')
    analysis = relnb.check(tmp_path)
    assert "torn.csv, line 2" in str(analysis)
    (tmp_path / "torn.csv").write_text("a,b\n1,x\n2,y\n")
    assert analysis.read().tables["state"].to_list() == ["complete", "complete"]
