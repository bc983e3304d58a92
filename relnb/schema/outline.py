"""What the writers share: the tables with their keys, and a list of all that a format drops."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from relnb.model.declarations import Columns, Relation, Schema, Table, Target
from relnb.model.report import RelationResult


class Outline:
    """A schema on its way into another tool's format."""

    def __init__(self, schema: Schema, tables: Mapping[str, Table]) -> None:
        self.schema = schema
        self.tables = _with_entries(schema, tables)
        self._left_out: dict[str, list[str]] = defaultdict(list)

    def leave_out(self, subject: str, what: str) -> None:
        self._left_out[subject].append(what)

    def left_out_lines(self) -> list[str]:
        lines = [f"- {subject}: {'; '.join(what)}" for subject, what in self._left_out.items()]
        return ["Left out, since this format cannot express it:", *lines] if lines else []

    def foreign_keys(self, supports: Collection[str] = ()) -> list[Relation]:
        """The relations that a format can test, given what it `supports` beyond a foreign key.

        One that would fail more without some part is left out whole. One that would only fail
        less is kept, and the part is named.
        """
        for table in self.tables.values():
            if table.parts:
                self.leave_out(table.name, "a union of tables")
            if table.null_values and "null_values" not in supports:
                self.leave_out(table.name, f"that {', '.join(table.null_values)} means empty")
        kept = []
        for relation in self.schema.relations:
            if obstacle := self._obstacle(relation, supports):
                self.leave_out(relation.id, f"all of it, for {obstacle}")
                continue
            kept.append(relation)
            if relation.carried:
                self.leave_out(relation.id, "the carried attributes")
        return kept

    def _obstacle(self, relation: Relation, supports: Collection[str]) -> str | None:
        tolerance = relation.tolerance
        parts = {
            "its condition in words": relation.kind == "textual",
            "must_not_match": relation.must_not_match,
            "its further targets": relation.also_in,
            "ref_where": relation.ref_where,
            "where": relation.where,
            "a union of tables": any(self.tables[name].parts for name in relation.tables),
            "a tolerance": tolerance and contradiction(relation),
            "a contradicted candidate": not relation.declared and contradiction(relation),
        }
        obstacle = next((p for p, held in parts.items() if held and p not in supports), None)
        if tolerance and not obstacle and "a tolerance" not in supports:
            self.leave_out(relation.id, "its tolerance")
        return obstacle


def contradiction(relation: Relation) -> str | None:
    """Why the data contradicts a relation that comes with its verdict."""
    if isinstance(relation, RelationResult) and relation.verdict == "contradicted":
        return relation.reason or "the data contradicts it"
    return None


def comment(marker: str, text: str) -> str:
    """One comment line, which no line break in a name can end early."""
    return f"{marker} " + "".join(letter if letter.isprintable() else " " for letter in text)


def slugs(names: Iterable[str], forbidden: str) -> dict[str, str]:
    """A distinct lower-case name for each, without the characters that `forbidden` matches."""
    given: dict[str, str] = {}
    taken: set[str] = set()
    for name in names:
        slug = stem = re.sub(forbidden, "_", name.lower()).strip(".") or "_"
        number = 1
        while slug in taken:
            number += 1
            slug = f"{stem}_{number}"
        taken.add(slug)
        given[name] = slug
    return given


def _with_entries(schema: Schema, tables: Mapping[str, Table]) -> dict[str, Table]:
    """Every table that the schema names, with at least the columns that it names."""
    named: dict[str, Columns] = defaultdict(tuple)
    for relation in schema.relations:
        for target in (Target(relation.table, relation.columns), *relation.targets):
            named[target.table] += target.columns
    merged = {}
    for name in dict.fromkeys([*tables, *schema.tables, *named]):
        table = tables.get(name, Table(name=name))
        if entry := schema.tables.get(name):
            table = replace(
                table,
                key=entry.key or table.key,
                null_values=table.null_values if entry.null_values is None else entry.null_values,
                parts=tuple(entry.definition.get("parts", table.parts)),
            )
        columns = table.columns or tuple(dict.fromkeys(table.key + named[name]))
        merged[name] = replace(table, columns=columns)
    return merged
