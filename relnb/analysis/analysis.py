"""`Analysis`: plan, read and report on the relations of one source."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from relnb.analysis import frames
from relnb.analysis.agenda import Agenda
from relnb.analysis.connecting import SchemaLike, connect
from relnb.analysis.effects import with_effects
from relnb.analysis.offenders import fetch_offenders, relation_from
from relnb.analysis.progress_line import progress_line
from relnb.analysis.run import Run, reading_from
from relnb.errors import SchemaError, SettingError
from relnb.model.declarations import Columns, Declarations, Relation
from relnb.model.plan import Plan, Progress
from relnb.model.report import Report, Step
from relnb.model.settings import Settings
from relnb.reading.declaring import find_columns, find_table, overlay
from relnb.reading.reader import Reader
from relnb.sources.connection import Connection
from relnb.sources.session import Clock, Session
lazy from relnb import export
lazy from relnb.analysis import reopening
lazy from relnb.export.analysis_file import (
    AnalysisFile,
    Continuation,
    read_analysis_file,
    write_analysis_file,
)
lazy from relnb.export.compare import compare
lazy from relnb.export.ticket import ticket_json

if TYPE_CHECKING:
    from relnb.export.compare import Comparison
    from relnb.lineage import Lineage

FilePath = str | os.PathLike[str]
_ANY_TIME = {"share_minute", "share_hour", "share_day", "timeout"}
_LOG_TAIL = 200


def check(source: Any, schema: SchemaLike = None, **settings: Any) -> Analysis:
    """Test every relation of a source: `Analysis(...).read()` in one call."""
    return Analysis(source, schema, **settings).read()


class Analysis:
    """The relations of one source, and what reading has established about them.

    Making one reads no rows. As the last line of a notebook cell, it shows its panels.

    Args:
        source: A folder or file, a dict of frames or sources, a database or OData URL,
            a connection, a `Catalog` or a Spark session.
        schema: A schema file, or a dict of that shape. By default, the folder's `relnb.toml`.
        clock: Anything with `time()` and `sleep()`, in place of real time.
        settings: See docs/reference.md.
    """

    def __init__(
        self, source: Any, schema: SchemaLike = None, *, clock: Clock = time, **settings: Any
    ) -> None:
        self._given = source, schema
        self._session = Session(settings=Settings().changed(**settings), clock=clock)
        self._agenda = connect(source, schema, self._session)
        self._run = Run(calls_offset=-self._agenda.calls_before)
        self._lineages: list[Lineage] = []
        self._observers: list[Callable[[], None]] = []
        self._busy = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()
        self._reading = False
        self._changes = 0
        self._planned: Agenda | None = None
        self._cached: tuple[int, Report] | None = None
        self.error: BaseException | None = None
        """What broke off the last read, if anything did."""
        self._adopt(self._agenda)

    @classmethod
    def open(
        cls, path: FilePath, source: Any, schema: SchemaLike = None, **settings: Any
    ) -> Analysis:
        """Continue a saved analysis of the same source. `settings` override the saved ones."""
        saved, rest = reopening.continuable(path)
        schema = reopening.saved_schema(rest, source) if schema is None else schema
        try:
            analysis = cls(source, schema, **reopening.restored_settings(saved) | settings)
        except SchemaError, SettingError:
            reopening.require_same_source(path, saved, connect(source, {}, Session()).connection)
            raise
        analysis._continue(path, saved, rest, analysis.settings)
        return analysis

    def load(self, path: FilePath) -> Self:
        """As `open`, in place."""
        saved, rest = reopening.continuable(path)
        with self._exclusively():
            self._continue(
                path, saved, rest, self.settings.changed(**reopening.restored_settings(saved))
            )
        self._notify()
        return self

    def save(self, path: FilePath) -> None:
        """Write the analysis file, which holds ids and counts only."""
        rest = Continuation(
            since=self._session.since,
            choices=self._agenda.choices,
            proposals=self._agenda.proposals,
            journal=self.journal,
        )
        write_analysis_file(path, self.report, rest.with_schema(self._agenda.schema))

    @property
    def connection(self) -> Connection:
        return self._agenda.connection

    @property
    def settings(self) -> Settings:
        return self._agenda.settings

    @property
    def declarations(self) -> Declarations:
        """The tables that take part, and the relations that can be chosen."""
        return self._agenda.declarations

    @property
    def chosen(self) -> tuple[str, ...] | None:
        return self._agenda.choices.chosen

    def configure(self, **settings: Any) -> Self:
        """Change settings. If one is refused, all keep their value."""
        changed = self.settings.changed(**settings)
        differing = {name for name in settings if vars(changed)[name] != vars(self.settings)[name]}
        return self._change(keep_reader=differing <= _ANY_TIME, settings=changed)

    def choose(self, relation_ids: Iterable[str] | None) -> Self:
        """Test only these relations; with None, all."""
        ids = None if relation_ids is None else _names(relation_ids)
        for unknown in set(ids or ()) - {relation.id for relation in self.declarations.relations}:
            self._agenda.relation(unknown)
        return self._decide(chosen=ids)

    def add_statement(
        self,
        table: str,
        columns: Sequence[str],
        ref_table: str,
        ref_columns: Sequence[str],
        *,
        link: str | None = None,
        quote: str | None = None,
        condition: str | None = None,
    ) -> Self:
        """Add a relation that the vendor states, or turn a candidate into a key.

        With a `condition` in words, the relation is textual: counted, never judged.
        """
        stated = Relation(
            table=table,
            columns=_names(columns),
            ref_table=ref_table,
            ref_columns=_names(ref_columns),
        )
        statement = self._agenda.as_statement(stated, link, quote, condition)
        return self._decide(
            statements=overlay(self._agenda.choices.statements, [statement]),
            chosen=None if self.chosen is None else (*self.chosen, statement.id),
        )

    def candidates(self, *, weak: bool = False) -> pl.DataFrame:
        """The candidates with their scores and reasons; with `weak`, also those left out."""
        agenda = self._agenda
        listed = {r.id for r in agenda.declarations.relations}.union(agenda.choices.dismissed)
        shown = (candidate for candidate in agenda.candidates if weak or candidate.id in listed)
        return frames.candidates_frame(shown, agenda.choices)

    def accept(self, relation_id: str) -> Self:
        """Keep a candidate in the analysis, whatever its score. It stays a candidate."""
        choices = self._agenda.choices
        return self._decide(
            accepted=overlay(choices.accepted, [self._candidate(relation_id)]),
            dismissed=tuple(other for other in choices.dismissed if other != relation_id),
        )

    def dismiss(self, relation_id: str) -> Self:
        """Leave a candidate out of the analysis."""
        choices = self._agenda.choices
        return self._decide(
            accepted=tuple(other for other in choices.accepted if other.id != relation_id),
            dismissed=(*choices.dismissed, self._candidate(relation_id).id),
        )

    def add_sql(self, lineage: Lineage) -> Self:
        """Test the joins of traced SQL as candidates, and list what a failure affects."""
        joins = lineage.candidates(self.declarations.tables)
        self._lineages.append(lineage)
        return self._decide(from_sql=overlay(self._agenda.choices.from_sql, joins))

    def show(self) -> pl.DataFrame:
        """The declared relations, without reading anything."""
        return frames.declared_frame(r for r in self.declarations.relations if r.declared)

    def plan(self) -> Plan:
        """The rows, calls and clock time of a read, from the sizes known so far."""
        scope = self._require_partitions().scope
        if not self._reading:
            self.connection.attach(self._session)
            if self._planned is not self._agenda:
                self._planned = self._agenda
                self._note_settings("plan")
        return (self._run.reader or Reader(self.connection, scope, self._run.results)).plan()

    def count_rows(self) -> Plan:
        """Ask for the sizes that the plan lacks, at the cost of `plan().counting_calls`."""
        scope = self._require_partitions().scope
        with self._exclusively():
            self.connection.attach(self._session)
            Reader(self.connection, scope, self._run.results).count_rows()
        self._notify()
        return self.plan()

    def read(self, *, background: bool = False) -> Self:
        """Read and test, until all is done, the day's share is used or `stop` is called."""
        self._require_partitions()
        self._claim()
        self._reading, self.error = True, None
        self._idle.clear()
        if background:
            threading.Thread(target=self._read_quietly, name="relnb", daemon=True).start()
            return self
        line = progress_line(self.progress, self._session.clock.time)
        with nullcontext() if self._observers else line:
            self._read()
        return self

    def stop(self) -> Self:
        """End the read after the current page, and keep what was read."""
        self._session.stop.set()
        if self._busy.locked():
            self.connection.cancel()
        return self

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for a background read, and say whether it has ended."""
        return self._idle.wait(timeout)

    @property
    def is_reading(self) -> bool:
        return self._reading

    def progress(self) -> Progress:
        return Progress(
            status="reading" if self._reading else self._run.status(self._agenda),
            tables=self._run.results.partition_reads(self._agenda.scope),
            calls=self._run.calls_offset + self.connection.calls(),
            windows=self.connection.windows(),
            waiting_until=self._session.waiting_until,
            log=tuple(self._session.journal[-_LOG_TAIL:]),
        )

    def observe(self, callback: Callable[[], None]) -> None:
        """Call back after every change, and when a read starts or ends, in whichever thread."""
        self._observers.append(callback)

    def clear_cache(self) -> None:
        """Remove this connection's cached pages."""
        with self._exclusively():
            self.connection.attach(self._session)
            self.connection.clear_cache()
        self._notify()

    @property
    def revision(self) -> int:
        """A number that grows whenever the report changes."""
        return self._changes + self._run.results.revision

    @property
    def report(self) -> Report:
        """The analysis as it stands, as one immutable value."""
        revision, cached = self.revision, self._cached
        if cached is None or cached[0] != revision:
            report = self._run.report(self._agenda, reading=self._reading)
            cached = self._cached = revision, with_effects(report, self._lineages)
        return cached[1]

    @property
    def journal(self) -> tuple[Step, ...]:
        return tuple(self._session.journal)

    @property
    def relations(self) -> pl.DataFrame:
        """One row a relation, failures first."""
        return frames.relations_frame(self.report.relations)

    @property
    def tables(self) -> pl.DataFrame:
        """One row a table, with the verdict on its primary key."""
        return frames.tables_frame(self.report.tables)

    def exceptions(
        self,
        table: str,
        columns: Sequence[str] | None = None,
        *,
        ref_table: str | None = None,
        select: Sequence[str] = (),
    ) -> pl.DataFrame:
        """Fetch the keys of all offending rows, and the columns in `select`.

        Name the relation by its table and columns, or by its id alone.
        """
        agenda = self._require_partitions()
        if columns is None:
            relation = agenda.relation(table)
        else:
            found = find_table(agenda.declarations, table)
            own = find_columns(found, _names(columns))
            relation = relation_from(agenda.declarations.relations, found.name, own, ref_table)
        extra = find_columns(agenda.scope.tables[relation.table], _names(select))
        with self._exclusively():
            session = replace(self._session, settings=self.settings.changed(stop_at_first=False))
            with reading_from(self.connection, session, self._run.is_over):
                return fetch_offenders(self.connection, agenda.scope, relation, extra)

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return self.report.to_dict()

    def export(self, format: str = "json", path: FilePath | None = None) -> str:
        """The report as text in one of `relnb.export.FORMATS`, also written to `path` if given."""
        if path is not None:
            self.write(path, format)
        return export.render(self.report, format, self.journal, self._agenda.schema)

    def export_excel(self, path: FilePath) -> None:
        self.write(path, "excel")

    def write(self, path: FilePath, format: str) -> None:
        """Write any export to a file, which is replaced only once the new one is whole."""
        export.write(self.report, format, path, self.journal, self._agenda.schema)

    def evidence(self, relation_id: str) -> str:
        """One relation as JSON that stands alone, for a ticket."""
        return ticket_json(self.report, relation_id)

    def compare(self, earlier: Analysis | FilePath) -> Comparison:
        """What changed since an earlier analysis, analysis file or JSON report."""
        before = earlier if isinstance(earlier, Analysis) else read_analysis_file(earlier)
        return compare(before.report, self.report)

    def __repr__(self) -> str:
        return export.render(self.report, "text").rstrip()

    def _ipython_display_(self) -> None:
        from relnb.widgets import display_analysis

        display_analysis(self)

    def _read(self) -> None:
        try:
            self._notify()
            if self._starts_anew():
                self._start_anew()
            self._note_settings("read")
            self._run.read(self._agenda, self._session, self._discover)
        except Exception as error:
            self.error = error
            raise
        finally:
            self._reading = False
            self._busy.release()
            try:
                self._notify()
            finally:
                self._idle.set()

    def _read_quietly(self) -> None:
        with suppress(Exception):
            self._read()

    def _starts_anew(self) -> bool:
        """Old results are worth keeping only where reading again has a price."""
        run, connection = self._run, self.connection
        if run.started_at is None:
            return False
        if connection.metered:
            return bool(self.settings.refresh) and run.reader is None
        return run.reader is None or not connection.free_to_read

    def _start_anew(self) -> None:
        self._run.forget_reader()
        self._session.since = None
        agenda = connect(*self._given, self._session)
        self._adopt(replace(agenda, choices=self._agenda.choices))
        self._changes += self._run.results.revision
        self._run = Run(calls_offset=-agenda.calls_before)

    def _discover(self, agenda: Agenda) -> Agenda:
        proposals = agenda.discover()
        return self._adopt(replace(self._agenda, proposals=proposals))

    def _continue(
        self, path: FilePath, saved: AnalysisFile, rest: Continuation, settings: Settings
    ) -> None:
        reopening.require_same_source(path, saved, self.connection)
        agenda = replace(
            self._agenda, settings=settings, choices=rest.choices, proposals=rest.proposals
        )
        if self._given[1] is None and not (agenda.schema.relations or agenda.schema.tables):
            self._given = self._given[0], reopening.saved_schema(rest, self._given[0])
            agenda = replace(agenda, schema=connect(*self._given, self._session).schema)
        self._adopt(agenda)
        self._run.forget_reader()
        self._changes += self._run.results.revision
        self._run = Run.continuing(saved.report, self.connection)
        self._session.since = rest.since
        self._session.journal[:] = rest.journal

    def _candidate(self, relation_id: str) -> Relation:
        relation = self._agenda.relation(relation_id)
        if relation.declared:
            raise SchemaError(f"{relation_id} is declared, and no candidate.")
        return relation

    def _decide(self, **choices: Any) -> Self:
        return self._change(choices=replace(self._agenda.choices, **choices))

    def _change(self, *, keep_reader: bool = False, **parts: Any) -> Self:
        with nullcontext() if keep_reader else self._exclusively():
            self._adopt(replace(self._agenda, **parts))
            if not keep_reader:
                self._run.forget_reader()
        self._notify()
        return self

    def _adopt(self, agenda: Agenda) -> Agenda:
        agenda.scope  # noqa: B018 (a bad name raises here, before anything has changed)
        self._agenda, self._session.settings = agenda, agenda.settings
        self._changes += 1
        return agenda

    def _notify(self) -> None:
        self._changes += 1
        for callback in tuple(self._observers):
            callback()

    def _claim(self) -> None:
        if not self._busy.acquire(blocking=False):
            raise SettingError("The analysis is reading. Stop it first, or wait for it.")
        self._session.stop.clear()

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        self._claim()
        try:
            yield
        finally:
            self._busy.release()

    def _require_partitions(self) -> Agenda:
        if not self._agenda.scope.partitions:
            raise SettingError("No partition is chosen, so there is nothing to analyse.")
        return self._agenda

    def _note_settings(self, step: str) -> None:
        scope = self._agenda.scope
        details = vars(self.settings) | {"relations": len(scope.relations)}
        self._session.note("settings", f"The settings of the {step}", **details)


def _names(names: Iterable[str]) -> Columns:
    return (names,) if isinstance(names, str) else tuple(names)
