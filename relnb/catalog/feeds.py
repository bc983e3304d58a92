"""Open one source of a table, whatever its kind, as columns and pages."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from relnb.catalog.column_types import Spelling
from relnb.catalog.definitions import Origin, is_workbook
from relnb.catalog.upstream import Upstream
from relnb.errors import CatalogError, TableError, suggestion
from relnb.model.declarations import Columns
from relnb.model.page import Page
from relnb.sources.connection import Request
from relnb.sources.files import FileOptions, open_file
from relnb.sources.files.options import NoTable
lazy from relnb.sources.databases.user_sql import placeholders

_ZONED = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+(Z|[-+][0-9:]+)$"
_DAY_OR_ZONED = rf"^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}$|{_ZONED}"


@dataclass(frozen=True, kw_only=True)
class Feed:
    label: str
    """Names the source in messages."""
    columns: Columns
    pages: Callable[[Columns], Iterator[Page]]
    spelling: Spelling
    is_loose: Callable[[pl.Series], bool] = lambda _: False
    """Whether a column is text only because the source has no better way to give it."""
    has_header: bool = False
    stamp: str | None = None
    """Changes whenever the rows do; only a file has one."""
    key: Columns = ()
    notes: tuple[str, ...] = ()

    def row(self, index: int) -> str:
        return row_words(self.label, index, has_header=self.has_header)


def row_words(label: str, index: int, *, has_header: bool) -> str:
    return f"{label}, row {index + 1}" + " below the header" * has_header


def expanded(origin: Origin, upstream: Upstream) -> list[Origin]:
    """The source itself, or one for each file that its pattern matches."""
    if not origin.file:
        return [origin]
    folder, paths = upstream.folder(origin.connection), upstream.files(origin)
    if paths == [folder / origin.file]:
        return [origin]
    return [replace(origin, file=os.path.relpath(path, folder)) for path in paths]


def file_stamp(path: Path) -> str | None:
    if not path.is_file():
        return None
    status = path.stat()
    return f"{status.st_mtime_ns}-{status.st_size}"


def file_feed(origin: Origin, upstream: Upstream) -> Feed:
    path = upstream.path(origin)
    if not path.exists():
        hint = suggestion(path.name, (other.name for other in path.parent.glob("*")))
        raise TableError(f"There is no file {origin.file!r}.{hint}")
    password = upstream.passwords.get(origin.file or "") or _filled_in(origin.password)
    options = FileOptions(
        encoding=origin.encoding, separator=origin.separator, sheet=origin.sheet, password=password
    )
    stamp = file_stamp(path)
    place = path, stamp, origin.encoding, origin.separator, origin.sheet
    if place not in upstream.opened:
        try:
            upstream.opened[place] = open_file(path, options)[0]
        except NoTable as reason:
            raise TableError(f"{path.name} holds no table: it is {reason}.") from None
    local = upstream.opened[place]
    if local.table.problem:
        raise TableError(local.table.problem)

    def pages(columns: Columns) -> Iterator[Page]:
        upstream.opened.pop(place, None)
        try:
            yield from local.pages(columns)
        except OSError as error:
            raise TableError(f"{path.name} cannot be read: {error.strerror}.") from None
        if file_stamp(path) != stamp:
            raise TableError(f"{path.name} changed while it was read. Load it again.")

    name = path.name if Path(origin.file or "").is_absolute() else origin.file or ""
    return Feed(
        label=f"{name}, sheet {local.table.name}" if is_workbook(name) else name,
        columns=local.table.columns,
        pages=pages,
        spelling=origin.spelling,
        is_loose=lambda _: origin.spelling != Spelling(),
        has_header=not re.search(r"\.(parquet|parq|pq|\w*json\w*)(\.gz)?$", name.lower()),
        stamp=stamp,
        notes=local.notes,
    )


def table_feed(origin: Origin, upstream: Upstream) -> Feed:
    table = upstream.table(origin)
    if table.problem:
        raise TableError(table.problem)

    def pages(columns: Columns) -> Iterator[Page]:
        upstream.begin()
        partition = upstream.partition(origin, table.name)
        request = Request(table=table.name, columns=columns, partition=partition)
        return upstream.connection.pages(request)

    def is_loose(values: pl.Series) -> bool:
        is_typed = table.types.get(values.name) in ("integer", "number", "date", "boolean")
        return is_typed or origin.spelling != Spelling()

    return Feed(
        label=table.name,
        columns=table.columns,
        pages=pages,
        spelling=origin.spelling,
        is_loose=is_loose,
        has_header=upstream.connection.owner(table.name).source.kind == "files",
        key=table.key,
        notes=(),
    )


@contextmanager
def query_feed(
    origin: Origin, upstream: Upstream, label: str, since: datetime | None = None
) -> Iterator[Feed]:
    """Run a query at the source, with `since` for each `?`."""
    connection: Any = upstream.querying(origin.connection)
    sql = origin.query or ""
    sizes = {"fetch_size": origin.fetch_size} if origin.fetch_size else {}
    parameters = [] if since is None else [since] * _placeholders(sql, connection)
    # Drivers give a time with a zone as text, and so does Salesforce a date.
    pattern = {"sqlite": None, "salesforce": _DAY_OR_ZONED}.get(connection.source.kind, _ZONED)

    def is_loose(values: pl.Series) -> bool:
        if origin.spelling != Spelling() or values.dtype != pl.String or not pattern:
            return origin.spelling != Spelling()
        return bool(values.str.contains(pattern).all())

    with closing(connection.query(sql, parameters, **sizes)) as frames:
        yield replace(frames_feed(label, frames, origin.spelling), is_loose=is_loose)


def frames_feed(label: str, frames: Iterator[pl.DataFrame], spelling: Spelling) -> Feed:
    """The first frame shows the columns."""
    first = next(frames)

    def pages(columns: Columns) -> Iterator[Page]:
        for frame in chain([first], frames):
            yield Page(pl.DataFrame([frame[name] for name in columns]))

    return Feed(label=label, columns=tuple(first.columns), pages=pages, spelling=spelling)


def _placeholders(sql: str, connection: Any) -> int:
    # SOQL escapes a quote with a backslash, as MySQL does.
    return len(placeholders(sql, getattr(connection, "dialect", "mysql")))


def _filled_in(password: str | None) -> str | None:
    variable = re.fullmatch(r"\$\{(\w+)\}", password or "")
    if variable and not os.environ.get(variable[1]):
        raise CatalogError(f"The environment variable {variable[1]} must hold the password.")
    return os.environ[variable[1]] if variable else password
