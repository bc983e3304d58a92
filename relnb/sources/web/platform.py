"""What all web platforms share. A subclass says what the tables are, and how to ask for rows."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import httpx
import polars as pl

from relnb.errors import SettingError, SourceError, TableError, suggestion
from relnb.model.declarations import Columns, Declarations, Table
from relnb.model.page import Page
from relnb.model.plan import NO_PARTITION, Window
from relnb.sources.connection import Access, Connection, Request, Unsupported, describe_source
from relnb.sources.session import Session
from relnb.sources.web.address import PARTITION, Address, shown
from relnb.sources.web.allowance import Allowance, Limits, stated_limits
from relnb.sources.web.auth import Auth, account_of, as_httpx_auth, digest
from relnb.sources.web.cache import PageCache
from relnb.sources.web.fetch import Fetcher, Refused, Reply
from relnb.sources.web.habits import Habits, Lessons
from relnb.sources.web.look_up import LookUps
from relnb.sources.web.question import Part, Question, Values
from relnb.sources.web.walk import Query, Sheet, Walk


@dataclass(frozen=True)
class Layout:
    """What a platform declares, with the place of each list table."""

    declarations: Declarations
    lists: dict[str, tuple[str, Columns]] = field(default_factory=dict)
    """For each list table: the table whose rows hold it, and the lists that lead to it."""


class WebConnection(Connection):
    """Tables behind HTTP, read within the platform's allowance and through the page cache."""

    kind = "web"
    metered = True
    free_to_read = False
    fetcher_type = Fetcher

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        auth: Auth | None = None,
        *,
        params: Mapping[str, str] | None = None,
        partitions: Sequence[str | int] = (),
        limits: Limits | None = None,
        account: str | None = None,
    ) -> None:
        """Connect without making a call.

        Args:
            url: The service's address. `{partition}` in its path stands for each partition.
            headers: Sent with every call, and treated as secret.
            auth: A bearer token, `(user, password)`, `relnb.OAuth2` or any `httpx.Auth`.
            params: Query options sent with every call, and treated as secret.
            partitions: What `{partition}` stands for, such as divisions or companies.
            limits: Limits that the platform does not report, as `{"minute": 60, "day": 5000}`.
            account: A name for the account, so that its cached pages outlive a changed token.
        """
        self.address = Address(url, params or {})
        self.source = describe_source(self.kind, self.address.base)
        self.session = Session()
        self.habits = Habits()
        names = [partitions] if isinstance(partitions, str | int) else partitions
        self._partitions = tuple(dict.fromkeys(map(str, names)))
        if self._partitions and PARTITION not in self.address.base:
            raise SettingError(f"With partitions, the address needs {PARTITION} in its path.")
        self._headers = dict(headers or {})
        self._auth = as_httpx_auth(auth or self.address.user)
        self._account_name = account
        self._limits = stated_limits(limits or {})
        self._allowances: dict[str, Allowance] = {}
        self.needs: Mapping[str, Columns] = {}
        self._sizes: dict[tuple[str, str], int | None] = {}
        self._filled: dict[tuple[str, str], dict[Columns, int]] = {}
        self._counted: set[tuple[str, str]] = set()
        self._look_ups = LookUps(self)
        self.fetcher = self.fetcher_type(
            self.address, self._headers, self._auth, lambda: self.session, self.allowance
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.address.base!r})"

    @abstractmethod
    def describe(self) -> Layout:
        """Find out the tables and relations. This is called once."""

    @abstractmethod
    def query_for(self, question: Question) -> Query:
        """Put a question in the platform's terms, without a call."""

    def batch_size(self, question: Question) -> int:
        """How many of the question's values fit in one call; 0 where it cannot be filtered so."""
        return 0

    def can_hold(self, question: Question, value: Values) -> bool:
        """Whether a value is worth asking for. One that is not matches nothing."""
        return True

    def abilities(self, table: Table) -> Access:
        """What the platform is said to do for a table. `access` adds what it turned out to do."""
        return Access()

    def fetch_count(self, table: Table, partition: str, any_filled: Columns = ()) -> int | None:
        """Ask for the number of rows, or of those in which any of these columns is filled."""
        return None

    @cached_property
    def layout(self) -> Layout:
        return self.describe()

    @cached_property
    def cache(self) -> PageCache:
        return PageCache(self._account, lambda: self.session)

    def remembered[T](self, name: object, kind: Any, fetch: Callable[[], T]) -> T:
        """Fetch a value of type `kind` once per read, even where that spans several processes."""
        stored: T | None = self.cache.get(name, kind)
        if stored is not None:
            return stored
        value = fetch()
        self.cache.put_early(name, value)
        return value

    def document[T](self, url: str, accept: str, read: Callable[[bytes], T]) -> T:
        """Fetch the platform's description of itself. It is cached only once `read` takes it."""
        if (stored := self.cache.get(("document", self.address.base), bytes)) is not None:
            return read(stored)

        def checked(reply: Reply) -> T:
            reply.refuse_web_page()
            content = read(reply.body)
            self.cache.put_early(("document", self.address.base), reply.body)
            return content

        try:
            return self.fetcher.get(url, self.first_partition, checked, accept)
        except TableError as error:
            raise SourceError(f"{shown(url)} cannot be read. {error}") from None

    @property
    def first_partition(self) -> str:
        """Where calls go that are about the platform as a whole."""
        if PARTITION not in self.address.base:
            return NO_PARTITION
        offered = WebConnection.partitions(self)
        chosen = (name for name in self.session.settings.partitions or () if name in offered)
        return next(chosen, offered[0])

    def allowance(self, partition: str) -> Allowance:
        if partition not in self._allowances:
            allowance = Allowance(
                partition, self._limits, lambda: self.session, lambda: self.tally_path(partition)
            )
            # Another thread may be drawing the windows.
            self._allowances = {**self._allowances, partition: allowance}
        return self._allowances[partition]

    def tally_path(self, *name: str) -> Path:
        return self.cache.path.with_name(f"{digest(self._account, *name)}.calls")

    def declare(self) -> Declarations:
        return self.layout.declarations

    def partitions(self) -> tuple[str, ...]:
        if self._partitions or PARTITION not in self.address.base:
            return self._partitions
        if not (chosen := self.session.settings.partitions):
            raise SettingError(f"The address holds {PARTITION}. List them with partitions=[…].")
        return chosen

    def expect(self, needs: Mapping[str, Columns]) -> None:
        self.needs = dict(needs)

    def access(self, table: str, partition: str) -> Access:
        if table in self.layout.lists:
            return Access()
        said, habits = self.abilities(self._table(table)), self.habits
        counted = (table, partition) in self._counted or not habits.allows("count", table)
        page_rows = habits.page_rows(table, said.page_rows)
        batch = habits.batch(table, said.look_up_batch) if habits.allows("filter", table) else 0
        return Access(
            rows=self._sizes.get((table, partition)),
            counting_calls=0 if counted else said.counting_calls,
            page_rows=page_rows,
            look_up_batch=min(batch, page_rows or batch),
            groups=said.groups and habits.allows("group", table),
            filters_filled=said.filters_filled and habits.allows("filled", table),
            filled_rows=self._filled.get((table, partition), {}),
        )

    def count_rows(self, table: str, partition: str) -> None:
        if not self.access(table, partition).counting_calls:
            return
        try:
            size = self._count(table, partition)
        except TableError as error:
            if isinstance(error, Refused) and error.denied:
                raise
            size = None
        self._sizes[table, partition] = size
        self._counted.add((table, partition))
        self.habits.record("count", table, works=size is not None)

    def count_filled(self, table: str, partition: str, columns: Columns) -> None:
        rows = None
        with suppress(TableError):
            rows = self._count(table, partition, columns)
        if rows is None:
            self.habits.record("filled", table, works=False)
        else:
            self._filled.setdefault((table, partition), {})[columns] = rows

    def pages(self, request: Request) -> Iterator[Page]:
        question, part = self._question(request)
        if part and not question.is_plain:
            raise Unsupported("A list table can only be read whole.")
        if request.matching is not None:
            sheets = self._look_ups.sheets(question, request)
        else:
            sheets = (self._groups if request.grouped else self._rows)(question, request)
        for sheet, position in sheets:
            frame = sheet.frames[part]
            yield Page(
                frame if tuple(frame.columns) == request.columns else frame.select(request.columns),
                weights=sheet.frames[-1].to_series() if request.grouped else None,
                position=position,
                fetched_at=sheet.leaf.fetched_at,
                in_cache=sheet.in_cache,
                total_rows=None if part or question.match_columns else _total(sheet),
            )

    def begin(self) -> None:
        self.cache.begin()
        self.habits.lessons = self.cache.get("lessons", Lessons) or self.habits.lessons
        for allowance in self._allowances.values():
            allowance.begin()

    def end(self, *, finished: bool) -> None:
        self.cache.put("lessons", self.habits.lessons)
        self.cache.end(finished=finished)
        self.fetcher.close()
        if finished:
            self._counted.clear()
            self._filled.clear()

    def calls(self, partition: str | None = None) -> int:
        calls = self.fetcher.calls
        return sum(list(calls.values())) if partition is None else calls[partition]

    def windows(self) -> tuple[Window, ...]:
        return tuple(window for each in self._allowances.values() for window in each.windows())

    def clear_cache(self) -> None:
        self.cache.clear()

    def reproduction(self, request: Request) -> str | None:
        question, _ = self._question(request)
        if request.matching is not None:
            question = replace(question, match_values=(("…",) * len(question.match_columns),))
        return f"GET {unquote(self.query_for(question).url)}"

    @cached_property
    def _account(self) -> str:
        base = self.address.base
        if self._account_name:
            return digest(base, self._account_name)
        signed_in = account_of(self._auth, httpx.URL(self.address.of(NO_PARTITION)))
        return digest(base, sorted(self._headers.items()), self.address.params, signed_in)

    def _table(self, name: str) -> Table:
        tables = self.layout.declarations.tables
        if name not in tables:
            raise TableError(f"The platform has no table {name!r}.{suggestion(name, tables)}")
        return tables[name]

    def _count(self, table: str, partition: str, any_filled: Columns = ()) -> int | None:
        return self.remembered(
            ("count", table, partition, any_filled),
            int,
            lambda: self.fetch_count(self._table(table), partition, any_filled),
        )

    def _question(self, request: Request) -> tuple[Question, int]:
        """The question behind a request, and which of its parts is the requested table."""
        lists = self.layout.lists
        holder = lists[request.table][0] if request.table in lists else request.table
        question = Question(
            partition=request.partition,
            parts=(),
            match_columns=() if request.matching is None else tuple(request.matching.columns),
            any_filled=request.any_filled,
            grouped=request.grouped,
        )
        wanted = {holder: (), request.table: request.columns}
        if (
            question.is_plain
            and not request.live
            and self.needs.get(request.table) == request.columns
        ):
            # A table and its lists come in the same pages, which are paid for once.
            family = [holder, *(name for name in lists if lists[name][0] == holder)]
            wanted = {name: self.needs.get(name, ()) for name in family}
        table = self._table(holder)
        extra = (
            () if request.grouped else (*table.key, *question.match_columns, *request.any_filled)
        )
        own = tuple(dict.fromkeys([*wanted.pop(holder), *extra])) or table.columns[:1]
        nested = [Part(self._table(n), wanted[n], lists[n][1]) for n in wanted if wanted[n]]
        parts = (Part(table, own), *nested)
        place = next(n for n, part in enumerate(parts) if part.table.name == request.table)
        return replace(question, parts=parts), place

    def walk(
        self,
        question: Question,
        *,
        live: bool,
        last: Sheet | None = None,
        occasion: str | None = None,
    ) -> Iterator[Sheet]:
        """The pages of a question, after `last`."""
        name = question.name
        if live:
            name = occasion and (name, occasion, self.session.since)
        turn = self.allowance(question.partition).wait_for_turn
        walk = Walk(
            self.query_for(question),
            name,
            self.cache,
            self.session,
            turn,
        )
        for sheet in walk.sheets(last):
            self.habits.see(question, sheet)
            yield sheet

    def _rows(self, question: Question, request: Request) -> Iterator[tuple[Sheet, object]]:
        last = request.resume if isinstance(request.resume, Sheet) else None
        sheets = self.walk(question, live=request.live, last=last, occasion=request.occasion)
        for sheet in self._filled_only(question, sheets) if question.any_filled else sheets:
            if question.is_plain and (total := _total(sheet)) is not None:
                self._sizes[question.table.name, question.partition] = total
            yield sheet, sheet if sheet.leaf.following else None

    def _filled_only(self, question: Question, sheets: Iterator[Sheet]) -> Iterator[Sheet]:
        none_filled = pl.all_horizontal(pl.col(question.any_filled).is_null()).any()
        with self.habits.trying("filled", question.table.name):
            for sheet in sheets:
                if sheet.frames[0].select(none_filled).item():
                    raise Unsupported("The platform ignores a filter on filled values.")
                yield sheet

    def _groups(self, question: Question, request: Request) -> Iterator[tuple[Sheet, object]]:
        """Groups are whole only where their rows add up to the table's."""
        table, partition = question.table.name, question.partition
        last, rows = request.resume if isinstance(request.resume, tuple) else (None, 0)
        with self.habits.trying("group", table):
            self.count_rows(table, partition)
            if (size := self._sizes.get((table, partition))) is None:
                raise Unsupported("The platform gives no count to check its groups against.")
            for sheet in self.walk(question, live=request.live, last=last):
                rows += sheet.frames[-1].to_series().sum()
                if sheet.leaf.following is None and rows != size:
                    raise Unsupported("The platform's groups do not add up to the table's rows.")
                yield sheet, (sheet, rows) if sheet.leaf.following else None


def _total(sheet: Sheet) -> int | None:
    """The size of the whole answer, as it looks from this page."""
    leaf = sheet.leaf
    if leaf.following is None:
        return leaf.rows_through
    if leaf.total is None:
        return None
    return leaf.rows_through + max(leaf.total - leaf.following.offset, 0)
