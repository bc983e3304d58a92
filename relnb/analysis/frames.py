"""Relations and tables as Polars frames, with the same columns whether or not there are rows."""

from collections.abc import Iterable, Mapping

import polars as pl

from relnb.model.choices import Choices
from relnb.model.declarations import Relation
from relnb.model.report import RelationResult, TableResult

_Columns = Mapping[str, pl.DataType | type[pl.DataType]]
_NAMES = pl.List(pl.String)
_RELATION: _Columns = {
    "table": pl.String,
    "columns": _NAMES,
    "ref_table": pl.String,
    "ref_columns": _NAMES,
    "kind": pl.String,
}


def declared_frame(relations: Iterable[Relation]) -> pl.DataFrame:
    return _frame(relations, _RELATION, _texts("origin", "condition", "link", "quote", "id"))


def relations_frame(results: Iterable[RelationResult]) -> pl.DataFrame:
    counts = ("filled", "orphans", "mismatches", "distinct_orphans", "empty", "partly_filled")
    return _frame(
        results,
        _RELATION,
        _texts("verdict", "reason"),
        dict.fromkeys(counts, pl.Int64),
        {"counts_complete": pl.Boolean, "score": pl.Float64},
        _texts("origin", "strategy", "id"),
    )


def tables_frame(results: Iterable[TableResult]) -> pl.DataFrame:
    return _frame(
        results,
        _texts("name", "state"),
        {"rows": pl.Int64, "key": _NAMES},
        _texts("key_verdict", "key_origin", "read_through", "reason"),
        dict.fromkeys(("pages", "calls"), pl.Int64),
        _texts("first_page_at", "last_page_at"),
    )


def candidates_frame(candidates: Iterable[Relation], choices: Choices) -> pl.DataFrame:
    decided = {relation.id: "accepted" for relation in choices.accepted}
    decided |= dict.fromkeys(choices.dismissed, "dismissed")
    scores: _Columns = {"score": pl.Float64, "reasons": _NAMES}
    frame = _frame(candidates, _RELATION, scores, _texts("origin", "id"))
    choice = pl.Series("choice", [decided.get(name) for name in frame["id"]], pl.String)
    return frame.with_columns(choice).sort(
        "score", descending=True, nulls_last=True, maintain_order=True
    )


def _texts(*names: str) -> _Columns:
    return dict.fromkeys(names, pl.String)


def _frame(rows: Iterable[object], *parts: _Columns) -> pl.DataFrame:
    schema = {name: dtype for part in parts for name, dtype in part.items()}
    listed = list(rows)
    return pl.DataFrame({name: [getattr(row, name) for row in listed] for name in schema}, schema)
