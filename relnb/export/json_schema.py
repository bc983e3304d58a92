"""The JSON Schema of reports and tickets. Run as a module, it prints docs/report.schema.json."""

from typing import Any

import msgspec

from relnb.export import ticket
from relnb.export.json_text import json_text
from relnb.model.report import REPORT_FORMAT, Report


def report_schema() -> dict[str, Any]:
    """The root describes a report, and `#/$defs/Ticket` the evidence of one relation."""
    definitions = msgspec.json.schema(Report)["$defs"]
    for definition in definitions.values():
        for field in definition["properties"].values():
            field.pop("default", None)
    definitions["Report"]["properties"]["format"] = {"const": REPORT_FORMAT}
    for name in ("Report", "RelationResult", "TableResult"):
        definitions[name]["required"] = list(definitions[name]["properties"])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"relnb report, format {REPORT_FORMAT}",
        "$ref": "#/$defs/Report",
        "$defs": definitions | {"Ticket": _ticket(definitions)},
    }


def _ticket(definitions: dict[str, Any]) -> dict[str, Any]:
    def fields(definition: str, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: definitions[definition]["properties"][name] for name in names}

    def list_of(definition: str, names: tuple[str, ...]) -> dict[str, Any]:
        item = {"type": "object", "properties": fields(definition, names), "required": list(names)}
        return {"type": "array", "items": item}

    return {
        "title": "Ticket",
        "description": "One relation with its context. Fields that say nothing are left out.",
        "type": "object",
        "properties": {
            **definitions["RelationResult"]["properties"],
            **fields("Report", ticket.CONTEXT),
            "partitions": list_of("PartitionOutcome", ticket.PARTITION_FIELDS),
            "tables": list_of("TableResult", ticket.TABLE_FIELDS),
            "shortened": {"type": "array", "items": {"type": "string"}},
        },
        "required": [*ticket.LEADING, *ticket.CONTEXT, "partitions", "tables", "reproduce"],
    }


if __name__ == "__main__":
    print(json_text(report_schema()), end="")
