"""A full load: read every source of a table, and write its parts."""

import uuid
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import polars as pl

from relnb.catalog.definitions import Definition, Origin
from relnb.catalog.feeds import Feed, expanded
from relnb.catalog.fitting import Fitter, ReadAsText
from relnb.catalog.store import Intake, Manifest, Start, Store
from relnb.catalog.upstream import Upstream
from relnb.catalog.views import Loaded, View
from relnb.errors import CatalogError
from relnb.model.declarations import Columns, spelled
from relnb.sources.frames import page_rows


@dataclass(frozen=True, kw_only=True)
class Job:
    """The load of one table."""

    definition: Definition
    store: Store
    upstream: Upstream
    open: Callable[[Origin, datetime | None], AbstractContextManager[Feed]]
    """With a moment, the source is an update query."""
    progress: Callable[[int], object] = lambda rows: None
    most_rows: int | None = None
    """Of each source, for a preview."""

    def starts(self) -> dict[int, Start]:
        """Ask before reading, so that a row which changes meanwhile is fetched next time."""
        return {
            place: Start(
                identity=self.upstream.querying(origin.connection).source.identity,
                moment=self.upstream.start(origin.connection).isoformat(),
            )
            for place, origin in enumerate(self.definition.origins)
            if origin.update_query and self.most_rows is None
        }


class PartWriter:
    """Gathers typed frames into parts, and writes one while the next is read."""

    def __init__(self, store: Store, fitter: Fitter, pool: ThreadPoolExecutor) -> None:
        self._store, self._fitter, self._pool = store, fitter, pool
        self._waiting: list[pl.DataFrame] = []
        self._waiting_rows = 0
        self._written: list[tuple[Future[str], pl.Schema]] = []

    def add(self, frame: pl.DataFrame) -> None:
        self._waiting.append(frame)
        self._waiting_rows += frame.height
        if 2 * self._waiting_rows >= page_rows(frame.width):
            self._flush()

    def finish(self) -> tuple[str, ...]:
        """The parts, each with the table's final columns and types."""
        if self._waiting_rows or not self._written:
            self._flush()
        parts = []
        for written, schema in self._written:
            part = written.result()
            if list(schema.items()) != list(self._fitter.schema.items()):
                part = self._store.write(self._fitter.conformed(self._store.scan([part]).collect()))
            parts.append(part)
        return tuple(parts)

    def _flush(self) -> None:
        frames = map(self._fitter.conformed, self._waiting or [pl.DataFrame()])
        part = pl.concat(frames, rechunk=False)
        self._waiting, self._waiting_rows = [], 0
        if self._written:
            self._written[-1][0].result()
        self._written.append((self._pool.submit(self._store.write, part), part.schema))


@contextmanager
def writing(store: Store, fitter: Fitter) -> Iterator[PartWriter]:
    with ThreadPoolExecutor(1, "relnb-stage") as pool:
        yield PartWriter(store, fitter, pool)


def load_in_full(job: Job) -> tuple[Manifest, list[str]]:
    """The manifest to commit, and notes for the user."""
    as_text: set[str] = set()
    started_at, starts = now(), job.starts()
    while True:
        try:
            manifest, notes = _read(job, Fitter(job.definition, as_text=as_text))
        except ReadAsText as again:
            as_text |= again.columns
        else:
            return replace(manifest, loaded_at=started_at, starts=starts), notes


def _read(job: Job, fitter: Fitter) -> tuple[Manifest, list[str]]:
    definition = job.definition
    columns: list[str] = []
    intakes: dict[int, tuple[Intake, ...]] = {}
    notes: list[str] = []
    key: Columns = ()
    total = 0
    with writing(job.store, fitter) as writer:
        for place, listed in enumerate(definition.origins):
            for origin in expanded(listed, job.upstream):
                with job.open(origin, None) as feed:
                    names = matched(feed, columns)
                    columns += [name for name in names.values() if name not in columns]
                    before = total
                    for frame in typed_frames(job, feed, names, fitter):
                        writer.add(frame)
                        job.progress(total := total + frame.height)
                intake = intake_of(feed, origin, names.values(), total - before)
                intakes[place] = (*intakes.get(place, ()), intake)
                notes += feed.notes
                key = feed.key
        notes += _lacking(definition, columns, [i for each in intakes.values() for i in each])
        parts = writer.finish()
    manifest = Manifest(
        table=definition.name,
        signature=definition.signature,
        id=uuid.uuid4().hex,
        loaded_at="",
        rows=total,
        source_columns=tuple(columns),
        source_key=key if len(definition.origins) == 1 else (),
        null_values=tuple(sorted(fitter.null_values)),
        parts=parts,
        intakes=intakes,
    )
    return manifest, [*notes, *fitter.notes]


def typed_frames(
    job: Job, feed: Feed, names: dict[str, str], fitter: Fitter
) -> Iterator[pl.DataFrame]:
    """The feed's rows under the table's names, in the types known so far."""
    wanted = tuple(own for own, name in names.items() if job.definition.reads(name))
    if not wanted:
        raise CatalogError(f"{feed.label} has no column that the table includes.")
    for own in wanted:
        declared = job.definition.declared_type(names[own])
        fitter.schema.setdefault(names[own], pl.Null() if declared is None else declared)
    rows = 0
    with closing(page for page in feed.pages(wanted)) as pages:
        for page in pages:
            job.upstream.session.raise_if_stopped()
            frame = pl.DataFrame([page.frame[own].alias(names[own]) for own in wanted])
            if job.most_rows is not None:
                frame = frame.head(job.most_rows - rows)
            yield fitter.typed(replace(page, frame=frame), feed, rows)
            rows += frame.height
            if job.most_rows is not None and rows >= job.most_rows:
                return


def matched(feed: Feed, known: Collection[str]) -> dict[str, str]:
    """The table's name for each of a source's columns, which may differ in letter case."""
    free = [name for name in known if name not in feed.columns]
    names = {}
    for own in feed.columns:
        names[own] = own if own in known else spelled(own, free) or own
        if names[own] in free:
            free.remove(names[own])
    return names


def intake_of(feed: Feed, origin: Origin, columns: Collection[str], rows: int) -> Intake:
    return Intake(
        label=feed.label,
        columns=tuple(columns),
        rows=rows,
        has_header=feed.has_header,
        stamp=feed.stamp,
        file=origin.file,
    )


def check_loaded(definition: Definition, loaded: Loaded) -> View:
    """Hold a definition against loaded rows."""
    manifest = loaded.manifest
    view = View(
        definition, loaded.store.scan(manifest.parts[:1]).collect_schema(), manifest.null_values
    )
    view.require_names(manifest.source_columns)
    return view


def now() -> str:
    return datetime.now(UTC).isoformat()


def _lacking(definition: Definition, columns: list[str], intakes: list[Intake]) -> list[str]:
    notes = []
    for intake in intakes:
        absent = [c for c in columns if c not in intake.columns and definition.reads(c)]
        if key := [name for name in absent if spelled(name, definition.key)]:
            raise CatalogError(f"{intake.label} lacks the column {key[0]!r} of the key.")
        if absent:
            notes.append(f"{intake.label} lacks {', '.join(absent)}: empty in its rows.")
    return notes
