"""Lay the user's schema over what the source declares, and check that every name exists."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from relnb.errors import SchemaError, suggestion
from relnb.model.declarations import (
    Columns,
    Declarations,
    Relation,
    Schema,
    Table,
    TableEntry,
    Target,
    folded,
    spelled,
)
from relnb.model.settings import Settings
from relnb.verify.conditions import condition_columns


def declare(found: Declarations, schema: Schema, settings: Settings) -> Declarations:
    """The source's declarations with the schema's on top, in the source's own spelling."""
    entries = {name: entry for name, entry in schema.tables.items() if settings.covers(name)}
    unions = {
        name: _union(found, name, entry.definition["parts"])
        for name, entry in entries.items()
        if "parts" in entry.definition
    }
    found = replace(found, tables=found.tables | unions)
    described = [_described(found, name, entry) for name, entry in entries.items()]
    found = replace(found, tables=found.tables | {table.name: table for table in described})
    stated = [
        resolve(found, relation)
        for relation in schema.relations
        if all(map(settings.covers, relation.tables))
    ]
    own = (r for r in found.relations if r.declared or not settings.declared_only)
    return replace(found, relations=overlay(own, stated), notes=found.notes + schema.notes)


def overlay(lower: Iterable[Relation], upper: Collection[Relation]) -> tuple[Relation, ...]:
    """Both sets of relations, where `upper` replaces those that pair the same columns."""
    taken = {_pairing(relation) for relation in upper}
    kept = [relation for relation in lower if _pairing(relation) not in taken]
    return tuple({relation.id: relation for relation in (*kept, *upper)}.values())


def resolve(declarations: Declarations, relation: Relation) -> Relation:
    """Return the relation in the source's spelling, or raise with the nearest match."""
    table = find_table(declarations, relation.table)
    targets = []
    for target in relation.targets:
        if not relation.columns or len(target.columns) != len(relation.columns):
            raise SchemaError(
                f"{relation.id}: both sides must name the same number of columns, at least one."
            )
        referenced = find_table(declarations, target.table)
        targets.append(Target(referenced.name, find_columns(referenced, target.columns)))
    first = declarations.tables[targets[0].table]
    columns_in(table, relation.where)
    columns_in(first, relation.ref_where)
    own = find_columns(table, relation.carried)
    theirs = find_columns(first, relation.carried.values())
    return replace(
        relation,
        table=table.name,
        columns=find_columns(table, relation.columns),
        ref_table=targets[0].table,
        ref_columns=targets[0].columns,
        also_in=tuple(targets[1:]),
        carried=dict(zip(own, theirs, strict=True)),
    )


def find_table(declarations: Declarations, name: str) -> Table:
    if known := spelled(name, declarations.tables):
        return declarations.tables[known]
    hints = [
        f" {skipped.name} was skipped: {skipped.reason.rstrip('.')}."
        for skipped in declarations.skipped
        if folded(skipped.name.partition(".")[0]) == folded(name)
    ]
    hint = hints[0] if hints else suggestion(name, declarations.tables)
    raise SchemaError(f"The source has no table {name!r}.{hint}")


def find_columns(table: Table, names: Iterable[str]) -> Columns:
    if table.problem or not table.columns:
        return tuple(names)  # Its columns are not known; reading will tell.
    columns = []
    for name in names:
        if (known := spelled(name, table.columns)) is None:
            hint = suggestion(name, table.columns)
            raise SchemaError(f"Table {table.name!r} has no column {name!r}.{hint}")
        columns.append(known)
    return tuple(columns)


def columns_in(table: Table, condition: str | None) -> Columns:
    """The table's columns that a `where` names."""
    return find_columns(table, condition_columns(condition)) if condition else ()


def _described(declarations: Declarations, name: str, entry: TableEntry) -> Table:
    table = find_table(declarations, name)
    key = find_columns(table, entry.key)
    if key and key != table.key:
        table = replace(table, key=key, key_origin="schema")
    through = tuple(find_table(declarations, other).name for other in entry.read_through)
    return replace(
        table,
        null_values=table.null_values if entry.null_values is None else entry.null_values,
        equivalents=tuple(dict.fromkeys(through + table.equivalents)),
    )


def _union(declarations: Declarations, name: str, part_names: Iterable[str]) -> Table:
    parts = [find_table(declarations, part) for part in part_names]
    if not parts or name in declarations.tables:
        raise SchemaError(f"Table {name!r} needs at least one part, and a name of its own.")
    return Table(
        name=name,
        columns=tuple(c for c in parts[0].columns if all(c in part.columns for part in parts)),
        parts=tuple(part.name for part in parts),
        problem=next((part.problem for part in parts if part.problem), None),
    )


def _pairing(relation: Relation) -> object:
    pairs = frozenset(zip(relation.columns, relation.ref_columns, strict=True))
    return relation.table, relation.ref_table, pairs, relation.where, relation.must_not_match
