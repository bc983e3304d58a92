"""Query tables: where a query runs, and running one over other tables of the catalog."""

from collections.abc import Mapping
from itertools import chain

import polars as pl

from relnb.catalog.definitions import Definition, Origin
from relnb.catalog.feeds import Feed, frames_feed
from relnb.catalog.syntax import check_local_query, tables_in
from relnb.catalog.upstream import Upstream
from relnb.errors import SchemaError
from relnb.model.declarations import spelled
from relnb.sources.frames import POLARS_FAULTS, page_rows


def runs_in_catalog(
    origin: Origin, own: Definition, definitions: Mapping[str, Definition], upstream: Upstream
) -> bool:
    """A defined table hides the database's table of the same name, as a WITH clause would.

    A query that names its own table, or has an update query, is plainly meant for the source.
    """
    if not origin.query or origin.at or origin.update_query:
        return origin.at == "catalog"
    if not upstream.runs_queries(origin.connection):
        return True
    named = {
        spelled(n, definitions)
        for n in tables_in(origin.query, upstream.dialect(origin.connection))
    }
    return own.name not in named and any(name and not definitions[name].is_plain for name in named)


def inputs_of(
    own: Definition, definitions: Mapping[str, Definition], upstream: Upstream
) -> set[str]:
    """The other listed tables that a table's queries read."""
    local = [o for o in own.origins if runs_in_catalog(o, own, definitions, upstream)]
    for origin in local:
        try:
            check_local_query(origin.query or "")
        except SchemaError as error:
            raise SchemaError(f"In table {own.name!r}, {error}") from None
    names = (
        spelled(name, definitions) for origin in local for name in tables_in(origin.query or "")
    )
    return {name for name in names if name and name != own.name}


def local_feed(
    origin: Origin, frames: Mapping[str, pl.LazyFrame], label: str, *, columns_only: bool
) -> Feed:
    """The query's answer, in Polars' SQL. It can see no table but these."""
    sql = origin.query or ""
    check_local_query(sql)
    # A column without a value has no type, which few operations accept.
    typed = {name: frame.cast({pl.Null: pl.String}) for name, frame in frames.items()}
    try:
        # Planned without rows first, since only then are Polars' messages free of values.
        empty = (
            pl.SQLContext({n: frame.clear() for n, frame in typed.items()}).execute(sql).collect()
        )
    except POLARS_FAULTS as error:
        reason = str(error).splitlines()[0].rstrip(".:")
        raise SchemaError(f"{label} over defined tables cannot run: {reason}.") from None
    batches = [empty.clear()]
    if not columns_only:
        answer = pl.SQLContext(typed).execute(sql)
        return frames_feed(
            label,
            chain(batches, answer.collect_batches(chunk_size=page_rows(empty.width))),
            origin.spelling,
        )
    return frames_feed(label, iter(batches), origin.spelling)
