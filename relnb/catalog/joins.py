"""A table with the columns of its parents beside it."""

from collections import Counter
from collections.abc import Callable, Sequence

import polars as pl

from relnb.catalog.column_types import column
from relnb.catalog.definitions import Definition
from relnb.catalog.terms import Term, Terms
from relnb.catalog.views import View
from relnb.errors import CatalogError
from relnb.model.declarations import Columns, Relation, Target
from relnb.verify.values import GUID


def with_parents(
    table: str, relations: Sequence[Relation], frame_of: Callable[[str], pl.LazyFrame]
) -> pl.LazyFrame:
    """Every row stays, once: a parent that is absent or hidden leaves its columns empty."""
    joined = own = frame_of(table)
    links = [(relation, target) for relation in relations for target in relation.targets]
    times = Counter(target.table for _, target in links)
    for relation, target in links:
        parent = frame_of(target.table)
        ours, theirs = _view(table, own), _view(target.table, parent)
        if relation.ref_where and target == relation.targets[0]:
            parent = parent.filter(theirs.condition(relation.ref_where, "ref_where", {}))
        left, right = _keys(_parts(ours, relation.columns), _parts(theirs, target.columns))
        if relation.where:
            applies = ours.condition(relation.where, "where", {})
            left = [pl.when(applies).then(part).name.keep() for part in left]
        names = [f"\0{place}" for place in range(len(left))]
        prefix = (
            target.table if times[target.table] == 1 else Target(target.table, relation.columns)
        )
        columns = [column(name).alias(f"{prefix}.{name}") for name in theirs.columns]
        parent = parent.select(*map(pl.Expr.alias, right, names, strict=True), *columns).drop_nulls(
            names
        )
        if parent.select(pl.struct(names).is_duplicated().any()).collect().item():
            raise CatalogError(
                f"{target} repeats, so a join would repeat rows of {table!r}. "
                "Choose other parents, or make it unique with a query table."
            )
        keyed = joined.with_columns(map(pl.Expr.alias, left, names, strict=True))
        joined = keyed.join(parent, names, "left", maintain_order="left").drop(names)
    return joined


def _view(name: str, frame: pl.LazyFrame) -> View:
    return View(Definition(name=name, origins=()), frame.collect_schema())


def _parts(view: View, names: Columns) -> list[Term]:
    return [view.columns[view.find(name)] for name in names]


def _keys(ours: list[Term], theirs: list[Term]) -> tuple[list[pl.Expr], list[pl.Expr]]:
    """Both sides in one type, matching as they do in an analysis."""
    terms, left, right = Terms({}), [], []
    for own, ref in zip(ours, theirs, strict=True):
        if own.dtype == ref.dtype != pl.String and own.dtype != pl.Null:
            sides = own.values, ref.values
        elif own.dtype.is_integer() and ref.dtype.is_integer():
            sides = own.values.cast(pl.Int128), ref.values.cast(pl.Int128)
        elif own.dtype in (pl.Date, pl.Datetime) or ref.dtype in (pl.Date, pl.Datetime):
            moments = (terms.cast(t, pl.Datetime("us"), trying=True) for t in (own, ref))
            sides = next(moments).values, next(moments).values
        else:
            numbers = own.dtype.is_numeric() or ref.dtype.is_numeric()
            sides = _text(terms.text(own), numbers), _text(terms.text(ref), numbers)
        left.append(sides[0])
        right.append(sides[1])
    return left, right


def _text(text: pl.Expr, numbers: bool) -> pl.Expr:
    if numbers:
        return text.str.replace(r"^(-?[0-9]+)(?:\.0+|(\.[0-9]*[1-9])0+)$", "${1}${2}")
    return (
        pl.when(text.str.contains(GUID)).then(text.str.to_lowercase()).when(text != "").then(text)
    )
