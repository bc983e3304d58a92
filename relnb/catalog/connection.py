"""A catalog as a source: its defined tables, and the source's other tables as they are."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from relnb.catalog.definitions import Definition, digest
from relnb.catalog.loading import check_loaded
from relnb.catalog.tables import Tables
from relnb.catalog.upstream import Upstream
from relnb.catalog.views import View, filter_words, require_variables
from relnb.errors import CatalogError, SchemaError, SourceError, TableError
from relnb.model.declarations import (
    Declarations,
    Relation,
    Schema,
    Table,
    TableEntry,
    Target,
    spelled,
)
from relnb.model.page import Page
from relnb.sources.combined import Combined
from relnb.sources.connection import Access, Connection, Request, describe_source
from relnb.sources.frames import POLARS_FAULTS, column_type, page_rows
from relnb.sources.session import Session


class _DefinedTables(Connection):
    def __init__(self, tables: Tables, upstream: Upstream) -> None:
        self.source = describe_source("catalog", "defined tables")
        self._tables, self._upstream = tables, upstream

    def declare(self) -> Declarations:
        tables: dict[str, Table] = {}
        notes: list[str] = []
        for name, definition in self._tables.definitions.items():
            if self._is_defined(definition) and self.session.settings.covers(name):
                try:
                    tables[name] = self._table(definition, notes)
                except CatalogError as error:
                    tables[name] = Table(name=name, problem=str(error))
                filtering = self._tables.filtering(definition, self._upstream)
                for each in filtering:
                    require_variables(each, self._tables.variables)
                words = (filter_words(each, self._tables.variables) or "" for each in filtering)
                tables[name] = replace(tables[name], filter=" and ".join(words) or None)
        notes += (
            f"Only the rows of {name} are tested for which: {table.filter}"
            for name, table in tables.items()
            if table.filter
        )
        return Declarations(tables=tables, notes=tuple(notes))

    def pages(self, request: Request) -> Iterator[Page]:
        tables, upstream = self._tables, self._upstream
        definition = tables.definitions[request.table]
        try:
            with tables.lock:
                columns = tuple(dict.fromkeys(request.columns))
                frame = tables.frame(definition, upstream, columns, unfiltered=request.unfiltered)
                manifest = tables.loaded(
                    definition, upstream, unfiltered=request.unfiltered
                ).manifest
            is_remote = upstream.connection.metered and not any(o.file for o in definition.origins)
            if is_remote and not manifest.rows:
                raise TableError("The platform showed this account no rows.")
            for batch in frame.collect_batches(chunk_size=page_rows(len(columns))):
                yield Page(batch, manifest.null_values)
        except (CatalogError, SchemaError) as error:
            raise TableError(str(error)) from None
        except (*POLARS_FAULTS, OSError):
            raise TableError(
                f"The staged files of {request.table!r} changed or are damaged."
            ) from None

    def access(self, table: str, partition: str) -> Access:
        definition = self._tables.definitions[table]
        try:
            hides = self._tables.filtering(definition, self._upstream)
            loaded = None if hides else self._tables.current(definition)
        except CatalogError:
            loaded = None
        return Access(rows=loaded.manifest.rows if loaded else None)

    def _is_defined(self, definition: Definition) -> bool:
        """A table with only a key is left to the source, unless the catalog has loaded it."""
        if not definition.is_plain:
            return True
        is_free = not (definition.is_own or self._upstream.connection.metered)
        return is_free and self._tables.current(definition) is not None

    def _table(self, definition: Definition, notes: list[str]) -> Table:
        types = {}
        if loaded := self._tables.current(definition):
            view, key = check_loaded(definition, loaded), loaded.manifest.source_key
            moment = loaded.manifest.loaded_at[:19].replace("T", " ")
            notes.append(f"{definition.name} is as it was loaded at {moment} UTC.")
            # Text may be numbers with a leading zero, of which a type says nothing useful.
            typed = (name for name in view.included if view.columns[name].dtype != pl.Null)
            types = {name: column_type(view.columns[name].dtype) for name in typed}
        else:
            columns, key = self._tables.source_columns(definition, self._upstream)
            view = View(definition, dict.fromkeys(columns, pl.Null()))
            view.require_names()
        own_key = tuple(map(view.find, definition.key))
        key = own_key or (key if set(key) <= set(view.included) else ())
        return Table(
            name=definition.name,
            columns=view.included,
            types=types,
            key=key,
            key_origin="schema" if own_key else "platform" if key else None,
        )


class CatalogConnection(Combined):
    def __init__(self, tables: Tables, open_upstream: Callable[[Session], Upstream]) -> None:
        self._tables, self._open_upstream = tables, open_upstream
        self._stated_elsewhere: tuple[Relation, ...] = ()
        self._reading = False
        self._combine(open_upstream(Session()))

    def completed(self, schema: Schema) -> Schema:
        own = self._tables.schema
        tables = dict(own.tables)
        for name, entry in schema.tables.items():
            listed = spelled(name, own.tables) or name
            known = own.tables.get(listed, TableEntry())
            if entry.needs_catalog and entry.definition != known.definition:
                raise SchemaError(f"Give the definition of {name!r} to the Catalog itself.")
            definition = known.definition or entry.definition
            tables[listed] = replace(entry, key=entry.key or known.key, definition=definition)
        self._stated_elsewhere = tuple({r.id: r for r in own.relations + schema.relations}.values())
        return replace(schema, tables=tables, relations=self._stated_elsewhere)

    def attach(self, session: Session) -> None:
        self._upstream.session = session
        super().attach(session)

    def declare(self) -> Declarations:
        self._combine(self._open_upstream(self.session))
        self.attach(self._upstream.session)
        upstream = self._upstream
        try:
            found, hidden = upstream.found, upstream.feeding()
        except SourceError:
            if not self._is_self_contained():
                raise
            del self._members[""]
            note = "The source cannot be opened, so only the staged tables take part."
            found, hidden = Declarations(tables={}, notes=(note,)), set()
        own = self._defined.declare()
        definitions = self._tables.definitions
        replaced = {
            spelled(n, found.tables)
            for n, d in definitions.items()
            if n in own.tables or not d.is_plain
        }
        others = {n: table for n, table in found.tables.items() if n not in hidden | replaced}
        others = {
            n: replace(t, equivalents=tuple(e for e in t.equivalents if e in others))
            for n, t in others.items()
        }
        self._homes = {name: (upstream.connection, name) for name in others}
        self._homes |= {name: (self._defined, name) for name in own.tables}
        tables = others | own.tables
        # What the source declares of its own table says nothing of another with that name.
        same = {n: t for n, t in tables.items() if n in others or not definitions[n].is_own}
        stated = (r for r in self._tables.schema.relations if r not in self._stated_elsewhere)
        relations = [
            *(
                _placed(r, same) or (r if set(r.tables).isdisjoint(hidden | replaced) else None)
                for r in found.relations
            ),
            *(_placed(relation, tables) or relation for relation in stated),
        ]
        return replace(
            found,
            tables=tables,
            relations=tuple(filter(None, relations)),
            notes=found.notes + own.notes,
        )

    def begin(self) -> None:
        if "" in self._members:
            self._upstream.end(finished=False)
            self._upstream.begin()
        self._reading = True

    def end(self, *, finished: bool) -> None:
        self._reading = False
        self._upstream.end(finished=finished)

    def _combine(self, upstream: Upstream) -> None:
        self._upstream, self._defined = upstream, _DefinedTables(self._tables, upstream)
        super().__init__({"": upstream.connection, "defined": self._defined})
        given = upstream.connection.source
        # An analysis that was made under other variables is not one to continue.
        variables = digest(sorted(self._tables.variables.items()))
        self.source = describe_source("catalog", given.name, given.identity, variables)

    def _is_self_contained(self) -> bool:
        tables = self._tables
        names = {*tables.definitions, *(t for r in tables.schema.relations for t in r.tables)}
        listed = [spelled(name, tables.definitions) for name in names]
        return bool(listed) and all(n and tables.current(tables.definitions[n]) for n in listed)


def _placed(relation: Relation, tables: dict[str, Table]) -> Relation | None:
    """The relation in the spelling of these tables, if they have all that it names."""
    sides = []
    for side in (Target(relation.table, relation.columns), *relation.targets):
        if (name := spelled(side.table, tables)) is None:
            return None
        known = tables[name].columns or side.columns
        columns = tuple(filter(None, (spelled(column, known) for column in side.columns)))
        if len(columns) < len(side.columns):
            return None
        sides.append(Target(name, columns))
    own, first, *others = sides
    return replace(
        relation,
        table=own.table,
        columns=own.columns,
        ref_table=first.table,
        ref_columns=first.columns,
        also_in=tuple(others),
    )
