"""What a read will cost, and how far it has come. Moments are seconds since 1970."""

from dataclasses import dataclass

from relnb.model.report import PartitionRead, Status, Step, Strategy

NO_PARTITION = ""
"""The only partition of a connection that has none."""


@dataclass(frozen=True, kw_only=True)
class Window:
    """One of a platform's limits, and its use in the current window."""

    partition: str = NO_PARTITION
    seconds: float
    limit: int | None
    share: float
    own: int = 0
    others: int = 0
    resets_at: float | None = None


@dataclass(frozen=True, kw_only=True)
class TablePlan:
    """The cost of one table in one partition."""

    name: str
    partition: str = NO_PARTITION
    rows: int | None
    calls: int
    seconds: float
    strategy: Strategy = "read"
    read_through: str | None = None
    page_rows: int | None = None
    estimated: bool = False
    """The platform does not state its page size."""
    whole_calls: int
    """The calls that reading every page of the table itself would take."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The cost of the whole read. With `at_least`, some table's size is unknown."""

    calls: int
    rows: int
    seconds: float
    at_least: bool
    tables: tuple[TablePlan, ...]
    counting_calls: int = 0
    """What asking the platform for the unknown sizes would cost."""
    saved_calls: int = 0
    saved_seconds: float = 0
    windows: tuple[Window, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Progress:
    """A snapshot that is cheap enough to take several times a second."""

    status: Status
    tables: tuple[tuple[str, PartitionRead], ...] = ()
    calls: int = 0
    windows: tuple[Window, ...] = ()
    waiting_until: float | None = None
    log: tuple[Step, ...] = ()
    """The last steps of the journal."""
