"""Read every chosen partition, each within its own allowance."""

from dataclasses import dataclass

from relnb.model.plan import Plan
from relnb.model.report import Status
from relnb.reading.partition import PartitionReader, PartitionStopped
from relnb.reading.plan import count_sizes, make_plan, outlasting_cache
from relnb.reading.record_ids import with_record_ids
from relnb.reading.results import Results
from relnb.reading.scope import Scope
from relnb.reading.strategies import Planner
from relnb.sources.connection import Connection
from relnb.sources.session import Paused, Stopped, timestamp


@dataclass(frozen=True, kw_only=True)
class Ending:
    """How a read came to its end."""

    status: Status
    whole: bool = False
    """Nothing is left for a later read to continue."""
    resume_at: str | None = None
    notes: tuple[str, ...] = ()


class Reader:
    """Reads one scope into `results`, over as many calls of `read` as it takes."""

    def __init__(
        self,
        connection: Connection,
        scope: Scope,
        results: Results,
        *,
        keep_offenders: bool = False,
    ) -> None:
        self._connection, self._results = connection, results
        self._keep_offenders = keep_offenders
        self.scope = scope = with_record_ids(connection, scope)
        self._planners = {name: Planner(connection, scope, name) for name in scope.partitions}
        self.partitions: dict[str, PartitionReader] = {}
        connection.expect({name: scope.columns(name) for name in scope.needed})

    def plan(self) -> Plan:
        return make_plan(self._connection, self.scope, self._planners)

    def count_rows(self) -> None:
        count_sizes(self._connection, self.scope, self._planners)

    def read(self) -> Ending:
        session = self._connection.session
        pauses: list[Paused] = []
        notes: list[str] = []
        for partition in self.scope.partitions:
            try:
                self._reader_of(partition).read()
            except Stopped as stop:
                session.note("stopped", str(stop))
                return Ending(status="paused", notes=(*notes, str(stop)))
            except (Paused, PartitionStopped) as halt:
                notes.append(f"Partition {partition}: {halt}" if partition else str(halt))
                pauses += [halt] if isinstance(halt, Paused) else []
                session.note("paused" if halt in pauses else "stopped", notes[-1])
        self._diagnose_across_partitions()
        moments = [pause.resume_at for pause in pauses if pause.resume_at]
        if moments and session.since:
            notes += outlasting_cache(max(moments) - session.since, session.settings)
        return Ending(
            status="paused" if pauses else "finished",
            whole=not notes,
            resume_at=timestamp(min(moments)) if moments else None,
            notes=tuple(notes),
        )

    def close(self) -> None:
        """Free the key indexes."""
        while self.partitions:
            self.partitions.popitem()[1].tests.verifier.close()

    def _reader_of(self, partition: str) -> PartitionReader:
        if partition not in self.partitions:
            self.partitions[partition] = PartitionReader(
                self._connection,
                self.scope,
                self._results,
                self._planners[partition],
                keep_offenders=self._keep_offenders,
            )
        return self.partitions[partition]

    def _diagnose_across_partitions(self) -> None:
        verifiers = {name: reader.tests.verifier for name, reader in self.partitions.items()}
        for name, reader in self.partitions.items() if len(verifiers) > 1 else ():
            reader.tests.diagnose_against({n: v for n, v in verifiers.items() if n != name})
