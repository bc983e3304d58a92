"""A source that speaks SQL: a database, or Spark."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property

import polars as pl

from relnb.errors import SourceError, TableError, suggestion
from relnb.model.counts import KeyCounts
from relnb.model.declarations import Columns, Declarations, Relation, Table
from relnb.model.page import Page
from relnb.sources.connection import Access, Connection, Counted, Request
from relnb.sources.databases.backend import Backend
from relnb.sources.databases.catalogue import Catalogue
from relnb.sources.databases.comparing import has_own_rules
from relnb.sources.databases.counting import KeyCount, RelationCount
from relnb.sources.databases.link import PAGE_ROWS, Link
from relnb.sources.databases.snapshot import Snapshot
from relnb.sources.session import Session
from relnb.verify.values import stacked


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
        self._sizes: dict[str, int] = {}
        """Rows that this read has counted in passing."""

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
        stored = self._catalogue.tables.get(table)
        return Access(rows=stored.rows if stored else None, page_rows=PAGE_ROWS)

    def begin(self) -> None:
        self.end(finished=False)
        self._snapshot = Snapshot(self._backend, self.session)

    def end(self, *, finished: bool) -> None:
        self._sizes.clear()
        if self._snapshot:
            self._snapshot.close()
            self._snapshot = None

    def pages(self, request: Request) -> Iterator[Page]:
        columns = self._catalogue.table(request.table).pick(request.columns)
        with self._link() as link:
            for frame in link.frames(self.reproduction(request)):
                self.session.raise_if_stopped()
                if frame.height:
                    yield Page(self._backend.received(frame, columns))

    def reproduction(self, request: Request) -> str:
        backend, stored = self._backend, self._catalogue.table(request.table)
        fetched = backend.select_list(stored.pick(request.columns))
        return f"SELECT {fetched} FROM {backend.table_sql(stored.place)} t"

    def counts_at_source(self, relation: Relation, tables: Mapping[str, Table]) -> bool:
        try:
            if relation.origin == "platform":
                own = self._catalogue.table(relation.table).pick(relation.columns)
                theirs = self._catalogue.table(relation.ref_table).pick(relation.ref_columns)
                if has_own_rules(self._backend, own + theirs):
                    return True
            spelled = [t.table for t in relation.targets] + [relation.table] * bool(relation.where)
            if not self._prefers_sql(relation.tables) or any(
                tables[n].null_values for n in spelled
            ):
                return False
            RelationCount(self._backend, self._catalogue, relation)
        except TableError:
            return False
        return True

    def count_relation(self, relation: Relation, table: Table) -> Counted:
        count = RelationCount(self._backend, self._catalogue, relation)
        with self._counting_link() as link:
            counted = count.count(link, table, self.session.settings.examples)
        counts = counted.counts
        if not relation.where:
            self._sizes[relation.table] = counts.filled + counts.partly_filled + counts.empty
        if not (relation.ref_where or relation.also_in):
            self._sizes[relation.ref_table] = counts.ref_rows
        return counted

    def offenders(self, relation: Relation, table: Table, select: Columns) -> pl.DataFrame:
        count = RelationCount(self._backend, self._catalogue, relation)
        columns = tuple(dict.fromkeys([*table.key, *relation.columns, *select]))
        with self._counting_link() as link:
            return stacked(list(count.offenders(link, table, columns)))

    def counts_key_at_source(self, table: Table) -> bool:
        try:
            key = self._catalogue.table(table.name).pick(table.key)
            if table.key_origin == "platform" and has_own_rules(self._backend, key):
                return True
            if not self._prefers_sql([table.name]) or (key and table.null_values):
                return False
            KeyCount(self._backend, self._catalogue, table)
        except TableError:
            return False
        return True

    def count_key(self, table: Table) -> KeyCounts:
        if not table.key and table.name in self._sizes:
            return KeyCounts(rows=self._sizes[table.name])
        count = KeyCount(self._backend, self._catalogue, table)
        with self._counting_link() as link:
            return count.count(link, self.session.settings.examples)

    def _prefers_sql(self, tables: Iterable[str]) -> bool:
        if self.session.settings.count_in != "auto":
            return self.session.settings.count_in == "source"
        sizes = (self._catalogue.table(name).rows for name in tables)
        return not all(map(self._backend.is_worth_streaming, sizes))

    @contextmanager
    def _counting_link(self) -> Iterator[Link]:
        with self._link() as link:
            for statement in self._backend.counting_setup:
                link.run(statement)
            yield link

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
