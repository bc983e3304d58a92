"""Data and servers for the tests of the web connections."""

from collections import Counter
from urllib.parse import parse_qsl, urlencode

import relnb
from relnb.demo.loopback import Loopback, Response
from relnb.demo.store import DemoTable
from relnb.sources.connection import Request
from relnb.sources.session import Session

DAY = 86400
RELATION = {
    "table": "lines",
    "columns": ["invoice_id"],
    "ref_table": "invoices",
    "ref_columns": ["id"],
}
ENDPOINTS = {
    "single": {},
    "page": {"size": 50, "size_param": "per_page"},
    "offset": {"size": 50, "size_param": "limit"},
    "link": {},
    "url": {"next": "paging.next"},
    "cursor": {"next": "paging.after", "param": "cursor"},
    "header": {"next": "X-Next", "param": "cursor"},
}


def books(invoices=35, lines=125, orphans=()):
    """Invoices, and lines of which those with an id in `orphans` refer to none."""
    rows = [
        {
            "id": n,
            "invoice_id": 10**6 + n if n in orphans else n % invoices + 1,
            "memo": "row-value",
        }
        for n in range(1, lines + 1)
    ]
    return {
        "invoices": DemoTable([{"id": n, "memo": "row-value"} for n in range(1, invoices + 1)]),
        "lines": DemoTable(rows, refers={"invoice_id": "invoices"}),
    }


def read(source, schema=None, **settings):
    return relnb.check(source, schema, **{"declared_only": True, **settings})


def outcome(analysis):
    """The verdict, filled values and orphans of the only relation."""
    (result,) = analysis.report.relations
    return result.verdict, result.filled, result.orphans


def reason(analysis):
    return analysis.report.relations[0].reason


def attached(connection, clock, **settings):
    """A connection that is ready for requests, without an analysis."""
    session = Session(clock=clock)
    session.settings = session.settings.changed(**settings)
    connection.attach(session)
    connection.declare()
    connection.begin()
    return connection


def column(connection, table, name, **request):
    pages = connection.pages(Request(table=table, columns=(name,), **request))
    return [value for page in pages for value in page.frame[name]]


def page_calls(platform, table=None):
    """The ledger's successful calls for rows."""
    calls = (call for call in platform.ledger if "$" not in call.table and call.status == 200)
    return [call for call in calls if table in (None, call.table)]


def busiest(platform, seconds):
    """The most calls that one partition got in one window."""
    return max(Counter((call.partition, call.at // seconds) for call in platform.ledger).values())


class RestServer(Loopback):
    """Serves lists of rows in one paging style, capped silently at ten a page."""

    def __init__(self, tables, paging, *, total=False):
        self.rows = {name: list(getattr(table, "rows", table)) for name, table in tables.items()}
        self.paging, self.total = paging, total
        self.asked = []
        self.interfere = lambda asked: None
        super().__init__(self._answer)

    def schema(self, relations=(RELATION,), **endpoint):
        shared = {"paging": self.paging, **ENDPOINTS[self.paging], **endpoint}
        if self.total:
            shared["total"] = "paging.total"
        return {
            "connection": {"endpoint": shared},
            "tables": {name: {"key": ["id"]} for name in self.rows},
            "relations": list(relations),
        }

    def _answer(self, asked):
        self.asked.append(asked)
        return self.interfere(asked) or self.serve(asked)

    def serve(self, asked):
        rows, options = self.rows[asked.path.strip("/")], asked.options
        if "id" in options:
            rows = [row for row in rows if str(row["id"]) in options["id"].split(",")]
        if self.paging == "single":
            return Response(rows)
        start = int(options.get("offset", options.get("cursor", 0)))
        start += 10 * (int(options.get("page", 1)) - 1)
        paging, headers = {"total": len(rows)} if self.total else {}, {}
        if start + 10 < len(rows) and self.paging not in ("page", "offset"):
            url = f"{asked.path}?{urlencode({**options, 'cursor': start + 10})}"
            paging |= {"next": url, "after": str(start + 10)}
            headers = {"Link": f'<{self.origin}{url}>; rel="next"', "X-Next": start + 10}
        return Response({"data": rows[start : start + 10], "paging": paging}, headers=headers)


class TokenServer(Loopback):
    """Gives tokens that last 100 seconds, and takes each refresh token once."""

    def __init__(self, clock):
        self.clock, self.grants, self.expiry = clock, [], {}
        super().__init__(self.answer)

    def answer(self, asked):
        form, number = dict(parse_qsl(asked.body.decode())), len(self.grants)
        if form.get("client_secret") != "client-secret":
            return Response({"error": "invalid_client", "error_description": str(form)}, 401)
        if form.get("refresh_token", f"refresh-{number}") != f"refresh-{number}":
            return Response({"error": "invalid_grant"}, 400)
        self.grants.append(form["grant_type"])
        self.expiry[f"Bearer access-{number}"] = self.clock.time() + 100
        tokens = {"access_token": f"access-{number}", "expires_in": "100"}
        if "refresh_token" in form:
            tokens["refresh_token"] = f"refresh-{number + 1}"
        return Response(tokens)

    def accepts(self, asked):
        return self.expiry.get(asked.headers.get("authorization"), 0) > self.clock.time()
