"""`Catalog`: the defined tables of a schema, loaded from one source."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from relnb.catalog import editing
from relnb.catalog.columns import ColumnChanges, columns_frame
from relnb.catalog.connection import CatalogConnection
from relnb.catalog.definitions import Definition, read_definitions
from relnb.catalog.joins import with_parents
from relnb.catalog.outcome import CatalogLoad, LastLoad
from relnb.catalog.tables import Progress, Tables
from relnb.catalog.upstream import Upstream
from relnb.catalog.views import checked_variables
from relnb.errors import CatalogError, SchemaError, SettingError, suggestion
from relnb.model.declarations import Columns, Relation, Schema, spelled
from relnb.schema import read_schema
from relnb.schema.reading import schema_beside
from relnb.sources.session import Session, Stopped
lazy from relnb.catalog.saving import save_changes

FilePath = str | os.PathLike[str]


class Catalog(CatalogConnection):
    """Tables that are put together from a source, and a source itself. See docs/catalog.md.

    As the last line of a notebook cell, it shows the table editor.

    Args:
        source: As for `Analysis`.
        schema: A schema file, or a dict of that shape. By default, the folder's `relnb.toml`.
        staging: The folder of the staged tables. Without one, they last as long as the catalog.
        variables: The values for the `:names` in security filters.
        passwords: The password of each protected workbook, by its name in the schema.
    """

    def __init__(
        self,
        source: Any,
        schema: FilePath | Mapping[str, Any] | Schema | None = None,
        *,
        staging: FilePath | None = None,
        variables: Mapping[str, Any] | None = None,
        passwords: Mapping[str, str] | None = None,
    ) -> None:
        self._given, self._confined = source, schema is None
        schema = schema_beside(source) if schema is None else schema
        self._saved = Schema() if schema is None else read_schema(schema)
        self.staging = None if staging is None else Path(staging).expanduser().absolute()
        self.passwords = dict(passwords or {})
        self._scratch: Path | None = None
        self._loading: Session | None = None
        self._observers: list[Callable[[], None]] = []
        tables = Tables(self._saved, self._staging_folder, checked_variables(variables))
        super().__init__(tables, self._new_upstream)
        if (absence := self._upstream.absence()) and not self._has_staged_rows():
            raise absence
        tables.needs(self._upstream)

    @property
    def schema(self) -> Schema:
        """The schema with the changes made so far."""
        return self._tables.schema

    @property
    def variables(self) -> dict[str, Any]:
        return dict(self._tables.variables)

    @property
    def names(self) -> Columns:
        """The tables that the schema lists."""
        return tuple(self._tables.definitions)

    def load(
        self,
        incremental: bool = False,
        *,
        tables: str | Iterable[str] | None = None,
        progress: Progress | None = None,
    ) -> CatalogLoad:
        """Load the listed tables, or only `tables`. One that fails stays as it was.

        `progress` is called with a table's name and the rows read so far.
        """
        if not isinstance(incremental, bool | int):
            raise SettingError("incremental is True or False. Name tables with tables=[…].")
        with self._tables.lock, self._source() as upstream:
            needs = self._tables.needs(upstream)
            wanted = set(needs if tables is None else map(self._listed, _names(tables)))
            if not wanted:
                raise CatalogError("There is nothing to load. Define a table in the schema first.")
            self._tables.forget_unlisted()
            self._loading, loads = upstream.session, []
            failed: dict[str, CatalogError | SchemaError] = {}
            for name in filter(wanted.__contains__, needs):
                try:
                    if lacking := needs[name] & failed.keys():
                        raise CatalogError(f"Table {name!r} needs {min(lacking)!r}.")
                    definition = self._tables.definitions[name]
                    load = self._tables.load(
                        definition, upstream, incremental=incremental, progress=progress
                    )
                except Stopped:
                    failed[name] = CatalogError(f"The load was stopped. {name!r} is as it was.")
                    break
                except (CatalogError, SchemaError) as error:
                    failed[name] = error
                    continue
                if load.staged and self.staging is None:
                    note = "Without a staging folder, its files last as long as this catalog."
                    load = replace(load, notes=(*load.notes, note))
                loads.append(load)
        self._notify()
        if failed:
            done = [f"Loaded all the same: {', '.join(x.table for x in loads)}."] * bool(loads)
            errors = list(failed.values())
            raise type(errors[0])("\n".join([*map(str, errors), *done]))
        return CatalogLoad(tuple(loads))

    def stop(self) -> None:
        """From another thread, end the running load. The table being loaded stays as it was."""
        if self._loading:
            self._loading.stop.set()

    def __getitem__(self, name: str) -> pl.LazyFrame:
        """The table's rows that its security filter lets through, loaded on first use."""
        with self._source() as upstream:
            return self._tables.frame(self._tables.definition(name, upstream), upstream)

    def __contains__(self, name: str) -> bool:
        return spelled(name, self.names) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def labelled(self, name: str) -> pl.LazyFrame:
        """The table with its labels for column names."""
        labels = dict(self.columns(name).filter("include").select("name", "label").iter_rows())
        if len(set(labels.values())) < len(labels):
            raise CatalogError(f"Two columns of {name!r} have the same label. Change one.")
        return self[name].rename(labels)

    def joined(self, name: str, parents: str | Iterable[str] | None = None) -> pl.LazyFrame:
        """The table with the columns of its parents, or of `parents`, as `parent.column`."""
        relations = [r for r in self.parent_joins(name) if not r.must_not_match]
        if parents is not None:
            known = {relation.ref_table for relation in relations}
            for parent in _names(parents):
                if not spelled(parent, known):
                    hint = suggestion(parent, known)
                    raise CatalogError(f"{parent!r} is no parent of {name!r}.{hint}")
            relations = [r for r in relations if spelled(r.ref_table, _names(parents))]
        if not relations:
            raise CatalogError(f"{name!r} has no parent. Add a relation from it first.")
        return with_parents(name, relations, self.__getitem__)

    def parent_joins(self, name: str) -> tuple[Relation, ...]:
        """The schema's relations from a table."""
        return tuple(r for r in self.schema.relations if spelled(r.table, [name]))

    def child_joins(self, name: str) -> tuple[Relation, ...]:
        """The schema's relations to a table."""
        relations = self.schema.relations
        return tuple(r for r in relations if any(spelled(t.table, [name]) for t in r.targets))

    def preview(self, name: str, rows: int = 20) -> pl.DataFrame:
        """The first rows. A table that is not loaded is sampled, and stays so."""
        with self._source() as upstream:
            definition = self._tables.definition(name, upstream)
            return self._tables.frame(definition, upstream, sample=True).head(rows).collect()

    def columns(self, name: str) -> pl.DataFrame:
        """One row a column: name, include, label, type, function and formula."""
        with self._source() as upstream:
            definition = self._tables.definition(name, upstream)
            return columns_frame(definition, self._tables.loaded(definition, upstream, sample=True))

    def last_load(self, name: str) -> LastLoad | None:
        """When the last successful load of a table started, and how many rows it left."""
        loaded = self._tables.latest(self.definition(name))
        return LastLoad(loaded.manifest.loaded_at, loaded.manifest.rows) if loaded else None

    def definition(self, name: str) -> Definition:
        return self._tables.definitions[self._listed(name)]

    def source_tables(self) -> Columns:
        """The source's own tables, but for those that only feed a defined one."""
        with self._source() as upstream:
            feeding = upstream.feeding()
            return tuple(name for name in upstream.found.tables if name not in feeding)

    def define(self, name: str, **entries: Any) -> Self:
        """Add a table, or change entries of one, as in the schema file. None removes an entry."""
        return self._adopt(editing.with_entries(self.schema, name, entries))

    def add_source(self, name: str, **source: Any) -> Self:
        """Add a `file`, `query` or `table` to a table, which may be new."""
        return self._adopt(editing.with_source(self.schema, name, source))

    def set_column(self, name: str, column: str, **choices: Any) -> Self:
        """Set `include`, `label`, `type` or `function`. None gives the default back."""
        return self._adopt(editing.with_choices(self.schema, self._listed(name), column, choices))

    def set_formula(self, name: str, column: str, sql: str | None) -> Self:
        """Add or change a formula column. None removes it."""
        return self._adopt(editing.with_formula(self.schema, self._listed(name), column, sql))

    def add_join(
        self, table: str, columns: Sequence[str], ref_table: str, ref_columns: Sequence[str]
    ) -> Self:
        """Make `ref_table` a parent of `table`."""
        sides = {
            "table": table,
            "columns": columns,
            "ref_table": ref_table,
            "ref_columns": ref_columns,
        }
        return self._adopt(editing.with_relation(self.schema, sides))

    def remove_join(self, relation_id: str) -> Self:
        return self._adopt(editing.without_relation(self.schema, relation_id))

    def update_columns(self, name: str) -> ColumnChanges:
        """Follow changed sources: choices stay, but for those of columns that are gone."""
        definition = self.definition(name)
        with self._source() as upstream:
            columns, _ = self._tables.source_columns(definition, upstream)
        changes = ColumnChanges.between(definition, self._tables.latest(definition), columns)
        if changes.added or changes.removed:
            self._tables.outdate(definition, Session())
        self._adopt(editing.without_columns(self.schema, definition.name, changes.removed))
        return changes

    def remove(self, name: str) -> Columns:
        """Remove a table with its staged rows. Returns the relations that went with it."""
        name = self._listed(name)
        with self._source() as upstream:
            users = [
                other for other, needs in self._tables.needs(upstream).items() if name in needs
            ]
        if users:
            raise CatalogError(
                f"The query of {users[0]!r} reads {name!r}. Change or remove it first."
            )
        needing = dict.fromkeys(r.id for r in (*self.parent_joins(name), *self.child_joins(name)))
        self._tables.forget(name)
        self._adopt(editing.without_table(self.schema, name, needing))
        return tuple(needing)

    @property
    def has_unsaved_changes(self) -> bool:
        return self.schema != self._saved

    def save(self, path: FilePath | None = None) -> Path:
        """Write the changes into the schema file, with its comments kept. Returns its path."""
        own = self._saved.path
        if path is None:
            is_toml = own is not None and own.suffix.lower() == ".toml"
            path = own if own and is_toml else self._upstream.folder(None) / "relnb.toml"
        target = Path(path).expanduser()
        is_own = own is not None and target.exists() and own.resolve() == target.resolve()
        save_changes(target, self._saved if is_own else Schema(), self.schema)
        if is_own:
            self._saved = self.schema
        elif own is None or own.suffix.lower() != ".toml":
            self._saved = self._tables.schema = replace(self.schema, path=target)
        self._notify()
        return target

    def observe(self, callback: Callable[[], None]) -> None:
        """Call back after every change, load and save."""
        self._observers.append(callback)

    def __repr__(self) -> str:
        lines = []
        for name, definition in self._tables.definitions.items():
            where = "staged" if definition.staged else "in memory"
            load = self.last_load(name)
            when = f"loaded {load.started_at[:16].replace('T', ' ')} UTC" if load else "not loaded"
            lines.append(f"  {name}: {where}, {when}")
        return "\n".join([f"A catalog of {self.source.name}", *lines])

    def _ipython_display_(self) -> None:
        from relnb.widgets.catalog import display_catalog

        display_catalog(self)

    def _listed(self, name: str) -> str:
        if (found := spelled(name, self.names)) is None:
            raise CatalogError(f"The schema lists no table {name!r}.{suggestion(name, self.names)}")
        return found

    def _adopt(self, schema: Schema) -> Self:
        """A change that is refused leaves everything as it was."""
        definitions = read_definitions(schema)
        with self._tables.lock:
            upstream = self._new_upstream(Session())
            upstream = replace(upstream, schema=schema, definitions=definitions)
            Tables(schema, self._staging_folder, {}).needs(upstream)
            for definition in definitions.values():
                self._tables.try_on_loaded(definition)
            self._tables.schema, self._tables.definitions = schema, definitions
        self._notify()
        return self

    def _notify(self) -> None:
        for callback in self._observers:
            callback()

    def _new_upstream(self, session: Session) -> Upstream:
        return Upstream(
            source=self._given,
            schema=self._tables.schema,
            definitions=self._tables.definitions,
            passwords=self.passwords,
            session=session,
            confined=self._confined,
        )

    @contextmanager
    def _source(self) -> Iterator[Upstream]:
        """The source as it is now or, while an analysis reads, as that sees it."""
        if self._reading:
            yield self._upstream
            return
        upstream, finished = self._new_upstream(Session()), False
        try:
            yield upstream
            finished = True
        finally:
            upstream.end(finished=finished)

    def _staging_folder(self) -> Path:
        if self.staging is None and self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="relnb-staging-"))
            weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        return self.staging or self._scratch or Path()

    def _has_staged_rows(self) -> bool:
        return any(map(self._tables.latest, self._tables.definitions.values()))


def _names(names: str | Iterable[str]) -> Columns:
    return (names,) if isinstance(names, str) else tuple(names)
