"""Read the tables of one partition, and keep track of how far each has come."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from relnb.errors import RelnbError, TableError
from relnb.model.page import Page
from relnb.model.report import TableRead
from relnb.model.verdicts import judge_key
from relnb.model.wording import counted
from relnb.reading.at_source import count_at_source
from relnb.reading.look_up import look_up_values, once_each
from relnb.reading.paging import table_pages
from relnb.reading.read_ahead import read_ahead
from relnb.reading.relation_tests import Delivery, RelationTests
from relnb.reading.results import Results
from relnb.reading.scope import Scope
from relnb.reading.strategies import Planner, Sample, Task
from relnb.sources.connection import Connection, Request, StartOver, Unsupported
from relnb.sources.session import timestamp

FAILURES_IN_A_ROW = 5
_FRESH_STARTS = 3


class PartitionStopped(RelnbError):
    """So many tables failed in a row that the next would fail too."""


@dataclass
class _Feed:
    """One request under way, and the verifier's labels that its pages go to."""

    task: Task
    request: Request
    labels: tuple[str, ...]
    pages: int = 0
    rows: int = 0
    position: object = None
    keys_seen: set[tuple[object, ...]] = field(default_factory=set)


class PartitionReader:
    """Call `read` again after Stop or a pause, and it goes on where it was."""

    def __init__(
        self,
        connection: Connection,
        scope: Scope,
        results: Results,
        planner: Planner,
        *,
        keep_offenders: bool = False,
    ) -> None:
        self._connection, self._scope, self._results = connection, scope, results
        self._planner, self._partition = planner, planner.partition
        self._session = connection.session
        whole_counts = self._session.settings.stop_at_first is False
        relations = [
            relation
            for relation in scope.relations
            if not results.is_settled(self._partition, relation, whole_counts=whole_counts)
        ]
        counted_ids, self._counted_tables = set[str](), set[str]()
        if not keep_offenders:
            counted_ids, self._counted_tables = count_at_source(
                connection, scope, results, self._partition, relations
            )
        streamed = [relation for relation in relations if relation.id not in counted_ids]
        self.tests = RelationTests(
            connection, scope, results, planner, streamed, keep_offenders=keep_offenders
        )
        self._keys_wanted = {
            name
            for name in scope.needed
            if name in scope.keyed or (scope.tables[name].key and not planner.is_metered(name))
            if self._state(name).state != "complete" and name not in self._counted_tables
        }
        self._interrupted: _Feed | None = None
        self._charged: str | None = None
        self._calls_before = 0
        self._failures_in_a_row = 0
        self._fresh_starts: dict[str, int] = {}

    def read(self) -> None:
        try:
            self.tests.review()
            self._read_free_tables()
            self._count_metered_tables()
            while feed := self._next_metered_feed():
                self._run(feed, self._pages(feed))
            self._compare_alike()
        finally:
            self.tests.publish_open()
            self._mark_unneeded(self._scope.needed)

    def _is_needed(self, table: str) -> bool:
        tests = self.tests
        return bool(table in self._keys_wanted or tests.referring(table) or tests.referenced(table))

    def _tasks(self, table: str) -> list[Task]:
        return self._planner.tasks(table, self.tests.referring(table), self.tests.referenced(table))

    def _needed(self, *, metered: bool) -> list[str]:
        names = (n for n in self._scope.needed if self._planner.is_metered(n) == metered)
        return list(filter(self._is_needed, names))

    def _read_free_tables(self) -> None:
        order = self._scope.referenced_first(self._needed(metered=False))
        feeds = (f for n in order if self._is_needed(n) for f in self._feeds(self._tasks(n)[0]))
        with closing(read_ahead(feeds, self._pages, self._connection.parallel)) as streams:
            for feed, pages in streams:
                if self._is_needed(feed.task.table):
                    self._run(feed, pages)

    def _count_metered_tables(self) -> None:
        """Sizes decide the order and the strategies, so they come first."""
        for name in self._needed(metered=True):
            if self._is_needed(name) and self._planner.access(name).counting_calls:
                try:
                    with self._calls_charged_to(name):
                        self._connection.count_rows(name, self._partition)
                    self._failures_in_a_row = 0
                except TableError as error:
                    self._fail(name, error)
            self._update(name, expected_rows=self._planner.access(name).rows)

    def _next_metered_feed(self) -> _Feed | None:
        feed, self._interrupted = self._interrupted, None
        if feed and self._is_needed(feed.task.table):
            return feed
        order = self._scope.referenced_first(self._needed(metered=True))
        ready = [task for name in order if self._is_ready(task := self._tasks(name)[0])]
        cheapest = min(ready, key=lambda task: (not task.sized, task.calls), default=None)
        return self._feeds(cheapest)[0] if cheapest else None

    def _is_ready(self, task: Task) -> bool:
        return task.strategy != "look_up" or all(
            self.tests.label(relation) in self.tests.delivered for relation in task.relations
        )

    def _feeds(self, task: Task) -> list[_Feed]:
        name, tests = task.table, self.tests
        request = Request(
            table=task.through, columns=self._scope.columns(name), partition=self._partition
        )
        own = [tests.label(relation) for relation in task.relations if relation.table == name]
        if task.strategy == "look_up":
            key = self._scope.tables[name].key
            matching = look_up_values(name, key, [(r, tests.values(r)) for r in task.relations])
            return [_Feed(task, replace(request, matching=matching), (name,))]
        if task.strategy == "group":
            request = replace(request, columns=task.relations[0].columns, grouped=True)
            return [_Feed(task, request, (own[0],))]
        if task.strategy == "filled_only":
            columns = sorted({column for relation in task.relations for column in relation.columns})
            request = replace(request, any_filled=tuple(columns))
        labels = dict.fromkeys([tests.rows_label(name), *own])
        feeds = [_Feed(task, request, tuple(a for a in labels if a not in tests.delivered))]
        if name not in labels and tests.referenced(name):
            feeds.insert(0, _Feed(task, replace(request, unfiltered=True), (name,)))
        return feeds

    def _pages(self, feed: _Feed) -> Iterator[Page]:
        table, request = self._scope.tables[feed.task.table], feed.request
        if request.matching is not None and request.matching.is_empty():
            return
        for page in table_pages(self._connection, table, replace(request, resume=feed.position)):
            if request.matching is not None:
                page = once_each(page, table.key, feed.keys_seen)
            if request.grouped:
                absent = [c for c in self._scope.columns(table.name) if c not in request.columns]
                nulls = (pl.lit(None, pl.String).alias(column) for column in absent)
                page = replace(page, frame=page.frame.with_columns(nulls))
            yield page

    def _run(self, feed: _Feed, pages: Iterable[Page]) -> None:
        name = feed.task.table
        self._begin(feed)
        try:
            with self._calls_charged_to(name):
                whole = all(self._take(feed, page) for page in pages)
        except TableError as error:
            self._discard(feed)
            self._recover(feed, error)
        except BaseException:
            if feed.position is not None and self._planner.is_metered(name):
                self._interrupted = feed
            else:
                self._discard(feed)
            self._update(name, state="waiting")
            raise
        else:
            self._complete(feed) if whole else self._discard(feed)
        self._mark_unneeded({t for r in self._scope.by_table[name] for t in r.tables})

    def _begin(self, feed: _Feed) -> None:
        task = feed.task
        self._planner.under_way[task.table] = task.strategy
        if not feed.pages:
            self._note("table_started", task.table, "started", strategy=task.strategy)
        self._update(
            task.table,
            state="reading",
            reason=None,
            expected_rows=self._planner.access(task.table).rows,
            read_through=None if task.through == task.table else task.through,
        )

    def _take(self, feed: _Feed, page: Page) -> bool:
        """Test one page, and say whether to go on."""
        name, metered = feed.task.table, self._planner.is_metered(feed.task.table)
        self.tests.add(name, feed.labels, page)
        feed.pages += 1
        feed.rows += page.frame.height if page.weights is None else int(page.weights.sum())
        feed.position = page.position
        self._record(feed, page)
        if metered and page.position is None:
            return True  # The last page: finish the table, and judge on whole counts.
        if feed.task.page_limit and feed.pages >= feed.task.page_limit:
            raise Unsupported("there are more groups than it saves")
        self.tests.review_page(name)
        if metered and feed.task.strategy == "read" and name not in self._planner.samples:
            self._planner.samples[name] = _sample(feed.task, page)
            if self._is_needed(name) and self._tasks(name)[0].strategy != "read":
                self._note("plan", name, "the first page shows a cheaper way")
                return False
        return self._is_needed(name)

    def _record(self, feed: _Feed, page: Page) -> None:
        if feed.request.unfiltered:
            return  # Not even the number of hidden rows is the user's to see.
        name, before = feed.task.table, self._state(feed.task.table)
        fetched = timestamp(page.fetched_at or self._session.clock.time())
        first = feed.pages == 1
        self._update(
            name,
            rows=feed.rows,
            pages=feed.pages,
            pages_in_cache=page.in_cache + (0 if first else before.pages_in_cache),
            first_page_at=fetched if first else before.first_page_at,
            last_page_at=fetched,
        )
        self._note("page", name, f"page {feed.pages}", rows=page.frame.height)

    def _complete(self, feed: _Feed) -> None:
        task, name = feed.task, feed.task.table
        whole = task.strategy == "read"
        rows = feed.rows if whole else self._planner.access(name).rows or feed.rows
        reproduction = self._connection.reproduction(feed.request)
        self.tests.deliver(name, feed.labels, Delivery(task.strategy, rows, reproduction))
        self._failures_in_a_row = 0
        if not feed.request.unfiltered:
            self._keys_wanted.discard(name)
            self._update(name, rows=rows, expected_rows=rows, **self._key_test(name, whole=whole))
            self._note("table_complete", name, f"complete, {counted(rows, 'row')}", rows=rows)
        self._update(name, state="waiting" if self._is_needed(name) else "complete")
        self.tests.review(name)

    def _key_test(self, name: str, *, whole: bool) -> dict[str, Any]:
        if not whole:
            return {"key_verdict": "not_read"}
        counts = self.tests.verifier.key_counts(self.tests.rows_label(name))
        if not self._planner.is_metered(name):
            repeats = counts.key_repeats + counts.key_doubtful
            counts = replace(counts, key_repeats=repeats, key_doubtful=0)
        found = vars(counts) | {"key_verdict": judge_key(counts)}
        return {field: value for field, value in found.items() if field != "rows"}

    def _discard(self, feed: _Feed) -> None:
        if self._is_needed(feed.task.table):
            for label in feed.labels:
                self.tests.verifier.reset(label)
        self._update(feed.task.table, state="waiting")

    def _recover(self, feed: _Feed, error: TableError) -> None:
        task, name = feed.task, feed.task.table
        starts = self._fresh_starts.get(name, 0)
        if isinstance(error, StartOver) and starts < _FRESH_STARTS:
            self._fresh_starts[name] = starts + 1
            self._note("table_restarted", name, f"starting again: {error}")
        elif task.strategy != "read" or task.through != name:
            self._planner.refuse(task)
            self._note("plan", name, f"falling back to a plain read: {error}")
        else:
            self._fail(name, error)

    def _fail(self, name: str, error: TableError) -> None:
        self._keys_wanted.discard(name)
        self._update(name, state="failed", reason=str(error), key_verdict="not_read")
        self._note("table_failed", name, f"failed: {error}")
        self.tests.fail(name, str(error))
        self._failures_in_a_row += self._planner.is_metered(name)
        if self._failures_in_a_row >= FAILURES_IN_A_ROW:
            self._failures_in_a_row = 0
            raise PartitionStopped(
                f"{FAILURES_IN_A_ROW} tables failed in a row, so reading stopped. "
                f"The last answer: {error}"
            )

    def _mark_unneeded(self, names: Iterable[str]) -> None:
        for name in names:
            if self._state(name).state in ("waiting", "reading") and not self._is_needed(name):
                self._update(name, state="not_needed")

    def _compare_alike(self) -> None:
        for pair in self._scope.alike:
            names = pair.first, pair.second
            deliveries = [self.tests.delivered.get(name) for name in names]
            read_as = {self._state(name).read_through or name for name in names}
            widths = {len(self._scope.tables[name].key) for name in names}
            whole = all(delivery and delivery.strategy == "read" for delivery in deliveries)
            if whole and len(read_as) == 2 and len(widths) == 1 and 0 not in widths:
                likeness = self.tests.verifier.compare_keys(*names)
                self._results.set_likeness(self._partition, pair, likeness)

    @contextmanager
    def _calls_charged_to(self, name: str) -> Iterator[None]:
        self._calls_before = self._connection.calls(self._partition) - self._state(name).calls
        self._charged = name
        try:
            yield
        finally:
            self._update(name)
            self._charged = None

    def _state(self, name: str) -> TableRead:
        return self._results.read(self._partition, name)

    def _update(self, name: str, **changes: Any) -> None:
        if name in self._counted_tables and changes.get("state") != "failed":
            return  # The source's own count of the key stands.
        if name == self._charged:
            changes["calls"] = self._connection.calls(self._partition) - self._calls_before
        self._results.set_read(self._partition, name, replace(self._state(name), **changes))

    def _note(self, event: str, table: str, text: str, **details: object) -> None:
        where = f"{table} in {self._partition}" if self._partition else table
        self._session.note(
            event, f"{where}: {text}", table=table, partition=self._partition, **details
        )


def _sample(task: Task, page: Page) -> Sample:
    columns = {c for r in task.relations if r.table == task.table for c in r.columns}
    rows = page.frame.height
    filled = sum(rows - page.frame[column].null_count() for column in columns)
    return Sample(
        page_rows=max(1, rows),
        total_rows=page.total_rows,
        filled_share=min(1, filled / rows) if rows else 1,
    )
