"""Runs a verifier over frames, cut into pages."""

import polars as pl

from relnb.model.declarations import Relation, Table
from relnb.model.page import Page
from relnb.verify import Verifier

TEXT_NULLS = ("NULL", "\\N", "NA")


def relation(columns="ref", ref_columns="id", **more):
    """A relation from `child` to `parent`; column names are separated by spaces."""
    names = {"table": "child", "ref_table": "parent"} | more
    return Relation(columns=tuple(columns.split()), ref_columns=tuple(ref_columns.split()), **names)


def pages_of(data, page_rows=None, null_values=()):
    """`data` is a frame, a dict of columns, or a list of pages."""
    if isinstance(data, list):
        return [p if isinstance(p, Page) else Page(pl.DataFrame(p), null_values) for p in data]
    frame = pl.DataFrame(data)
    return [Page(piece, null_values) for piece in frame.iter_slices(page_rows or 10**9)]


def verified(relations, data, *, keys=None, page_rows=None, null_values=(), **options):
    """Feed the tables in the order given."""
    tables = {name: Table(name=name, key=key) for name, key in (keys or {}).items()}
    verifier = Verifier(relations, tables, **options)
    for name, rows in data.items():
        for page in pages_of(rows, page_rows, null_values):
            verifier.add(name, page)
        verifier.finish(name)
    return verifier


def single(referring, referenced, **options):
    """The verifier and the relation for two columns."""
    one = relation()
    return verified(
        [one], {"parent": {"id": referenced}, "child": {"ref": referring}}, **options
    ), one


def counts(referring, referenced, **options):
    verifier, one = single(referring, referenced, **options)
    assert verifier.problem(one) is None
    return verifier.counts(one)
