"""The rows to load, gathered from a frame, a file, a table of any source, or a report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from relnb.errors import LoadError
from relnb.model.declarations import Schema, Table
from relnb.model.page import Page
from relnb.model.report import Report
from relnb.reading.declaring import find_table
from relnb.reading.paging import table_pages
from relnb.sources.connection import Connection, Request
from relnb.sources.frames import is_frame
from relnb.sources.opening import open_source
from relnb.sources.session import Session
from relnb.verify.values import NUMBER, frame_of, stacked

_RESULT_TEXTS = ("id", "table", "ref_table", "kind", "verdict", "reason")
_RESULT_COUNTS = ("filled", "orphans", "mismatches")


@dataclass(frozen=True)
class Rows:
    """Columns that keep their own names, whatever Polars would make of those."""

    columns: Sequence[pl.Series]
    untyped: frozenset[str] = frozenset()
    """Columns that are text only because the source had no better way to give them."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)


def gather(source: Any, name: str | None) -> Rows:
    report = getattr(source, "report", source) if not is_frame(source) else None
    if isinstance(report, Report):
        return _results(report)
    connection = open_source({"frame": source} if is_frame(source) else source, Schema())
    connection.attach(Session())
    table = _chosen(connection, name)
    connection.begin()
    try:
        pages = list(_pages(connection, table))
    finally:
        connection.end(finished=True)
    if not table.columns:
        raise LoadError(f"{table.name} has no columns to load.")
    frames = [frame_of(page.frame) for page in pages]
    whole = stacked(frames or [frame_of(pl.Series(dtype=pl.String) for _ in table.columns)])
    columns = [column.alias(name) for column, name in zip(whole, table.columns, strict=True)]
    if spellings := {spelling for page in pages for spelling in page.null_values}:
        return Rows([_blanked(column, spellings) for column in columns], frozenset(table.columns))
    typed = ("integer", "number", "date")
    return Rows(columns, frozenset(name for name, kind in table.types.items() if kind in typed))


def _chosen(connection: Connection, name: str | None) -> Table:
    declarations = connection.declare()
    if name is not None:
        return find_table(declarations, name)
    if len(declarations.tables) != 1:
        names = ", ".join(list(declarations.tables)[:10]) or "none"
        raise LoadError(
            f"Name the table to load with source_table. The source's tables are: {names}."
        )
    return next(iter(declarations.tables.values()))


def _pages(connection: Connection, table: Table) -> Iterator[Page]:
    partitions = connection.default_partitions() or ("",)
    if len(partitions) > 1:
        raise LoadError("The source has several partitions. Connect to one of them at a time.")
    request = Request(table=table.name, columns=table.columns, partition=partitions[0])
    return table_pages(connection, table, request)


def _blanked(column: pl.Series, spellings: Iterable[str]) -> pl.Series:
    """`NA` is empty only among numbers; in text it may be Namibia."""
    if column.dtype != pl.String:
        return column
    blank = column.set(column.is_in(["", *spellings]).fill_null(False), None)
    if "NA" in spellings and not blank.str.contains(NUMBER).all():
        return blank.set(column.eq_missing("NA"), "NA")
    return blank


def _results(report: Report) -> Rows:
    """One row a relation, so that repeated loads make a history."""
    if not report.started_at:
        raise LoadError("The analysis has no results to load yet. Read it first.")
    results = report.relations
    moment = datetime.fromisoformat(report.finished_at or report.started_at)

    def column(name: str, dtype: type[pl.DataType]) -> pl.Series:
        label = {"id": "relation", "table": "table_name"}.get(name, name)
        return pl.Series(label, [getattr(result, name) for result in results], dtype)

    return Rows(
        [
            pl.Series("checked_at", [moment] * len(results), pl.Datetime("us", "UTC")),
            pl.Series("source", [report.source.name] * len(results), pl.String),
            *(column(name, pl.String) for name in _RESULT_TEXTS),
            *(column(name, pl.Int64) for name in _RESULT_COUNTS),
            column("counts_complete", pl.Boolean),
        ]
    )
