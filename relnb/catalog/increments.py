"""An incremental load: a known key is updated, and a new one inserted.

The changes go into one part of their own, which readers merge in. So a load reads only the keys
of the other parts, one part at a time, until the changes are many enough to be folded in.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from relnb.catalog.column_types import blanked
from relnb.catalog.definitions import Definition, Origin
from relnb.catalog.feeds import Feed, expanded, file_stamp
from relnb.catalog.fitting import Fitter, ReadAsText
from relnb.catalog.loading import Job, intake_of, matched, now, typed_frames, writing
from relnb.catalog.store import Intake, Manifest
from relnb.catalog.views import Loaded, key_values, without
from relnb.errors import CatalogError
from relnb.model.declarations import spelled
from relnb.model.wording import counted

FOLD_CHANGES_AT = 1_000_000
"""Readers hold the keys of the changes in memory, so there is a bound on them."""
SMALL_ROWS = 200_000
"""A table this small is simply written anew."""


@dataclass(frozen=True)
class Increment:
    manifest: Manifest
    inserted: int
    updated: int
    notes: list[str]


def why_in_full(job: Job, manifest: Manifest) -> str | None:
    """Why changes cannot be applied to what is loaded, if they cannot."""
    for place, origin in enumerate(job.definition.origins):
        if origin.update_query:
            identity = job.upstream.querying(origin.connection).source.identity
            if place not in manifest.starts or manifest.starts[place].identity != identity:
                return "no earlier load noted its start on this connection"
        files = {each.file for each in expanded(origin, job.upstream)}
        if any(intake.file not in files for intake in manifest.intakes[place]):
            return "one of its files is gone"
    return None


def load_changes(job: Job, loaded: Loaded) -> Increment:
    definition = replace(job.definition, key=job.definition.key or loaded.manifest.source_key)
    if not definition.key:
        raise CatalogError("An incremental load needs a key. Give the table one, or load in full.")
    as_text: set[str] = set()
    started_at, starts = now(), job.starts()
    schema = job.store.scan(loaded.manifest.parts[:1]).collect_schema()
    while True:
        fitter = Fitter(definition, as_text=as_text, loaded=schema)
        try:
            increment = _Merge(replace(job, definition=definition), loaded, fitter).run()
        except ReadAsText as again:
            as_text |= again.columns
        else:
            manifest = replace(increment.manifest, loaded_at=started_at, starts=starts)
            return replace(increment, manifest=manifest)


class _Merge:
    def __init__(self, job: Job, loaded: Loaded, fitter: Fitter) -> None:
        self._job, self._loaded, self._fitter = job, loaded, fitter
        self._definition: Definition = job.definition
        self._store, self._schema = job.store, dict(fitter.schema)
        self._intakes = dict(loaded.manifest.intakes)
        self._notes: list[str] = []
        self._rows = 0

    def run(self) -> Increment:
        reads = list(self._read())
        before = self._loaded.manifest
        null_values = tuple(sorted({*before.null_values, *self._fitter.null_values}))
        manifest = replace(before, intakes=self._intakes)
        if not self._rows:
            return Increment(manifest, 0, 0, self._notes)
        key = key_values(self._definition, self._fitter.schema, null_values)
        changes = self._last_of_each_key(reads, key)
        keyed_by = self._definition.key, self._definition.formulas
        is_rekeyed = before.changes and keyed_by != (before.changes_key, before.changes_formulas)
        if is_rekeyed or self._fitter.schema != self._schema:
            manifest = self._folded(manifest, self._schema)
        earlier = (
            self._store.scan([manifest.changes]) if manifest.changes else changes.clear().lazy()
        )
        unseen = without(changes.lazy(), earlier, key).select(key).collect()
        known = pl.concat(self._keys_among(part, unseen, key) for part in manifest.parts)
        inserted = unseen.height - known.n_unique()
        merged = pl.concat([without(earlier, changes.lazy(), key), changes.lazy()]).collect()
        manifest = replace(
            manifest,
            id=uuid.uuid4().hex,
            rows=manifest.rows + unseen.height - known.height,
            null_values=null_values,
            changes=self._store.write(merged),
            changes_key=self._definition.key,
            changes_formulas=self._definition.formulas,
            is_updated=True,
        )
        if manifest.rows <= SMALL_ROWS or merged.height >= FOLD_CHANGES_AT:
            manifest = self._folded(manifest, self._fitter.schema)
        notes = [*self._notes, *self._fitter.notes]
        return Increment(manifest, inserted, changes.height - inserted, notes)

    def _read(self) -> Iterator[tuple[Feed, list[pl.DataFrame]]]:
        """Sources without an update source come first, so that the changes have the last word."""
        origins = list(enumerate(self._definition.origins))
        for place, listed in origins:
            known = {intake.file: intake for intake in self._intakes[place]}
            for origin in expanded(listed, self._job.upstream):
                if origin.file not in known or not (
                    listed.update or self._is_as(known[origin.file], origin)
                ):
                    feed, frames = self._take(origin, None, known.get(origin.file))
                    names = matched(feed, self._loaded.manifest.source_columns).values()
                    known[origin.file] = intake_of(feed, origin, names, sum(map(len, frames)))
                    self._notes.append(f"{feed.label} was read whole, and merged by key.")
                    yield feed, frames
            self._intakes[place] = tuple(known.values())
        for place, origin in origins:
            if update := origin.update:
                since = None
                if origin.update_query:
                    since = datetime.fromisoformat(self._loaded.manifest.starts[place].moment)
                    since -= timedelta(seconds=origin.overlap_seconds)
                yield self._take(update, since, self._intakes[place][-1])

    def _is_as(self, intake: Intake, origin: Origin) -> bool:
        return bool(intake.stamp) and intake.stamp == file_stamp(self._job.upstream.path(origin))

    def _take(
        self, origin: Origin, since: datetime | None, like: Intake | None
    ) -> tuple[Feed, list[pl.DataFrame]]:
        columns = self._loaded.manifest.source_columns
        with self._job.open(origin, since) as feed:
            names = matched(feed, columns)
            for name in like.columns if like else ():
                if name in self._schema and name not in names.values():
                    raise CatalogError(
                        f"{feed.label} lacks the column {name!r}, which an update would empty. "
                        "Give it all the columns of its source."
                    )
            if extra := [own for own, name in names.items() if name not in columns]:
                self._notes.append(
                    f"The table has no {', '.join(extra)} of {feed.label}: left out."
                )
            names = {own: name for own, name in names.items() if name in self._schema}
            frames = []
            for frame in typed_frames(self._job, feed, names, self._fitter):
                frames.append(frame)
                self._rows += frame.height
                self._job.progress(self._rows)
        return feed, frames

    def _last_of_each_key(
        self, reads: list[tuple[Feed, list[pl.DataFrame]]], key: list[pl.Expr]
    ) -> pl.DataFrame:
        wholes = []
        for feed, frames in filter(lambda read: read[1], reads):
            wholes.append(pl.concat(map(self._fitter.conformed, frames)))
            for name, part in zip(self._definition.key, wholes[-1].select(key), strict=True):
                filled = blanked(part, ()) if part.dtype == pl.String else part
                for place in filled.is_null().arg_true().head(1):
                    raise CatalogError(
                        f"{feed.row(place)}, column {spelled(name, feed.columns) or name!r}: "
                        "the key is empty, so the row can be neither updated nor inserted."
                    )
        changes = pl.concat(wholes)
        keys = changes.select(key)
        last = changes.filter(keys.select(pl.struct(pl.all()).is_last_distinct()).to_series())
        if repeats := changes.height - last.height:
            self._notes.append(f"{counted(repeats, 'row')} gave way to a later one with its key.")
        return last

    def _keys_among(self, part: str, keys: pl.DataFrame, key: list[pl.Expr]) -> pl.DataFrame:
        self._job.upstream.session.raise_if_stopped()
        return (
            self._store.scan([part]).select(key).join(keys.lazy(), keys.columns, "semi").collect()
        )

    def _folded(self, manifest: Manifest, schema: dict[str, pl.DataType]) -> Manifest:
        """Write the table anew with its changes in place, and in the types known by now."""
        store, changes = self._store, None
        if manifest.changes:
            changes = store.scan([manifest.changes]).collect()
            key = Loaded(store, manifest).changes_key(schema)
        with writing(store, self._fitter) as writer:
            for part in manifest.parts:
                self._job.upstream.session.raise_if_stopped()
                rows = store.scan([part])
                writer.add(
                    (rows if changes is None else without(rows, changes.lazy(), key)).collect()
                )
            if changes is not None:
                writer.add(changes)
            parts = writer.finish()
        return replace(manifest, parts=parts, changes=None, changes_key=(), changes_formulas={})
