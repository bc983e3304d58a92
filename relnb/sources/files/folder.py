"""A folder or a file as a connection: which files are tables, and what each table is called."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from relnb.errors import SourceError, TableError, suggestion
from relnb.model.declarations import Columns, Schema, Skipped
from relnb.model.page import Page
from relnb.sources.connection import Request, describe_source
from relnb.sources.files import parquet
from relnb.sources.files.options import FileOptions, NoTable
from relnb.sources.frames import LocalConnection, LocalTable, failed_table
lazy from relnb.sources.files.delimited import delimited_tables
lazy from relnb.sources.files.json_rows import json_tables, ndjson_tables
lazy from relnb.sources.files.workbook import workbook_tables

_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".psv")
_NDJSON = (".ndjson", ".jsonl")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DATABASES = (".sqlite", ".sqlite3", ".db", ".db3")
_DOCUMENTS = ("readme", "license", "licence", "changelog", "notice", "requirements")
_UNLISTED = (".", "~$", "__MACOSX", "__pycache__", "_SUCCESS", "relnb.toml")

Reader = Callable[[Path, str, FileOptions], list[LocalTable]]


def open_file(path: Path, options: FileOptions) -> list[LocalTable]:
    """The tables in a file or a partitioned folder, the main one first.

    Raises `TableError` where the file cannot be read or holds none.
    """
    stem, suffix = _split_name(path)
    try:
        return _reader(path, suffix)(path, stem, options)
    except OSError as error:
        raise _unreadable(path, error) from None


def _reader(path: Path, suffix: str) -> Reader:
    """Import a format's reader only when it is needed, to keep the start quick."""
    if path.is_dir() or suffix in parquet.SUFFIXES:
        return parquet.parquet_tables
    if path.exists() and not path.is_file():
        raise NoTable("no regular file")
    if suffix in _DELIMITED:
        return delimited_tables
    if suffix in (".json", *_NDJSON):
        return ndjson_tables if suffix in _NDJSON else json_tables
    if suffix in _WORKBOOKS:
        return workbook_tables
    if suffix in _DATABASES:
        raise NoTable("a database, which is a source of its own: pass its path to relnb check")
    raise NoTable("not CSV, TSV, TAB, TXT, Parquet, JSON, NDJSON or a workbook")


def _split_name(path: Path) -> tuple[str, str]:
    """A file's stem and format, past a `.gz` or the `.snappy` in `.snappy.parquet`."""
    name = Path(os.fsencode(path.name).decode(errors="backslashreplace") or "table")
    if name.suffix.lower() in (".gz", ".gzip"):
        name = Path(name.stem)
    suffix = name.suffix.lower()
    if suffix in parquet.SUFFIXES:
        return name.stem.removesuffix(".snappy").removesuffix(".zstd"), suffix
    return (name.name if path.is_dir() else name.stem), suffix


def _shown(typed: str) -> str:
    """Reports are shared, and an absolute path would tell the user's folders and name."""
    path = Path(typed)
    return (path.name or typed) if path.is_absolute() else typed


def _unreadable(path: Path, error: OSError) -> TableError:
    """The error's own text holds the whole path, which does not belong in a report."""
    return TableError(f"{path.name} cannot be read: {error.strerror or 'it is damaged'}.")


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@dataclass(frozen=True)
class _Origin:
    path: Path
    version: tuple[int, int] | None


class Files(LocalConnection):
    """A folder of files, or one file."""

    def __init__(self, path: str | os.PathLike[str], schema: Schema | None = None) -> None:
        typed = os.fspath(path)
        self._path = Path(os.path.abspath(Path(typed).expanduser()))  # noqa: PTH100
        if not self._path.exists():
            near = self._path.parent
            hint = suggestion(self._path.name, (entry.name for entry in near.glob("*")))
            raise SourceError(f"There is no file or folder {typed!r}.{hint}")
        self.source = describe_source("files", _shown(typed), str(self._path.resolve()))
        self._schema = schema or Schema()
        self._named = _named_columns(self._schema)
        self._in_folder = self._path.is_dir()
        self._options = FileOptions(
            keys={name.casefold(): entry.key for name, entry in self._schema.tables.items()},
            plain_keys=_only_compared(self._schema, self._named),
            in_folder=self._in_folder,
        )
        self._origins: dict[str, _Origin] = {}
        self._skipped: list[Skipped] = []

    @cached_property
    def tables(self) -> dict[str, LocalTable]:
        tables: dict[str, LocalTable] = {}
        self._skipped = []
        for path in self._entries():
            origin = _Origin(path, _version(path))
            try:
                found = self._open(path)
            except NoTable as reason:
                if not self._in_folder:
                    raise SourceError(f"{path.name} holds no table: it is {reason}.") from None
                self._skipped.append(Skipped(path.name, str(reason)))
                continue
            for local in found:
                name = local.table.name
                if name in tables and self._takes_part(name):
                    raise SourceError(
                        f"{self._origins[name].path.name} and {path.name} both claim the table "
                        f"name {name!r}. Rename or move one, or exclude the name."
                    )
                tables[name], self._origins[name] = local, origin
        return tables

    def skipped(self) -> tuple[Skipped, ...]:
        return tuple(self._skipped)

    def pages(self, request: Request) -> Iterator[Page]:
        local = self.table(request.table)
        path = self._origins[request.table].path
        version = _version(path)
        if version != self._origins[request.table].version:
            # Saved again since it was declared, perhaps with its columns in another order.
            now = {found.table.name: found for found in self._open(path)}
            local = now.get(request.table) or failed_table("", f"{path.name} has lost this table.")
        try:
            yield from local.pages(request.columns)
        except OSError as error:
            raise _unreadable(path, error) from None
        if _version(path) != version and not path.is_dir():
            raise TableError(f"{path.name} changed while it was read. Read it again.")

    def _takes_part(self, table: str) -> bool:
        return not hasattr(self, "session") or self.session.settings.covers(table)

    def _entries(self) -> list[Path]:
        if not self._in_folder:
            return [self._path]
        try:
            entries = sorted(self._path.iterdir(), key=lambda entry: entry.name)
        except OSError as error:
            raise SourceError(str(_unreadable(self._path, error))) from None
        entries = [entry for entry in entries if not entry.name.startswith(_UNLISTED)]
        others = [entry for entry in entries if not parquet.is_part(entry)]
        whole_files = any(entry.suffix.lower() in parquet.SUFFIXES for entry in others)
        return entries if others == entries or whole_files else [self._path, *others]

    def _open(self, path: Path) -> list[LocalTable]:
        stem, suffix = _split_name(path)
        expected = not self._in_folder or stem.casefold() in self._named
        if self._in_folder and self._is_schema(path):
            raise NoTable("a schema file")
        if not expected and suffix == ".txt" and stem.lower() in _DOCUMENTS:
            raise NoTable("text that is no table")
        options = replace(self._options, expected=expected)
        try:
            return [self._as_declared(local) for local in open_file(path, options)]
        except NoTable:
            raise
        except TableError as error:
            return [failed_table(stem, str(error))]

    def _is_schema(self, path: Path) -> bool:
        given = self._schema.path
        return path.name.lower() == "datapackage.json" or (
            given is not None and given.name == path.name and given.resolve() == path.resolve()
        )

    def _as_declared(self, local: LocalTable) -> LocalTable:
        """Let the schema decide on the columns that the file leaves open."""
        named = self._named.get(local.table.name.casefold(), ())
        if local.rows == 0 and not local.table.columns:
            return replace(local, table=replace(local.table, columns=named))
        # Discovery reads every column, and must not lose a table to one that nobody asked for.
        asked = {name.casefold() for name in named}
        lost = [name for name in local.unreadable if name.casefold() not in asked]
        if not lost:
            return local
        columns = tuple(name for name in local.table.columns if name not in lost)
        notes = (f"{local.unreadable[name]} The column {name!r} is left out." for name in lost)
        table = replace(local.table, columns=columns)
        return replace(local, table=table, notes=(*local.notes, *notes))


def _named_columns(schema: Schema) -> dict[str, Columns]:
    """The tables that the schema mentions, case-folded, each with the columns it mentions."""
    named: defaultdict[str, list[str]] = defaultdict(list)
    for name, entry in schema.tables.items():
        named[name.casefold()] += entry.key
    for relation in schema.relations:
        named[relation.table.casefold()] += [*relation.columns, *relation.carried]
        named[relation.ref_table.casefold()] += relation.carried.values()
        for target in relation.targets:
            named[target.table.casefold()] += target.columns
    return {name: tuple(dict.fromkeys(columns)) for name, columns in named.items()}


def _only_compared(schema: Schema, named: dict[str, Columns]) -> dict[str, Columns]:
    """Of the named columns, those that no condition can tell to be text."""
    filters = (sql for relation in schema.relations for sql in (relation.where, relation.ref_where))
    conditions = " ".join(filter(None, filters)).casefold()
    return {
        table: tuple(column for column in columns if column.casefold() not in conditions)
        for table, columns in named.items()
    }
