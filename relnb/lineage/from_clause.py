"""Put the tables of a FROM clause into a scope."""

from dataclasses import dataclass, field

from sqlglot import exp

from relnb.lineage.expressions import conditions, note_join, output_of
from relnb.lineage.graph import Node, Use
from relnb.lineage.rowsets import LiteralName, Output, Rowset, Selection, as_kind, renamed
from relnb.lineage.scope import Scope, Side, Source
from relnb.lineage.text import NOWHERE, NotFollowed, offset_of

_FLATTEN_COLUMNS = ["seq", "key", "path", "index", "value", "this"]


@dataclass
class FromClause:
    scope: Scope
    filters: list[Use] = field(default_factory=list)
    """The columns of its join conditions."""

    def add(self, item: exp.Expr) -> None:
        """Add a table, subquery or table function, with the joins that hang on it."""
        first = len(self.scope.sources)
        if isinstance(item, exp.Subquery) and _is_bracketed_join(item):
            self.add(item.this)
            if item.alias:
                self._collapse(first, item, Selection(self.star(first)))
        elif isinstance(item, exp.Final):
            self.add(item.this)
        else:
            self.scope.sources.append(self._source(item))
        for pivot in item.args.get("pivots") or ():
            self._pivot(first, pivot)
        self.add_joins(item)

    def add_joins(self, tree: exp.Expr) -> None:
        for lateral in tree.args.get("laterals") or ():
            self.add(lateral)
        for join in tree.args.get("joins") or ():
            self._join(join)

    def star(self, first: int = 0, at: int = NOWHERE) -> list[Output]:
        """What a bare `*` selects: the merged columns once, and then the others."""
        merged = self.scope.merged
        return [
            *(Output(name, [Use(n, "fdd", at, True) for n in merged[name]], at) for name in merged),
            *(
                out
                for source in self.scope.sources[first:]
                for out in source.rowset.star(at, merged)
            ),
        ]

    def join_using(self, first: int, names: list[exp.Expr], side: str = "") -> None:
        """Join the sources from `first` on to those before them, on columns of the same name."""
        scope = self.scope
        left = Scope(scope.context, sources=scope.sources[:first], merged=dict(scope.merged))
        right = Scope(scope.context, sources=scope.sources[first:])
        pairs = []
        for identifier in names:
            name = identifier.name.lower()
            own, other = left.find_here(name), right.find_here(name)
            if not own or not other:
                raise NotFollowed(f"the join column {name} is missing on one side")
            both = own.nodes + other.nodes
            scope.merged[name] = {"LEFT": own.nodes, "RIGHT": other.nodes}.get(side, both)
            self.filters += [Use(node, "frd", offset_of(identifier)) for node in both]
            sides = [
                Side(found.nodes[0], found.source, found.nodes[0].name) for found in (own, other)
            ]
            pairs.append((sides[0], sides[1]))
        if names:
            note_join(scope, names[0], pairs)

    def _join(self, join: exp.Join) -> None:
        scope, first = self.scope, len(self.scope.sources)
        if join.kind == "ARRAY":
            for array in [join.this, *join.expressions]:
                self._array_join(array)
            return
        self.add(join.this)
        names = (
            self._common_columns(first, join)
            if join.method == "NATURAL"
            else join.args.get("using")
        )
        self.join_using(first, names or [], join.side)
        self.filters += conditions([join.args.get("on"), join.args.get("match_condition")], scope)
        if join.kind in ("SEMI", "ANTI") and join.side != "RIGHT":
            hidden = {node for s in scope.sources[first:] for node in _nodes(s.rowset)}
            del scope.sources[first:]
            for name, nodes in scope.merged.items():
                scope.merged[name] = [node for node in nodes if node not in hidden] or nodes

    def _common_columns(self, first: int, join: exp.Join) -> list[exp.Expr]:
        sources = self.scope.sources
        if self.scope.is_open():
            self.scope.context.report(
                join, "a NATURAL JOIN needs its tables' columns: pass schema="
            )
        right = {name for source in sources[first:] for name in source.rowset.by_name}
        left = dict.fromkeys(name for source in sources[:first] for name in source.rowset.by_name)
        return [exp.Identifier(this=name) for name in left if name in right]

    def _array_join(self, array: exp.Expr) -> None:
        if array.alias:
            self.scope.merged[array.alias.lower()] = [
                use.node for use in output_of(array, self.scope).uses
            ]

    def _source(self, item: exp.Expr) -> Source:
        scope, context = self.scope, self.scope.context
        alias, names = item.alias.lower(), [name.lower() for name in item.alias_column_names]
        inner = item.this if isinstance(item, exp.Lateral | exp.Table | exp.TableFromRows) else item
        if isinstance(inner, exp.Query | exp.Values):
            # Only a lateral subquery sees its neighbours; some dialects need no keyword for that.
            selection = context.select(inner, scope)
            selection.outputs = renamed(selection.outputs, names)
            return Source(alias, context.step(alias or "subquery", item, selection))
        if not isinstance(item, exp.Table | exp.Func | exp.UDTF):
            raise NotFollowed(f"{item.key.upper()} in a FROM clause is not traced")
        if not isinstance(item, exp.Table) or _is_function(inner):
            return self._function(item, inner or item, alias, names)
        table = context.name(item)
        if "." in item.name and context.statement.is_literal_at(offset_of(item)):
            return self._outside("file", item)
        cte = None if item.db else scope.cte(table)
        if cte is None:
            if (outer := scope.source(item.db.lower())) and outer.alias != (
                outer.table or ""
            ).rpartition(".")[2]:
                return self._function(item, exp.column(item.this, item.db), alias, names)
            context.reading(table)
        rowset = cte or context.tables[table].rowset
        if names:
            selection = Selection(renamed(rowset.star(), names), [*rowset.rows], [*rowset.filters])
            return Source(alias, context.step(alias, item, selection))
        return Source(alias or item.name.lower(), rowset, None if cte else table)

    def _function(self, item: exp.Expr, call: exp.Expr, alias: str, names: list[str]) -> Source:
        """UNNEST, FLATTEN and the like: each column comes from the function's arguments."""
        scope, context = self.scope, self.scope.context
        label = _function_name(call)
        arguments = call.expressions if isinstance(call, exp.Unnest) else [call]
        given = [output_of(argument, scope).uses for argument in arguments]
        uses = [Use(use.node, use.kind, use.at) for each in given for use in each]
        columns: list[str | None] = [*names] or self._default_columns(call, alias or label)
        if not uses and None in columns:
            return self._outside(label, item)
        one_each = len(given) == len(columns) > 1
        outputs = [
            Output(name, [use._replace(copies=False) for use in given[i]] if one_each else uses)
            for i, name in enumerate(columns)
        ]
        if isinstance(ordinal := call.args.get("offset"), exp.Identifier):
            outputs.append(Output(ordinal.name.lower(), as_kind(uses, "fddi")))
        return Source(alias, context.step(alias or label, item, Selection(outputs)))

    def _outside(self, label: str, item: exp.Expr) -> Source:
        """Rows from a file or a function, named without the literal that says from where."""
        dataset = self.scope.context.passing(f"{label}()", item, "table")
        rows = [Use(Node(dataset, is_rows=True))]
        return Source(item.alias.lower(), Rowset([(None, Node(dataset))], rows))

    def _default_columns(self, call: exp.Expr, alias: str) -> list[str | None]:
        if isinstance(call, exp.Explode) and self.scope.context.dialect == "snowflake":
            return [*_FLATTEN_COLUMNS]
        if self.scope.context.dialect == "bigquery" and alias == "unnest":
            return [None]  # Without an alias, the fields of its structs are columns.
        one_column = exp.Unnest | exp.Explode | exp.GenerateSeries | exp.Column
        return [alias] if isinstance(call, one_column) else [None]

    def _pivot(self, first: int, pivot: exp.Expr) -> None:
        if not pivot.args.get("fields"):
            raise NotFollowed("this form of PIVOT is not traced")
        scope = Scope(self.scope.context, self.scope.outer, sources=self.scope.sources[first:])
        made = _unpivoted(pivot, scope) if pivot.args.get("unpivot") else _pivoted(pivot, scope)
        parts = [*pivot.expressions, *pivot.args["fields"]]
        consumed = {c.name.lower() for part in parts for c in part.find_all(exp.Column)}
        kept = [out for source in scope.sources for out in source.rowset.star(without=consumed)]
        self._collapse(first, pivot, Selection(kept + made))

    def _collapse(self, first: int, tree: exp.Expr, selection: Selection) -> None:
        """Replace the sources from `first` on by one step."""
        sources = self.scope.sources
        alias = tree.alias.lower() or sources[first].alias
        selection.rows = [use for source in sources[first:] for use in source.rowset.rows]
        selection.outputs = renamed(
            mark_rivals(selection.outputs), [name.lower() for name in tree.alias_column_names]
        )
        sources[first:] = [
            Source(alias, self.scope.context.step(alias or "subquery", tree, selection))
        ]


def mark_rivals(outputs: list[Output]) -> list[Output]:
    """Where a select list has `*` over several unknown tables, a column may be from any."""
    stars = [output for output in outputs if output.name is None]
    rivals = tuple(dict.fromkeys(use.node for star in stars for use in star.uses if use.spread))
    if len(rivals) > 1:
        for star in stars:
            star.uses = [
                use._replace(spread=use.spread._replace(rivals=rivals)) if use.spread else use
                for use in star.uses
            ]
    return outputs


def _pivoted(pivot: exp.Expr, scope: Scope) -> list[Output]:
    choosers = [use for field in pivot.args["fields"] for use in output_of(field.this, scope).uses]
    shared = as_kind(choosers, "fddi") + as_kind(
        (use for source in scope.sources for use in source.rowset.rows), "fdr"
    )
    values = [output_of(aggregate, scope).uses + shared for aggregate in pivot.expressions]
    listed = [value for field in pivot.args["fields"] for value in field.expressions]
    written = {
        value.alias_or_name.lower() for value in listed if not isinstance(value, exp.Literal)
    }
    names = [column.name.lower() for column in pivot.args.get("columns") or ()]
    if not names or not values or any(isinstance(v, exp.Query | exp.PivotAny) for v in listed):
        raise NotFollowed("this PIVOT makes its columns when the statement runs")
    return [
        Output(name if name in written else LiteralName(name), values[i % len(values)])
        for i, name in enumerate(names)
    ]


def _unpivoted(pivot: exp.Expr, scope: Scope) -> list[Output]:
    field = pivot.args["fields"][0]
    names = [name for value in pivot.expressions for name in _items(value)]
    groups = [_items(group.unalias()) for group in field.expressions]
    values = [
        Output(
            name.name.lower(),
            [use for g in groups for c in g[i : i + 1] for use in output_of(c, scope).uses],
        )
        for i, name in enumerate(names)
    ]
    return [Output(field.this.name.lower(), []), *values]


def _items(tree: exp.Expr) -> list[exp.Expr]:
    return tree.expressions if isinstance(tree, exp.Tuple) else [tree]


def _nodes(rowset: Rowset) -> list[Node]:
    named = rowset.unknown.named.values() if rowset.unknown else ()
    return [*(node for _, node in rowset.columns), *named]


def _is_bracketed_join(item: exp.Subquery) -> bool:
    inner = item.this
    while isinstance(inner, exp.Subquery) and not inner.alias and not inner.args.get("joins"):
        inner = inner.this
    return isinstance(inner, exp.Table | exp.Subquery)


def _is_function(name: exp.Expr | None) -> bool:
    if isinstance(name, exp.Dot):
        name = name.expression
    return name is None or (
        isinstance(name, exp.Func) and not isinstance(name, exp.DynamicIdentifier)
    )


def _function_name(call: exp.Expr) -> str:
    if isinstance(call, exp.Anonymous):
        return call.name.lower()
    return call.sql_name().lower() if isinstance(call, exp.Func) else "function"
