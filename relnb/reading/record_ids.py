"""Find the columns that hold Salesforce ids outside Salesforce's own id fields."""

from dataclasses import replace

from relnb.reading.scope import Scope
from relnb.sources.connection import Connection


def with_record_ids(connection: Connection, scope: Scope) -> Scope:
    """Mark each column that relations tie to an object's `Id`, since it may hold the short form."""
    objects = {n for n in scope.needed if connection.owner(n).source.kind == "salesforce"}
    native = {(name, "Id") for name in objects} | {
        (relation.table, relation.columns[0])
        for relation in scope.relations
        if relation.table in objects and relation.origin == "platform"
        if relation.ref_columns == ("Id",)
    }
    ties = [
        {(relation.table, own), (target.table, theirs)}
        for relation in (scope.relations if objects else ())
        for target in relation.targets
        for own, theirs in zip(relation.columns, target.columns, strict=True)
    ]
    tied = set(native)
    while more := {end for tie in ties if tie & tied for end in tie} - tied:
        tied |= more
    tables = dict(scope.tables)
    for name, column in sorted(tied - native):
        tables[name] = replace(tables[name], record_ids=(*tables[name].record_ids, column))
    return replace(scope, tables=tables) if tied > native else scope
