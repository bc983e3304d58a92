"""Resolve a query to its outputs, in one pass over its tree."""

import fnmatch
from collections.abc import Iterator

from sqlglot import exp

from relnb.lineage.expressions import Aliases, bare, conditions, output_of
from relnb.lineage.from_clause import FromClause, mark_rivals
from relnb.lineage.graph import Cause, Use, connect
from relnb.lineage.rowsets import Output, Selection, as_kind, by_position, renamed, unnamed
from relnb.lineage.scope import Scope, Source
from relnb.lineage.text import NotFollowed, offset_of

MAX_COLUMNS = 10_000
# Dialects in which the select list and WHERE may use an alias of that select list.
_REUSING_ALIASES = {
    "clickhouse",
    "databricks",
    "duckdb",
    "redshift",
    "snowflake",
    "spark",
    "teradata",
}


def select(query: exp.Expr, outer: Scope) -> Selection:
    scope = with_ctes(query, outer)
    if isinstance(query, exp.Select):
        return _select(query, scope.inner())
    if isinstance(query, exp.Values):
        return _values(query, scope)
    if isinstance(query, exp.SetOperation):
        selection = _set_operation(query, scope)
    elif isinstance(query, exp.Subquery | exp.Paren):
        selection = select(query.this, scope)
    elif isinstance(query, exp.Table):
        return select(exp.select("*").from_(query.copy()), scope)
    else:
        raise NotFollowed(f"{query.key.upper()} in place of a query is not traced")
    if order := _limiting_order(query):
        named = scope.inner()
        named.aliases = {output.name: output for output in selection.outputs if output.name}
        _filter(selection, _keys(order, selection.outputs, named, "first"))
    return selection


def with_ctes(tree: exp.Expr, outer: Scope) -> Scope:
    """The scope in which a statement's or a query's CTEs are known."""
    clause = tree.args.get("with_")
    if not clause:
        return outer
    scope = outer.inner()
    for cte in clause.expressions:
        name = cte.alias.lower()
        if cte.args.get("scalar"):
            scope.aliases[name] = Output(name, [])
            if cte.this.find(exp.Column):
                scope.context.report(cte, "a WITH that names an expression is not traced")
        else:
            _add_cte(name, cte, scope, recursive=bool(clause.args.get("recursive")))
    return scope


def _add_cte(name: str, cte: exp.Expr, scope: Scope, *, recursive: bool) -> None:
    context, body = scope.context, cte.this.unnest()
    names = [column.lower() for column in cte.alias_column_names]
    branches = list(_branches(body)) if isinstance(body, exp.Union) else []
    # Some dialects recurse without the keyword. There, a CTE cannot mean the table it shadows.
    may_recurse = recursive or context.dialect in ("tsql", "oracle", "snowflake", "sqlite")
    later = [branch for _, branch in branches if may_recurse and _reads(branch, name)]
    if not later or later[0] is branches[0][1]:
        selection = select(cte.this, scope)
        selection.outputs = renamed(selection.outputs, names)
        scope.ctes[name] = context.step(name, cte, selection)
        return
    inner = with_ctes(body, scope)
    anchor, *others = [select(b, inner) for _, b in branches if not any(b is own for own in later)]
    for other in others:
        _unite(anchor, other)
    anchor.outputs = renamed(anchor.outputs, names)
    rowset = scope.ctes[name] = context.step(name, cte, anchor)
    for branch in later:
        selection = select(branch, inner)
        outputs = by_position([own for own, _ in rowset.columns], selection.outputs)
        for (_, node), output in zip(rowset.columns, outputs, strict=True):
            connect(node, output.uses, Cause(context.statement, "select", output.at))
        rowset.rows = as_kind([*rowset.rows, *selection.rows], "fdr")
        rowset.filters = as_kind([*rowset.filters, *selection.filters], "frd")


def _reads(query: exp.Expr, name: str) -> bool:
    return any(not table.db and table.name.lower() == name for table in query.find_all(exp.Table))


def _branches(query: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """Each operand of a chain of set operations from the left, after its operator."""
    chain = [query]
    while isinstance(left := chain[-1].this, exp.SetOperation) and not left.args.get("with_"):
        chain.append(left)
    yield chain[-1], chain[-1].this
    for operation in reversed(chain):
        yield operation, operation.expression


def _set_operation(query: exp.SetOperation, scope: Scope) -> Selection:
    (_, first), *others = _branches(query)
    selection = select(first, scope)
    for operation, branch in others:
        other = select(branch, scope)
        if isinstance(operation, exp.Except):
            compared = [use for output in other.outputs for use in output.uses]
            _filter(selection, as_kind(compared + other.filters, "frd"))
        else:
            _unite(selection, other, by_name=bool(operation.args.get("by_name")))
    return selection


def _unite(selection: Selection, other: Selection, *, by_name: bool = False) -> None:
    if by_name:
        own = {output.name: output for output in selection.outputs}
        for output in other.outputs:
            if output.name in own:
                own[output.name].uses += output.uses
            else:
                selection.outputs.append(output)
    else:
        aligned = by_position([output.name for output in selection.outputs], other.outputs)
        for output, more in zip(selection.outputs, aligned, strict=True):
            output.uses += more.uses
    selection.rows += other.rows
    selection.filters += other.filters


def _filter(selection: Selection, uses: list[Use]) -> None:
    selection.filters += uses
    for output in selection.outputs:
        output.uses = output.uses + uses


def _values(values: exp.Values, scope: Scope) -> Selection:
    outputs: list[Output] = []
    for row in values.expressions:
        for position, value in enumerate(row.expressions if isinstance(row, exp.Tuple) else [row]):
            if position == len(outputs):
                outputs.append(Output(f"column{position + 1}", []))
            if not isinstance(value, exp.Literal):
                outputs[position].uses += output_of(value, scope).uses
    return Selection(outputs)


def _select(query: exp.Select, scope: Scope) -> Selection:
    clauses = query.args
    tables = FromClause(scope)
    if clauses.get("from_"):
        tables.add(clauses["from_"].this)
    tables.add_joins(query)
    scope.windows = {window.name.lower(): window for window in clauses.get("windows") or ()}
    aliases: Aliases = "unless_known" if scope.context.dialect in _REUSING_ALIASES else "last"
    outputs = _outputs(query, tables, aliases)

    where = [clauses.get(clause) for clause in ("where", "prewhere", "connect")]
    before = tables.filters + conditions(where, scope, aliases)
    groups = _group_keys(query, outputs, scope)
    after = conditions([clauses.get("having")], scope, "unless_known")
    distinct_on = clauses["distinct"].args.get("on") if clauses.get("distinct") else None
    after += conditions([clauses.get("qualify")], scope, "first")
    if distinct_on:
        order = clauses["order"].expressions if clauses.get("order") else []
        after += _keys([*distinct_on.expressions, *order], outputs, scope, "first")
    after += _keys(_limiting_order(query), outputs, scope, "first")
    return _with_row_effects(outputs, scope.sources, before, groups, after)


def _with_row_effects(
    outputs: list[Output],
    sources: list[Source],
    before: list[Use],
    groups: list[Use],
    after: list[Use],
) -> Selection:
    """Add what chooses the rows, `before` and `after` grouping, to each output."""
    rows = as_kind((use for source in sources for use in source.rowset.rows), "fdr")
    shown = {use.node for out in outputs if out.summary != "group" for use in out.uses}
    hidden_groups = [use for use in groups if use.node not in shown]
    # A filtered step passes its filters on through its columns, if any of them is used.
    conditioned = {use.node.dataset for use in before}
    filtered = [
        source.rowset
        for source in sources
        if source.rowset.filters and source.rowset.columns[0][1].dataset not in conditioned
    ]
    for output in outputs:
        used = {use.node.dataset for use in output.uses} if filtered else set()
        unused = (rowset for rowset in filtered if rowset.columns[0][1].dataset not in used)
        chosen = before + [use for rowset in unused for use in rowset.filters]
        counted = rows + as_kind(chosen + groups, "fdr") if output.summary else []
        listed = [] if output.summary == "group" else chosen + hidden_groups
        output.uses = output.uses + counted + listed + after
    if not groups and any(output.summary == "group" for output in outputs):
        return Selection(outputs, [], after)
    inherited = [use for source in sources for use in source.rowset.filters]
    return Selection(outputs, rows, as_kind(inherited + before + groups + after, "frd"))


def _outputs(query: exp.Select, tables: FromClause, aliases: Aliases) -> list[Output]:
    scope, outputs = tables.scope, []
    for item in query.expressions:
        if isinstance(item, exp.Star) or (isinstance(item, exp.Column) and item.is_star):
            outputs += _star(item, tables)
        elif isinstance(item, exp.Dot) and item.is_star:
            outputs.append(Output(None, output_of(item.this, scope).uses, offset_of(item)))
        else:
            # In `a AS b, b AS a`, the second `b` is the table's.
            value = item.this if isinstance(item, exp.Alias | exp.Aliases) else item
            own = output_of(value, scope, "last" if isinstance(value, exp.Column) else aliases)
            for name, at in _names(item, len(outputs) + 1):
                outputs.append(Output(name, list(own.uses), at, own.summary))
                if value is not item:
                    scope.aliases[name] = own
        if len(outputs) > MAX_COLUMNS:
            raise NotFollowed(f"a query has more than {MAX_COLUMNS:,} columns")
    if not outputs:
        raise NotFollowed("a SELECT has no columns")
    return mark_rivals(outputs)


def _names(item: exp.Expr, position: int) -> list[tuple[str, int]]:
    """An item's names with their offsets. A literal never becomes a name."""
    if isinstance(item, exp.Aliases):
        return [(alias.name.lower(), offset_of(alias)) for alias in item.expressions]
    if isinstance(item, exp.Alias):
        return [(item.alias.lower(), offset_of(item.args["alias"]))]
    inner = bare(item)
    if inner.key == "teradatatitle":
        inner = inner.this
    last = inner.expression if isinstance(inner, exp.Dot) else inner.this
    if isinstance(inner, exp.Column | exp.Dot) and isinstance(last, exp.Identifier):
        return [(last.name.lower(), offset_of(item))]
    return [(unnamed(position), offset_of(item))]


def _star(item: exp.Expr, tables: FromClause) -> list[Output]:
    scope, at = tables.scope, offset_of(item)
    if isinstance(item, exp.Column):
        star = item.this
        qualifier = ".".join(part.name.lower() for part in item.parts[:-1])
        if source := scope.source(qualifier):
            outputs = source.rowset.star(at)
        else:
            struct = exp.Column(this=item.args["table"].copy(), table=item.db or None)
            outputs = [Output(None, output_of(struct, scope).uses, at)]
    else:
        star, outputs = item, tables.star(at=at)
    return _modified(star, outputs, scope)


def _modified(star: exp.Expr, outputs: list[Output], scope: Scope) -> list[Output]:
    """Apply EXCEPT, REPLACE, RENAME and ILIKE to what a `*` selects."""
    changes: dict[str, Output | None] = {
        column.name.lower(): None for column in star.args.get("except_") or ()
    }
    for key in ("replace", "rename"):
        for item in star.args.get(key) or ():
            output = output_of(item.this, scope)
            output.name, output.at = item.alias.lower(), offset_of(item)
            changes[output.name if key == "replace" else item.this.name.lower()] = output
    if pattern := star.args.get("ilike"):
        if any(output.name is None for output in outputs):
            raise NotFollowed("* ILIKE needs its tables' columns: pass schema=")
        glob = pattern.name.lower().replace("%", "*").replace("_", "?")
        outputs = [output for output in outputs if fnmatch.fnmatchcase(output.name or "", glob)]
    if not changes:
        return outputs
    listed = {output.name for output in outputs}
    unlisted = [output for name, output in changes.items() if output and name not in listed]
    result = []
    for output in outputs:
        if output.name is None:
            output.uses = [_excluding(use, set(changes)) for use in output.uses]
            result += [output, *unlisted, Output(None, list(output.uses))] if unlisted else [output]
            unlisted = []
        elif changed := changes.get(output.name, output):
            result.append(changed)
    return result


def _excluding(use: Use, names: set[str]) -> Use:
    if use.spread is None:
        return use
    return use._replace(spread=use.spread._replace(excluded=use.spread.excluded | names))


def _group_keys(query: exp.Select, outputs: list[Output], scope: Scope) -> list[Use]:
    group = query.args.get("group")
    if not group:
        return []
    if group.args.get("all") and not group.expressions:
        return as_kind((use for out in outputs if not out.summary for use in out.uses), "frd")
    return _keys(list(group.iter_expressions()), outputs, scope, "unless_known")


def _keys(keys: list[exp.Expr], outputs: list[Output], scope: Scope, aliases: Aliases) -> list[Use]:
    """The columns behind the keys of GROUP BY or ORDER BY, which may be positions."""
    uses = []
    for key in keys:
        value = key.this if isinstance(key, exp.Ordered) else key
        if isinstance(value, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            uses += _keys(value.expressions, outputs, scope, aliases)
        elif value.is_int:
            position = int(value.to_py())
            uses += [use for output in outputs[position - 1 : position] for use in output.uses]
        else:
            uses += output_of(value, scope, aliases).uses
    return as_kind((use for use in uses if use.kind != "fdr" or use.node.column), "frd")


def _limiting_order(query: exp.Expr) -> list[exp.Expr]:
    """ORDER BY chooses rows only together with a limit."""
    limited = query.args.get("limit") or query.args.get("offset")
    return query.args["order"].expressions if limited and query.args.get("order") else []
