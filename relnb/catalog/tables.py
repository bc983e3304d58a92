"""Which table is loaded when, where it is kept, and whether it still fits its definition."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import polars as pl

from relnb.catalog.definitions import Definition, Origin, read_definition, read_definitions
from relnb.catalog.feeds import Feed, expanded, file_feed, query_feed, table_feed
from relnb.catalog.increments import load_changes, why_in_full
from relnb.catalog.loading import Job, check_loaded, load_in_full, matched
from relnb.catalog.outcome import TableLoad
from relnb.catalog.queries import inputs_of, local_feed, runs_in_catalog
from relnb.catalog.store import Damaged, Folder, Memory, Store
from relnb.catalog.syntax import in_order, tables_in
from relnb.catalog.upstream import Upstream
from relnb.catalog.views import Loaded, Variables, require_variables
from relnb.errors import CatalogError, SchemaError, SettingError, SourceError, suggestion
from relnb.model.declarations import Columns, Schema, spelled
from relnb.sources.frames import POLARS_FAULTS
from relnb.sources.session import Session

SAMPLE_ROWS = 10_000
Progress = Callable[[str, int], object]


class Tables:
    """The loaded rows of a catalog. Each call that may read takes the source to read from."""

    def __init__(self, schema: Schema, staging: Callable[[], Path], variables: Variables) -> None:
        self.schema, self.definitions = schema, read_definitions(schema)
        self.variables, self._staging = variables, staging
        self._memory: dict[tuple[str, bool], Memory] = {}
        self._samples: dict[str, Loaded] = {}
        self.lock = threading.RLock()

    def definition(self, name: str, upstream: Upstream) -> Definition:
        """A table that the schema does not list is the source's, as it is."""
        if name not in self.definitions and (name, False) in self._memory:
            return read_definition(name, self.schema)
        if listed := spelled(name, self.definitions):
            return self.definitions[listed]
        known = upstream.found.tables.keys() - upstream.feeding()
        if (found := spelled(name, known)) is None:
            hint = suggestion(name, [*self.definitions, *known])
            raise CatalogError(f"The catalog has no table {name!r}.{hint}")
        return read_definition(found, self.schema)

    def needs(self, upstream: Upstream) -> dict[str, set[str]]:
        """For each table, the listed tables that its queries read; those come first."""
        needs = {
            name: inputs_of(definition, self.definitions, upstream)
            for name, definition in self.definitions.items()
        }
        try:
            return {name: needs[name] for name in in_order(needs, "The definitions")}
        except SchemaError as error:
            hint = ' If a query means the tables of the database, give it at = "source".'
            raise SchemaError(f"{error}{hint * upstream.runs_queries(None)}") from None

    def filtering(self, definition: Definition, upstream: Upstream) -> list[Definition]:
        """The tables whose security filter hides rows of this one."""
        inputs = sorted(inputs_of(definition, self.definitions, upstream))
        found = [
            each for name in inputs for each in self.filtering(self.definitions[name], upstream)
        ]
        found += [definition] if definition.security_filter else []
        return list({each.name: each for each in found}.values())

    def frame(
        self,
        definition: Definition,
        upstream: Upstream,
        columns: Columns | None = None,
        *,
        unfiltered: bool = False,
        sample: bool = False,
    ) -> pl.LazyFrame:
        """The table as users see it or, with `columns`, those as the verifier wants them."""
        if not unfiltered:
            require_variables(definition, self.variables)
        with self.lock:
            loaded = self.loaded(definition, upstream, unfiltered=unfiltered, sample=sample)
            view = check_loaded(definition, loaded)
            rows = loaded.rows() if unfiltered else view.visible(loaded.rows(), self.variables)
            view.check(loaded)
        names = view.included if columns is None else columns or view.included[:1]
        return view.select(rows, names, spelled_out=columns is not None)

    def loaded(
        self,
        definition: Definition,
        upstream: Upstream,
        *,
        unfiltered: bool = False,
        sample: bool = False,
    ) -> Loaded:
        """Load a table on first use or, with `sample`, just its first rows without keeping them."""
        with self.lock:
            unfiltered = unfiltered and self._is_personal(definition, upstream)
            if found := self.current(definition, unfiltered=unfiltered):
                return found
            if sample:
                return self._sample(definition, upstream)
            staged = self._kept(definition)
            if definition.staged and staged and not staged.manifest.inputs:
                # Loading unasked would drop what incremental loads have gathered.
                raise CatalogError(
                    f"The sources or types of {definition.name!r} have changed since it was "
                    "staged. Load it again."
                )
            return self._load(definition, upstream, unfiltered=unfiltered)[0]

    def current(self, definition: Definition, *, unfiltered: bool = False) -> Loaded | None:
        """The loaded rows, if they are what the definition says."""
        found = self._loads(definition, unfiltered)
        return next((each for each in found if self._is_current(definition, each)), None)

    def latest(self, definition: Definition) -> Loaded | None:
        """The loaded rows, whatever has changed in the definition since."""
        return next(self._loads(definition, False), None)

    def outdate(self, definition: Definition, session: Session) -> None:
        """Note that the sources have other columns, so that the next load is a full one."""
        with self.lock:
            self._memory.pop((definition.name, True), None)
            self._samples.pop(definition.name, None)
            for store in [loaded.store for loaded in self._loads(definition, False)]:
                with store.loading(session):
                    if manifest := store.manifest():
                        store.commit(replace(manifest, signature=""))

    def load(
        self,
        definition: Definition,
        upstream: Upstream,
        *,
        incremental: bool,
        progress: Progress | None,
    ) -> TableLoad:
        with self.lock:
            return self._load(definition, upstream, incremental=incremental, progress=progress)[1]

    def source_columns(self, definition: Definition, upstream: Upstream) -> tuple[Columns, Columns]:
        """The columns that the sources have now, and the key that an only source declares."""
        columns: list[str] = []
        with _blaming(definition):
            for listed in definition.origins:
                for origin in expanded(replace(listed, fetch_size=1), upstream):
                    with self._open(definition, upstream, False, True, origin, None) as feed:
                        columns += [n for n in matched(feed, columns).values() if n not in columns]
        return tuple(columns), feed.key if len(definition.origins) == 1 else ()

    def forget(self, name: str) -> None:
        """Drop a table's rows, wherever they are."""
        with self.lock:
            for unfiltered in (False, True):
                self._memory.pop((name, unfiltered), None)
            self._samples.pop(name, None)
            Folder(self._staging(), name).remove()

    def forget_unlisted(self) -> None:
        self._memory = {k: kept for k, kept in self._memory.items() if k[0] in self.definitions}

    def try_on_loaded(self, definition: Definition) -> None:
        """Refuse a changed formula or filter that does not fit the columns known so far."""
        if definition != self.definitions.get(definition.name):
            with suppress(Damaged):
                loaded = self.current(definition) or self._samples.get(definition.name)
                if loaded and self._is_current(definition, loaded):
                    check_loaded(definition, loaded)

    def _sample(self, definition: Definition, upstream: Upstream) -> Loaded:
        """Files are sampled anew each time. A server is spared that."""
        kept = self._samples.get(definition.name)
        if kept and not upstream.connection.free_to_read and self._is_current(definition, kept):
            return kept
        job = replace(self._job(definition, Memory(), upstream), most_rows=SAMPLE_ROWS)
        with _blaming(definition):
            manifest = replace(load_in_full(job)[0], inputs=self._inputs(definition, upstream))
        self._samples[definition.name] = Loaded(job.store, manifest)
        return self._samples[definition.name]

    def _loads(self, definition: Definition, unfiltered: bool) -> Iterator[Loaded]:
        memory = self._memory.get((definition.name, unfiltered))
        if memory and (manifest := memory.manifest()):
            yield Loaded(memory, manifest)
        if not unfiltered and (staged := self._kept(definition)):
            yield staged

    def _kept(self, definition: Definition) -> Loaded | None:
        if not definition.staged:
            return None
        folder = Folder(self._staging(), definition.name)
        return Loaded(folder, manifest) if (manifest := folder.manifest()) else None

    def _is_current(self, definition: Definition, loaded: Loaded) -> bool:
        manifest = loaded.manifest
        if manifest.signature != definition.signature:
            return False
        schema = loaded.store.scan(manifest.parts[:1]).collect_schema()
        for name in filter(definition.reads, manifest.source_columns):
            if name not in schema or definition.declared_type(name) not in (None, schema[name]):
                return False
        for name, (shape, load_id) in manifest.inputs.items():
            used = self.definitions.get(name) or read_definition(name, self.schema)
            now = self.current(used)
            if used.shape != shape or (now and load_id and now.manifest.id != load_id):
                return False
        return True

    def _is_personal(self, definition: Definition, upstream: Upstream) -> bool:
        """Whether its loaded rows depend on the variables, through a table that its query reads."""
        if not any(origin.query for origin in definition.origins):
            return False
        return any(each is not definition for each in self.filtering(definition, upstream))

    def _load(
        self,
        definition: Definition,
        upstream: Upstream,
        *,
        incremental: bool = False,
        unfiltered: bool = False,
        progress: Progress | None = None,
    ) -> tuple[Loaded, TableLoad]:
        is_personal = self._is_personal(definition, upstream)
        unfiltered &= is_personal
        store: Store = self._memory.setdefault((definition.name, unfiltered), Memory())
        notes = []
        if definition.staged and is_personal:
            notes.append("It is not staged, since a security filter decides on its rows.")
        elif definition.staged:
            self._memory.pop((definition.name, False))
            store = Folder(self._staging(), definition.name)
        job = self._job(definition, store, upstream, unfiltered=unfiltered)
        if progress:
            progress(definition.name, 0)
            job = replace(job, progress=partial(progress, definition.name))
        with store.loading(upstream.session), _blaming(definition):
            earlier = self._to_update(job, notes) if incremental else None
            if earlier:
                increment = load_changes(job, earlier)
                manifest, inserted, updated = (
                    increment.manifest,
                    increment.inserted,
                    increment.updated,
                )
                notes += increment.notes
            else:
                manifest, more = load_in_full(job)
                inserted, updated, notes = manifest.rows, 0, notes + more
            loaded = Loaded(store, replace(manifest, inputs=self._inputs(definition, upstream)))
            check_loaded(definition, loaded).check(loaded)
            store.commit(loaded.manifest)
        return loaded, TableLoad(
            table=definition.name,
            mode="incremental" if earlier else "full",
            rows=manifest.rows,
            inserted=inserted,
            updated=updated,
            staged=store.is_staged,
            started_at=manifest.loaded_at,
            notes=tuple(dict.fromkeys(notes)),
        )

    def _to_update(self, job: Job, notes: list[str]) -> Loaded | None:
        """The loaded rows that changes can be applied to; else a note says why there are none."""
        definition, loaded = job.definition, None
        reason: str | None = "it has no update source"
        if any(origin.update for origin in definition.origins):
            reason = "it was not loaded before"
            with suppress(Damaged):
                if manifest := job.store.manifest():
                    loaded = Loaded(job.store, manifest)
                    reason = "its definition has changed"
                    job.store.scan(manifest.files)
                    if self._is_current(definition, loaded):
                        reason = why_in_full(job, manifest)
        if reason:
            notes.append(f"A full load, since {reason}.")
        return None if reason else loaded

    def _inputs(self, definition: Definition, upstream: Upstream) -> dict[str, tuple[str, str]]:
        """All that its queries read, directly or not, as it stands now."""
        inputs: dict[str, tuple[str, str]] = {}
        for origin in definition.origins:
            if runs_in_catalog(origin, definition, self.definitions, upstream):
                for name in tables_in(origin.query or ""):
                    if not spelled(name, [definition.name]):
                        used = self.definition(name, upstream)
                        now = self.current(used)
                        inputs |= self._inputs(used, upstream)
                        inputs[used.name] = used.shape, now.manifest.id if now else ""
        return inputs

    def _job(
        self, definition: Definition, store: Store, upstream: Upstream, *, unfiltered: bool = False
    ) -> Job:
        opener = partial(self._open, definition, upstream, unfiltered, False)
        return Job(definition=definition, store=store, upstream=upstream, open=opener)

    @contextmanager
    def _open(
        self,
        definition: Definition,
        upstream: Upstream,
        unfiltered: bool,
        columns_only: bool,
        origin: Origin,
        since: datetime | None,
    ) -> Iterator[Feed]:
        queries = [each.query for each in definition.origins]
        place = (
            f" of source {queries.index(origin.query) + 1}" if origin.query in queries[1:] else ""
        )
        if origin.file:
            yield file_feed(origin, upstream)
        elif origin.table:
            yield table_feed(origin, upstream)
        elif runs_in_catalog(origin, definition, self.definitions, upstream):
            frames = self._input_frames(definition, origin, upstream, unfiltered, columns_only)
            yield local_feed(origin, frames, f"the query{place}", columns_only=columns_only)
        else:
            label = f"the query{place}" if since is None else "the update query"
            with query_feed(origin, upstream, label, since) as feed:
                yield feed

    def _input_frames(
        self,
        definition: Definition,
        origin: Origin,
        upstream: Upstream,
        unfiltered: bool,
        sample: bool,
    ) -> Mapping[str, pl.LazyFrame]:
        frames = {}
        for name in tables_in(origin.query or ""):
            if not spelled(name, [definition.name]):
                used = self.definition(name, upstream)
                frames[name] = self.frame(used, upstream, unfiltered=unfiltered, sample=sample)
            elif spelled(name, upstream.found.tables):
                # Its own name is the source's table of that name.
                plain = Definition(name=name, origins=(Origin(table=name),), key=definition.key)
                job = self._job(plain, Memory(), upstream)
                job = replace(job, most_rows=SAMPLE_ROWS if sample else None)
                loaded = Loaded(job.store, load_in_full(job)[0])
                view = check_loaded(replace(plain, key=()), loaded)
                frames[name] = view.select(loaded.rows(), view.included, spelled_out=False)
            else:
                raise SchemaError(f"The definition is circular: {name!r} uses {name!r}.")
        return frames


@contextmanager
def _blaming(definition: Definition) -> Iterator[None]:
    """Name the table in an error. Polars' own words stay out, as they may quote a value."""
    try:
        yield
    except (CatalogError, SchemaError, SettingError, SourceError) as error:
        text = str(error)
        if not text.startswith(("Table '", 'Table "', "In ")):
            text = f"Table {definition.name!r}: {text}"
        raise (SchemaError if isinstance(error, SchemaError) else CatalogError)(text) from None
    except POLARS_FAULTS as error:
        raise CatalogError(
            f"Table {definition.name!r}: its rows cannot be worked out ({type(error).__name__}). "
            "A value may not fit a cast or a function."
        ) from None
