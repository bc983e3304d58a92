"""What the panels show at one moment."""

from functools import cached_property
from typing import TYPE_CHECKING

from relnb.model.plan import Plan

if TYPE_CHECKING:
    from relnb.analysis import Analysis


class Snapshot:
    """Taken once for all panels, so that they agree with each other."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self.reading = analysis.is_reading
        self.report = analysis.report
        self.progress = analysis.progress()
        self.now = analysis.connection.session.clock.time()

    @cached_property
    def plan(self) -> Plan | None:
        """None while no partition is chosen."""
        if self._analysis.connection.partitions() and not self.report.partitions:
            return None
        return self._analysis.plan()
