"""Every view of an analysis, made from its report alone. A format's libraries load on first use."""

import os
from collections.abc import Sequence
from pathlib import Path

from relnb.atomic import replacing
from relnb.errors import ExportError, suggestion
from relnb.export.declared import report_schema_text
from relnb.export.json_text import journal_text, json_text
from relnb.export.markdown import report_markdown
from relnb.export.text import report_text
from relnb.model.declarations import Schema
from relnb.model.report import Report, Step
from relnb.schema import SCHEMA_FORMATS
lazy from relnb.export.excel import workbook_bytes
lazy from relnb.export.html import report_page
lazy from relnb.export.junit import report_junit

FORMATS = ("text", "json", "markdown", "html", "ndjson", "junit", *SCHEMA_FORMATS)
"""The formats that are text. `write` also takes `excel`."""

_BY_ENDING = {
    "datapackage.json": "frictionless",
    ".txt": "text",
    ".json": "json",
    ".md": "markdown",
    ".html": "html",
    ".ndjson": "ndjson",
    ".jsonl": "ndjson",
    ".xml": "junit",
    ".xlsx": "excel",
    ".toml": "toml",
    ".yml": "dbt",
    ".yaml": "dbt",
    ".sql": "sql",
    ".mmd": "mermaid",
}


def render(
    report: Report, format: str, journal: Sequence[Step] = (), schema: Schema | None = None
) -> str:
    """Write a report in one of `FORMATS`.

    `ndjson` is the `journal`. The schema formats keep what the user's `schema` says of tables.
    """
    match format:
        case "text":
            return report_text(report)
        case "json":
            return json_text(report)
        case "markdown":
            return report_markdown(report)
        case "ndjson":
            return journal_text(journal)
        case "html":
            return report_page(report)
        case "junit":
            return report_junit(report)
        case "excel":
            raise ExportError("A workbook is no text. Give the path of a file to write it to.")
    if format in SCHEMA_FORMATS:
        return report_schema_text(report, format, schema or Schema())
    raise ExportError(
        f"There is no format {format!r}.{suggestion(str(format), FORMATS)} "
        f"The formats are: {', '.join(FORMATS)}."
    )


def write(
    report: Report,
    format: str,
    path: str | os.PathLike[str],
    journal: Sequence[Step] = (),
    schema: Schema | None = None,
) -> None:
    """Write a report to a file, in one of `FORMATS` or as `excel`."""
    if format == "excel":
        write_file(path, workbook_bytes(report))
    else:
        write_file(path, render(report, format, journal, schema).encode())


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace a file in one step. If that fails, an earlier file stays whole."""
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # A pipe or a device must not be replaced by a file.
            return
        with replacing(target) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise ExportError(f"{target} cannot be written: {error.strerror}.") from None


def format_for(path: str | os.PathLike[str]) -> str | None:
    """The format that a file's name suggests."""
    name = Path(path).name.lower()
    return next((format for ending, format in _BY_ENDING.items() if name.endswith(ending)), None)
