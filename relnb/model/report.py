"""The one immutable report behind the panels, the exports and the command line.

It has no place for a row value other than an id, so no renderer can leak one.
Times are ISO 8601 in UTC.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from relnb.model.counts import Counts, KeyCounts
from relnb.model.declarations import Columns, KeyOrigin, Relation, Skipped
from relnb.model.settings import Settings
from relnb.version import __version__

REPORT_FORMAT = 1

Verdict = Literal[
    "contradicted", "not_testable", "open", "counted", "confirmed", "holds_candidate", "skipped"
]
KeyVerdict = Literal["not_unique", "not_filled", "doubtful", "not_read", "unique", "no_key"]
State = Literal["failed", "reading", "waiting", "complete", "not_needed"]
Status = Literal["not_started", "reading", "paused", "finished"]
Strategy = Literal["read", "look_up", "group", "filled_only", "at_source"]
Likeness = Literal["SameKeys", "FirstInSecond", "SecondInFirst", "Overlapping", "NoKeysInCommon"]


@dataclass(frozen=True, kw_only=True)
class Source:
    """Names a connection, without its secrets."""

    kind: str
    name: str
    identity: str
    """A digest that is the same whenever the same connection is opened."""


@dataclass(frozen=True, kw_only=True)
class Outcome(Counts):
    """Counts with their verdict."""

    verdict: Verdict = "open"
    reason: str = ""
    counts_complete: bool = False
    unreadable: bool = False
    """A table that it needs failed, or showed this account no rows."""
    strategy: Strategy = "read"
    notes: tuple[str, ...] = ()
    reproduce: str | None = None
    """The call or SQL that gives this result again."""


@dataclass(frozen=True, kw_only=True)
class PartitionOutcome(Outcome):
    partition: str


@dataclass(frozen=True, kw_only=True)
class RelationResult(Outcome, Relation):
    """A relation with its outcome over all the partitions analysed."""

    tolerated: bool = False
    partitions: tuple[PartitionOutcome, ...] = ()
    affects: tuple[str, ...] = ()
    """Columns downstream of a contradicted relation, from SQL lineage."""


@dataclass(frozen=True, kw_only=True)
class TableRead(KeyCounts):
    """How far a table was read, and what its primary key turned out to be."""

    state: State = "waiting"
    reason: str | None = None
    key_verdict: KeyVerdict = "not_read"
    read_through: str | None = None
    expected_rows: int | None = None
    pages: int = 0
    calls: int = 0
    pages_in_cache: int = 0
    first_page_at: str | None = None
    last_page_at: str | None = None


@dataclass(frozen=True, kw_only=True)
class PartitionRead(TableRead):
    partition: str


@dataclass(frozen=True, kw_only=True)
class TableResult(TableRead):
    """A table over all the partitions analysed."""

    name: str
    columns: Columns = ()
    key: Columns = ()
    key_origin: KeyOrigin | None = None
    unique_columns: tuple[Columns, ...] = ()
    null_values: tuple[str, ...] | None = None
    parts: tuple[str, ...] = ()
    partitions: tuple[PartitionRead, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Alike:
    """Two tables that may hold the same data. Without a result, they were not compared."""

    first: str
    second: str
    result: Likeness | None = None
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Step:
    """One line of the journal."""

    at: str
    event: str
    message: str
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Report:
    """An analysis as it stood at one moment, with the worst results first."""

    format: int = REPORT_FORMAT
    relnb_version: str = __version__
    source: Source
    status: Status = "not_started"
    started_at: str | None = None
    finished_at: str | None = None
    resume_at: str | None = None
    settings: Settings = field(default_factory=Settings)
    partitions: tuple[str, ...] = ()
    calls: int = 0
    relations: tuple[RelationResult, ...] = ()
    tables: tuple[TableResult, ...] = ()
    alike: tuple[Alike, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The JSON report, as plain dicts and lists."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])

    @property
    def failed_keys(self) -> tuple[TableResult, ...]:
        """Tables whose declared primary key is not unique or not filled."""
        return tuple(
            table
            for table in self.tables
            if table.key_origin != "found" and table.key_verdict in ("not_unique", "not_filled")
        )

    @property
    def is_empty(self) -> bool:
        """Whether there is no relation and no key to test, which must never pass for success."""
        keys = (table.key and table.state != "not_needed" for table in self.tables)
        return not self.relations and not any(keys)

    def exit_code(self, *, strict: bool = False) -> int:
        """The exit code of `relnb check`; `strict` lets contradicted candidates fail too."""
        if self.is_empty:
            return 2
        if self.status != "finished":
            return 4
        if self.failed_keys or any(
            result.verdict == "contradicted" and not result.tolerated
            for result in self.relations
            if strict or result.declared
        ):
            return 1
        lacks_table = any(
            result.unreadable or result.verdict == "open"
            for result in self.relations
            if result.declared
        )
        key_unread = any(t.state == "failed" and t.key_origin == "schema" for t in self.tables)
        return 3 if lacks_table or key_unread else 0
