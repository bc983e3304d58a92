"""One line on standard error that shows a long, blocking read is alive."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from relnb.model.plan import Progress
from relnb.model.wording import counted, duration
lazy from relnb.export.phrases import printable

_QUIET_SECONDS = 2.0
_WIDTH = 78


@contextmanager
def progress_line(progress: Callable[[], Progress], now: Callable[[], float]) -> Iterator[None]:
    """A terminal or notebook gets one line that is rewritten; a log gets a line now and then."""
    stream, done = sys.stderr, threading.Event()
    rewrites = stream.isatty() or "ipykernel" in sys.modules

    def show() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        while True:
            line = printable(_describe(progress(), now()))
            stream.write(f"\r{line[:_WIDTH]:{_WIDTH}}" if rewrites else f"{line}\n")
            stream.flush()
            if done.wait(0.5 if rewrites else 10):
                break
        stream.write(f"\r{'':{_WIDTH}}\r" if rewrites else "")

    thread = threading.Thread(target=show, name="relnb-progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _describe(progress: Progress, now: float) -> str:
    reads = [read for _, read in progress.tables]
    if all(read.state == "waiting" for read in reads) and progress.log:
        parts = [progress.log[-1].message]
    else:
        done = sum(read.state not in ("waiting", "reading") for read in reads)
        parts = [f"{done} of {counted(len(reads), 'table')}"]
        parts.append(counted(sum(read.rows for read in reads), "row"))
    if progress.calls:
        parts.append(counted(progress.calls, "call"))
    if progress.waiting_until:
        parts.append(f"waiting {duration(progress.waiting_until - now)}")
    else:
        parts += [f"reading {name}" for name, read in progress.tables if read.state == "reading"]
    return ", ".join(parts)
