"""Write keys and relations as data tests on dbt sources, which run without any model."""

import re
from collections import defaultdict
from typing import Any
from zlib import crc32

import yaml
from sqlalchemy.engine.default import DefaultDialect

from relnb.model.declarations import Columns, Relation, Table
from relnb.schema.dbt_reader import JINJA
from relnb.schema.outline import Outline, comment, slugs

_HEADER = (
    "Written by relnb. Save it under models/ and run: dbt test --select source:*",
    "Tables without a schema are sought in the target's, or in the variable relnb_schema.",
    "A test on several columns compares row values, as PostgreSQL and DuckDB can.",
    "To dbt, only NULL is empty. A candidate warns; remove its severity to make it fail.",
)
_DEFAULT_SCHEMA = '{{ var("relnb_schema", target.schema) }}'
_quote = DefaultDialect().identifier_preparer.quote


def write_dbt(outline: Outline) -> str:
    relations = outline.foreign_keys({"where", "a tolerance", "a contradicted candidate"})
    tables = [table for table in outline.tables.values() if not table.parts]
    sources = _Sources([t for t in tables if _is_plain(outline, t.name, (t.name, *t.key))])
    for relation in relations:
        names = (*relation.tables, *relation.columns, *relation.ref_columns)
        if _is_plain(outline, relation.id, names, relation.where or ""):
            sources.add_relation(relation, outline)
    header = [comment("#", line) for line in [*_HEADER, *outline.left_out_lines()]]
    document = {"version": 2, "sources": sources.listed()}
    body = yaml.dump(
        document, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=999
    )
    return "\n".join([*header, body])


class _Sources:
    """One dbt source for each database schema, with the tests of its tables."""

    def __init__(self, tables: list[Table]) -> None:
        self.tables = {table.name: table for table in tables}
        self.schemas = {name: name.rpartition(".")[0] for name in self.tables}
        self.source_names = slugs(
            dict.fromkeys(s or "relnb" for s in self.schemas.values()), r"\W+"
        )
        self.names = slugs(self.tables, r"\W+")
        self.tests: dict[str, dict[Columns, list[Any]]] = defaultdict(lambda: defaultdict(list))
        self.referenced: set[str] = set()
        for table in tables:
            if table.key:
                self._add(table.name, table.key, "unique")
            for column in table.key:
                self._add(table.name, (column,), "not_null")

    def add_relation(self, relation: Relation, outline: Outline) -> None:
        if not all(name in self.tables for name in relation.tables):
            outline.leave_out(relation.id, "all of it, for a table that is left out")
            return
        self.referenced.add(relation.ref_table)
        to = f"source('{self._source(relation.ref_table)}', '{self.names[relation.ref_table]}')"
        arguments = {"to": to, "field": _expression(relation.ref_columns)}
        config = _config(relation, outline)
        test: dict[str, Any] = {"arguments": arguments} | ({"config": config} if config else {})
        if relation.where:
            # dbt names a test by its arguments, which relations that differ in `where` share.
            digest = crc32(relation.id.encode())
            test = {
                "name": f"relationships_{self.names[relation.table]}_{digest:08x}",
                **test,
            }
        self._add(relation.table, relation.columns, {"relationships": test})
        key = self.tables[relation.ref_table].key
        if relation.unique and relation.declared and set(key) != set(relation.ref_columns):
            self._add(relation.ref_table, relation.ref_columns, "unique")

    def listed(self) -> list[dict[str, Any]]:
        by_schema = defaultdict(list)
        for name, schema in self.schemas.items():
            if self.tests[name] or name in self.referenced:
                by_schema[schema].append(self._table(name))
        return [
            {
                "name": self.source_names[schema or "relnb"],
                "schema": schema or _DEFAULT_SCHEMA,
                "tables": tables,
            }
            for schema, tables in by_schema.items()
        ]

    def _source(self, table: str) -> str:
        return self.source_names[self.schemas[table] or "relnb"]

    def _add(self, table: str, columns: Columns, test: object) -> None:
        if test not in self.tests[table][columns]:
            self.tests[table][columns].append(test)

    def _table(self, name: str) -> dict[str, Any]:
        identifier = name.rpartition(".")[2]
        tests = self.tests[name]
        entries = {
            "name": self.names[name],
            "identifier": identifier if identifier != self.names[name] else None,
            "quoting": {"identifier": True} if _quote(identifier) != identifier else None,
            "columns": [_column(c[0], own) for c, own in tests.items() if len(c) == 1],
            "data_tests": [_on_row(c, t) for c, own in tests.items() if len(c) > 1 for t in own],
        }
        return {entry: value for entry, value in entries.items() if value}


def _column(name: str, tests: list[Any]) -> dict[str, Any]:
    quoting = {"quote": True} if _quote(name) != name else {}
    return {"name": name, **quoting, "data_tests": tests}


def _on_row(columns: Columns, test: Any) -> dict[str, Any]:
    """A column's test, turned into a table's test on several columns."""
    written: dict[str, Any] = {test: {}} if isinstance(test, str) else test
    ((name, body),) = written.items()
    arguments = {"column_name": _expression(columns), **body.get("arguments", {})}
    return {name: {**body, "arguments": arguments}}


def _config(relation: Relation, outline: Outline) -> dict[str, str]:
    # To DuckDB, a row value is filled even where its parts are not.
    filled = [f"{_quote(c)} is not null" for c in relation.columns if len(relation.columns) > 1]
    own = [f"({relation.where})" if filled else relation.where] if relation.where else []
    config = {"where": " and ".join(own + filled)} if own or filled else {}
    tolerance = relation.tolerance
    if tolerance and tolerance.count is not None:
        config["error_if"] = f">{tolerance.count}"
    elif tolerance:
        if tolerance.fraction != 1:
            outline.leave_out(relation.id, "the tolerated fraction, so that the test only warns")
        config["severity"] = "warn"
    return config if relation.declared else config | {"severity": "warn"}


def _expression(columns: Columns) -> str:
    listed = ", ".join(map(_quote, columns))
    return listed if len(columns) == 1 else f"({listed})"


def _is_plain(outline: Outline, subject: str, names: Columns, sql: str = "") -> bool:
    """dbt runs its YAML through Jinja, and puts names between quotes without escaping them."""
    text = " ".join([*names, sql])
    plain = not (JINJA.search(text) or "\\" in text or re.search(r'["`]', "".join(names)))
    if not plain:
        outline.leave_out(subject, "all of it, for text that dbt would run as code")
    return plain
