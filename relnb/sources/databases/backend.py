"""What differs from one database to the next. The defaults are standard SQL."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from relnb.model.report import Source
from relnb.sources.connection import describe_source
from relnb.sources.databases.address import Address
from relnb.sources.databases.catalogue import Column, Place, Stored
from relnb.sources.databases.link import Link

if TYPE_CHECKING:
    from sqlalchemy import Engine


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
    streams_quickly = False
    """Rows arrive as Arrow or from a local file, so reading them beats counting in SQL."""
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

    def quote(self, name: str) -> str:
        mark = self.quote_mark
        return mark + name.replace(mark, mark * 2) + mark

    def table_sql(self, place: Place) -> str:
        return ".".join(map(self.quote, filter(None, place)))

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def literals(self, texts: Collection[str]) -> str:
        return ", ".join(map(self.literal, texts))

    def fetched(self, sql: str, column: Column) -> str:
        """The expression that fetches a column in a form that Polars holds exactly."""
        return sql


class Server(Backend):
    """A database that is reached over the network."""

    def __init__(self, address: Address, engine: "Engine | None") -> None:
        self.address, self._engine = address, engine
        self.source = describe_source(address.dialect, address.name)
        self.secrets = address.secrets

    @cached_property
    def engine(self) -> "Engine":
        from relnb.sources.databases.engines import open_engine

        return open_engine(self._engine or self.address)
