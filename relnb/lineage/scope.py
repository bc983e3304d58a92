"""What a name means at one place in a statement."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from relnb.lineage.graph import Cause, Dataset, Node, Role, ambiguous, likeliest, named_column
from relnb.lineage.rowsets import Output, Rowset, Selection, place_in
from relnb.lineage.tables import Tables
from relnb.lineage.text import NameIndex, Place, Problem, Statement, offset_of, table_name

_WITHOUT_STRUCTS = {"", "mysql", "oracle", "postgres", "snowflake", "sqlite", "teradata", "tsql"}


@dataclass(eq=False)
class Source:
    """A table or step in a FROM clause."""

    alias: str
    rowset: Rowset
    table: str | None = None


class Found(NamedTuple):
    nodes: list[Node]
    """Several for a column that USING merges."""
    source: Source | None = None


class Side(NamedTuple):
    """A column in a join condition."""

    node: Node
    source: Source | None
    text: str


class Join(NamedTuple):
    """The equalities of one clause. The side that was joined on stands second."""

    place: Place
    pairs: list[tuple[Side, Side]]


@dataclass
class Context:
    """What the tracing of one statement needs, and what it notices on the way."""

    statement: Statement
    tables: Tables
    dialect: str
    select: Callable[[exp.Expr, Scope], Selection]
    """Resolves a query. It is passed in since queries, FROM and expressions nest in each other."""
    steps: dict[tuple[Statement, int, str], Dataset]
    reading: Callable[[str], None]
    """Called before a table is read."""
    problems: list[Problem] = field(default_factory=list)
    joins: list[Join] = field(default_factory=list)

    def name(self, table: exp.Expr) -> str:
        return table_name(table, self.statement.script.home)

    def passing(self, name: str, tree: exp.Expr, role: Role = "step") -> Dataset:
        """A dataset whose name holds in this statement only. It is numbered later if need be."""
        return self.steps.setdefault((self.statement, offset_of(tree), name), Dataset(name, role))

    def step(self, name: str, tree: exp.Expr, selection: Selection) -> Rowset:
        """Keep a CTE, subquery or table function as a step of its own."""
        dataset = self.passing(name, tree)
        rowset = place_in(dataset, selection.outputs, Cause(self.statement, "select"))
        rowset.rows, rowset.filters = selection.rows, selection.filters
        return rowset

    def report(self, tree: exp.Expr, message: str) -> None:
        self.problems.append(Problem(self.statement.place(offset_of(tree)), message))


@dataclass
class Scope:
    context: Context
    outer: Scope | None = None
    ctes: dict[str, Rowset] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    merged: dict[str, list[Node]] = field(default_factory=dict)
    """The columns of USING and NATURAL joins."""
    aliases: dict[str, Output] = field(default_factory=dict)
    windows: dict[str, exp.Expr] = field(default_factory=dict)

    def inner(self, *sources: Source) -> Scope:
        return Scope(self.context, self, sources=list(sources))

    def outwards(self) -> list[Scope]:
        scopes = [self]
        while outer := scopes[-1].outer:
            scopes.append(outer)
        return scopes

    def cte(self, name: str) -> Rowset | None:
        return next((scope.ctes[name] for scope in self.outwards() if name in scope.ctes), None)

    def source(self, qualifier: str) -> Source | None:
        """The table that a qualifier names: by its alias, or by its name with a schema."""
        last = qualifier.rpartition(".")[2]
        for scope in self.outwards():
            named = [source for source in scope.sources if source.alias == last]
            if last != qualifier:
                named = [source for source in named if _fits(qualifier, source.table)]
            if named:
                return named[0]
        return None

    def has(self, name: str) -> bool:
        """Whether a table of this FROM clause is known to have the column."""
        return any(
            name in rowset.by_name or (rowset.unknown and name in rowset.unknown.named)
            for rowset in (source.rowset for source in self.sources)
        )

    def is_open(self) -> bool:
        """Whether a table of this FROM clause has unknown columns."""
        return any(source.rowset.unknown for source in self.sources)

    def find(self, column: exp.Column) -> Found | None:
        """Resolve `name`, `table.name` or `schema.table.name`, perhaps with struct fields after."""
        parts = [part.name.lower() for part in column.parts]
        for split in range(len(parts) - 1, 0, -1):
            if source := self.source(".".join(parts[:split])):
                node = source.rowset.column(parts[split]) or _only_value(source)
                return Found([node], source) if node else None
        may_be_struct = self.context.dialect not in _WITHOUT_STRUCTS
        for scope in self.outwards():
            if len(parts) == 1 or may_be_struct or scope.has(parts[0]):
                found = scope.find_here(parts[0])
                if found:
                    return found
        return None

    def find_here(self, name: str) -> Found | None:
        """Resolve a bare name in this FROM clause alone."""
        if name in self.merged:
            return Found(self.merged[name])
        holders = {
            node: source for source in self.sources for node in source.rowset.by_name.get(name, ())
        }
        if len(holders) == 1:
            [(node, source)] = holders.items()
            return Found([node], source)
        if holders:
            return Found([ambiguous(holders, name)])
        unknowns = {s.rowset.unknown: s for s in self.sources if s.rowset.unknown}
        choices = likeliest(unknowns, name)
        if len(choices) == 1:
            return Found([named_column(choices[0], name)], unknowns[choices[0]])
        return Found([ambiguous(choices, name)]) if choices else None


def _fits(qualifier: str, table: str | None) -> bool:
    return table is not None and NameIndex([table]).find(qualifier) is not None


def _only_value(source: Source) -> Node | None:
    """In `UNNEST(items) AS item`, `item.price` is a field of the one column."""
    nodes = source.rowset.by_name.get(source.alias) if source.table is None else None
    return nodes[0] if nodes else None
