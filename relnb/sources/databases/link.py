"""One open connection to a database, whatever its driver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

import polars as pl

from relnb.errors import TableError
from relnb.sources.cells import column_of

PAGE_ROWS = 100_000
Row = Sequence[Any]


class Link(ABC):
    """Runs one statement at a time, and raises the driver's own errors."""

    @abstractmethod
    def run(self, sql: str) -> None:
        """Run a statement that answers nothing."""

    @abstractmethod
    def rows(self, sql: str) -> list[Row]:
        """Fetch a short answer."""

    @abstractmethod
    def frames(
        self, sql: str, parameters: Sequence[object] = (), size: int = PAGE_ROWS
    ) -> Iterator[pl.DataFrame]:
        """Stream an answer; an empty one is one frame without rows."""

    @abstractmethod
    def interrupt(self) -> None:
        """Cancel the running statement, from another thread."""

    @abstractmethod
    def close(self) -> None:
        """Give up the transaction and the connection."""


class CursorLink(Link):
    """A connection of `sqlite3` or `duckdb`, which both take `?` and can be interrupted."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def run(self, sql: str) -> None:
        self.connection.execute(sql)

    def rows(self, sql: str) -> list[Row]:
        return list(self.connection.execute(sql).fetchall())

    def frames(
        self, sql: str, parameters: Sequence[object] = (), size: int = PAGE_ROWS
    ) -> Iterator[pl.DataFrame]:
        with closing(self.connection.execute(sql, parameters)) as cursor:
            names = [column[0] for column in cursor.description]
            yield from frames_of_rows(names, lambda: cursor.fetchmany(size))

    def interrupt(self) -> None:
        self.connection.interrupt()

    def close(self) -> None:
        self.connection.close()


def frame_of_rows(rows: Sequence[Row], width: int) -> pl.DataFrame:
    """A frame whose columns are named by position."""
    return pl.DataFrame([column_of(str(at), [row[at] for row in rows]) for at in range(width)])


def frames_of_rows(
    names: Sequence[str], fetch: Callable[[], Sequence[Row]]
) -> Iterator[pl.DataFrame]:
    """Turn batches of Python rows into frames, until a batch is empty."""
    _refuse_repeats(names)
    rows = fetch()
    while True:
        frame = frame_of_rows(rows, len(names))
        frame.columns = list(names)
        yield frame
        if not (rows and (rows := fetch())):
            return


def frames_of_batches(batches: Any) -> Iterator[pl.DataFrame]:
    """Turn the batches of an Arrow reader into frames."""
    _refuse_repeats(batches.schema.names)
    batch = None
    for batch in batches:
        yield pl.DataFrame(batch)
    if batch is None:
        yield pl.DataFrame(batches.schema.empty_table())


def _refuse_repeats(names: Sequence[str]) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise TableError(f"The query has two columns named {repeated[0]!r}. Rename one with AS.")
