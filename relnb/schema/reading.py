"""Open a schema in any supported format. A format's libraries load only when it is met."""

import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy import yaml

from relnb.errors import SchemaError, suggestion
from relnb.model.declarations import Schema
from relnb.schema import dbt_reader, ddl_reader, frictionless, odcs
from relnb.schema.native import SECTIONS, read_native

_EXPECTED = (
    "A schema is a relnb.toml (or its shape as a dict, JSON or YAML), a dbt manifest.json or "
    "properties YAML, a Frictionless datapackage.json, an Open Data Contract Standard file, "
    "or SQL DDL in a .sql file."
)
_MOST_MEGABYTES = 500


def read_schema(schema: str | os.PathLike[str] | Mapping[str, Any] | Schema) -> Schema:
    """Read declarations from a file or a dict. Only their shape is checked, not the source."""
    if isinstance(schema, Schema):
        return schema
    if isinstance(schema, Mapping):
        return _foreign(schema) or read_native(schema)
    if not isinstance(schema, str | os.PathLike):
        raise SchemaError(f"The schema must be a path or a dict, not {type(schema).__name__}.")
    if "\n" in str(schema):
        raise SchemaError("The schema must be a path or a dict. Save this text to a file first.")
    path = Path(schema).expanduser()
    try:
        return replace(_read_file(path), path=path)
    except SchemaError as error:
        raise SchemaError(f"{path}: {error}") from None
    except RecursionError:
        raise SchemaError(f"{path}: It is nested too deeply to be a schema.") from None


def schema_beside(source: object) -> Path | None:
    """The relnb.toml of a source that is a folder."""
    if isinstance(source, str | os.PathLike) and "://" not in str(source):
        path = Path(source).expanduser() / "relnb.toml"
        return path if os.path.isfile(path) else None  # noqa: PTH113 (never raises on a bad name)
    return None


def _read_file(path: Path) -> Schema:
    match path.suffix.lower():
        case ".toml":
            return read_native(_toml(_text(path)))
        case ".sql" | ".ddl":
            return ddl_reader.read_ddl(_text(path))
        case ".json":
            document = _json(_text(path))
        case ".yml" | ".yaml":
            document = _yaml(_text(path))
        case _:
            kind = "a folder" if path.is_dir() else "not named .toml, .json, .yml, .yaml or .sql"
            raise SchemaError(f"This is {kind}. {_EXPECTED}")
    if not isinstance(document, Mapping):
        raise SchemaError(f"This is no schema. {_EXPECTED}")
    if schema := _foreign(document, path.parent):
        return schema
    if "format" in document or not any(section in document for section in SECTIONS):
        raise SchemaError(f"This is no schema. {_EXPECTED}")
    return read_native(document)


def _foreign(document: Mapping[str, Any], folder: Path | None = None) -> Schema | None:
    if "nodes" in document and "metadata" in document:
        return dbt_reader.read_manifest(document)
    if document.get("kind") == "DataContract":
        return odcs.read_contract(document)
    if "resources" in document:
        return frictionless.read_package(document, lambda name: _beside(folder, name))
    if any(isinstance(document.get(section), list) for section in dbt_reader.SECTIONS):
        return dbt_reader.read_properties(document)
    return None


def _beside(folder: Path | None, name: str) -> object:
    """A document that a data package points to. Its standard allows no way out of the folder."""
    if folder is None or "://" in name or Path(name).anchor or ".." in Path(name).parts:
        raise SchemaError("A resource's schema must stand in the package, or in a file beside it.")
    try:
        return (_json if name.lower().endswith(".json") else _yaml)(_text(folder / name))
    except SchemaError as error:
        raise SchemaError(f"{name}: {error}") from None


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > _MOST_MEGABYTES * 2**20:
            raise SchemaError(f"It is larger than {_MOST_MEGABYTES} MB. Leave the rows out of it.")
        with path.open("rb") as file:
            start = file.read(4)
        return path.read_text(json.detect_encoding(start))
    except FileNotFoundError:
        neighbours = (other.name for other in path.parent.glob(f"*{path.suffix}"))
        raise SchemaError(f"There is no such file.{suggestion(path.name, neighbours)}") from None
    except OSError as error:
        raise SchemaError(f"It cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SchemaError(f"Line {line} is not UTF-8. Save the file as UTF-8.") from None


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise SchemaError(f"This is not valid TOML: {error}.") from None


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError as error:
        raise SchemaError(f"This is not valid JSON: {error}.") from None


def _yaml(text: str) -> object:
    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        line = f" (line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise SchemaError(f"This is not valid YAML: {error.problem}{line}.") from None
    except yaml.YAMLError, ValueError:
        raise SchemaError("This is not valid YAML.") from None
