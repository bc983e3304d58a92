"""From a user's `source` and `schema` arguments to a connection and what it declares."""

import os
from collections.abc import Mapping
from typing import Any

from relnb.analysis.agenda import Agenda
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
