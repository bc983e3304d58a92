"""A source that speaks SQL: a database, or Spark."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property

import polars as pl

from relnb.errors import SourceError, TableError, suggestion
from relnb.model.declarations import Declarations
from relnb.model.page import Page
from relnb.sources.connection import Access, Connection, Request
from relnb.sources.databases.backend import Backend
from relnb.sources.databases.catalogue import Catalogue, Stored
from relnb.sources.databases.link import PAGE_ROWS, Link
from relnb.sources.databases.snapshot import Snapshot
from relnb.sources.session import Session


class SqlConnection(Connection):
    """Streams key columns, or counts where the data lives. It never writes."""

    def __init__(self, backend: Backend, schemas: str | Sequence[str] | None) -> None:
        self.source = backend.source
        self.session = Session()
        self.free_to_read = backend.is_file
        self.parallel = backend.parallel
        self._backend = backend
        self._named_schemas = [schemas] if isinstance(schemas, str) else list(schemas or ())
        self._snapshot: Snapshot | None = None

    @property
    def dialect(self) -> str:
        """The name of this database's SQL in sqlglot."""
        return self._backend.dialect

    def declare(self) -> Declarations:
        self._catalogue = self._read_catalogue()
        notes = self._backend.notes(self._catalogue.tables.values())
        return self._catalogue.declarations(notes)

    def views(self) -> dict[str, str]:
        """Each view's SQL by its name: its query, or the statement that creates it."""
        name_of = self._catalogue.name_of
        with self._link() as link:
            views = self._backend.views(link, self._schemas(link)[1])
        return {name_of(place): sql for place, sql in views.items()}

    def access(self, table: str, partition: str) -> Access:
        return Access(rows=self._stored(table).rows, page_rows=PAGE_ROWS)

    def begin(self) -> None:
        self.end(finished=False)
        self._snapshot = Snapshot(self._backend, self.session)

    def end(self, *, finished: bool) -> None:
        if self._snapshot:
            self._snapshot.close()
            self._snapshot = None

    def pages(self, request: Request) -> Iterator[Page]:
        for frame in self._frames(self.reproduction(request)):
            if frame.height:
                yield Page(frame.rename(dict(zip(frame.columns, request.columns, strict=False))))

    def reproduction(self, request: Request) -> str:
        backend, stored = self._backend, self._stored(request.table)
        if missing := [name for name in request.columns if name not in stored.columns]:
            hint = suggestion(missing[0], stored.columns)
            raise TableError(f"{request.table} has no column {missing[0]!r}.{hint}")
        fetched = [
            f"{backend.fetched(f't.{backend.quote(name)}', stored.columns[name])} AS c{at}"
            for at, name in enumerate(request.columns)
        ]
        return f"SELECT {', '.join(fetched) or '1 AS c0'} FROM {backend.table_sql(stored.place)} t"

    def _frames(self, sql: str) -> Iterator[pl.DataFrame]:
        with self._link() as link:
            for frame in link.frames(sql):
                self.session.raise_if_stopped()
                yield frame

    @contextmanager
    def _link(self) -> Iterator[Link]:
        """A link on the snapshot of the read; between reads, on a snapshot of its own."""
        if self._snapshot:
            with self._snapshot.link() as link:
                yield link
            return
        session = Session(settings=self.session.settings)
        with (
            closing(Snapshot(self._backend, session, self._backend.connect)) as snapshot,
            snapshot.link() as link,
        ):
            yield link

    def _stored(self, table: str) -> Stored:
        tables = self._catalogue.tables
        if table not in tables:
            raise TableError(f"There is no table {table!r}.{suggestion(table, tables)}")
        return tables[table]

    @cached_property
    def _catalogue(self) -> Catalogue:
        return self._read_catalogue()

    def _read_catalogue(self) -> Catalogue:
        with self._link() as link:
            home, schemas = self._schemas(link)
            tables = self._backend.tables(link, schemas)
            parents = {key.parent for table in tables for key in table.foreign_keys}
            if elsewhere := {schema for schema, _ in parents} - set(schemas):
                for table in self._backend.tables(link, elsewhere):
                    table.foreign_keys.clear()
                    if table.place in parents:
                        tables.append(table)
        return Catalogue(tables, home)

    def _schemas(self, link: Link) -> tuple[str, list[str]]:
        """The schema whose tables go by their bare names, and all that take part."""
        current, existing = self._backend.schemas(link)
        for name in self._named_schemas:
            if name not in existing:
                hint = suggestion(name, existing)
                raise SourceError(f"{self.source.name} has no schema {name!r}.{hint}")
        chosen = list(dict.fromkeys(self._named_schemas))
        if len(chosen) == 1:
            return chosen[0], chosen
        return current, chosen or self._backend.usual_schemas(link, current, existing)
