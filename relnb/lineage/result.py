"""The traced lineage, and the questions that it answers."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from relnb.errors import SettingError, suggestion
from relnb.lineage import formats, joins
from relnb.lineage.graph import KINDS
from relnb.lineage.paths import Graph, Reached
from relnb.lineage.scope import Join
from relnb.lineage.text import NameIndex, Problem
from relnb.model.declarations import Relation, Table
from relnb.model.wording import counted

FORMATS = ("json", "xml", "openlineage")
_PLACE = {"file": pl.String, "line": pl.Int64, "column": pl.Int64}
_CHAIN = {"source": pl.String, "target": pl.String, "kind": pl.String}


class Lineage:
    """Where columns come from. It shows names and places only, never a literal of the SQL."""

    def __init__(
        self, graph: Graph, joins: list[Join], problems: list[Problem], statements: int
    ) -> None:
        self.graph = graph
        self.statements = statements
        self._joins = joins
        self.faults = problems
        """The rows of `problems`, which read well as text."""

    @property
    def complete(self) -> bool:
        """False where anything is listed in `problems`."""
        return not self.faults

    @property
    def problems(self) -> pl.DataFrame:
        """What could not be parsed or followed: file, line, column and message."""
        rows = [(*problem.place, problem.message) for problem in self.faults]
        return _frame(rows, {**_PLACE, "message": pl.String})

    @cached_property
    def edges(self) -> pl.DataFrame:
        """Every step: source, target, kind, effect, ambiguous, and where the source is named."""
        rows = [
            (
                source.name,
                target.name,
                kind,
                cause.effect,
                source.dataset.role == "ambiguous",
                *cause.statement.place(at),
            )
            for source, target, kind, at, cause in self.graph.edges()
        ]
        return _frame(rows, {**_CHAIN, "effect": pl.String, "ambiguous": pl.Boolean, **_PLACE})

    def end_to_end(self) -> pl.DataFrame:
        """First sources to last targets. A chain has the kind of its last step that is not fdd."""
        chains = self.graph.end_to_end
        return _frame([(source.name, target.name, kind) for source, target, kind in chains], _CHAIN)

    def upstream(self, column: str, kind: str | Collection[str] | None = None) -> pl.DataFrame:
        """The table columns that `table.column`, or a whole table, comes from, at any distance."""
        return self._around(column, kind, downstream=False)

    def downstream(self, column: str, kind: str | Collection[str] | None = None) -> pl.DataFrame:
        """The table columns that `table.column`, or a whole table, affects, at any distance."""
        return self._around(column, kind, downstream=True)

    def candidates(self, tables: Mapping[str, Table]) -> list[Relation]:
        """The relations between `tables` that the SQL joins on."""
        return joins.candidates(self._joins, tables)

    def affected(self, table: str, columns: Iterable[str]) -> tuple[str, ...]:
        """All that is downstream of an analysis's columns, if the SQL uses them."""
        spellings = self._table_names.spellings(table)
        reached = [
            found
            for column in columns
            for name in spellings
            for found in _of_tables(self.graph.walk(name, column.lower(), downstream=True))
        ]
        return tuple(sorted({found.name for found in reached}))

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "complete": self.complete,
            "statements": self.statements,
            "problems": self.problems.to_dicts(),
            "edges": self.edges.to_dicts(),
            "end_to_end": self.end_to_end().to_dicts(),
        }

    def to_openlineage(self, namespace: str = "default") -> list[dict[str, Any]]:
        """The `outputs` of an OpenLineage event, each with its column facet."""
        return formats.openlineage_datasets(self.graph.table_to_table(), namespace)

    def export(self, format: str = "json") -> str:
        """The lineage as "json", "xml" or "openlineage"."""
        if format not in FORMATS:
            raise SettingError(f"The format is one of {', '.join(FORMATS)}, not {format!r}.")
        if format == "xml":
            return formats.xml_text(self.graph.edges(), self.faults)
        content = self.to_dict() if format == "json" else self.to_openlineage()
        return json.dumps(content, indent=2) + "\n"

    @property
    def summary(self) -> str:
        edges = self.edges
        text = (
            f"Lineage of {counted(self.statements, 'statement')}: {counted(edges.height, 'edge')}"
        )
        if unsure := edges.filter("ambiguous")["source"].n_unique():
            text += f", {counted(unsure, 'ambiguous column')} (schema= settles them)"
        if self.faults:
            text += f". Incomplete: {counted(len(self.faults), 'problem')}"
        return f"{text}."

    def show(self, column: str | None = None) -> None:
        """Show the graph in a notebook, following `column` as a click on it does."""
        from relnb.widgets.lineage import LineageView

        LineageView(self, column).show()

    def __repr__(self) -> str:
        return f"<{self.summary}>"

    def _ipython_display_(self) -> None:
        self.show()

    @cached_property
    def _table_names(self) -> NameIndex:
        tables = self.graph.by_table
        return NameIndex(name for name in tables if tables[name][0].dataset.role != "step")

    def locate(self, name: str) -> tuple[str, str | None]:
        """The table and column that a name means."""
        tables, wanted = self.graph.by_table, name.lower()
        for table, column in [(wanted, None), *_splits(wanted)]:
            found = table if table in tables else self._table_names.find(table)
            if found and (
                column is None or any(n.column == column or n.is_star for n in tables[found])
            ):
                return found, column
        known = {node.name for node in self.graph.nodes}
        raise SettingError(f"The SQL has no column or table {name!r}.{suggestion(name, known)}")

    def _around(
        self, name: str, kind: str | Collection[str] | None, *, downstream: bool
    ) -> pl.DataFrame:
        kinds = set(KINDS) if kind is None else {kind} if isinstance(kind, str) else set(kind)
        if not kinds <= KINDS.keys():
            raise SettingError(f"A kind is one of {', '.join(KINDS)}.")
        table, column = self.locate(name)
        own = table if column is None else f"{table}.{column}"
        unsure: dict[tuple[str, str, str], bool] = {}
        for found in _of_tables(self.graph.walk(table, column, downstream=downstream)):
            if found.kind in kinds:
                key = (own, found.name, found.kind) if downstream else (found.name, own, found.kind)
                unsure[key] = unsure.get(key, True) and found.ambiguous
        rows = [(*key, unsure[key]) for key in sorted(unsure)]
        return _frame(rows, {**_CHAIN, "ambiguous": pl.Boolean})


def _of_tables(reached: Iterable[Reached]) -> list[Reached]:
    return [
        found
        for found in reached
        if found.is_listed and found.node.dataset.role in ("table", "result")
    ]


def _splits(name: str) -> list[tuple[str, str | None]]:
    """Each way to read a name as a table and a column, since either may hold a dot."""
    return [(name[:i], name[i + 1 :]) for i in reversed(range(len(name))) if name[i] == "."]


def _frame(rows: Sequence[tuple[object, ...]], schema: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=schema, orient="row")
