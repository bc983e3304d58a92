"""A stand-in for a Salesforce organisation, after its REST and SOQL documentation."""

import re
import sqlite3
import string
import threading
import time
from email.utils import formatdate

import relnb
from relnb.demo.loopback import Loopback, Response

PREFIXES = {"Account": "001", "Contact": "003", "User": "005", "Lead": "00Q", "Task": "00T"}
TOKEN = "session-secret"
DAY = 86400
_BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase
_QUERY = re.compile(r"SELECT (.+?) FROM (\w+)(?: WHERE (.+?))?( (?:GROUP|ORDER|LIMIT) .*)?", re.I)


def record_id(name, number):
    """The 18 characters of an object's nth record. Their first 15 are its short id."""
    digits = "".join(_BASE62[number // 62**place % 62] for place in reversed(range(9)))
    short = PREFIXES.get(name, "a01") + "Dn0" + digits
    flags = ["".join("01"[c.isupper()] for c in short[at : at + 5])[::-1] for at in (0, 5, 10)]
    return short + "".join((string.ascii_uppercase + "012345")[int(f, 2)] for f in flags)


def records(name, count, **columns):
    """Records 1 to `count`. Each column is a function of the record's number."""
    return [
        {"Id": record_id(name, n), **{column: value(n) for column, value in columns.items()}}
        for n in range(1, count + 1)
    ]


class Org(Loopback):
    """`lookups` maps `Object.Field` to its targets. Each object needs at least one record."""

    def __init__(self, objects, lookups=None, *, clock=time, limit=15_000, page_rows=2000):
        self.clock, self.limit, self.page_rows = clock, limit, page_rows
        self.lookups = lookups or {}
        self.used, self.lag, self.views_all = 0, 0, True
        self.hidden, self.unqueryable, self.ledger = set(), set(), []
        self.locators = {}
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.create_function("is_hidden", 1, lambda id: id in self.hidden)
        self._first = {name: {**rows[0], "IsDeleted": False} for name, rows in objects.items()}
        for name, rows in objects.items():
            columns = list(self._first[name])
            self.change(f'CREATE TABLE "{name}" ({", ".join(columns)})')
            values = ([{"IsDeleted": False, **row}[c] for c in columns] for row in rows)
            marks = ", ".join("?" * len(columns))
            self._database.executemany(f'INSERT INTO "{name}" VALUES ({marks})', values)
        super().__init__(self._answer)

    def connect(self, **arguments):
        return relnb.Salesforce(self.origin, auth=TOKEN, **arguments)

    def change(self, sql, *values):
        self._database.execute(sql, values)

    def close(self):
        super().close()
        self._database.close()

    def queries(self, containing=""):
        return [query for query, _ in self.ledger if containing in query]

    def _answer(self, asked):
        with self._lock:
            self.used += 1
            response = self._serve(asked)
        rows = len(response.body.get("records", ())) if isinstance(response.body, dict) else 0
        self.ledger.append((asked.options.get("q", asked.path), rows))
        headers = {"Date": formatdate(self.clock.time(), usegmt=True)}
        if response.status < 400:
            headers["Sforce-Limit-Info"] = f"api-usage={max(self.used - self.lag, 0)}/{self.limit}"
        return Response(response.body, response.status, headers)

    def _serve(self, asked):
        if asked.headers.get("authorization") != f"Bearer {TOKEN}":
            return _error(401, "INVALID_SESSION_ID", "Session expired or invalid")
        if self.used > self.limit:
            return _error(403, "REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded.")
        if len(asked.target) + len(str(asked.headers)) > 16_384:
            return Response(b"", 414)
        match re.sub(r"/services/data/v\d+\.0/", "", asked.path).split("/"):
            case [""]:
                return Response({"query": f"{asked.path}query"})
            case ["sobjects"]:
                names = [*self._first, *self.unqueryable]
                return Response({"sobjects": list(map(self._listed, names))})
            case ["sobjects", name, "describe"]:
                return Response({"fields": [self._field(name, c) for c in self._first[name]]})
            case ["query", locator]:
                name, _, start = locator.partition("-")
                opened, rows = self.locators.get(name, (-2 * DAY, []))
                if self.clock.time() - opened >= 2 * DAY:
                    return _error(400, "INVALID_QUERY_LOCATOR", "invalid query locator")
                return self._page(name, rows, int(start))
            case ["query" | "queryAll" as resource]:
                return self._query(asked.options["q"], everything=resource == "queryAll")
        return _error(404, "NOT_FOUND", "The requested resource does not exist")

    def _listed(self, name):
        prefix = PREFIXES.get(name, "a01")
        return {"name": name, "queryable": name not in self.unqueryable, "keyPrefix": prefix}

    def _field(self, name, column):
        targets = self.lookups.get(f"{name}.{column}", [])
        kind = {bool: "boolean", int: "int"}.get(type(self._first[name][column]), "string")
        kind = "id" if column == "Id" else "reference" if targets else kind
        return {"name": column, "type": kind, "referenceTo": targets, "groupable": True}

    def _query(self, soql, *, everything):
        chosen, name, where, rest = _QUERY.fullmatch(soql).groups("")
        if name == "UserPermissionAccess":
            return self._page("", [{"PermissionsViewAllData": self.views_all}], 0)
        for listed in re.findall(r"Id IN \(([^)]*)\)", where):
            if not all(len(text) in (17, 20) for text in listed.split(",")):
                return _error(400, "INVALID_QUERY_FILTER_OPERATOR", f"{soql}\ninvalid ID field")
        conditions = ["NOT is_hidden(Id)", where or "1"]
        if not everything:
            conditions += [
                f"NOT {c}" for c in ("IsDeleted", "IsArchived") if c in self._first[name]
            ]
        where = " AND ".join(f"({condition})" for condition in conditions)
        where = where.replace("!= null", "IS NOT NULL").replace("\\'", "''")
        where = re.sub(r"\b(\d{4}-\d\d-\d\dT[\d:]+)Z", r"'\1.000+0000'", where)
        try:
            found = self._database.execute(f'SELECT {chosen} FROM "{name}" WHERE {where}{rest}')
        except sqlite3.Error:
            return _error(400, "MALFORMED_QUERY", f"{soql}\nERROR at Row:1:Column:8")
        if chosen == "count()":
            return Response({"totalSize": found.fetchone()[0], "done": True, "records": []})
        kind = {"attributes": {"type": "AggregateResult" if "GROUP BY" in rest else name}}
        columns = [column[0] for column in found.description]
        rows = [kind | dict(zip(columns, row, strict=True)) for row in found]
        if "GROUP BY" in rest and len(rows) > self.page_rows:
            return _error(400, "EXCEEDED_ID_LIMIT", "Aggregate query does not support queryMore()")
        locator = f"01g{len(self.ledger):012}AAA"
        self.locators[locator] = (self.clock.time(), rows)
        return self._page(locator, rows, 0)

    def _page(self, locator, rows, start):
        end = start + self.page_rows
        page = {"totalSize": len(rows), "done": end >= len(rows), "records": rows[start:end]}
        if not page["done"]:
            page["nextRecordsUrl"] = f"/services/data/v62.0/query/{locator}-{end}"
        return Response(page)


def _error(status, code, message):
    return Response([{"message": message, "errorCode": code}], status)
