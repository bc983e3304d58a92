"""A rate-limited OData platform on this machine, to try relnb without an account."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import urlencode

from relnb.demo.company import DIVISIONS, REFUSED, books
from relnb.demo.loopback import Asked, Loopback, Response
from relnb.demo.store import BadRequest, DemoTable, Row, Store, metadata
from relnb.model.plan import NO_PARTITION
from relnb.sources.session import Clock
from relnb.sources.web.address import PARTITION
from relnb.sources.web.limits import SPANS
from relnb.sources.web.odata import OData

Tables = Mapping[str, DemoTable]
Support = Literal["honoured", "ignored", "refused"]


@dataclass(frozen=True)
class Call:
    """One line of the platform's ledger."""

    at: float
    partition: str
    table: str
    """`$metadata`, a table, or `table/$count`."""
    options: dict[str, str]
    status: int
    rows: int


class Platform(Loopback):
    """A running platform. Its attributes can be changed while it runs."""

    def __init__(
        self,
        tables: Mapping[str, Tables],
        limits: Mapping[str, int],
        refused: Sequence[str],
        clock: Clock,
        page_rows: int,
        groups: bool,
    ) -> None:
        self.limits = dict(limits)
        self.refused = set(refused)
        self.page_rows = page_rows
        self.ledger: list[Call] = []
        self.next_links = True
        """Without them, answers are capped silently at `page_rows`."""
        self.reports_limits = True
        self.options: dict[str, Support] = {}
        """How a query option such as `$filter` or `$apply` is treated; honoured unless named."""
        self.interfere: Callable[[Asked], Response | None] = lambda asked: None
        """Sees each call within the limits first, and may answer it, to stage a fault."""
        self._clock = clock
        self._stores = {partition: Store(own) for partition, own in tables.items()}
        self._tables = next(iter(tables.values()))
        self._metadata = metadata(self._tables, groups=groups).encode()
        self._used: Counter[tuple[str, str, int]] = Counter()
        self._lock = threading.RLock()
        super().__init__(self._answer)
        self.partitions = tuple(filter(None, tables))
        self.url = f"{self.origin}/odata" + (f"/{PARTITION}" if self.partitions else "")

    def connect(self, **arguments: Any) -> OData:
        """A connection to this platform. The arguments are those of `relnb.OData`."""
        return OData(self.url, partitions=self.partitions, **arguments)

    def insert(self, table: str, *rows: Row, partition: str = NO_PARTITION) -> None:
        with self._lock:
            self._stores[partition].insert(table, rows)

    def delete(self, table: str, condition: str, partition: str = NO_PARTITION) -> None:
        """Delete the rows that pass an OData filter, such as `id le 5`."""
        with self._lock:
            self._stores[partition].delete(table, condition)

    def use(self, calls: int, partition: str = NO_PARTITION) -> None:
        """Let someone else make calls."""
        with self._lock:
            for span in self.limits:
                self._used[self._window(partition, span)] += calls

    def close(self) -> None:
        super().close()
        with self._lock:
            for store in self._stores.values():
                store.close()

    def _window(self, partition: str, span: str) -> tuple[str, str, int]:
        return partition, span, int(self._clock.time() // SPANS[span])

    def _answer(self, asked: Asked) -> Response:
        partition, table = NO_PARTITION, asked.path.removeprefix("/odata/")
        if self.partitions:
            partition, _, table = table.partition("/")
        if partition not in self._stores:
            return _error(404, "There is no such division.")
        now = self._clock.time()
        with self._lock:
            self.use(1, partition)
            response = self._throttle(partition) or self.interfere(asked)
            response = response or self._serve(asked, partition, table)
            rows = len(response.body.get("value", ())) if isinstance(response.body, dict) else 0
            self.ledger.append(Call(now, partition, table, asked.options, response.status, rows))
            return replace(response, headers={**self._limit_headers(partition), **response.headers})

    def _left(self, partition: str) -> dict[str, tuple[int, int]]:
        """For each limit, the calls that remain and the seconds until it is reset."""
        now = self._clock.time()
        return {
            span: (
                limit - self._used[self._window(partition, span)],
                math.ceil(SPANS[span] - now % SPANS[span]),
            )
            for span, limit in self.limits.items()
        }

    def _throttle(self, partition: str) -> Response | None:
        waits = [reset for remaining, reset in self._left(partition).values() if remaining < 0]
        if not waits:
            return None
        return replace(_error(429, "Too many calls."), headers={"Retry-After": max(waits)})

    def _limit_headers(self, partition: str) -> dict[str, object]:
        if not self.reports_limits or not self.limits:
            return {}
        left = self._left(partition).items()
        policies = (f'"{span}";q={limit};w={SPANS[span]}' for span, limit in self.limits.items())
        states = (f'"{span}";r={max(remaining, 0)};t={reset}' for span, (remaining, reset) in left)
        return {"RateLimit-Policy": ", ".join(policies), "RateLimit": ", ".join(states)}

    def _serve(self, asked: Asked, partition: str, resource: str) -> Response:
        if resource == "$metadata":
            return Response(self._metadata, headers={"Content-Type": "application/xml"})
        table, store = resource.removesuffix("/$count"), self._stores[partition]
        if table not in self._tables:
            return _error(404, "There is no such table.")
        if table in self.refused:
            return _error(403, f"This account has no right to read {table}.")
        if any(self.options.get(name) == "refused" for name in asked.options):
            return _error(501, "The query is not implemented.")
        options = {
            n: value
            for n, value in asked.options.items()
            if n not in self.options or self.options[n] == "honoured"
        }
        try:
            if resource != table:
                count = str(store.count(table, options)).encode()
                return Response(count, headers={"Content-Type": "text/plain"})
            return Response(self._page(asked, store, table, options))
        except (BadRequest, ValueError) as error:
            return _error(400, str(error))

    def _page(self, asked: Asked, store: Store, table: str, options: dict[str, str]) -> Row:
        given = int(options.get("$skiptoken", 0))
        wanted = min(int(options.get("$top", 2**31)) - given, self.page_rows + 1)
        rows = store.rows(table, options, int(options.get("$skip", 0)) + given, wanted)
        page: Row = {"value": rows[: self.page_rows]}
        if options.get("$count") == "true":
            page["@odata.count"] = store.count(table, options)
        if len(rows) > self.page_rows and self.next_links:
            query = urlencode({**asked.options, "$skiptoken": given + self.page_rows}, safe="$,")
            page["@odata.nextLink"] = f"{self.origin}{asked.path}?{query}"
        return page


def platform(
    tables: Tables | None = None,
    *,
    partitions: Sequence[str] | None = None,
    limits: Mapping[str, int] | None = None,
    refused: Sequence[str] | None = None,
    clock: Clock = time,
    page_rows: int = 100,
    groups: bool = False,
) -> Platform:
    """Start a platform. It runs until it is closed, or Python ends.

    Without arguments it holds the books of two divisions, with a refused table and planted faults.

    Args:
        tables: Your own tables instead. Each partition starts with a copy.
        partitions: Their names. Your own tables have none unless given.
        limits: Calls per `second`, `minute`, `hour` or `day`, for each partition.
        refused: Tables that are answered with 403.
        clock: Give the analysis the same one, to try a read of days in a moment.
        page_rows: The rows in a page.
        groups: Whether `$metadata` announces grouping.
    """
    if partitions is None:
        partitions = () if tables else DIVISIONS
    if refused is None:
        refused = () if tables else REFUSED
    contents = {name: tables or books(name) for name in partitions or [NO_PARTITION]}
    limits = {"minute": 300, "day": 5000} if limits is None else limits
    return Platform(contents, limits, refused, clock, page_rows, groups)


def _error(status: int, message: str) -> Response:
    return Response({"error": {"code": str(status), "message": message}}, status)
