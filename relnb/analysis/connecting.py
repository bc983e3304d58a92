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
from relnb.schema.reading import schema_beside
from relnb.sources.opening import open_source
from relnb.sources.session import Session
lazy from relnb.catalog import Catalog

SchemaLike = str | os.PathLike[str] | Mapping[str, Any] | Schema | None


def connect(source: Any, schema: SchemaLike, session: Session) -> Agenda:
    declared = read_schema((schema_beside(source) or {}) if schema is None else schema)
    if any(entry.needs_catalog for entry in declared.tables.values()):
        source = source if isinstance(source, Catalog) else Catalog(source, schema)
    connection = open_source(source, declared)
    declared = connection.completed(declared)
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
    if (
        not saved.schema_is_whole
        and isinstance(source, str | os.PathLike)
        and not schema_beside(source)
    ):
        raise AnalysisFileError(
            "The analysis file does not hold how its tables are defined or reached. "
            "Open it with the schema that it was made with."
        )
    return schema_beside(source) or Schema(
        tables=saved.schema_tables, relations=saved.schema_relations
    )
