"""A stand-in for Exact Online, after what its documentation and public clients say."""

import re
import uuid
from collections import Counter
from dataclasses import dataclass
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

import relnb
from relnb.demo.loopback import Loopback, Response

DAY = 86400
SECRET = "client-secret"
PATHS = {
    "crm/accounts": "Accounts",
    "crm/contacts": "Contacts",
    "salesinvoice/salesinvoices": "SalesInvoices",
    "salesinvoice/salesinvoicelines": "SalesInvoiceLines",
    "project/projects": "Projects",
}


def guid(table, number):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{table} {number}"))


def rows(table, size, **columns):
    """Rows 1 to `size`. Each column is a function of the row's number."""
    key = "InvoiceID" if table == "SalesInvoices" else "ID"
    return [
        {key: guid(table, n), **{column: value(n) for column, value in columns.items()}}
        for n in range(1, size + 1)
    ]


@dataclass
class Call:
    at: float
    division: str
    path: str
    options: dict
    status: int
    rows: int


class Site(Loopback):
    """`divisions` maps each division's number to its tables. The first is the current one."""

    def __init__(self, divisions, clock, *, day_limit=5000):
        self.divisions, self.clock, self.day_limit = divisions, clock, day_limit
        self.ledger, self.grants, self.token_errors = [], [], 0
        self.must_filter, self.forbidden = set(), set()
        self._versions = count(2)
        self._used = Counter()
        self._access, self._refresh, self._issued = None, "refresh-0", -DAY
        for tables in divisions.values():
            for row in (row for table in tables.values() for row in table):
                self.touch(row)
        super().__init__(self._answer)

    def connect(self, **arguments):
        return relnb.ExactOnline(self.origin, client_id="app", client_secret=SECRET, **arguments)

    def browser(self, login):
        """Where a user ends who signs in at this address."""
        told = dict(parse_qsl(urlsplit(login).query))
        assert (told["client_id"], told["response_type"]) == ("app", "code")
        return f"{told['redirect_uri']}?{urlencode({'code': 'one!code', 'state': told['state']})}"

    def touch(self, row):
        row["Timestamp"] = next(self._versions)

    def revoke(self):
        self._access = None

    def calls(self, containing=""):
        return [call for call in self.ledger if containing in call.path]

    def _answer(self, asked):
        now = self.clock.time()
        if asked.path == "/api/oauth2/token":
            return self._grant(dict(parse_qsl(asked.body.decode())), now)
        division, _, path = asked.path.removeprefix("/api/v1/").lower().partition("/")
        limits = {"X-RateLimit-Minutely": (60, 60), "X-RateLimit": (self.day_limit, DAY)}
        headers, spent = {}, False
        for name, (limit, seconds) in limits.items():
            if not spent:  # A spent minute hides the day's headers.
                self._used[division, name, now // seconds] += 1
                left = limit - self._used[division, name, now // seconds]
                reset, spent = int((now // seconds + 1) * seconds * 1000), left < 0
                told = {"Limit": limit, "Remaining": max(left, 0), "Reset": reset}
                headers |= {f"{name}-{part}": value for part, value in told.items()}
        response = Response(b"", 429) if spent else self._serve(asked, division, path)
        size = len(response.body["d"]["results"]) if "d" in _members(response) else 0
        self.ledger.append(Call(now, division, path, asked.options, response.status, size))
        return Response(response.body, response.status, headers)

    def _grant(self, form, now):
        by_code = form.get("code") == "one!code" and "redirect_uri" in form
        in_turn = form.get("refresh_token") == self._refresh and now >= self._issued + 570
        if form.get("client_secret") != SECRET or not (by_code or in_turn):
            self.token_errors += 1
            return Response({"error": "invalid_grant", "error_description": str(form)}, 400)
        self.grants.append(form["grant_type"])
        self._access, self._refresh = f"access-{len(self.grants)}", f"refresh-{len(self.grants)}"
        self._issued = now
        tokens = {"access_token": self._access, "refresh_token": self._refresh}
        return Response(tokens | {"expires_in": "600", "token_type": "bearer"})

    def _serve(self, asked, division, path):
        expired = self.clock.time() >= self._issued + 600
        if expired or asked.headers.get("authorization") != f"Bearer {self._access}":
            return Response(b"", 401)
        if "json" not in asked.headers["accept"] and not path.endswith("$count"):
            return Response(b"<feed/>")
        if path in self.forbidden or path.removesuffix("/$count") in self.forbidden:
            return _error(403, "Forbidden")
        if (division, path) == ("current", "me"):
            return Response({"d": {"results": [{"CurrentDivision": next(iter(self.divisions))}]}})
        if path == "system/divisions":
            return Response({"d": {"results": [{"Code": code} for code in self.divisions]}})
        form, name = re.fullmatch(r"(?:(bulk|sync)/)?(.+?)(?:/\$count)?", path).groups()
        tables, condition = self.divisions[int(division)], asked.options.get("$filter")
        table = tables.get(PATHS.get(name), [])
        if form and "$select" not in asked.options:
            return _error(400, "$select is mandatory")
        if asked.options.keys() & {"$skip", "$orderby"}:
            return _error(400, "The option is not supported")
        if form == "sync":
            if not (since := re.fullmatch(r"Timestamp gt (\d+)L?", condition or "")):
                return _error(400, "Only Timestamp is allowed as a filter")
            if name == "salesinvoice/salesinvoices":
                table = [row | {"ID": row["InvoiceID"], "LineNumber": 0} for row in table]
                table += [row | {"LineNumber": 1} for row in tables["SalesInvoiceLines"]]
            return self._page(asked, [r for r in table if r["Timestamp"] > int(since[1])], form)
        if not condition and PATHS.get(name) in self.must_filter:
            return _error(400, "Please add a $filter on one of the following fields: ID, Code")
        if condition:
            wanted = set(re.findall(r"(\w+) eq guid'([^']+)'", condition))
            columns, filled = {c for c, _ in wanted}, re.findall(r"(\w+) ne null", condition)
            table = [
                row
                for row in table
                if any((c, row[c]) in wanted for c in columns) or any(map(row.get, filled))
            ]
        counts = path.endswith("$count")
        return Response(str(len(table)).encode()) if counts else self._page(asked, table, form)

    def _page(self, asked, table, form):
        def place(row):
            return row["Timestamp"] if form == "sync" else row.get("ID", row.get("InvoiceID"))

        def order(value):  # SQL Server sorts a GUID from its last group to its first.
            return int(value) if form == "sync" else value.split("-")[::-1]

        table = sorted(table, key=lambda row: order(place(row)))
        if token := asked.options.get("$skiptoken"):
            after = order(token.removeprefix("guid").strip("'L"))
            table = [row for row in table if order(place(row)) > after]
        size = int(asked.options.get("$top", 1000 if form else 60))
        chosen = asked.options["$select"].split(",")
        page = {
            "results": [{"__metadata": {}} | {c: r.get(c) for c in chosen} for r in table[:size]]
        }
        if len(table) >= size and "$top" not in asked.options:
            last = place(table[size - 1])
            token = f"{last}L" if form == "sync" else f"guid'{last}'"
            query = urlencode(asked.options | {"$skiptoken": token}, safe="$,'")
            page["__next"] = f"{self.origin}{asked.path}?{query}"
        return Response({"d": page})


def _members(response):
    return response.body if isinstance(response.body, dict) else {}


def _error(status, text):
    return Response({"error": {"code": "", "message": {"lang": "", "value": text}}}, status)
