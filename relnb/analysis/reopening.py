"""What an analysis takes over from its file, and whether it may."""

import os
from pathlib import Path
from typing import Any

from relnb.analysis.connecting import SchemaLike
from relnb.errors import AnalysisFileError
from relnb.export.analysis_file import AnalysisFile, Continuation, read_analysis_file
from relnb.model.declarations import Schema
from relnb.schema.reading import schema_beside
from relnb.sources.connection import Connection


def continuable(path: str | os.PathLike[str]) -> tuple[AnalysisFile, Continuation]:
    saved = read_analysis_file(path)
    if saved.continuation is None:
        raise AnalysisFileError(f"{os.fspath(path)} is a report, and no saved analysis.")
    return saved, saved.continuation


def restored_settings(saved: AnalysisFile) -> dict[str, Any]:
    """The saved settings. `refresh` was about one read, which is now to be continued."""
    return vars(saved.report.settings) | {"refresh": None}


def require_same_source(
    path: str | os.PathLike[str], saved: AnalysisFile, connection: Connection
) -> None:
    theirs, ours = saved.report.source, connection.source
    if theirs.identity != ours.identity:
        raise AnalysisFileError(
            f"{os.fspath(path)} belongs to another connection: {theirs.name}, not {ours.name}."
        ) from None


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
