"""One relation's evidence as JSON that stands alone, and is small enough to paste anywhere."""

from typing import Any

import msgspec

from relnb.errors import ExportError, suggestion
from relnb.export.json_text import json_text
from relnb.model.report import RelationResult, Report
from relnb.model.settings import Settings
from relnb.schema.native import relation_entries

MOST_BYTES = 3000
CONTEXT = ("format", "relnb_version", "source", "status", "started_at", "finished_at", "settings")
LEADING = (
    *("table", "columns", "ref_table", "ref_columns", "kind", "origin", "verdict", "reason"),
    *("filled", "orphans", "mismatches", "counts_complete", "examples"),
)
TABLE_FIELDS = ("name", "state", "rows", "first_page_at", "last_page_at")
PARTITION_FIELDS = ("partition", "verdict", "filled", "orphans", "mismatches")

# Each step cuts some fields to a number of items and of characters; the least telling go first.
_PROSE = ("notes", "reasons", "affects", "quote", "diagnosis", "partitions", "settings")
_STEPS = (
    (("examples",), 10, 1000),
    ((*_PROSE, "examples"), 5, 400),
    ((*_PROSE, "examples", "reason"), 2, 160),
    ((*_PROSE, "examples", "reason"), 1, 60),
    (None, 8, 400),
    (None, 3, 100),
    (("notes", "reasons", "affects", "diagnosis", "examples"), 0, 20),
    (None, 1, 20),
)
_UNSET = msgspec.to_builtins(RelationResult(table="", columns=(), ref_table="", ref_columns=()))


def ticket_json(report: Report, relation_id: str) -> str:
    """The evidence in under 3 kB. Whatever had to be cut for that is named in `shortened`."""
    whole = _ticket(report, _find(report, relation_id))
    ticket, text = whole, _text(whole)
    for names, items, characters in _STEPS:
        if len(text.encode()) < MOST_BYTES:
            break
        ticket = {
            name: _cut(value, items, characters) if names is None or name in names else value
            for name, value in ticket.items()
        }
        shortened = [name for name in whole if json_text(ticket[name]) != json_text(whole[name])]
        text = _text(ticket | {"shortened": shortened})
    return text


def _find(report: Report, relation_id: str) -> RelationResult:
    results = {result.id: result for result in report.relations}
    if relation_id not in results:
        raise ExportError(
            f"There is no relation {relation_id!r}.{suggestion(relation_id, results)}"
        )
    return results[relation_id]


def _ticket(report: Report, result: RelationResult) -> dict[str, Any]:
    fields = msgspec.to_builtins(result)
    ticket = {name: fields[name] for name in LEADING}
    ticket |= {name: value for name, value in fields.items() if value != _UNSET[name]}
    ticket["examples"] = [
        {name: value for name, value in example.items() if value} for example in fields["examples"]
    ]
    ticket["reproduce"] = result.reproduce or _call(report, result)
    # The contradicted partitions come first, so that a cut list keeps them.
    partitions = sorted(result.partitions, key=lambda part: part.verdict != result.verdict)
    ticket["partitions"] = [_some(part, PARTITION_FIELDS) for part in partitions]
    ticket["tables"] = [_some(t, TABLE_FIELDS) for t in report.tables if t.name in result.tables]
    ticket |= _some(report, CONTEXT)
    del ticket["settings"]["cache_dir"]  # A path that tells the user's name, and nothing else.
    return ticket


def _call(report: Report, result: RelationResult) -> str:
    entries = relation_entries(result)
    for prose in ("link", "quote", "tolerance"):
        entries.pop(prose, None)
    if result.kind != "textual":
        entries.pop("kind", None)
    schema: dict[str, Any] = {"relations": [entries]}
    if spellings := {
        table.name: {"null_values": list(table.null_values)}
        for table in report.tables
        if table.name in result.tables and table.null_values is not None
    }:
        schema["tables"] = spellings
    partitions = ", partitions=partitions" if report.partitions else ""
    return f"relnb.check(source, {schema!r}, declared_only=True{partitions})"


def _some(value: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: msgspec.to_builtins(getattr(value, name)) for name in names}


def _cut(value: Any, items: int, characters: int) -> Any:
    match value:
        case str() if len(value) > max(characters, 32):
            return value[:characters] + "..."
        case list() | tuple():
            return [_cut(item, items, characters) for item in value[:items]]
        case dict():
            kept = list(value.items())[: max(items, len(Settings.__dataclass_fields__))]
            return {_cut(name, items, characters): _cut(v, items, characters) for name, v in kept}
    return value


def _text(ticket: dict[str, Any]) -> str:
    """One field a line: half the size of indented JSON, and as easy to read."""
    lines = (f' "{name}": {json_text(value, indent=0).rstrip()}' for name, value in ticket.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"
