"""Read keys and relations from dbt's manifest.json and properties YAML, with dbt's meaning."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from relnb.model.declarations import Columns, Relation, Schema, Target, Tolerance
from relnb.schema.entries import Entries
from relnb.schema.foreign import Collected, between

SECTIONS = ("models", "seeds", "snapshots", "sources")
JINJA = re.compile(r"\{[{%#]")
_NAME = r'"(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\]|[\w$]+'
_NAMES = re.compile(rf"\s*(?:(?:{_NAME})|\(\s*(?:{_NAME})(?:\s*,\s*(?:{_NAME}))*\s*\))\s*")
_CALL = re.compile(r"\b(ref|source)\s*\((.*)\)", re.S)
_LITERAL_ARGUMENT = re.compile(r"""(?:^|,)\s*['"]([^'"]*)['"]""")
_VERSION = re.compile(r"""\bv(?:ersion)?\s*=\s*['"]?([\w.]+)""")

_Reference = tuple[str, ...]
"""How dbt addresses a table: ("ref", model), with any version, or ("source", source, table)."""


@dataclass(frozen=True)
class _Test:
    table: str
    name: str
    arguments: Entries
    config: Entries


def read_manifest(document: Mapping[str, Any]) -> Schema:
    top = Entries(document, "the dbt manifest")
    nodes = {
        unique_id: Entries(node, f"the node {unique_id!r}")
        for section in ("nodes", "sources")
        for unique_id, node in top.section(section).given.items()
    }
    if any("resource_type" not in node for node in nodes.values()):
        raise top.error("the nodes have no 'resource_type'. Pass manifest.json, not catalog.json.")
    project, tables = _Project(), {}
    for unique_id, node in nodes.items():
        if f"{node.text('resource_type')}s" in SECTIONS:
            tables[unique_id] = project.add_node(node)
    for unique_id, table in tables.items():
        columns = nodes[unique_id].section("columns")
        project.add_constraints(table, nodes[unique_id], list(map(columns.section, columns.given)))
    for node in nodes.values():
        if node.given["resource_type"] == "test":
            project.add_test_node(node, tables.get(node.optional("attached_node", str) or ""))
    return project.schema()


def read_properties(document: Mapping[str, Any]) -> Schema:
    project = _Project()
    tables = list(_described_tables(Entries(document, "the dbt file")))
    project.names = {reference: table for reference, table, _ in tables}
    for _, table, entries in tables:
        if "versions" in entries:
            project.found.leave_out("what differs by version, which manifest.json has", table)
        columns = entries.sections("columns")
        project.add_constraints(table, entries, columns)
        project.add_written_tests(table, entries, None)
        for column in columns:
            project.add_written_tests(table, column, column.text("name"))
    return project.schema()


def _described_tables(top: Entries) -> Iterator[tuple[_Reference, str, Entries]]:
    for section in SECTIONS:
        for item in top.sections(section):
            name = item.text("name")
            if item.section("config").given.get("enabled") is False:
                continue
            if section != "sources":
                yield ("ref", name), _fixed(item.section("config"), "alias", name), item
                continue
            schema = _fixed(item, "schema", name, computed="")
            for table in item.sections("tables"):
                identifier = _fixed(table, "identifier", table.text("name"))
                yield ("source", name, table.text("name")), _dotted(schema, identifier), table


class _Project:
    """The tables of a dbt project, and what its tests and constraints say about them."""

    def __init__(self) -> None:
        self.names: dict[_Reference, str] = {}
        self.found = Collected()
        self.ephemeral: list[str] = []
        self.unique: list[Target] = []
        self.not_null: dict[str, set[str]] = defaultdict(set)

    def add_node(self, node: Entries) -> str:
        name = node.text("name")
        stored_as = _fixed(node, "identifier", _fixed(node, "alias", name))
        table = _dotted(_fixed(node, "schema", ""), stored_as)
        if node.section("config").given.get("materialized") == "ephemeral":
            self.ephemeral.append(table)
        if "source_name" in node:
            self.names["source", node.text("source_name"), name] = table
            return table
        version = node.given.get("version")
        self.names["ref", name, str(version)] = table
        if str(version) == str(node.given.get("latest_version")):
            self.names["ref", name] = table
        return table

    def add_test_node(self, node: Entries, attached_to: str | None) -> None:
        metadata = node.section("test_metadata")
        arguments = metadata.section("kwargs")
        table = attached_to or self._table(arguments.optional("model", str))
        if table and "name" in metadata:
            self._add_test(_Test(table, metadata.text("name"), arguments, node.section("config")))
        else:
            self.found.leave_out("a singular dbt test", node.text("name"))

    def add_written_tests(self, table: str, owner: Entries, column: str | None) -> None:
        for written in owner.sequence("data_tests") + owner.sequence("tests"):
            test = Entries({written: {}} if isinstance(written, str) else written, owner.place)
            if "test_name" in test:
                name, body = test.text("test_name"), test
            elif len(test.given) == 1:
                (name,) = test.given
                body = test.section(name)
            else:
                raise test.error("a test has one name, with its arguments indented below it.")
            # Older dbt versions take arguments and configuration directly below the test's name.
            place = f"the test {name!r} of {table!r}"
            own_column = {"column_name": _quoted(column)} if column else {}
            arguments = Entries(
                {**body.given, **body.section("arguments").given, **own_column}, place
            )
            config = Entries({**body.given, **body.section("config").given}, place)
            self._add_test(_Test(table, str(name).rpartition(".")[2], arguments, config))

    def add_constraints(self, table: str, model: Entries, columns: list[Entries]) -> None:
        for constraint in model.sections("constraints"):
            self._add_constraint(table, _bare(constraint.columns("columns")), constraint)
        for column in columns:
            for constraint in column.sections("constraints"):
                self._add_constraint(table, _bare((column.text("name"),)), constraint)

    def schema(self) -> Schema:
        for target in self.unique:
            if self.not_null[target.table].issuperset(target.columns):
                self.found.add_key(target.table, target.columns)
            elif self.found.key_of(target.table) != target.columns:
                self.found.leave_out("unique without not_null, which is no key", target)
        for table, columns in self.not_null.items():
            for column in sorted(columns.difference(self.found.key_of(table))):
                self.found.leave_out("not_null outside a key", Target(table, (column,)))
        for table in self.ephemeral:
            self.found.drop_table(table, "all on an ephemeral model, which is stored nowhere")
        return self.found.schema()

    def _add_constraint(self, table: str, columns: Columns, constraint: Entries) -> None:
        match kind := constraint.text("type"):
            case "primary_key" if columns:
                self.found.add_key(table, columns)
            case "unique" if columns:
                self.unique.append(Target(table, columns))
            case "not_null":
                self.not_null[table].update(columns)
            case "foreign_key" if columns and (target := self._constraint_target(constraint)):
                constraint.pair_up(columns, target.columns)
                self.found.relations.append(between(Target(table, columns), target))
            case _:
                self.found.leave_out(f"the dbt constraint {kind}", Target(table, columns))

    def _constraint_target(self, constraint: Entries) -> Target | None:
        """From `to` and `to_columns`, or from an `expression` such as `orders (id)`."""
        to, columns = constraint.optional("to", str), _bare(constraint.columns("to_columns"))
        if not to and (expression := constraint.optional("expression", str)):
            to, _, listed = expression.rpartition("(")
            columns = _columns(f"({listed}")
        table = self._table(to)
        return Target(table, columns) if table and columns else None

    def _add_test(self, test: _Test) -> None:
        if test.config.given.get("enabled") is False:
            return
        columns = _columns(str(test.arguments.given.get("column_name") or ""))
        if test.name == "unique_combination_of_columns":
            columns = _bare(test.arguments.columns("combination_of_columns"))
        # A key is tested on all rows and always fails a check, which a weaker test does not ask.
        strict = bool(columns) and "where" not in test.config and not _tolerance(test.config)
        match test.name:
            case "unique" | "unique_combination_of_columns" if strict:
                self.unique.append(Target(test.table, columns))
            case "not_null" if strict:
                self.not_null[test.table].update(columns)
            case "relationships" | "relationships_where" if found := self._relation(test, columns):
                self.found.relations.append(found)
            case _:
                self.found.leave_out(f"the dbt test {test.name}", Target(test.table, columns))

    def _relation(self, test: _Test, columns: Columns) -> Relation | None:
        """Nothing, if only dbt can work out a part of it."""
        ref_table = self._table(test.arguments.text("to"))
        ref_columns = _columns(test.arguments.text("field"))
        own = [test.config.optional("where", str), test.arguments.optional("from_condition", str)]
        conditions = list(filter(None, own))
        where = " and ".join(f"({c})" if len(conditions) > 1 else c for c in conditions)
        ref_where = test.arguments.optional("to_condition", str) or ""
        if not (ref_table and columns and ref_columns) or JINJA.search(where + ref_where):
            return None
        test.arguments.pair_up(columns, ref_columns)
        return Relation(
            table=test.table,
            columns=columns,
            ref_table=ref_table,
            ref_columns=ref_columns,
            where=where or None,
            ref_where=ref_where or None,
            unique=False,
            tolerance=_tolerance(test.config),
        )

    def _table(self, to: str | None) -> str | None:
        """The table that `ref('orders')`, `source('shop', 'orders')` or a plain name stands for."""
        if not (call := _CALL.search(to or "")):
            plain = re.sub(r"^\{\{[^{}]*\}\}\.", "", (to or "").strip())
            if re.fullmatch(rf"(?:{_NAME})(?:\.(?:{_NAME}))*", plain):
                return ".".join(_bare(tuple(re.findall(_NAME, plain)))[-2:])
            return None
        if not (arguments := _LITERAL_ARGUMENT.findall(call[2])):
            return None
        if call[1] == "source":
            return self.names.get(("source", *arguments), ".".join(arguments))
        version = _VERSION.findall(call[2])
        default = "_v".join([arguments[-1], *version])
        return self.names.get(("ref", arguments[-1], *version), default)


def _tolerance(config: Entries) -> Tolerance | None:
    if str(config.given.get("severity")).lower() == "warn":
        return Tolerance(fraction=1, reason="the dbt test has severity warn")
    threshold = re.fullmatch(r"\s*>(=?)\s*(\d+)\s*", str(config.given.get("error_if")))
    if threshold and (count := int(threshold[2]) - len(threshold[1])) > 0:
        return Tolerance(count=count, reason=f"the dbt test has error_if {threshold[0].strip()}")
    return None


def _columns(sql: str) -> Columns:
    """The names in `id` or `(a, "B")`; none for any other expression."""
    return _bare(tuple(re.findall(_NAME, sql))) if _NAMES.fullmatch(sql) else ()


def _bare(names: Columns) -> Columns:
    return tuple(name[1:-1].replace('""', '"') if name[0] in '"`[' else name for name in names)


def _quoted(column: str) -> str:
    """A described column may hold spaces, whereas brackets or bars make it an expression."""
    return f'"{column}"' if re.fullmatch(r"[^\"`\[(|]+", column) else column


def _fixed(entries: Entries, name: str, default: str, computed: str | None = None) -> str:
    """An entry's text, unless Jinja computes it."""
    text = entries.optional(name, str) or default
    return (default if computed is None else computed) if JINJA.search(text) else text


def _dotted(schema: str, table: str) -> str:
    return f"{schema}.{table}" if schema else table
