"""The page cache: one SQLite file per account, kept by requests-cache.

A cache that is full, locked or damaged costs calls, but never stops a read or changes a result.
"""

import hashlib
import math
import secrets
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
lazy from requests_cache.backends.sqlite import SQLiteCache
lazy from requests_cache.serializers import SerializerPipeline

from relnb.private import cache_folder, create_private
from relnb.sources.session import Session
from relnb.sources.web.limits import DAY

FORMAT = 1
_BUSY_MILLISECONDS = 2000
_UNFINISHED, _FINISHED = "unfinished read", "finished read"


class _Unavailable(Exception):
    """The file is locked or the disk is full."""


class _ImpatientConnection(sqlite3.Connection):
    """requests-cache waits for ever on a locked file, and drops a write to a full one unseen."""

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        try:
            return super().execute(sql, parameters)
        except sqlite3.OperationalError as error:
            if sql.startswith("ALTER") and error.sqlite_errorname == "SQLITE_ERROR":
                raise  # requests-cache expects this one on opening
            raise _Unavailable(error) from None

    def commit(self) -> None:
        self.execute("COMMIT")


class _Record(bytes):
    """What is stored, with the attribute by which requests-cache indexes it."""

    expires_unix: int


class PageCache:
    """Stores values under names, and gives back those that this analysis may reuse."""

    def __init__(self, account: str, session: Callable[[], Session]) -> None:
        self.sitting = ""
        """Tells each stretch of reading from the one before its Stop or pause."""
        self._account = account
        self._session = session
        self._lock = threading.RLock()
        self._store: SQLiteCache | None = None
        self._given_up = False
        self._reading = False
        self._early: dict[str, tuple[object, object]] = {}

    @property
    def path(self) -> Path:
        folder = cache_folder(self._session().settings.cache_dir)
        return folder / f"{self._account}.pages{FORMAT}.sqlite"

    @property
    def is_on(self) -> bool:
        return self._session().settings.keep_pages and not self._given_up

    def get[T](self, name: object, kind: type[T]) -> T | None:
        """The value, if it is within its age and belongs to this read or the one it continues."""
        session = self._session()
        if (entry := self._load(name, kind)) is None:
            return None
        stored_at, value = entry
        since = self._since()
        fresh = session.settings.refresh is False or (since is not None and stored_at >= since)
        return value if fresh else None

    def put_early(self, name: object, value: object) -> None:
        """Store a value that may have been fetched before the read began, as part of that read."""
        if self._reading:
            self.put(name, value)
        else:
            self._early[_key(name)] = (name, value)

    def put(self, name: object, value: object) -> bool:
        """Store a value, and say whether that worked."""
        session = self._session()
        stored_at = max(session.clock.time(), session.since or 0)
        payload = msgspec.msgpack.encode((stored_at, value))
        record = _Record(_checksum(payload) + payload)
        record.expires_unix = int(stored_at + session.settings.cache_days * DAY) + 1
        with self._guarded():
            if store := self._open(create=True):
                store.responses[_key(name)] = record
                return True
        return False

    def forget(self, name: object) -> None:
        with self._guarded():
            if store := self._open():
                store.delete(_key(name))

    def begin(self) -> None:
        """Continue the account's unfinished read, or open a new one."""
        session = self._session()
        now = session.clock.time()
        self._given_up = False
        self._close()  # The settings may name another folder by now.
        since = self._since()
        self._drop_old_pages(now, since)
        if since is None:
            # Two reads can fall within one tick of the clock.
            finished = self._load(_FINISHED, bool)
            since = max(now, math.nextafter(finished[0], math.inf)) if finished else now
        session.since = since
        self._reading, self.sitting = True, secrets.token_hex(8)
        self.put(_UNFINISHED, session.since)
        while self._early:
            self.put(*self._early.popitem()[1])

    def end(self, *, finished: bool) -> None:
        self._reading = False
        if finished:
            self.forget(_UNFINISHED)
            self.put(_FINISHED, True)
        self._close()

    def clear(self) -> None:
        with self._lock:
            self._close()
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def _drop_old_pages(self, now: float, since: float | None) -> None:
        with self._guarded():
            if not (store := self._open()):
                return
            with store.responses.connection(commit=True) as database:
                if since is not None:  # A read may be given a longer `cache_days` halfway.
                    until = since + self._session().settings.cache_days * DAY
                    extend = "UPDATE responses SET expires = ?1 WHERE expires BETWEEN ?2 AND ?1"
                    database.execute(extend, (int(until), since))
                # `delete(expired=True)` would go by the system's clock, not the session's.
                database.execute("DELETE FROM responses WHERE expires < ?", (now,))

    def _since(self) -> float | None:
        session = self._session()
        entry = None if session.settings.refresh else self._load(_UNFINISHED, float)
        starts = [session.since, entry[1] if entry else None]
        return min((start for start in starts if start is not None), default=None)

    def _load[T](self, name: object, kind: type[T]) -> tuple[float, T] | None:
        record = None
        with self._guarded():
            if store := self._open():
                record = store.responses.get(_key(name))
        if not isinstance(record, bytes) or record[:4] != _checksum(record[4:]):
            return None
        session = self._session()
        with suppress(msgspec.DecodeError):
            stored_at, raw = msgspec.msgpack.decode(record[4:], type=tuple[float, msgspec.Raw])
            if -1 < session.clock.time() - stored_at < session.settings.cache_days * DAY:
                return stored_at, msgspec.msgpack.decode(raw, type=kind)
        return None

    def _open(self, *, create: bool = False) -> SQLiteCache | None:
        if not self.is_on:
            return None
        if self._store is None and (create or self.path.exists()):
            self._store = _connect(self.path)
        return self._store

    def _close(self) -> None:
        with self._lock:
            if self._store is not None:
                self._store.close()  # type: ignore[no-untyped-call]
                self._store = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (_Unavailable, OSError) as error:
                self._given_up = True
                self._close()
                self._note(f"cannot be used ({error}). This read goes on without it")
            except sqlite3.DatabaseError:
                self._note("was damaged, and starts empty")
                with suppress(OSError):
                    self.clear()

    def _note(self, what: str) -> None:
        self._session().note("cache", f"The page cache {what}.")


def _connect(path: Path) -> SQLiteCache:
    create_private(path)
    return SQLiteCache(
        path,
        serializer=SerializerPipeline([], name="as given", is_binary=True),  # never pickle
        wal=True,
        busy_timeout=_BUSY_MILLISECONDS,
        factory=_ImpatientConnection,
    )


def _key(name: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(name)).hexdigest()


def _checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(4)
