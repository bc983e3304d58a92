"""What a test counts. Polars, a database and Spark all produce these values."""

from dataclasses import dataclass, field
from typing import Literal

from relnb.model.declarations import Columns

Problem = Literal["orphan", "mismatch", "forbidden", "repeated", "not_filled"]
Cause = Literal[
    "trimming",
    "letter_case",
    "leading_zeros",
    "combined",
    "sentinel",
    "above_largest",
    "rounded",
    "spelling",
    "other_table",
    "other_partition",
]


@dataclass(frozen=True, kw_only=True)
class Example:
    """One offending row, by ids only. Ids are text, so no reader of the JSON rounds them."""

    problem: Problem
    partition: str | None = None
    position: int | None = None
    """Counted from 1 among the table's rows, where rows have an order."""
    key: dict[str, str] = field(default_factory=dict)
    """The row's declared key."""
    value: dict[str, str] = field(default_factory=dict)
    """The referring value, for a declared relation only."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A likely cause of orphans. It never changes a verdict."""

    cause: Cause
    rows: int
    text: str


@dataclass(frozen=True, kw_only=True)
class Found:
    """How many filled values one target holds."""

    table: str
    columns: Columns
    rows: int


@dataclass(frozen=True, kw_only=True)
class Cardinality:
    """How the rows of the two tables pair up."""

    shape: Literal["one_to_one", "one_to_many", "many_to_many"]
    optional: bool
    childless: int | None = None
    """Referenced rows that nothing refers to; unknown where that table was not read whole."""


@dataclass(frozen=True, kw_only=True)
class Counts:
    """The counts of one relation. All count rows, but for `distinct_orphans`."""

    filled: int = 0
    empty: int = 0
    partly_filled: int = 0
    orphans: int = 0
    """Filled values that no target holds; under `must_not_match`, those that one does."""
    distinct_orphans: int = 0
    mismatches: int = 0
    ref_rows: int = 0
    """Rows of the targets together, after `ref_where`."""
    ref_repeats: int = 0
    """Referenced rows that certainly repeat the value of an earlier row."""
    ref_doubtful: int = 0
    """Repeats on different pages only, of a source whose rows can move during a read."""
    found_in: tuple[Found, ...] = ()
    taken_as_empty: dict[str, int] = field(default_factory=dict)
    examples: tuple[Example, ...] = ()
    diagnosis: tuple[Finding, ...] = ()
    cardinality: Cardinality | None = None

    @property
    def exceptions(self) -> int:
        return self.orphans + self.mismatches


@dataclass(frozen=True, kw_only=True)
class KeyCounts:
    """The counts of one primary key."""

    rows: int = 0
    key_not_filled: int = 0
    key_repeats: int = 0
    key_doubtful: int = 0
    key_examples: tuple[Example, ...] = ()
