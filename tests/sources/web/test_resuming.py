"""The page cache, and reads that span days, processes and changes to the rows."""

import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

import relnb
from relnb.demo.loopback import Response
from relnb.demo.store import DemoTable
from relnb.sources.web import OData, cache
from tests.sources.web.support import DAY, books, busiest, outcome, read


def read_daily(source, clock, overnight=lambda day: None, *, same_analysis=False, **settings):
    analysis = read(source(), clock=clock, **settings)
    for day in range(1, 7):
        if analysis.report.status == "finished":
            return analysis, day
        clock.sleep(DAY + 2)
        overnight(day)
        analysis = analysis.read() if same_analysis else read(source(), clock=clock, **settings)
    raise AssertionError("the read does not end")


@pytest.mark.parametrize("same_analysis", [True, False])
@pytest.mark.parametrize("next_links", [True, False])
def test_a_three_day_read_pays_for_no_page_twice(start, clock, same_analysis, next_links):
    platform = start(limits={"minute": 4, "day": 12})
    platform.next_links = next_links
    analysis, days = read_daily(platform.connect, clock, same_analysis=same_analysis)
    assert (outcome(analysis), days) == (("confirmed", 125, 0), 3)
    assert len(platform.ledger) == 4 + 13 + 2 + 1
    assert (busiest(platform, 60), busiest(platform, DAY)) == (3, 7)
    lines = next(table for table in analysis.report.tables if table.name == "lines")
    assert (lines.key_verdict, lines.last_page_at[:10]) == ("unique", "2027-01-18")
    assert lines.first_page_at < lines.last_page_at


def test_a_read_that_outlasts_the_cache_says_so_and_takes_a_longer_age(start, clock):
    platform = start(limits={"day": 12})
    first = read(platform.connect(), clock=clock, cache_days=0.1)
    assert "Raise cache_days" in " ".join(first.report.notes)
    assert "Raise cache_days" in " ".join(first.plan().notes)
    second = read(platform.connect(), clock=clock)
    assert "cache_days" not in " ".join(second.report.notes)
    clock.sleep(DAY + 2)
    analysis, _ = read_daily(platform.connect, clock)
    assert outcome(analysis) == ("confirmed", 125, 0)
    pages = [str(call.options) for call in platform.ledger if "$skiptoken" in call.options]
    assert len(pages) == len(set(pages)) > 10


@pytest.mark.parametrize("lacking", [(), ("$filter",), ("$filter", "$skip"), ("$count",)])
@pytest.mark.parametrize("support", ["ignored", "refused"])
@pytest.mark.parametrize("deleted", ["id le 3", "id le 30", "id eq 80 or id eq 124"])
def test_rows_deleted_overnight_never_hide_an_orphan(start, clock, lacking, support, deleted):
    platform = start(books(5, orphans=[81]), limits={"day": 20})
    platform.options = dict.fromkeys(lacking, support)

    def overnight(day):
        platform.delete("lines", deleted)
        platform.limits["day"] = 1000

    analysis, days = read_daily(platform.connect, clock, overnight)
    assert (outcome(analysis)[0], days) == ("contradicted", 2)


@pytest.mark.parametrize("lacking", [(), ("$filter",), ("$filter", "$skip")])
def test_rows_added_overnight_make_no_row_count_twice(start, clock, lacking):
    platform = start(books(5), limits={"day": 20})
    platform.options = dict.fromkeys(lacking, "refused")

    def overnight(day):
        platform.insert("lines", *({"id": n, "invoice_id": None} for n in (-1, -2, -3)))
        platform.insert("lines", {"id": 999, "invoice_id": 1})
        platform.limits["day"] = 1000

    analysis, _ = read_daily(platform.connect, clock, overnight)
    assert outcome(analysis) == ("confirmed", 126, 0)
    assert {table.key_verdict for table in analysis.report.tables} == {"unique"}


def test_a_key_repeated_across_the_pause_is_not_skipped(start, clock):
    tables = books(5)
    twin = {"id": 80, "invoice_id": 1, "memo": ""}
    tables["lines"] = DemoTable([*tables["lines"].rows, twin], refers={"invoice_id": "invoices"})
    analysis, _ = read_daily(start(tables, limits={"day": 20}).connect, clock)
    assert outcome(analysis) == ("confirmed", 126, 0)


def test_a_row_deleted_between_two_pages_hides_no_other(start, clock):
    platform = start(books(5, orphans=[41]))
    platform.interfere = lambda asked: (
        platform.delete("lines", "id eq 1") if asked.options.get("$skiptoken") == "40" else None
    )
    assert outcome(read(platform.url, clock=clock))[0] == "contradicted"


@pytest.mark.parametrize("status", [400, 404, 410])
def test_an_expired_cursor_costs_one_call(start, clock, status):
    platform = start()
    platform.interfere = lambda asked: Response(b"", status) if len(platform.ledger) == 12 else None
    assert outcome(read(platform.url, clock=clock)) == ("confirmed", 125, 0)
    assert len(platform.ledger) == 20 + 1


def test_a_killed_process_resumes(start):
    platform = start()
    script = f"import relnb; relnb.check({platform.url!r}, declared_only=True)"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        platform.interfere = lambda asked: process.kill() if len(platform.ledger) == 12 else None
    assert process.returncode != 0
    assert outcome(read(platform.url)) == ("confirmed", 125, 0)
    assert len(platform.ledger) == 20 + 1  # The page under way at the kill is lost.


def test_stop_keeps_what_was_read_even_without_the_cache(start, clock):
    platform = start()
    analysis = relnb.Analysis(platform.url, clock=clock, declared_only=True, keep_pages=False)
    stopper = threading.Thread(target=analysis.stop)
    platform.interfere = lambda asked: (
        stopper.start() or stopper.join(0.05) if len(platform.ledger) == 12 else None
    )
    assert analysis.read().report.status == "paused"
    assert outcome(analysis.read()) == ("confirmed", 125, 0)
    assert len(platform.ledger) <= 20 + 1
    assert not any(Path(os.environ["RELNB_HOME"]).iterdir())


@pytest.mark.parametrize(
    ("settings", "days_later", "calls"),
    [
        ({}, 0, 20),
        ({"refresh": False}, 6, 0),
        ({"refresh": False}, 8, 20),
        ({"refresh": True}, 0, 20),
    ],
)
def test_when_the_pages_of_a_finished_read_are_reused(start, clock, settings, days_later, calls):
    platform = start()
    read(platform.url, clock=clock)
    clock.sleep(days_later * DAY)
    assert outcome(read(platform.url, clock=clock, **settings)) == ("confirmed", 125, 0)
    assert len(platform.ledger) == 20 + calls


def test_refresh_and_clearing_drop_an_unfinished_read(start, clock):
    for clear in (True, False):
        platform = start(limits={"day": 20})
        paused = read(platform.url, clock=clock)
        platform.limits.clear()
        clock.sleep(1)
        if clear:
            paused.clear_cache()
        read(platform.url, clock=clock, refresh=None if clear else True)
        assert len(platform.ledger) == 12 + 20


@pytest.mark.parametrize(
    "account",
    [
        lambda name: {"headers": {"X-Api-Key": name}},
        lambda name: {"params": {"key": name}},
        lambda name: {"auth": name},
        lambda name: {"auth": ("user", name)},
        lambda name: {"auth": "shared", "account": name},
    ],
)
def test_two_accounts_share_nothing(start, clock, account):
    platform = start()
    for name, calls in (("first", 20), ("second", 40), ("first", 40)):
        read(OData(platform.url, **account(name)), clock=clock, refresh=False)
        assert len(platform.ledger) == calls


def test_a_named_account_keeps_its_pages_under_a_new_token(start, clock):
    platform = start()
    for token in ("monday", "tuesday"):
        read(OData(platform.url, auth=token, account="books"), clock=clock, refresh=False)
    assert len(platform.ledger) == 20


def test_the_cache_is_private_and_holds_no_secret_or_needless_column(start, clock, tmp_path):
    platform = start()
    platform.options = {"$select": "ignored"}
    url = platform.url.replace("://", "://user:hunter2-password@") + "?key=query-secret"
    connection = OData(url, {"Cookie": "cookie-secret"}, limits={"day": 999})
    analysis = read(connection, clock=clock, cache_dir=tmp_path / "pages")
    analysis.save(tmp_path / "analysis.json")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    written = b"".join(path.read_bytes() for path in files) + analysis.export("ndjson").encode()
    assert b"invoice_id" in written
    assert not any(text in written for text in (b"hunter2", b"-secret", b"row-value"))
    assert not any(
        path.stat().st_mode & 0o077 for path in [*tmp_path.glob("pages*/*"), tmp_path / "pages"]
    )


def cache_file(folder):
    (path,) = folder.glob("*.sqlite")
    return path


def test_a_changed_or_damaged_cache_only_costs_calls(start, clock, tmp_path):
    platform = start()
    settings = {"clock": clock, "cache_dir": tmp_path, "refresh": False}
    read(platform.url, **settings)
    with closing(sqlite3.connect(cache_file(tmp_path))) as database, database:
        pickled = b"cos\nsystem\n(S'exit 1'\ntR."
        database.execute("UPDATE responses SET value = ? WHERE rowid % 3 = 0", (pickled,))
    assert outcome(read(platform.url, **settings)) == ("confirmed", 125, 0)
    cache_file(tmp_path).write_bytes(b"no database" * 1000)
    analysis = read(platform.url, **settings)
    assert outcome(analysis) == ("confirmed", 125, 0)
    assert "damaged" in analysis.export("ndjson")


def test_a_locked_cache_does_not_hold_up_a_read(start, clock, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_BUSY_MILLISECONDS", 10)
    platform = start()
    read(platform.url, clock=clock, cache_dir=tmp_path)
    with closing(sqlite3.connect(cache_file(tmp_path))) as database:
        database.execute("BEGIN EXCLUSIVE")
        analysis = read(platform.url, clock=clock, cache_dir=tmp_path)
    assert outcome(analysis) == ("confirmed", 125, 0)
    assert [table.pages_in_cache for table in analysis.report.tables] == [0, 0]
    assert "locked" in analysis.export("ndjson")
