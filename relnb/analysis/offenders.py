"""Fetch every offending row of one relation. Nothing fetched here enters the report."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from relnb.errors import SchemaError, SourceError, suggestion
from relnb.model.declarations import Columns, Relation
from relnb.reading.reader import Reader
from relnb.reading.results import Results
from relnb.reading.scope import Scope
from relnb.sources.connection import Connection, Unsupported


def relation_from(
    relations: Sequence[Relation], table: str, columns: Columns, ref_table: str | None
) -> Relation:
    """The one relation from these columns; among several, the one that is contradicted."""
    from_here = [
        relation
        for relation in relations
        if (relation.table, relation.columns) == (table, columns)
        and ref_table in (None, relation.ref_table)
    ]
    if not from_here:
        name = f"{table}({', '.join(columns)})"
        hint = suggestion(name, (relation.id for relation in relations))
        raise SchemaError(f"No relation starts from {name}.{hint}")
    declared = [relation for relation in from_here if relation.declared] or from_here
    if len(declared) > 1:
        options = "; ".join(relation.id for relation in declared)
        raise SchemaError(f"Several relations fit. Give ref_table=, or one of these ids: {options}")
    return declared[0]


def fetch_offenders(
    connection: Connection, scope: Scope, relation: Relation, select: Columns
) -> pl.DataFrame:
    """A candidate's columns may hold anything, so only `select` brings them."""
    table = scope.tables[relation.table]
    key = () if table.key_origin == "found" else table.key
    wanted = dict.fromkeys([*key, *(relation.columns if relation.declared else ()), *select])
    try:
        if not connection.counts_at_source(relation, scope.tables):
            raise Unsupported("Its rows stream through the verifier.")
        frame = connection.offenders(relation, table, select)
    except Unsupported:
        frame = _streamed(connection, scope, relation, select)
    extras = (name for name in ("_partition", "_row", "_problem") if name in frame.columns)
    return frame.select(pl.selectors.by_name(*wanted, *extras))


def _streamed(
    connection: Connection, scope: Scope, relation: Relation, select: Columns
) -> pl.DataFrame:
    # Ask a metered platform for the same columns as the analysis did, so its cached pages serve.
    columns = {name: scope.columns(name) if connection.metered else () for name in relation.tables}
    columns[relation.table] += select
    own = replace(
        scope,
        relations=(relation,),
        keyed=frozenset([relation.table]),
        alike=(),
        select=columns,
    )
    results = Results()
    reader = Reader(connection, own, results, keep_offenders=True)
    try:
        ending = reader.read()
        if not ending.whole:
            raise SourceError(f"The exceptions are not all read yet. {' '.join(ending.notes)}")
        frames = []
        for partition, read in reader.partitions.items():
            outcome = results.outcome(partition, relation)
            if outcome.unreadable:
                raise SourceError(f"The exceptions cannot be listed: {outcome.reason}")
            frame = read.tests.offenders(relation)
            frames.append(frame.with_columns(_partition=pl.lit(partition)) if partition else frame)
        return pl.concat(frames, how="diagonal_relaxed")
    finally:
        reader.close()
