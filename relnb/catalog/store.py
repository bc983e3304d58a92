"""Where loaded rows are kept: in memory, or in a folder of Parquet files.

A part is never changed. A load writes new parts and then replaces the manifest in one step, so a
reader, or whoever comes after a killed load, sees the earlier table or the new one.
"""

import hashlib
import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import polars as pl
from filelock import FileLock, Timeout

from relnb.atomic import replacing
from relnb.errors import CatalogError
from relnb.model.declarations import Columns
from relnb.sources.session import Session

STAGING_FORMAT = 1
_OWN_FILE = re.compile(r"[0-9a-f]{32}\.parquet|\.[0-9a-f]{32}\.draft")


@dataclass(frozen=True, kw_only=True)
class Intake:
    """What the last load took from one source."""

    label: str
    columns: Columns
    rows: int
    has_header: bool
    stamp: str | None = None
    file: str | None = None


@dataclass(frozen=True, kw_only=True)
class Start:
    """When the last load began, by the clock of the connection with this identity."""

    identity: str
    moment: str


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = STAGING_FORMAT
    table: str
    signature: str
    id: str
    """Changes whenever the rows may have."""
    loaded_at: str
    rows: int
    source_columns: Columns
    """Those that were left out too."""
    source_key: Columns = ()
    null_values: tuple[str, ...] = ()
    parts: tuple[str, ...]
    changes: str | None = None
    """A part whose rows replace those with the same key in the others."""
    changes_key: Columns = ()
    changes_formulas: dict[str, str] = field(default_factory=dict)
    intakes: dict[int, tuple[Intake, ...]] = field(default_factory=dict)
    is_updated: bool = False
    starts: dict[int, Start] = field(default_factory=dict)
    inputs: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The shape and the id of each table that a query read."""
    earlier: tuple[str, ...] = ()
    """The parts of the load before, kept for lazy frames that were made from it."""

    @property
    def files(self) -> tuple[str, ...]:
        return (*self.parts, self.changes) if self.changes else self.parts


class _Versioned(msgspec.Struct):
    format: int


class Store(ABC):
    """The rows of one table."""

    is_staged = False

    @abstractmethod
    def manifest(self) -> Manifest | None: ...

    @abstractmethod
    def write(self, frame: pl.DataFrame) -> str:
        """Keep a part, and return its name."""

    @abstractmethod
    def scan(self, parts: Sequence[str]) -> pl.LazyFrame: ...

    @abstractmethod
    def commit(self, manifest: Manifest) -> None: ...

    @abstractmethod
    def remove(self) -> None: ...

    @abstractmethod
    @contextmanager
    def loading(self, session: Session) -> Iterator[None]:
        """Keep other loads out, and afterwards drop each part that is not committed."""


class Memory(Store):
    def __init__(self) -> None:
        self._manifest: Manifest | None = None
        self._parts: dict[str, pl.DataFrame] = {}

    def manifest(self) -> Manifest | None:
        return self._manifest

    def write(self, frame: pl.DataFrame) -> str:
        self._parts[name := uuid.uuid4().hex] = frame
        return name

    def scan(self, parts: Sequence[str]) -> pl.LazyFrame:
        return pl.concat([self._parts[name] for name in parts], rechunk=False).lazy()

    def commit(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def remove(self) -> None:
        self._manifest, self._parts = None, {}

    @contextmanager
    def loading(self, session: Session) -> Iterator[None]:
        try:
            yield
        finally:
            kept = self._manifest.files if self._manifest else ()
            self._parts = {name: self._parts[name] for name in kept}


class Folder(Store):
    is_staged = True

    def __init__(self, staging: Path, table: str) -> None:
        self._table = table
        self._path = staging / f"{_file_name(table)}.table"
        self._manifest = self._path / "manifest.json"
        # Outside the folder, so that removing a table cannot take a lock from under a load.
        self._lock = FileLock(staging / f".{_file_name(table)[-12:]}.lock")

    def manifest(self) -> Manifest | None:
        try:
            text = self._manifest.read_bytes()
            version = msgspec.json.decode(text, type=_Versioned).format
            if version != STAGING_FORMAT:
                raise NewerFormat(
                    f"The table {self._table!r} is staged in format {version}, and this relnb "
                    f"reads format {STAGING_FORMAT}. Upgrade relnb, or use another staging folder."
                )
            manifest = msgspec.json.decode(text, type=Manifest)
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise self._unusable(error) from None
        except msgspec.DecodeError:
            raise self._damaged() from None
        if not manifest.parts or not all(map(_OWN_FILE.fullmatch, manifest.files)):
            raise self._damaged()
        return manifest

    def write(self, frame: pl.DataFrame) -> str:
        path = self._path / f"{uuid.uuid4().hex}.parquet"
        metadata = {"relnb.format": str(STAGING_FORMAT), "relnb.table": self._table}
        try:
            with path.open("xb") as file:
                frame.write_parquet(file, compression="lz4", metadata=metadata)
                os.fsync(file.fileno())
        except (OSError, pl.exceptions.PolarsError) as error:
            raise self._unusable(error) from None
        return path.name

    def scan(self, parts: Sequence[str]) -> pl.LazyFrame:
        paths = [self._path / name for name in parts]
        if not all(map(_is_whole, paths)):
            raise self._damaged()
        return pl.scan_parquet(paths, glob=False, hive_partitioning=False)

    def commit(self, manifest: Manifest) -> None:
        earlier: tuple[str, ...] = ()
        with suppress(Damaged):
            earlier = before.files if (before := self.manifest()) else ()
        try:
            with replacing(self._manifest) as draft:
                text = msgspec.json.encode(replace(manifest, earlier=earlier))
                draft.write_bytes(msgspec.json.format(text))
        except OSError as error:
            raise self._unusable(error) from None

    def remove(self) -> None:
        if self._path.is_dir():
            with self._locked(Session()):
                self._manifest.unlink(missing_ok=True)
                self._sweep()

    @contextmanager
    def loading(self, session: Session) -> Iterator[None]:
        with self._locked(session):
            with suppress(Damaged):
                self.manifest()
            try:
                self._path.mkdir(exist_ok=True)
            except OSError as error:
                raise self._unusable(error) from None
            try:
                yield
            finally:
                self._sweep()

    @contextmanager
    def _locked(self, session: Session) -> Iterator[None]:
        """Wait for another load of this table. The system frees the lock of a killed one."""
        while not self._lock.is_locked:
            session.raise_if_stopped()
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._lock.acquire(timeout=0.2)
            except Timeout:
                continue
            except OSError as error:
                raise self._unusable(error) from None
        try:
            yield
        finally:
            self._lock.release()

    def _sweep(self) -> None:
        with suppress(CatalogError, OSError):
            manifest = self.manifest()
            kept = {*manifest.files, *manifest.earlier} if manifest else set()
            for path in self._path.iterdir():
                if _OWN_FILE.fullmatch(path.name) and path.name not in kept:
                    path.unlink()
            self._path.rmdir()

    def _damaged(self) -> CatalogError:
        return Damaged(f"The staged files of {self._table!r} are damaged. Load it in full.")

    def _unusable(self, error: Exception) -> CatalogError:
        reason = getattr(error, "strerror", None) or "the disk is full, or a type cannot be stored"
        return CatalogError(f"The staging folder cannot hold {self._table!r}: {reason}.")


class Damaged(CatalogError):
    """A full load mends it."""


class NewerFormat(CatalogError):
    """Not even a full load may overwrite it."""


def _file_name(table: str) -> str:
    """Safe in any file system, also in one that ignores letter case."""
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", table)[:60]
    return f"{readable}-{hashlib.sha256(table.encode(errors='replace')).hexdigest()[:12]}"


def _is_whole(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            return file.read() == b"PAR1"
    except OSError:
        return False
