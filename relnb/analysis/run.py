"""The reading state of an analysis: what was established, when, and how the last read ended."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from relnb.analysis.agenda import Agenda
from relnb.errors import RelnbError
from relnb.model.plan import NO_PARTITION
from relnb.model.report import Report, Status
from relnb.reading.reader import Ending, Reader
from relnb.reading.results import Results
from relnb.sources.connection import Connection
from relnb.sources.session import Paused, Session, Stopped, timestamp


@dataclass(kw_only=True)
class Run:
    """Lasts over every Stop and pause, until the analysis reads anew."""

    results: Results = field(default_factory=Results)
    reader: Reader | None = None
    """Kept after Stop or a pause, to go on from the same page."""
    ending: Ending = field(default_factory=lambda: Ending(status="not_started"))
    started_at: str | None = None
    finished_at: str | None = None
    calls_offset: int = 0
    """Added to the connection's calls: those of an earlier process, less those of others."""

    @classmethod
    def continuing(cls, report: Report, connection: Connection) -> Run:
        status = "paused" if report.status == "reading" else report.status
        return cls(
            results=Results.from_report(report),
            ending=Ending(status=status, whole=True, resume_at=report.resume_at),
            started_at=report.started_at,
            finished_at=report.finished_at,
            calls_offset=report.calls - connection.calls(),
        )

    def status(self, agenda: Agenda) -> Status:
        """A finished analysis to which something was added is to be continued."""
        finished = self.ending.status == "finished" and self.ending.whole
        return "paused" if finished and self.results.has_open(agenda.scope) else self.ending.status

    def is_over(self) -> bool:
        """Whether a new analysis should read anew, and not continue from the cached pages."""
        return self.ending.status != "paused"

    def forget_reader(self) -> None:
        if self.reader:
            self.reader.close()
        self.reader = None

    def read(self, agenda: Agenda, session: Session, adopt: Callable[[Agenda], Agenda]) -> None:
        """Read until the end, a pause or Stop. `adopt` takes the agenda that discovery gives."""
        had_work = self.status(agenda) != "finished" or not self.ending.whole
        self.ending = Ending(status="paused")
        try:
            with reading_from(agenda.connection, session, self.is_over):
                self.started_at = self.started_at or timestamp(session.clock.time())
                if agenda.discovers_from_data:
                    session.note("discovery", "Looking for keys and candidates in the data")
                    agenda = adopt(agenda)
                self.reader = self.reader or Reader(agenda.connection, agenda.scope, self.results)
                self.ending = self.reader.read()
        except (Stopped, Paused) as halt:
            self.ending = Ending(status="paused", notes=(str(halt),))
        except BaseException as error:
            cause = error if isinstance(error, RelnbError) else type(error).__name__
            self.ending = Ending(status="paused", notes=(f"The read was broken off: {cause}",))
            self.forget_reader()
            raise
        if self.ending.status == "finished":
            self.forget_reader()
            if had_work or not self.finished_at:
                self.finished_at = timestamp(session.clock.time())
        session.note(self.ending.status, f"The read is {self.ending.status}")

    def report(self, agenda: Agenda, *, reading: bool) -> Report:
        scope, examples = agenda.scope, agenda.settings.examples
        status = "reading" if reading else self.status(agenda)
        return Report(
            source=agenda.connection.source,
            status=status,
            started_at=self.started_at,
            finished_at=self.finished_at if status == "finished" else None,
            resume_at=self.ending.resume_at if status == "paused" else None,
            settings=agenda.settings,
            partitions=tuple(name for name in scope.partitions if name != NO_PARTITION),
            calls=self.calls_offset + agenda.connection.calls(),
            relations=self.results.relations(scope, examples),
            tables=self.results.tables(scope, examples),
            alike=self.results.alike(scope),
            skipped=agenda.declared.skipped,
            notes=(*self.ending.notes, *agenda.notes),
        )


@contextmanager
def reading_from(
    connection: Connection, session: Session, finished: Callable[[], bool]
) -> Iterator[None]:
    """Hold a connection open for reading; `finished` says afterwards whether anything is left."""
    connection.attach(session)
    now = session.clock.time()
    try:
        connection.begin()
        if session.since is None:
            session.since = now
        yield
    finally:
        connection.end(finished=finished())
