"""A report's keys and relations as a schema, so that what was found can be written down."""

from collections import defaultdict

from relnb.model.declarations import Schema, Table, TableEntry
from relnb.model.report import Report
from relnb.schema import write_schema


def report_schema_text(report: Report, format: str, given: Schema) -> str:
    """`given` is the user's own schema, whose entries on tables a report does not repeat."""
    spellings: dict[str, dict[str, int]] = defaultdict(dict)
    # relnb knows the usual spellings of empty, which other tools have to be told.
    if format != "toml":
        for result in report.relations:
            spellings[result.table] |= result.taken_as_empty
    tables = {
        table.name: Table(
            name=table.name,
            columns=table.columns,
            key=table.key,
            key_origin=table.key_origin,
            parts=table.parts,
            null_values=tuple(spellings[table.name]) or table.null_values,
        )
        for table in report.tables
    }
    entries = {name: _public(entry) for name, entry in given.tables.items() if name in tables}
    private = ["[connection]"] if given.connection else []
    private += [name for name, entry in given.tables.items() if _defines_more(entry)]
    notes = (f"Left out, as it may hold secrets: how to reach or load {', '.join(private)}.",)
    schema = Schema(tables=entries, relations=report.relations, notes=notes if private else ())
    return write_schema(schema, format, tables)


def _public(entry: TableEntry) -> TableEntry:
    return TableEntry(null_values=entry.null_values, read_through=entry.read_through)


def _defines_more(entry: TableEntry) -> bool:
    return bool(entry.endpoint or entry.definition.keys() - {"parts"})
