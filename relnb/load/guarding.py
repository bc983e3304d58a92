"""Refuse a load that would add orphans."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa

from relnb.errors import LoadError
from relnb.load.target import Target, named
from relnb.model.counts import Counts
from relnb.model.declarations import Relation
from relnb.model.page import Page
from relnb.model.verdicts import judge
from relnb.schema import read_schema
from relnb.verify import Verifier

_NEW = "\0new rows"


@contextmanager
def guarding(
    target: Target, check: Any, new: Sequence[pl.Series], *, keeps_rows: bool, removes: bool
) -> Iterator[None]:
    """Test the `new` rows before the block, and the rows that refer to the target after it.

    `check` is True for the database's own foreign keys, or a schema.
    """
    relations = list(_foreign_keys(target) if check is True else read_schema(check).relations)
    relations = [r for r in relations if r.kind not in ("textual", "candidate")]
    own = [r for r in relations if _is_target(target, r.table)]
    incoming = [r for r in relations if any(_is_target(target, t.table) for t in r.targets)]
    if not own and not incoming:
        raise LoadError(f"No relation of {target.name} is declared, so there is nothing to check.")
    rows = {column.name.casefold(): column for column in new}
    for relation in own if new else ():
        _refuse(relation, _count(target, relation, rows, keeps_rows=keeps_rows))
    watched = [r for r in incoming if removes and (keeps_rows or r not in own)]
    before = [_count(target, relation, None).exceptions for relation in watched]
    yield
    for relation, known in zip(watched, before, strict=True):
        if (counts := _count(target, relation, None)).exceptions > known:
            _refuse(relation, counts)


def _foreign_keys(target: Target) -> Iterator[Relation]:
    for table, keys in target.foreign_keys().items():
        for key in keys:
            schema = key.get("referred_schema")
            yield Relation(
                table=table,
                columns=tuple(key["constrained_columns"]),
                ref_table=".".join(filter(None, [schema, key["referred_table"]])),
                ref_columns=tuple(key["referred_columns"]),
            )


def _is_target(target: Target, name: str) -> bool:
    return name.casefold() in (target.name.casefold(), f"{target.schema}.{target.name}".casefold())


def _count(
    target: Target,
    relation: Relation,
    new: Mapping[str, pl.Series] | None,
    *,
    keeps_rows: bool = True,
) -> Counts:
    """Test the relation on the new rows or, without those, on its table as it stands."""
    tested = replace(relation, table=_NEW)
    with closing(Verifier([tested], {}, examples=0)) as verifier:
        for name in dict.fromkeys(each.table for each in relation.targets):
            columns, is_target = verifier.columns(name), _is_target(target, name)
            if not is_target or keeps_rows:
                verifier.add(name, _stored(target, name, columns))
            if is_target and new:
                verifier.add(name, _given(new, columns))
            verifier.finish(name)
        columns = verifier.columns(_NEW)
        verifier.add(
            _NEW, _given(new, columns) if new else _stored(target, relation.table, columns)
        )
        verifier.finish(_NEW)
        if problem := verifier.problem(tested):
            raise LoadError(f"{relation.id} cannot be tested: {problem}. Nothing was loaded.")
        return verifier.counts(tested)


def _given(new: Mapping[str, pl.Series], columns: Sequence[str]) -> Page:
    """A column that the source lacks is empty in the new rows."""
    empty = pl.repeat(None, len(next(iter(new.values()))), dtype=pl.String, eager=True)
    return Page(pl.DataFrame([new.get(name.casefold(), empty).alias(name) for name in columns]))


def _stored(target: Target, name: str, columns: Sequence[str]) -> Page:
    schema, _, own = name.rpartition(".")
    table = target.table(columns, None if _is_target(target, name) else own)
    if schema:
        table.schema = named(schema)
    frame = target.fetch(sa.select(table))
    frame.columns = list(columns)
    return Page(frame)


def _refuse(relation: Relation, counts: Counts) -> None:
    if counts.exceptions:
        _, reason = judge(relation, replace(counts, ref_repeats=0), complete=True)
        raise LoadError(f"The load would break {relation.id}: {reason}. Nothing was loaded.")
