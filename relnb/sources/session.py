"""What a connection shares with the analysis that reads it: settings, time, Stop, the journal."""

import logging
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Protocol

from relnb.errors import RelnbError
from relnb.model.report import Step
from relnb.model.settings import Settings

_logger = logging.getLogger("relnb")


class Stopped(RelnbError):
    """The user pressed Stop."""


class Paused(RelnbError):
    """A partition's allowance is used up until `resume_at`, where that moment is known."""

    def __init__(self, message: str, resume_at: float | None = None) -> None:
        super().__init__(message)
        self.resume_at = resume_at


class Clock(Protocol):
    """Time as an argument, so that a read of days can be tried in milliseconds."""

    def time(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


def timestamp(moment: float) -> str:
    """Write seconds since 1970 as the report does."""
    return _written(int(moment))


@lru_cache(maxsize=4)
def _written(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat()


@dataclass(kw_only=True)
class Session:
    """One analysis's use of a connection."""

    settings: Settings = field(default_factory=Settings)
    clock: Clock = time
    stop: threading.Event = field(default_factory=threading.Event)
    since: float | None = None
    """When this analysis first began to read. Pages cached from then on are its own."""
    waiting_until: float | None = None
    journal: list[Step] = field(default_factory=list)

    def note(self, event: str, message: str, **details: object) -> None:
        """Add a step to the journal. Give ids and counts only."""
        at = timestamp(self.clock.time())
        self.journal.append(Step(at=at, event=event, message=message, details=details))
        _logger.log(logging.DEBUG if event in ("page", "request") else logging.INFO, "%s", message)

    def raise_if_stopped(self) -> None:
        if self.stop.is_set():
            raise Stopped("Stopped. Read again to continue.")

    def wait(self, seconds: float) -> None:
        """Let time pass on the clock; Stop cuts it short."""
        self.waiting_until = self.clock.time() + seconds
        try:
            if self.clock is time:
                self.stop.wait(seconds)
            else:
                self.clock.sleep(seconds)
        finally:
            self.waiting_until = None
        self.raise_if_stopped()
