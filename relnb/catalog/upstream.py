"""The source under a catalog, as it is for the length of one load or one analysis."""

import glob
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from relnb.catalog.definitions import Definition, Origin, is_workbook
from relnb.catalog.syntax import tables_in
from relnb.errors import CatalogError, RelnbError, SchemaError, SourceError, suggestion
from relnb.model.declarations import Declarations, Schema, Table, spelled
from relnb.model.page import Page
from relnb.model.plan import NO_PARTITION
from relnb.sources.connection import Connection, Request, describe_source
from relnb.sources.databases import is_database
from relnb.sources.files import Files
from relnb.sources.frames import LocalTable, is_frame
from relnb.sources.opening import open_source
from relnb.sources.session import Session

# A transaction stamps its rows with its own start, but they show only once it commits.
_POSTGRES_START = (
    "SELECT least(now(), (SELECT min(xact_start) FROM pg_stat_activity "
    "WHERE datname = current_database() AND backend_xid IS NOT NULL "
    "AND backend_type = 'client backend'))"
)


class Absent(Connection):
    """A source that cannot be opened, which staged tables can do without."""

    def __init__(self, error: SourceError) -> None:
        self.error = error
        self.source = describe_source("files", "a source that is absent")

    def declare(self) -> Declarations:
        raise self.error

    def pages(self, request: Request) -> Iterator[Page]:
        raise self.error


class _OtherFiles(Files):
    """A folder without the files that only feed defined tables."""

    feeding: frozenset[Path] = frozenset()

    def _entries(self) -> list[Path]:
        return [entry for entry in super()._entries() if entry not in self.feeding]

    def tables_of(self, path: Path) -> list[str]:
        return [name for name in self.tables if self._origins[name].path == path]


@dataclass(kw_only=True)
class Upstream:
    """Opens nothing until it is asked to."""

    source: Any
    schema: Schema
    definitions: Mapping[str, Definition]
    passwords: Mapping[str, str]
    session: Session = field(default_factory=Session)
    confined: bool = False
    """The schema came with the folder, and must not reach for files outside it."""
    opened: dict[object, LocalTable] = field(default_factory=dict)
    """Files that were opened for their columns, and are yet to be read."""
    _starts: dict[str, datetime] = field(default_factory=dict)
    _is_begun: bool = False

    @cached_property
    def connection(self) -> Connection:
        if isinstance(self.source, Mapping):
            connection = open_source({**self.source, **self._members}, Schema())
        else:
            connection = self._members[""]
        connection.attach(self.session)
        return connection

    @cached_property
    def found(self) -> Declarations:
        return self.connection.declare()

    def absence(self) -> SourceError | None:
        return next((m.error for m in self._members.values() if isinstance(m, Absent)), None)

    def table(self, origin: Origin) -> Table:
        name = ".".join(filter(None, [origin.connection, origin.table]))
        if (found := spelled(name, self.found.tables)) is None:
            hint = suggestion(name, self.found.tables)
            raise SchemaError(f"The source has no table {name!r}.{hint}")
        return self.found.tables[found]

    def partition(self, origin: Origin, table: str) -> str:
        owner = self.connection.owner(table)
        if not (available := owner.partitions()):
            return NO_PARTITION
        chosen = self.session.settings.partitions or owner.default_partitions()
        chosen = (origin.partition,) if origin.partition else chosen
        if len(chosen) != 1 or chosen[0] not in available:
            raise CatalogError(f"Give {table!r} a 'partition', one of: {', '.join(available)}.")
        return chosen[0]

    def begin(self) -> None:
        """The clocks are read first: a later moment would pass over changes that go unseen."""
        if not self._is_begun:
            for origin in self._origins():
                if origin.update_query and self.runs_queries(origin.connection):
                    self.start(origin.connection)
            self.connection.begin()
            self._is_begun = True

    def end(self, *, finished: bool) -> None:
        self._starts.clear()
        self.opened.clear()
        if self._is_begun:
            self._is_begun = False
            self.connection.end(finished=finished)

    def start(self, alias: str | None) -> datetime:
        """When this load began, by the source's own clock."""
        if (alias or "") not in self._starts:
            connection: Any = self.querying(alias)
            dialect = getattr(connection, "dialect", None)
            moment = connection.now()
            if dialect == "postgres":
                with suppress(SourceError):  # Not every server of this kind has that view.
                    oldest = list(connection.query(_POSTGRES_START))[0].item()  # noqa: RUF015
                    moment = datetime.fromisoformat(str(oldest)).astimezone(moment.tzinfo)
            elif dialect != "duckdb":
                moment = moment.replace(microsecond=0)  # Their columns usually hold whole seconds.
            # `changed > ?` must also find a row that was stamped at this very moment.
            self._starts[alias or ""] = moment - timedelta(microseconds=1)
        return self._starts[alias or ""]

    def runs_queries(self, alias: str | None) -> bool:
        return bool(self._candidates(alias, self._querying_aliases()))

    def querying(self, alias: str | None) -> Connection:
        aliases = self._candidates(alias, self._querying_aliases())
        if not aliases:
            raise SchemaError("Only a database or Salesforce runs a query at the source.")
        self.connection  # noqa: B018 (gives the members their session)
        member = self._members[_the_only(aliases)]
        if isinstance(member, Absent):
            raise member.error
        return member

    def dialect(self, alias: str | None) -> str:
        aliases = self._candidates(alias, self._querying_aliases())
        return getattr(self._members[aliases[0]], "dialect", "") if aliases else "duckdb"

    def folder(self, alias: str | None) -> Path:
        """What file names are relative to: the source or, if that is no path, the schema file."""
        if aliases := self._candidates(alias, list(self._paths)):
            folders = [name for name in aliases if not is_database(self._paths[name])]
            path = self._paths[_the_only(folders or aliases)]
            return path.parent if path.is_file() else path
        return _absolute(self.schema.path.parent if self.schema.path else ".")

    def path(self, origin: Origin) -> Path:
        folder = self.folder(origin.connection)
        path = _absolute(folder / os.path.expanduser(origin.file or ""))  # noqa: PTH111
        if self.confined and not path.is_relative_to(folder):
            raise SchemaError(
                f"{origin.file!r} lies outside the source folder. "
                "To allow that, name the schema file yourself."
            )
        return path

    def files(self, origin: Origin) -> list[Path]:
        """The file of a source or, if none has that name, those that it matches as a pattern."""
        path, folder = self.path(origin), self.folder(origin.connection)
        if path.exists():
            return [path]
        updates = {folder / o.update_file for o in self._origins() if o.update_file}
        matches = glob.glob(origin.file or "", root_dir=folder)  # noqa: PTH207
        paths = (_absolute(folder / name) for name in sorted(matches))
        return [p for p in paths if p not in updates and not p.name.startswith("~$")] or [path]

    def feeding(self) -> set[str]:
        """The source's tables that only feed defined ones. Their rows would pass any filter."""
        names = set()
        for origin in self._origins():
            if origin.table:
                with suppress(SchemaError):
                    names.add(self.table(origin).name)
        for alias, member in self._members.items():
            for path, sheet in self._read_files() if isinstance(member, _OtherFiles) else ():
                own = member.tables_of(path)  # type: ignore[attr-defined]
                if is_workbook(path.name) and len(own) > 1:
                    fits = (sheet, f"{path.stem}.{sheet}")
                    own = [name for name in own if name in fits] if sheet else own[:1]
                names.update(f"{alias}.{name}" if alias else name for name in own)
        return {name for name in names if name.casefold() not in self._mentioned}

    @cached_property
    def _given(self) -> dict[str, Any]:
        if isinstance(self.source, Mapping):
            return {alias: each for alias, each in self.source.items() if not is_frame(each)}
        return {"": self.source}

    @cached_property
    def _paths(self) -> dict[str, Path]:
        return {
            alias: _absolute(given)
            for alias, given in self._given.items()
            if isinstance(given, str | os.PathLike) and "://" not in str(given)
        }

    @cached_property
    def _members(self) -> dict[str, Connection]:
        members: dict[str, Connection] = {}
        for alias, given in self._given.items():
            schema = Schema() if alias else self._schema_of_source()
            try:
                if alias in self._paths and not is_database(given):
                    members[alias] = files = _OtherFiles(given, schema)
                    files.feeding = self._unneeded_files(f"{alias}." if alias else "")
                else:
                    members[alias] = open_source(given, schema)
            except SourceError as error:
                members[alias] = Absent(error)
        return members

    def _schema_of_source(self) -> Schema:
        """A table with sources of its own is not one that the source must have."""
        own = {name for name, definition in self.definitions.items() if definition.is_own}
        tables = {n: e for n, e in self.schema.tables.items() if n not in own or e.endpoint}
        return replace(self.schema, tables=tables) if own else self.schema

    def _unneeded_files(self, prefix: str) -> frozenset[Path]:
        asked = {*self._mentioned, *((o.table or "").casefold() for o in self._origins())}
        asked.update(n.casefold() for o in self._origins() if o.query for n in tables_in(o.query))

        def is_needed(path: Path) -> bool:
            stem = (prefix + path.name.partition(".")[0]).casefold()
            return is_workbook(path.name) or any(f"{n}.".startswith(f"{stem}.") for n in asked)

        return frozenset(path for path, _ in self._read_files() if not is_needed(path))

    def _read_files(self) -> Iterator[tuple[Path, str | None]]:
        for origin in self._origins():
            for read in (origin, origin.update):
                with suppress(RelnbError):  # Loading will tell.
                    if read and read.file:
                        yield from ((path, read.sheet) for path in self.files(read))

    @cached_property
    def _mentioned(self) -> set[str]:
        """The names that the schema uses for tables of the source itself."""
        names = {*self.schema.tables, *(t for r in self.schema.relations for t in r.tables)}
        own = {name.casefold() for name, d in self.definitions.items() if d.is_own}
        names.update(p for e in self.schema.tables.values() for p in e.definition.get("parts", ()))
        return {name.casefold() for name in names} - own

    def _origins(self) -> Iterator[Origin]:
        return (origin for d in self.definitions.values() if d.is_own for origin in d.origins)

    def _querying_aliases(self) -> list[str]:
        members = self._members.items()
        return [a for a, m in members if hasattr(m, "now") or is_database(self._given[a])]

    def _candidates(self, alias: str | None, aliases: list[str]) -> list[str]:
        if alias and alias not in self._given:
            raise SchemaError(f"There is no connection {alias!r}.{suggestion(alias, self._given)}")
        return [other for other in aliases if alias in (None, other)]


def _the_only(aliases: list[str]) -> str:
    if len(aliases) > 1:
        raise SchemaError(f"Give the source a 'connection', one of: {', '.join(aliases)}.")
    return aliases[0]


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100
