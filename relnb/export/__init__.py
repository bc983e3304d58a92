"""Every view of an analysis, made from its report alone."""

from collections.abc import Sequence

from relnb.errors import ExportError, suggestion
from relnb.export.json_text import journal_text, json_text
from relnb.export.text import report_text
from relnb.model.report import Report, Step

FORMATS = ("text", "json", "ndjson")


def render(report: Report, format: str, journal: Sequence[Step] = ()) -> str:
    """Write a report in one of `FORMATS`. Only `ndjson` needs the journal."""
    match format:
        case "text":
            return report_text(report)
        case "json":
            return json_text(report)
        case "ndjson":
            return journal_text(journal)
    raise ExportError(
        f"There is no format {format!r}.{suggestion(format, FORMATS)} "
        f"The formats are: {', '.join(FORMATS)}."
    )
