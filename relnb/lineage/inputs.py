"""Find the SQL in text, files, a folder, a dbt project or a database, and the tables' columns."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import charset_normalizer
import msgspec

from relnb.errors import LineageError
from relnb.lineage.text import Script
from relnb.model.declarations import Declarations, Schema, Table
lazy from relnb.sources.opening import open_source
lazy from relnb.sources.session import Session

MAX_CHARACTERS = 10_000_000
Known = dict[str, list[str]]
"""The columns of each table, in lower case."""
_URL = re.compile(r"[\w+]+://")
_FILE_NAME = re.compile(r"[^\n;'\"]+\.sql|[\w.~:-]*[/\\][\w./\\-]*", re.IGNORECASE)
_DATABASE_SUFFIXES = {".db", ".duckdb", ".sqlite", ".sqlite3"}


@dataclass
class Input:
    scripts: list[Script]
    in_order: bool = True
    """False where no one has said which script runs first."""
    dialect: str | None = None
    known: Known = field(default_factory=dict)


class _DbtNode(msgspec.Struct):
    resource_type: str
    original_file_path: str = ""
    relation_name: str | None = None
    compiled_code: str | None = None
    language: str = "sql"


class _DbtManifest(msgspec.Struct):
    nodes: dict[str, _DbtNode]
    metadata: dict[str, Any] = {}


def read_input(sql: object) -> Input:
    given = _read(sql)
    _check_size(sum(len(script.text) for script in given.scripts))
    return given


def read_columns(schema: object) -> Known:
    """The columns in a mapping of tables, an analysis, or any source that relnb reads."""
    if schema is None:
        return {}
    if isinstance(schema, Mapping):
        if isinstance(entries := schema.get("tables"), Mapping):
            schema = {name: list(entry.get("columns", ())) for name, entry in entries.items()}
        return {name.lower(): columns for name, columns in _listed_columns(schema) if columns}
    declarations = getattr(schema, "declarations", None)
    if not isinstance(declarations, Declarations):
        declarations = _open(schema).declare()
    return read_columns({"": declarations.tables})


def is_sql_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.fspath(value).lower().endswith(".sql")


def _listed_columns(tables: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    for name, entry in tables.items():
        inner = list(entry.values()) if isinstance(entry, Mapping) else []
        if inner and all(isinstance(value, Mapping | list | tuple | Table) for value in inner):
            yield from _listed_columns(entry, f"{prefix}{name}." if name else prefix)
            continue
        if hasattr(entry, "collect_schema"):
            entry = entry.collect_schema()
        columns = getattr(entry, "columns", entry)
        if isinstance(columns, str) or not hasattr(columns, "__iter__"):
            raise LineageError(f"schema= needs a list of columns for the table {name!r}.")
        yield f"{prefix}{name}", [str(column).lower() for column in columns]


def _open(source: object) -> Any:
    connection = open_source(source, Schema())
    if not hasattr(connection, "session"):
        connection.attach(Session())
    return connection


def _read(sql: object) -> Input:
    if isinstance(sql, list | tuple):
        return Input([script for part in sql for script in _read(part).scripts])
    if isinstance(sql, str) and not _URL.match(sql) and not _names_a_path(sql):
        return Input([Script(sql.removeprefix("\ufeff"))])
    if sql is None or isinstance(sql, bytes | int | float | Mapping):
        raise LineageError("Give SQL as text, a path, a list of those, or a database.")
    if not isinstance(sql, str | os.PathLike) or _URL.match(os.fspath(sql)):
        return _views(sql)
    path = Path(sql).expanduser()
    try:
        if path.is_dir():
            return _folder(path)
        if path.suffix.lower() in _DATABASE_SUFFIXES:
            return _views(path)
        if path.name == "manifest.json":
            return _dbt_manifest(path)
        return Input([Script(_text(path), path.name)])
    except OSError as error:
        raise LineageError(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def _names_a_path(text: str) -> bool:
    is_one_word = len(text.split(maxsplit=1)) == 1
    return os.path.exists(text) or (is_one_word and bool(_FILE_NAME.fullmatch(text[:4096])))  # noqa: PTH110


def _text(path: Path) -> str:
    _check_size(path.stat().st_size)
    text = charset_normalizer.from_bytes(path.read_bytes()).best()
    if text is None:
        raise LineageError(f"{path} is not a text file. Save it as UTF-8.")
    return str(text).removeprefix("\ufeff")


def _check_size(size: int) -> None:
    if size > MAX_CHARACTERS:
        raise LineageError(
            f"This is more than {MAX_CHARACTERS:,} characters of SQL. Trace it in parts, and "
            "leave out the INSERT … VALUES of a dump."
        )


def _folder(folder: Path) -> Input:
    for manifest in (folder / "target" / "manifest.json", folder / "manifest.json"):
        if manifest.exists():
            return _dbt_manifest(manifest)
    if (folder / "dbt_project.yml").exists():
        folder = folder / "target" / "compiled"
        if not folder.exists():
            raise LineageError("This dbt project has no compiled SQL. Run `dbt compile` first.")
    paths = sorted(filter(is_sql_file, folder.rglob("*")), key=_in_natural_order)
    files = {
        path.relative_to(folder).as_posix(): path
        for path in paths
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    }
    if not files:
        raise LineageError(f"There is no .sql file in {folder}.")
    _check_size(sum(path.stat().st_size for path in files.values()))
    texts = {name: _text(path) for name, path in files.items()}
    if "/target/compiled/" in f"{folder.resolve().as_posix()}/":
        return _dbt_files(texts)
    return Input([Script(text, name) for name, text in texts.items()], in_order=False)


def _in_natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix().lower())


def _dbt_manifest(path: Path) -> Input:
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=_DbtManifest)
    except msgspec.DecodeError:
        raise LineageError(f"{path} is not a dbt manifest. Run `dbt compile` again.") from None
    models = [
        node
        for node in manifest.nodes.values()
        if node.resource_type in ("model", "snapshot") and node.relation_name
    ]
    if not any(model.compiled_code for model in models):
        raise LineageError("This dbt project has no compiled SQL. Run `dbt compile` first.")
    scripts = [
        Script(
            (model.compiled_code or "") if model.language == "sql" else "",
            model.original_file_path,
            _unquoted(model.relation_name or ""),
            as_view=False,
        )
        for model in models
    ]
    return Input(scripts, in_order=False, dialect=manifest.metadata.get("adapter_type"))


def _dbt_files(texts: Mapping[str, str]) -> Input:
    """Without a manifest, the models' schema is the one in which they name each other most."""
    models = {file: Path(file).stem.lower() for file in texts if ".yml/" not in file}
    names = set(models.values())
    schemas = Counter(
        schema
        for file, own in models.items()
        for name in re.findall(r"(?:from|join)\s+([\w.-]+)", _unquoted(texts[file]))
        for schema, _, last in [name.rpartition(".")]
        if last in names and last != own
    )
    home = max(schemas, key=schemas.__getitem__, default=None)
    scripts = [Script(texts[file], file, name, False, home) for file, name in models.items()]
    return Input(scripts, in_order=False)


def _unquoted(name: str) -> str:
    return re.sub(r'["`\[\]]', "", name).lower()


def _views(source: object) -> Input:
    database = _open(source)
    if not hasattr(database, "views"):
        raise LineageError("This source has no views. Give SQL, a .sql file or a database.")
    known = read_columns({"": database.declare().tables})
    views: dict[str, str] = database.views()
    if not views:
        raise LineageError("This database has no views to trace.")
    home = _home(list(views.values()), known)
    scripts = [Script(sql or "", name, name.lower(), home=home) for name, sql in views.items()]
    return Input(scripts, in_order=False, dialect=database.dialect, known=known)


def _home(definitions: Sequence[str], known: Known) -> str | None:
    """The current schema, which the catalogue leaves out and some definitions spell out."""
    schemas = Counter(
        schema
        for sql in definitions
        for schema, table in re.findall(r"(?:from|join)[\s(]+([\w$-]+)\.([\w$]+)", _unquoted(sql))
        if table in known and f"{schema}.{table}" not in known
    )
    return max(schemas, key=schemas.__getitem__, default=None)
