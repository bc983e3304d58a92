"""Frictionless data packages, read (versions 1 and 2) and written."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

from relnb.model.declarations import ColumnType, Relation, Schema, Table, TableEntry, Target
from relnb.schema.entries import Entries
from relnb.schema.foreign import Collected, between
from relnb.schema.outline import Outline, slugs

_TYPES: dict[ColumnType | None, str] = {"integer": "integer", "number": "number"}


def read_package(document: Mapping[str, Any], load: Callable[[str], object]) -> Schema:
    """`load` opens a table schema that stands in a file of its own."""
    found = Collected()
    for resource in Entries(document, "the data package").sections("resources"):
        name = resource.text("name")
        if isinstance(path := resource.given.get("path"), str):
            found.aliases[name] = PurePosixPath(path.removesuffix(".gz")).stem
        if described := resource.given.get("schema"):
            table_schema = load(described) if isinstance(described, str) else described
            _add_table(name, Entries(table_schema, f"the schema of {name!r}"), found)
    return found.schema()


def _add_table(name: str, entries: Entries, found: Collected) -> None:
    missing = (
        value.get("value") if isinstance(value, Mapping) else value
        for value in entries.sequence("missingValues")
    )
    found.tables[name] = TableEntry(
        key=entries.columns("primaryKey"), null_values=tuple(map(str, filter(None, missing)))
    )
    for field in entries.sections("fields"):
        column, constraints = (field.text("name"),), field.section("constraints")
        if constraints.optional("unique", bool) and constraints.optional("required", bool):
            found.add_key(name, column)
        elif constraints.given and found.tables[name].key != column:
            found.leave_out("the constraints of a field", Target(name, column))
        if "missingValues" in field:
            found.leave_out("the missingValues of a single field", Target(name, column))
    if "uniqueKeys" in entries:
        found.leave_out("uniqueKeys", name)
    for foreign_key in entries.sections("foreignKeys"):
        reference = foreign_key.section("reference")
        foreign_key.require("fields")
        reference.require("fields")
        own = Target(name, foreign_key.columns("fields"))
        target = Target(reference.optional("resource", str) or name, reference.columns("fields"))
        foreign_key.pair_up(own.columns, target.columns)
        if "package" in reference or "datapackage" in reference:
            found.leave_out("a foreign key to another package", own)
        else:
            # Table Schema asks that a referenced value occur, not that it occur once.
            found.relations.append(between(own, target, unique=False))


def write_package(outline: Outline) -> str:
    relations = outline.foreign_keys(supports={"null_values"})
    tables = [table for table in outline.tables.values() if not table.parts]
    names = slugs([table.name for table in tables], r"[^a-z0-9._-]+")
    resources = {table.name: _resource(table, names[table.name]) for table in tables}
    for relation in relations:
        resources[relation.table]["schema"].setdefault("foreignKeys", []).append(
            _foreign_key(relation, names)
        )
        key = outline.tables[relation.ref_table].key
        if relation.unique and set(relation.ref_columns) != set(key):
            outline.leave_out(relation.id, "that the referenced value is unique")
    description = "Written by relnb. Each path assumes a CSV file named after its table."
    package = {
        "name": "relations",
        "description": "\n".join([description, *outline.left_out_lines()]),
        "resources": list(resources.values()),
    }
    return json.dumps(package, indent=2) + "\n"


def _resource(table: Table, name: str) -> dict[str, Any]:
    fields = [
        {"name": column, "type": _TYPES.get(table.types.get(column), "string")}
        for column in table.columns
    ]
    schema: dict[str, Any] = {"fields": fields, "missingValues": ["", *(table.null_values or ())]}
    if table.key:
        schema["primaryKey"] = list(table.key)
    # A path may not leave the package's folder.
    stem = name if re.search(r"[/\\:$%~]|^\.|\.\.", table.name) else table.name
    return {"name": name, "title": table.name, "path": f"{stem}.csv", "schema": schema}


def _foreign_key(relation: Relation, names: dict[str, str]) -> dict[str, Any]:
    resource = "" if relation.ref_table == relation.table else names[relation.ref_table]
    reference = {"resource": resource, "fields": list(relation.ref_columns)}
    return {"fields": list(relation.columns), "reference": reference}
