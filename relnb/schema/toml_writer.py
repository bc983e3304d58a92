"""Write relnb.toml, with what relnb found marked in comments."""

import json
import re
from collections.abc import Mapping
from datetime import date, time

from relnb.errors import ExportError
from relnb.model.declarations import Relation, Table, TableEntry
from relnb.schema.native import relation_entries
from relnb.schema.outline import Outline, comment, contradiction


def write_toml(outline: Outline) -> str:
    schema = outline.schema
    blocks = [
        [comment("#", note) for note in schema.notes],
        ["[connection]", *_entries(schema.connection)] if schema.connection else [],
        *(_table(table, schema.tables.get(name)) for name, table in outline.tables.items()),
        *map(_relation, schema.relations),
    ]
    return "\n".join("\n".join(block) + "\n" for block in blocks if block)


def _table(table: Table, entry: TableEntry | None) -> list[str]:
    given = entry or TableEntry()
    lines = _entries(
        {
            "key": table.key or None,
            "null_values": table.null_values,
            "read_through": given.read_through or None,
            **given.definition,
            "parts": table.parts or None,
            "endpoint": given.endpoint or None,
        }
    )
    if table.key and table.key_origin == "found":
        lines[0] += "  # found in the data, not declared"
    if not lines and entry is None:
        return []
    remark = ["# These tables, taken together as one."] if table.parts else []
    return [*remark, f"[tables.{_key(table.name)}]", *lines]


def _relation(relation: Relation) -> list[str]:
    remarks = [comment("#", remark) for remark in _remarks(relation)]
    return [*remarks, "[[relations]]", *_entries(relation_entries(relation))]


def _remarks(relation: Relation) -> list[str]:
    remarks = []
    if not relation.declared:
        score = "" if relation.score is None else f", score {relation.score:.2f}"
        remarks = [f"Candidate{score}. Remove its kind to declare it."]
        remarks += [f"- {reason}" for reason in relation.reasons]
    if reason := contradiction(relation):
        remarks.append(f"Contradicted: {reason}")
    return remarks


def _entries(entries: Mapping[str, object]) -> list[str]:
    return [f"{_key(name)} = {_value(v)}" for name, v in entries.items() if v is not None]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    match value:
        case str():
            # TOML's strings are JSON's, except that DEL must be escaped as well.
            text = json.dumps(value, ensure_ascii=False)
            return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
        case bool() | int() | float():
            return str(value).lower()
        case date() | time():
            return value.isoformat()
        case Mapping():
            return "{ " + ", ".join(_entries(value)) + " }"
        case list() | tuple():
            return "[" + ", ".join(map(_value, value)) + "]"
    raise ExportError(f"The schema holds a {type(value).__name__}, which TOML cannot express.")
