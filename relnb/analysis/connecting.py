"""From a user's `source` and `schema` arguments to a connection and what it declares."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from relnb.analysis.agenda import Agenda
from relnb.errors import AnalysisFileError
from relnb.export.analysis_file import Continuation
from relnb.model.declarations import Schema
from relnb.schema import fit_schema, read_schema
from relnb.sources.opening import open_source
from relnb.sources.session import Session

SchemaLike = str | os.PathLike[str] | Mapping[str, Any] | Schema | None


def connect(source: Any, schema: SchemaLike, session: Session) -> Agenda:
    schema = _beside(source) if schema is None else schema
    declared = Schema() if schema is None else read_schema(schema)
    connection = open_source(source, declared)
    connection.attach(session)
    calls_before = connection.calls()
    found = connection.declare()
    return Agenda(
        connection=connection,
        found=found,
        schema=fit_schema(declared, found.tables),
        settings=session.settings,
        calls_before=calls_before,
    )


def saved_schema(saved: Continuation, source: Any) -> SchemaLike:
    """The schema of a saved analysis: its file where that still exists, else the saved copy."""
    if saved.schema_path and Path(saved.schema_path).is_file():
        return saved.schema_path
    if not saved.schema_is_whole and isinstance(source, str | os.PathLike) and not _beside(source):
        raise AnalysisFileError(
            "The analysis file does not hold how its tables are defined or reached. "
            "Open it with the schema that it was made with."
        )
    return _beside(source) or Schema(tables=saved.schema_tables, relations=saved.schema_relations)


def _beside(source: Any) -> Path | None:
    if isinstance(source, str | os.PathLike) and "://" not in str(source):
        path = Path(source).expanduser() / "relnb.toml"
        return path if os.path.isfile(path) else None  # noqa: PTH113 (never raises on a bad name)
    return None
