"""Which columns an expression uses, and whether for their value or to decide on another."""

from collections.abc import Iterable, Iterator
from typing import Literal

from sqlglot import exp

from relnb.lineage.graph import Use
from relnb.lineage.rowsets import Output, as_kind
from relnb.lineage.scope import Join, Scope, Side
from relnb.lineage.text import NotFollowed, offset_of

Aliases = Literal["last", "unless_known", "first"]
"""When a bare name means an alias of the select list rather than a table's column."""

# The arguments that choose or order values without becoming part of them.
_DECIDING: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.ArgMax: ("expression",),
    exp.ArgMin: ("expression",),
    exp.Case: ("this",),
    exp.CountIf: ("this",),
    exp.Filter: ("expression",),
    exp.HavingMax: ("expression",),
    exp.If: ("this",),
    exp.Lag: ("offset",),
    exp.Lead: ("offset",),
    exp.Nullif: ("expression",),
    exp.Nvl2: ("this",),
    exp.Order: ("expressions",),
    exp.Window: ("partition_by", "order", "spec"),
}
# The parser counts these as aggregates, but they pick or number single rows.
_NOT_SUMMARIES = (
    exp.CumeDist,
    exp.DenseRank,
    exp.FirstValue,
    exp.Lag,
    exp.LastValue,
    exp.Lead,
    exp.NthValue,
    exp.Ntile,
    exp.PercentRank,
    exp.Rank,
)
_AROUND_FUNCTION = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)
_PSEUDOCOLUMNS = {"rownum", "rowid", "sysdate", "systimestamp", "nextval", "currval", "default"}
_DATE_FUNCTIONS = {"dateadd", "datediff", "datepart", "datename", "timestampadd", "timestampdiff"}
_DATE_PARTS = {"year", "quarter", "month", "week", "day", "hour", "minute", "second"}


def output_of(tree: exp.Expr, scope: Scope, aliases: Aliases = "last") -> Output:
    """The uses of an expression, as a column that has no name yet."""
    walk = _Walk(scope, aliases)
    walk.run(tree)
    if not isinstance(bare(tree), exp.Column):
        walk.output.uses = [Use(use.node, use.kind, use.at) for use in walk.output.uses]
    return walk.output


def conditions(
    trees: Iterable[exp.Expr | None], scope: Scope, aliases: Aliases = "last"
) -> list[Use]:
    """The columns of clauses that choose rows. Their equalities are noted as joins."""
    uses = []
    for tree in trees:
        if tree:
            uses += output_of(tree, scope, aliases).uses
            _note_equalities(tree, scope)
    return as_kind(uses, "frd")


def bare(tree: exp.Expr) -> exp.Expr:
    """An expression without the brackets and casts around it."""
    while isinstance(tree, exp.Paren | exp.Cast | exp.Alias):
        tree = tree.this
    return tree


def dotted(column: exp.Expr) -> str:
    """A column's name as it is written, without quotes or comments."""
    return ".".join(part.name for part in getattr(column, "parts", [column]))


def note_join(scope: Scope, tree: exp.Expr, pairs: list[tuple[Side, Side]]) -> None:
    if pairs:
        scope.context.joins.append(Join(scope.context.statement.place(offset_of(tree)), pairs))


def _note_equalities(tree: exp.Expr, scope: Scope) -> None:
    pairs = []
    waiting = [tree]
    while waiting:
        part = waiting.pop()
        if isinstance(part, exp.Where | exp.Paren | exp.And):
            waiting += part.iter_expressions(reverse=True)
        elif isinstance(part, exp.EQ | exp.NullSafeEQ):
            for left, right in zip(
                _sides(part.this, scope), _sides(part.expression, scope), strict=False
            ):
                if left and right:
                    in_order = _rank(left, scope) <= _rank(right, scope)
                    pairs.append((left, right) if in_order else (right, left))
    note_join(scope, tree, pairs)


def _rank(side: Side, scope: Scope) -> int:
    return scope.sources.index(side.source) if side.source in scope.sources else -1


def _sides(tree: exp.Expr, scope: Scope) -> Iterator[Side | None]:
    for item in tree.expressions if isinstance(tree, exp.Tuple) else [tree]:
        column = bare(item)
        found = None
        if isinstance(column, exp.Column) and _is_table_column(column, scope):
            found = scope.find(column)
        yield Side(found.nodes[0], found.source, dotted(column)) if found else None


def _is_table_column(tree: exp.Column, scope: Scope) -> bool:
    if not isinstance(tree.this, exp.Identifier):
        return False
    name = tree.name.lower()
    is_alias = not tree.table and name in scope.aliases and not scope.has(name)
    return not is_alias and not _is_pseudocolumn(tree, scope)


def _is_pseudocolumn(column: exp.Column, scope: Scope) -> bool:
    name = column.name.lower()
    special = name in _PSEUDOCOLUMNS or (name == "level" and scope.context.dialect == "oracle")
    return special and not column.this.args.get("quoted") and not scope.has(name)


class _Walk:
    """Visits an expression without recursion, since `a + b + …` is as deep as it is long."""

    def __init__(self, scope: Scope, aliases: Aliases) -> None:
        self.scope = scope
        self.aliases = aliases
        self.output = Output("", [])
        self.variables: set[str] = set()

    def run(self, tree: exp.Expr) -> None:
        waiting = [(tree, False)]
        while waiting:
            part, deciding = waiting.pop()
            if isinstance(part, exp.Column):
                self._add(self._column(part), deciding)
            elif isinstance(part, exp.Exists) and isinstance(part.this, exp.Query):
                self._add(self.scope.context.select(part.this, self.scope).filters, True)
            elif isinstance(part, exp.Query):
                self._add(self._subquery(part), deciding)
            elif isinstance(part, exp.Star):
                self._add(self._star(part, None), deciding)
            elif not isinstance(part, exp.Literal | exp.Identifier | exp.DataType):
                self._note_summary(part)
                operands = [(operand, deciding or own) for operand, own in self._operands(part)]
                waiting += reversed(operands)

    def _add(self, uses: list[Use], deciding: bool) -> None:
        self.output.uses += as_kind(uses, "fddi") if deciding else uses

    def _operands(self, tree: exp.Expr) -> Iterator[tuple[exp.Expr, bool]]:
        """Each operand, and whether it only decides."""
        if isinstance(tree, exp.Columns):
            raise NotFollowed("COLUMNS(…) picks its columns when the statement runs")
        if isinstance(tree, exp.Comprehension):
            self.variables.add(tree.expression.name.lower())
        if isinstance(tree, exp.DecodeCase):
            last = len(tree.expressions) - 1
            for position, operand in enumerate(tree.expressions):
                yield operand, position == 0 or (position % 2 == 1 and position < last)
        elif isinstance(tree, exp.WithinGroup) and _reads_its_order(tree.this):
            yield from ((operand, False) for operand in [tree.this, *tree.expression.expressions])
        elif (dates := _without_date_part(tree)) is not None:
            yield from ((operand, False) for operand in dates)
        else:
            deciding = _DECIDING.get(type(tree), ())
            yield from (
                (operand, operand.arg_key in deciding) for operand in tree.iter_expressions()
            )
        if isinstance(tree, exp.Window):
            windows, name = dict(self.scope.windows), tree.alias.lower()
            while window := windows.pop(name, None):
                yield from ((operand, True) for operand in window.iter_expressions())
                name = window.alias.lower()

    def _note_summary(self, tree: exp.Expr) -> None:
        if isinstance(tree, exp.AggFunc) and not isinstance(tree, _NOT_SUMMARIES):
            while isinstance(tree.parent, _AROUND_FUNCTION):
                tree = tree.parent
            if not (isinstance(tree.parent, exp.Window) and tree.arg_key == "this"):
                self.output.summary = "group"
            elif self.output.summary is None:
                self.output.summary = "window"

    def _column(self, column: exp.Column) -> list[Use]:
        scope, name, at = self.scope, column.name.lower(), offset_of(column)
        if isinstance(column.this, exp.Star):
            return self._star(column, column.table.lower())
        if not isinstance(column.this, exp.Identifier):
            scope.context.report(column, "a column is named by its position or by a parameter")
            return []
        if _is_pseudocolumn(column, scope):
            return []
        if not column.table:
            if name in self.variables:
                return []
            if alias := self._alias(name):
                self.output.summary = self.output.summary or alias.summary
                return alias.uses
            if self._is_row(name):
                return self._star(column, name)
        if found := scope.find(column):
            return [Use(node, "fdd", at, True) for node in found.nodes]
        # A quoted name that is no column may be a text in another dialect's quotes.
        quoted = any(part.args.get("quoted") for part in column.parts)
        shown = "a quoted name" if quoted else dotted(column)
        scope.context.report(column, f"{shown} is not a column of the tables that are read here")
        return []

    def _alias(self, name: str) -> Output | None:
        scope = self.scope
        if name not in scope.aliases:
            outer = (around for around in scope.outwards() if not around.sources)
            return next((around.aliases[name] for around in outer if name in around.aliases), None)
        if self.aliases != "first" and scope.has(name):
            return None
        return None if self.aliases == "last" and scope.is_open() else scope.aliases[name]

    def _is_row(self, name: str) -> bool:
        """Whether a name is a table's alias that stands for its whole row, as in `to_json(t)`."""
        source = self.scope.source(name)
        if source is None or any(scope.has(name) for scope in self.scope.outwards()):
            return False
        return source.rowset.unknown is None or not (source.table or name).endswith(name)

    def _star(self, tree: exp.Expr, qualifier: str | None) -> list[Use]:
        """A whole row as a value. `COUNT(*)` uses no value."""
        if isinstance(tree.parent, exp.Count):
            return []
        sources = self.scope.sources if qualifier is None else [self.scope.source(qualifier)]
        columns = [pair for source in sources if source for pair in source.rowset.columns]
        return [Use(node, "fdd", offset_of(tree)) for _, node in columns]

    def _subquery(self, query: exp.Expr) -> list[Use]:
        context = self.scope.context
        rowset = context.step("subquery", query, context.select(query, self.scope))
        if isinstance(query.parent, exp.In) and query.arg_key == "query":
            pairs = zip(_sides(query.parent.this, self.scope), rowset.columns, strict=False)
            sides = [(side, Side(node, None, node.name)) for side, (_, node) in pairs if side]
            note_join(self.scope, query.parent, sides)
        return [Use(node, "fdd", offset_of(query)) for _, node in rowset.columns]


def _reads_its_order(function: exp.Expr) -> bool:
    """Whether the ORDER BY of WITHIN GROUP gives the values, as it does for a percentile."""
    return isinstance(function, exp.PercentileCont | exp.PercentileDisc | exp.Mode)


def _without_date_part(tree: exp.Expr) -> list[exp.Expr] | None:
    """The operands of `DATEADD(day, …)` in a dialect that takes `day` for a column."""
    if isinstance(tree, exp.DateDiff) and (unit := tree.args.get("unit")):
        first, rest = tree.this, [tree.expression, exp.column(unit.name)]
        if unit.name.lower() in _DATE_PARTS:
            return None
    elif (
        isinstance(tree, exp.Anonymous)
        and tree.name.lower() in _DATE_FUNCTIONS
        and tree.expressions
    ):
        first, *rest = tree.expressions
    else:
        return None
    is_part = isinstance(first, exp.Column) and first.name.lower() in _DATE_PARTS
    return rest if is_part else None
