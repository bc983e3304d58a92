"""Exact Online: OData version 2 with divisions, Bulk and Sync tables, and a limit on errors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from getpass import getpass
from typing import Any, Literal, Self

import httpx
import polars as pl

from relnb.errors import SettingError, SourceError, TableError
from relnb.model.declarations import Schema, Table
from relnb.model.plan import NO_PARTITION
from relnb.sources.connection import Access
from relnb.sources.session import timestamp
from relnb.sources.web.address import PARTITION, Address, escape
from relnb.sources.web.auth import Auth
from relnb.sources.web.edm import EntitySet, EntityType, Model, Property
from relnb.sources.web.fetch import Fetcher, Refused
from relnb.sources.web.limits import HOUR
from relnb.sources.web.odata import OData
from relnb.sources.web.odata_query import ODataQuery, read_page
from relnb.sources.web.platform import Layout
from relnb.sources.web.question import Question
from relnb.sources.web.tally import Tally
from relnb.sources.web.values import whole_number
from relnb.sources.web.vendors.exact_sign_in import ExactTokens
from relnb.sources.web.vendors.exact_tables import TABLES, ExactTable, relations
from relnb.sources.web.walk import MAX_EMPTY_PAGES, Answer, Cursor

MAX_ERRORS = 7
"""In an hour, for one table of one division. Exact blocks the app at more than ten."""
_ERRORS = {400, 401, 403, 404}
_VERSION, _LINE = "Timestamp", "LineNumber"


@dataclass(frozen=True)
class _Endpoint:
    table: ExactTable
    form: Literal["", "Bulk", "Sync"]
    path: str


class _CarefulFetcher(Fetcher):
    """Stops asking for a table before its error answers get the app blocked."""

    def _before(self, request: httpx.Request) -> None:
        errors, now = self._errors(request), self._session().clock.time()
        if errors.since(now - HOUR) >= MAX_ERRORS:
            raise TableError(
                f"It gave {MAX_ERRORS} error answers within an hour, and Exact Online blocks an "
                f"app at more than ten. Read again after {timestamp(errors.latest(1) + HOUR + 1)}."
            )
        super()._before(request)

    def _after(self, response: httpx.Response) -> None:
        super()._after(response)
        if response.status_code in _ERRORS:
            self._errors(response.request).add(self._session().clock.time())

    def _errors(self, request: httpx.Request) -> Tally:
        return self.error_tally(request.url.path.lower().removesuffix("/$count"))

    error_tally: Callable[[str], Tally]


class ExactOnline(OData):
    """The divisions of an Exact Online account, with the relations of its main tables."""

    kind = "exact"
    fetcher_type = _CarefulFetcher
    fetcher: _CarefulFetcher
    options_known = True

    def __init__(
        self,
        url: str = "https://start.exactonline.nl",
        headers: Mapping[str, str] | None = None,
        auth: Auth | None = None,
        *,
        client_id: str | None = None,
        client_secret: str | None = None,
        refresh_token: str | None = None,
        **options: Any,
    ) -> None:
        """Connect without making a call. The other arguments are those of `OData`.

        Args:
            url: The site of the account's country.
            client_id: Of your app, with its `client_secret`. Call `sign_in` once.
            refresh_token: In place of `sign_in`, one that nothing else uses.
        """
        origin = Address(url, {}).origin
        if client_id:
            name = options.get("account")
            auth = ExactTokens(origin, client_id, client_secret, refresh_token, name)
        elif auth is None and not headers:
            raise SettingError("Exact Online needs the client_id and client_secret of your app.")
        super().__init__(f"{origin}/api/v1/{PARTITION}", headers, auth, **options)
        self._added: dict[str, ExactTable] = {}
        self._error_tallies: dict[str, Tally] = {}
        self.fetcher.error_tally = self._error_tally

    def sign_in(self, redirect_uri: str, visit: Callable[[str], str] | None = None) -> Self:
        """Lead the user through the first sign-in, and keep it for later days and processes.

        Args:
            redirect_uri: As registered for the app. Nothing needs to answer there.
            visit: Takes the login page's address and returns where it led; by default, it asks.
        """
        if not isinstance(self._auth, ExactTokens):
            raise SettingError("To sign in, give the client_id and client_secret of your app.")
        self._auth.clock = self.session.clock
        self._auth.sign_in(redirect_uri, visit or _ask_user)
        for name in ("_account", "cache", "_current_division", "_divisions"):
            vars(self).pop(name, None)
        return self

    def use_schema(self, schema: Schema) -> None:
        """A name such as `project/Projects` in the schema file adds the table at that path."""
        keys = {name: entry.key for name, entry in schema.tables.items()}
        added = {
            name: ExactTable(name, key=next(iter(keys.get(name, ())), "ID"))
            for name in schema.mentioned_tables
            if "/" in name
        }
        if added != self._added:
            self._added = added
            for name in ("endpoints", "model", "sets", "layout"):
                vars(self).pop(name, None)

    @cached_property
    def endpoints(self) -> dict[str, _Endpoint]:
        found = {}
        for name, table in (TABLES | self._added).items():
            found[name] = _Endpoint(table, "", table.path)
            if table.sync:
                found[f"{name}Sync"] = _Endpoint(table, "Sync", f"sync/{table.sync}")
            if table.bulk:
                found[f"{name}Bulk"] = _Endpoint(table, "Bulk", f"bulk/{table.bulk}")
        return found

    @cached_property
    def model(self) -> Model:
        """What relnb ships. Each service has a `$metadata` of its own, which would cost a call."""
        sets = {}
        for name, endpoint in self.endpoints.items():
            key, properties = (endpoint.table.key,), _properties(endpoint.table)
            # Exact pages by its own links, and an option that it refuses counts as an error.
            lacks = {"orderby", "skip", "count"} | ({"filter"} if endpoint.form else set())
            sets[name] = EntitySet(name, EntityType(name, (), key, properties), lacks=lacks)
        return Model(2, {}, sets, 0)

    def describe(self) -> Layout:
        declared = super().describe().declarations
        tables = {}
        for name, table in declared.tables.items():
            # A Sync table that mixes headers and lines has more pages than the Bulk table.
            forms = ("Bulk", "Sync") if self.endpoints[name].table.part else ("Sync", "Bulk")
            cheaper = tuple(name + form for form in forms if name + form in self.endpoints)
            # Only the columns of the relations are shipped, so any other may be named.
            tables[name] = replace(table, columns=(), equivalents=cheaper)
        return Layout(replace(declared, tables=tables, relations=tuple(relations())))

    def partitions(self) -> tuple[str, ...]:
        return self._partitions or self._divisions

    def default_partitions(self) -> tuple[str, ...]:
        return self._partitions or (self._current_division,)

    def table_url(self, table: str, partition: str) -> str:
        return f"{self.address.of(partition)}/{escape(self.endpoints[table].path)}"

    def query_for(self, question: Question) -> ODataQuery:
        is_sync = self.endpoints[question.table.name].form == "Sync"
        return (_SyncQuery if is_sync else _ExactQuery)(self, question)

    def abilities(self, table: Table) -> Access:
        if self.endpoints[table.name].form:
            return Access(page_rows=1000)
        return replace(super().abilities(table), counting_calls=1, page_rows=60)

    def batch_size(self, question: Question) -> int:
        return 0 if self.endpoints[question.table.name].form else super().batch_size(question)

    @cached_property
    def _current_division(self) -> str:
        url = f"{self.address.origin}/api/v1/current/Me"
        return self._numbers(url, "CurrentDivision", NO_PARTITION)[0]

    @cached_property
    def _divisions(self) -> tuple[str, ...]:
        current = self._current_division
        url = f"{self.address.of(current)}/system/Divisions"
        try:
            return tuple(dict.fromkeys([*self._numbers(url, "Code", current), current]))
        except SourceError:  # The list takes a right of its own.
            return tuple(dict.fromkeys([current, *(self.session.settings.partitions or ())]))

    def _numbers(self, url: str, column: str, partition: str) -> list[str]:
        """The division numbers in one column of a table."""

        def fetch() -> list[str]:
            numbers: list[str] = []
            link = f"{url}?$select={column}"
            for _ in range(MAX_EMPTY_PAGES):
                rows, following, _, base = self.fetcher.get(link, partition, read_page, self.accept)
                numbers += (str(n) for row in rows if (n := whole_number(row.get(column))))
                if not following:
                    break
                link = self.address.follow(following, base)
            if not numbers:
                raise TableError("The answer names none.")
            return numbers

        try:
            return self.remembered(url, list[str], fetch)
        except TableError as error:
            raise SourceError(f"Exact Online does not tell the divisions. {error}") from None

    def _error_tally(self, path: str) -> Tally:
        now = self.session.clock.time()
        if path not in self._error_tallies:
            self._error_tallies[path] = Tally()
            self._error_tallies[path].share(self.tally_path("errors", path), now)
        self._error_tallies[path].catch_up(now)
        return self._error_tallies[path]


class _ExactQuery(ODataQuery):
    """Follows Exact's own links and nothing else."""

    def _suspect(self, refusal: Refused) -> str | None:
        return None

    def _rows_may_follow(self, cursor: Cursor, rows: int, total: int | None) -> bool:
        return False


class _SyncQuery(_ExactQuery):
    """Reads in the order of the row version, the only column that a Sync table filters on."""

    def __init__(self, service: ExactOnline, question: Question) -> None:
        self._part = service.endpoints[question.table.name].table.part
        extra = (_VERSION, _LINE) if self._part else (_VERSION,)
        own = replace(question.parts[0], columns=tuple(dict.fromkeys(question.columns + extra)))
        super().__init__(service, replace(question, parts=(own,)))
        self.key = (_VERSION, *self.key)

    def conditions(self) -> list[str]:
        return [f"{_VERSION} gt 1"]

    def fetch(self, cursor: Cursor) -> Answer:
        answer = super().fetch(cursor)
        if not self._part:
            return answer
        numbers = [whole_number(row.get(_LINE)) for row in answer.rows]
        if None in numbers:
            raise TableError(f"The Sync table gives no {_LINE} to tell headers from lines.")
        pairs = zip(answer.rows, numbers, strict=True)
        own = [row for row, number in pairs if (number == 0) == (self._part == "header")]
        return replace(answer, rows=own)

    def overlaps(self, following: Cursor, last: pl.DataFrame) -> Iterator[Cursor]:
        """The last row must come again: the versions start anew when a division is moved."""
        if version := whole_number(last[_VERSION][-1]):
            url = self._url([f"{_VERSION} gt {version - 1}L"])
            yield Cursor(url, url)


def _properties(table: ExactTable) -> dict[str, Property]:
    targets = table.stated | table.likely
    is_guid = {column: "." not in target for column, target in targets.items()}
    is_guid |= {"Code": False} | ({table.key: True} if table.key.endswith("ID") else {})
    return {name: Property("Edm.Guid" if guid else "Edm.String") for name, guid in is_guid.items()}


def _ask_user(login: str) -> str:
    print(f"Open this address in a browser, and sign in:\n\n{login}\n")
    # The answer holds a code, which must not stay behind in a notebook's output.
    return getpass("Then paste the address that the browser ends on: ")
