"""Changes to a schema, each giving a new one that is checked as if it came from a file."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from relnb.catalog.definitions import read_definition
from relnb.errors import SchemaError, suggestion
from relnb.model.declarations import Schema, TableEntry, spelled
from relnb.schema.native import read_native


def entries_of(entry: TableEntry | None) -> dict[str, Any]:
    """A table's entries as the schema file gives them."""
    entry = entry or TableEntry()
    entries = {
        "key": list(entry.key) or None,
        "null_values": None if entry.null_values is None else list(entry.null_values),
        "read_through": list(entry.read_through) or None,
        **entry.definition,
        "endpoint": entry.endpoint,
    }
    return {name: _plain(value) for name, value in entries.items() if value not in (None, {})}


def with_entries(schema: Schema, table: str, changes: Mapping[str, Any]) -> Schema:
    if not (isinstance(table, str) and table.strip()):
        raise SchemaError("A table needs a name.")
    table = spelled(table, schema.tables) or table
    entries = entries_of(schema.tables.get(table)) | _plain(dict(changes), keep_none=True)
    kept = {name: value for name, value in entries.items() if value not in (None, {})}
    return replace(schema, tables=schema.tables | read_native({"tables": {table: kept}}).tables)


def sources_of(schema: Schema, table: str) -> list[dict[str, Any]]:
    if (listed := spelled(table, schema.tables)) is None:
        return []
    return list(entries_of(schema.tables[listed]).get("sources", [{"table": listed}]))


def with_source(schema: Schema, table: str, source: Mapping[str, Any]) -> Schema:
    return with_entries(schema, table, {"sources": [*sources_of(schema, table), source]})


def with_choices(schema: Schema, table: str, column: str, choices: Mapping[str, Any]) -> Schema:
    columns = entries_of(schema.tables[table]).get("columns", {})
    column = spelled(column, columns) or column
    columns[column] = _plain({**columns.get(column, {}), **choices})
    changes: dict[str, Any] = {}
    if "function" in choices:
        # The key is written in one place, so that the two cannot disagree.
        key = [name for name in read_definition(table, schema).key if not spelled(name, [column])]
        changes["key"] = key + [column] * (choices["function"] == "key") or None
        for own in columns.values():
            if own.get("function") == "key":
                del own["function"]
    changes["columns"] = {name: own for name, own in columns.items() if own}
    return with_entries(schema, table, changes)


def with_formula(schema: Schema, table: str, column: str, sql: str | None) -> Schema:
    formulas = entries_of(schema.tables[table]).get("formulas", {})
    column = spelled(column, formulas) or column
    if sql is None:
        if read_definition(table, schema).is_compared(column):
            raise SchemaError(f"The key or a relation of {table!r} needs {column!r}.")
        schema = without_columns(schema, table, [column])
    return with_entries(schema, table, {"formulas": _plain(formulas | {column: sql})})


def without_columns(schema: Schema, table: str, gone: Collection[str]) -> Schema:
    entries = entries_of(schema.tables[table])
    columns = {n: own for n, own in entries.get("columns", {}).items() if not spelled(n, gone)}
    # What is left of a composite key is no key.
    is_whole = not any(spelled(name, gone) for name in read_definition(table, schema).key)
    for own in () if is_whole else columns.values():
        if own.get("function") == "key":
            del own["function"]
    return with_entries(schema, table, {"columns": columns} | ({} if is_whole else {"key": None}))


def with_relation(schema: Schema, sides: Mapping[str, Any]) -> Schema:
    (relation,) = read_native({"relations": [sides]}).relations
    if any(other.id == relation.id for other in schema.relations):
        return schema
    return replace(schema, relations=(*schema.relations, relation))


def without_relation(schema: Schema, relation_id: str) -> Schema:
    known = [relation.id for relation in schema.relations]
    if relation_id not in known:
        raise SchemaError(f"There is no relation {relation_id!r}.{suggestion(relation_id, known)}")
    return replace(schema, relations=tuple(r for r in schema.relations if r.id != relation_id))


def without_table(schema: Schema, table: str, relation_ids: Collection[str]) -> Schema:
    return replace(
        schema,
        tables={name: entry for name, entry in schema.tables.items() if name != table},
        relations=tuple(r for r in schema.relations if r.id not in relation_ids),
    )


def _plain(value: Any, *, keep_none: bool = False) -> Any:
    """A copy in dicts and lists, without the entries that are None."""
    if isinstance(value, Mapping):
        return {n: _plain(each) for n, each in value.items() if keep_none or each is not None}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value
