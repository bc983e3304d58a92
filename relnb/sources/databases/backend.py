"""What differs from one database to the next. The defaults are standard SQL."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from relnb.model.report import Source
from relnb.sources.connection import describe_source
from relnb.sources.databases.address import Address
from relnb.sources.databases.catalogue import Column, Place, Stored
from relnb.sources.databases.link import Link
lazy from relnb.sources.databases.engines import open_engine

if TYPE_CHECKING:
    from sqlalchemy import Engine

GUID_PATTERN = "^[{]?[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}[}]?"
"""Without backslashes and without its end, on which databases differ."""
LARGE_ROWS = 50_000_000
"""Beyond this, a table's keys no longer fit the verifier's memory with ease."""


class Backend(ABC):
    """How to reach one database, read its catalogue and spell its SQL."""

    source: Source
    dialect: str
    """Its name in sqlglot."""
    secrets: tuple[str, ...] = ()
    is_file = False
    parallel = 1
    rejoins = False
    """A further connection sees the same data as the first."""
    keeps_subqueries = True
    """A `WITH` query that is used twice is worked out once."""
    inexact_values: str | None = None
    """Where any column can hold any type: a test on `held` for those that `as_text` spoils."""
    packs_pairs = False
    """Two integers are grouped much faster as one, with PostgreSQL's operators."""
    counting_setup: tuple[str, ...] = ()
    now_sql = "SELECT CURRENT_TIMESTAMP"
    quote_mark = '"'

    @abstractmethod
    def connect(self) -> Link: ...

    def connect_for_values(self) -> Link:
        """A link that takes parameters, and gives any column in its natural type."""
        return self.connect()

    @abstractmethod
    def start(self, link: Link, snapshot: str | None, timeout: float) -> None:
        """Begin a read-only transaction; on `snapshot`, if there is one."""

    def share(self, link: Link) -> str | None:
        """Name this link's snapshot so that others can join it, where that is possible."""
        return None

    @abstractmethod
    def schemas(self, link: Link) -> tuple[str, list[str]]:
        """The current schema, and all that exist."""

    def usual_schemas(self, link: Link, current: str, existing: list[str]) -> list[str]:
        """Those to analyse when the user names none."""
        return [current]

    @abstractmethod
    def tables(self, link: Link, schemas: Collection[str]) -> list[Stored]: ...

    @abstractmethod
    def views(self, link: Link, schemas: Collection[str]) -> dict[Place, str]:
        """Each view's query, or the statement that creates it."""

    def notes(self, tables: Collection[Stored]) -> list[str]:
        """What users should know about these tables."""
        return []

    def is_worth_streaming(self, rows: int | None) -> bool:
        """Whether reading a table of about this size beats counting it in SQL."""
        return False

    def quote(self, name: str) -> str:
        mark = self.quote_mark
        return mark + name.replace(mark, mark * 2) + mark

    def table_sql(self, place: Place) -> str:
        return ".".join(map(self.quote, filter(None, place)))

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def literals(self, texts: Collection[str]) -> str:
        return ", ".join(map(self.literal, texts))

    def column_sql(self, column: Column) -> str:
        return f"t.{self.quote(column.name)}"

    def limited(self, select: str, rows: int) -> str:
        return f"{select} LIMIT {rows}"

    def as_text(self, sql: str, column: Column) -> str | None:
        """A value as text that compares character by character; None if there is no way."""
        return None

    def is_guid(self, text: str) -> str:
        return f"{text} RLIKE '(?s){GUID_PATTERN}(?!.)'"

    def without(self, text: str, characters: str) -> str:
        for character in characters:
            text = f"REPLACE({text}, {self.literal(character)}, '')"
        return text

    def as_parent(self, sql: str) -> str:
        """The referenced side of a key that the database declares."""
        return sql

    def like_parent(self, sql: str, column: Column, parent: Column) -> str:
        """The referring side of such a key, as the database converts it for the comparison."""
        return sql

    def select_list(self, columns: Sequence[Column]) -> str:
        """What fetches these columns of `t`; with none, one that counts the rows."""
        fetched = [self.fetched(self.column_sql(column), column) for column in columns] or ["1"]
        return ", ".join(f"{sql} AS c{at}" for at, sql in enumerate(fetched))

    def received(self, frame: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
        """Give the answer to `select_list` the columns' own names and types."""
        named = [part.alias(column.name) for part, column in zip(frame, columns, strict=False)]
        if not self.inexact_values:
            named = list(map(_retyped, named, columns, strict=False))
        return pl.DataFrame(named or frame)

    def fetched(self, sql: str, column: Column) -> str:
        """The expression that fetches a column exactly.

        Polars has no room for some values, such as the date `infinity`: their types come as text.
        """
        return sql


class Server(Backend):
    """A database that is reached over the network."""

    def __init__(self, address: Address, engine: Engine | None) -> None:
        self.address, self._engine = address, engine
        self.source = describe_source(address.dialect, address.name)
        self.secrets = address.secrets

    @cached_property
    def engine(self) -> Engine:
        return open_engine(self._engine or self.address)


def _retyped(text: pl.Series, column: Column) -> pl.Series:
    """Numbers and dates that came as text, in their own type if they all fit it."""
    match column.family if text.dtype == pl.String else None:
        case "decimal":
            scale = max(
                text.str.extract(r"\.(\d+)").str.len_bytes().drop_nulls().unique(), default=0
            )
            typed = text.cast(pl.Decimal(38, scale), strict=False) if scale <= 38 else text
        case "date":
            typed = text.str.to_date("%Y-%m-%d", strict=False)
        case "moment" if not text.str.contains(r"\.\d{7}").any():
            typed = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        case _:
            return text
    return typed if typed.null_count() == text.null_count() else text
