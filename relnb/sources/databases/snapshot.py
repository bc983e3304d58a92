"""Read-only connections that see one state of the data, with a time limit and a way to stop."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from relnb.errors import RelnbError, SourceError, TableError
from relnb.sources.databases.backend import Backend
from relnb.sources.databases.failures import describe_failure, describe_refusal
from relnb.sources.databases.link import Link
from relnb.sources.session import Session

_WATCH_SECONDS = 0.1


class Snapshot:
    """Lends out links. Whatever goes wrong with one comes out as `TableError` or `Stopped`."""

    def __init__(
        self, backend: Backend, session: Session, connect: Callable[[], Link] | None = None
    ) -> None:
        """With a `connect` of its own, it is for one statement, and is not shared."""
        self._backend, self._session = backend, session
        self._connect = connect or backend.connect
        self._name: str | None = None
        self._lost = False
        first = self._open(SourceError)
        self._links = [first]
        if connect is None:
            with suppress(Exception):
                self._name = backend.share(first)
        # A failed statement ends its transaction, so the link that keeps the snapshot runs none.
        self._idle = [] if self._name else [first]

    @contextmanager
    def link(self) -> Iterator[Link]:
        self._session.raise_if_stopped()
        link = self._take()
        done, cut = threading.Event(), threading.Event()
        watcher = threading.Thread(target=self._watch, args=(link, done, cut), daemon=True)
        watcher.start()
        sound = False
        try:
            yield link
            if cut.is_set():
                raise InterruptedError  # An interrupted answer may end early, without an error.
            sound = True
        except Exception as error:
            self._session.raise_if_stopped()
            if isinstance(error, RelnbError):
                raise
            raise TableError(self._reason(error, cut.is_set())) from None
        except KeyboardInterrupt:
            with suppress(Exception):
                link.interrupt()
            raise
        finally:
            done.set()
            watcher.join()
            self._give_back(link, sound)

    def close(self) -> None:
        while self._links:
            with suppress(Exception):
                self._links.pop().close()

    def _take(self) -> Link:
        with suppress(IndexError):
            return self._idle.pop()
        if self._lost:
            raise TableError("The connection was lost, and the snapshot with it. Read again.")
        link = self._open(TableError)
        self._links.append(link)
        return link

    def _open(self, failure: type[SourceError]) -> Link:
        link = None
        try:
            link = self._connect()
            self._backend.start(link, self._name, self._session.settings.timeout)
        except RelnbError:
            raise
        except Exception as error:
            if link:
                with suppress(Exception):
                    link.close()
            reason = describe_refusal(error, self._backend.secrets)
            raise failure(f"Cannot open {self._backend.source.name}: {reason}") from None
        return link

    def _give_back(self, link: Link, sound: bool) -> None:
        if not sound and not self._backend.rejoins:
            with suppress(Exception):
                sound = bool(link.rows(self._backend.now_sql))
            self._lost = not sound
        if sound:
            self._idle.append(link)
            return
        with suppress(Exception):
            self._links.remove(link)
            link.close()

    def _watch(self, link: Link, done: threading.Event, cut: threading.Event) -> None:
        """Keep interrupting: a cancel that arrives just before its statement does nothing."""
        waited = 0.0
        while not done.wait(_WATCH_SECONDS):
            waited += _WATCH_SECONDS
            if waited >= self._session.settings.timeout or self._session.stop.is_set():
                cut.set()
                with suppress(Exception):
                    link.interrupt()

    def _reason(self, error: Exception, cut: bool) -> str:
        if cut:
            seconds = self._session.settings.timeout
            return f"The statement took over {seconds:g} s. Raise the timeout setting."
        return describe_failure(error, self._backend.secrets)
