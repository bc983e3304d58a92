"""A bad answer gives a clear error, is never cached, and never passes for an empty table."""

import gzip
import itertools

import pytest

import relnb
from relnb.demo.loopback import Response
from relnb.sources.web import OData, fetch
from tests.sources.web.support import outcome, read, reason

LOGIN = Response(b"\n<!DOCTYPE html><html><body>Sign in</body></html>")
ROWS = [{"id": 1, "invoice_id": 1}, {"id": 2, "invoice_id": 1}]
TICKET = itertools.count()
BAD_PAGES = {
    "login page": lambda: LOGIN,
    "cut off, or is not JSON": lambda: Response(b'{"value": [{"id": 1},'),
    "or is not JSON": lambda: Response(b""),
    "is not JSON": lambda: Response(b"[" * 100_000),
    "was cut off": lambda: Response(iter([b'{"value": []}']), headers={"Content-Length": 99}),
    "no list of rows": lambda: Response({"error": {"message": "oops"}}),
    "holds no list": lambda: Response({"value": [1, 2]}),
    "leads back": lambda: Response({"value": ROWS[:1], "@odata.nextLink": "lines?next=1"}),
    "same page again": lambda: Response(
        {"value": ROWS, "@odata.nextLink": f"lines?n={next(TICKET)}"}
    ),
    "empty pages": lambda: Response({"value": [], "@odata.nextLink": f"lines?n={next(TICKET)}"}),
    "not a URL": lambda: Response({"value": ROWS, "@odata.nextLink": {"a": 1}}),
    "larger than": lambda: Response(itertools.repeat(b" " * 2**16)),
    "is larger": lambda: Response(
        gzip.compress(b" " * 2**22), headers={"Content-Encoding": "gzip"}
    ),
    "redirects more": lambda: Response(b"", 302, {"Location": "lines"}),
}


@pytest.mark.parametrize("message", BAD_PAGES)
def test_a_bad_page_fails_its_table_and_is_not_cached(start, clock, monkeypatch, message):
    monkeypatch.setattr(fetch, "MAX_BYTES", 2**20)
    platform = start()
    platform.interfere = lambda asked: (
        BAD_PAGES[message]() if asked.path.endswith("lines") else None
    )
    analysis = read(platform.url, clock=clock)
    assert (outcome(analysis)[0], analysis.report.exit_code()) == ("not_testable", 3)
    assert message in reason(analysis)
    platform.interfere = lambda asked: None
    assert outcome(read(platform.url, clock=clock, refresh=False)) == ("confirmed", 125, 0)


def test_an_answer_that_trickles_on_is_given_up(start, clock):
    platform = start()
    endless = Response(itertools.repeat(b" "))
    platform.interfere = lambda asked: endless if asked.path.endswith("lines") else None
    analysis = relnb.Analysis(platform.url, clock=clock, declared_only=True)
    analysis.count_rows()
    analysis.configure(timeout=0.3)
    assert "time limit" in reason(analysis.read())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (LOGIN.body, "login page"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        (b"<Edmx><DataServices>", "cut off"),
        (b'{"value": []}', "not XML"),
        (b"<feed/>", "not an OData"),
    ],
)
def test_bad_metadata_is_refused_and_not_cached(start, clock, body, message):
    platform = start()
    platform.interfere = lambda asked: Response(body)
    with pytest.raises(relnb.SourceError, match=message):
        relnb.Analysis(platform.url, refresh=False)
    platform.interfere = lambda asked: None
    assert outcome(read(platform.url, clock=clock, refresh=False))[0] == "confirmed"


def test_a_server_that_is_not_there_fails_at_once(start):
    platform = start()
    platform.close()
    with pytest.raises(relnb.SourceError, match="cannot be reached"):
        relnb.Analysis(platform.url)


@pytest.mark.parametrize(
    "url", ["", "ftp://127.0.0.1/", "http://", "http://me:secret@[", "http://127.0.0.1:x/"]
)
def test_an_address_that_is_none_is_refused_without_repeating_it(url):
    with pytest.raises(relnb.SourceError, match=r"looks like https://host/path\.$"):
        OData(url)
