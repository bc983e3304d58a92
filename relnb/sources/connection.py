"""The interface between a source and the rest of relnb.

A connection says what it declares and yields pages. Everything else is optional.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from relnb.errors import TableError
from relnb.model.counts import Counts, KeyCounts
from relnb.model.declarations import Columns, Declarations, Relation, Schema, Table
from relnb.model.page import Page
from relnb.model.plan import NO_PARTITION, Window
from relnb.model.report import Source
from relnb.sources.session import Session


class Unsupported(TableError):
    """The source refuses or ignores a filter, a grouping or a count; a plain read may work."""


class StartOver(TableError):
    """The pages given so far cannot be continued without a gap. Discard them and ask again."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """Asks for the pages of a table."""

    table: str
    columns: Columns
    partition: str = NO_PARTITION
    resume: object = None
    """The `position` of the last page that was taken."""
    matching: pl.DataFrame | None = None
    """Only rows equal to a row of this frame. The connection splits it into batches that fit."""
    any_filled: Columns = ()
    """Only rows in which at least one of these columns is filled."""
    grouped: bool = False
    """Each combination of values once, with its number of rows as the weight."""
    live: bool = False
    """Ask the platform itself, past the page cache."""
    occasion: str | None = None
    """Names a live request that may outlast a pause. Asked again, it goes on where it was."""
    unfiltered: bool = False
    """Include the rows that a security filter hides, which still count as referenced rows."""


@dataclass(frozen=True, kw_only=True)
class Access:
    """What is known of a table's size, and which kinds of request it takes."""

    rows: int | None = None
    counting_calls: int = 0
    """What `count_rows` would cost; 0 where it is free, done or not possible."""
    page_rows: int | None = None
    look_up_batch: int = 0
    """How many keys one call can look up; 0 where the table takes no `matching`."""
    groups: bool = False
    filters_filled: bool = False
    filled_rows: Mapping[Columns, int] = field(default_factory=dict)
    """What `count_filled` found."""


@dataclass(frozen=True, kw_only=True)
class Absence:
    """Why some referenced keys have no row, as far as the platform tells."""

    deleted: int = 0
    maybe_hidden: int = 0


@dataclass(frozen=True, kw_only=True)
class Counted:
    """Counts that the source worked out itself, with the SQL that did it."""

    counts: Counts
    sql: str


def describe_source(kind: str, name: str, *identity: str) -> Source:
    """Name a connection. `identity` tells it from others where the name alone does not."""
    digest = hashlib.sha256("\0".join([kind, *(identity or [name])]).encode(errors="replace"))
    return Source(kind=kind, name=name, identity=digest.hexdigest()[:16])


class Connection(ABC):
    """A source of tables. A table that cannot be read raises `TableError`."""

    source: Source
    metered: bool = False
    """Calls are counted, and rows can change or be hidden while they are read."""
    free_to_read: bool = True
    """Reading burdens nobody else, so discovery may use the data unasked."""
    parallel: int = 1
    """How many tables may be read or counted at once."""
    session: Session

    def use_schema(self, schema: Schema) -> None:
        """Take what the schema file says about the connection itself. This comes first."""
        return

    def completed(self, schema: Schema) -> Schema:
        """The schema with whatever the connection was given of its own."""
        return schema

    def attach(self, session: Session) -> None:
        """Take the session, before `declare` and again before each read."""
        self.session = session

    @abstractmethod
    def declare(self) -> Declarations:
        """List the tables with their columns, and the keys and relations the source states."""

    @abstractmethod
    def pages(self, request: Request) -> Iterator[Page]:
        """Yield every requested row. Ending without an error says that none was left out."""

    def owner(self, table: str) -> Connection:
        """The connection that really holds a table, where this one combines several."""
        return self

    def partitions(self) -> tuple[str, ...]:
        """The partitions to choose from; none for most sources."""
        return ()

    def default_partitions(self) -> tuple[str, ...]:
        """The partitions to analyse where the settings name none."""
        return self.partitions()

    def expect(self, needs: Mapping[str, Columns]) -> None:
        """Learn which columns of which tables will be asked for, where tables share pages."""
        return

    def access(self, table: str, partition: str) -> Access:
        """Answer without reading rows and without a metered call."""
        return Access()

    def count_rows(self, table: str, partition: str) -> None:
        """Find out the table's size, so that `access` knows it."""
        return

    def count_filled(self, table: str, partition: str, columns: Columns) -> None:
        """Find out in how many rows any of these columns is filled, so that `access` knows it."""
        return

    def explain_absence(self, table: str, partition: str, keys: pl.DataFrame) -> Absence:
        """Look further for distinct keys that a live look-up did not find."""
        return Absence()

    def begin(self) -> None:
        """A read starts: take a snapshot, or set `session.since` to continue an earlier read."""
        return

    def end(self, *, finished: bool) -> None:
        """The read is over, for good or for now: release what it held."""
        return

    def cancel(self) -> None:
        """Interrupt what is running. Stop calls this from another thread."""
        return

    def calls(self, partition: str | None = None) -> int:
        """The calls sent so far, for one partition or for the whole connection."""
        return 0

    def windows(self) -> tuple[Window, ...]:
        """The platform's limits as far as they are known. Safe to call from any thread."""
        return ()

    def clear_cache(self) -> None:
        """Remove this connection's cached pages."""
        return

    def counts_at_source(self, relation: Relation, tables: Mapping[str, Table]) -> bool:
        """Whether `count_relation` should test this relation, given `settings.count_in`."""
        return False

    def count_relation(self, relation: Relation, table: Table) -> Counted:
        """Test a relation of `table` where the data lives."""
        raise Unsupported("This source does not count.")

    def offenders(self, relation: Relation, table: Table, select: Columns) -> pl.DataFrame:
        """The offending rows of a relation that is counted at the source."""
        raise Unsupported("This source does not count.")

    def counts_key_at_source(self, table: Table) -> bool:
        """Whether `count_key` should stand in for reading this table."""
        return False

    def count_key(self, table: Table) -> KeyCounts:
        """Count the rows and test the primary key, if there is one, where the data lives."""
        raise Unsupported("This source does not count.")

    def reproduction(self, request: Request) -> str | None:
        """The call or SQL behind a request, without secrets, for the evidence."""
        return None
