"""INSERT, UPDATE, DELETE and MERGE."""

from collections.abc import Callable, Sequence
from functools import partial

from sqlglot import exp

from relnb.lineage.expressions import conditions, output_of
from relnb.lineage.from_clause import FromClause
from relnb.lineage.graph import Cause, Effect, Use
from relnb.lineage.queries import select, with_ctes
from relnb.lineage.rowsets import Output, Selection, as_kind, by_position, unnamed
from relnb.lineage.scope import Context, Scope, Source
from relnb.lineage.text import NotFollowed, offset_of

Write = Callable[[], None]
"""A change to a table. It waits until the whole statement has been read without a fault."""


def insert(tree: exp.Insert, outer: Scope) -> list[Write]:
    scope = with_ctes(tree, outer)
    query = tree.expression or tree.args.get("source")
    return _insert(tree, select(query, scope), scope) if query else []


def insert_many(tree: exp.MultitableInserts, outer: Scope) -> list[Write]:
    """Oracle's INSERT ALL, and Hive's FROM … INSERT."""
    source = tree.args["source"]
    if not isinstance(source, exp.Select):
        inserts = [part.copy() for part in tree.expressions]
        for part in inserts:
            part.expression.set("from_", exp.From(this=source.copy()))
        return [write for part in inserts for write in insert(part, outer)]
    context = outer.context
    rowset = context.step("subquery", source, select(source, outer))
    scope = outer.inner(Source("", rowset))
    writes, chosen, earlier = [], [], []
    for branch in tree.expressions:
        if branch.expression or branch.args.get("else_"):
            own = conditions([branch.expression], scope)
            earlier += own
            chosen = own if own and tree.args.get("kind") == "ALL" else [*earlier]
        values = branch.this.expression
        outputs = select(values, scope).outputs if values else rowset.star()
        writes += _insert(branch.this, _chosen(outputs, chosen, scope), scope)
    return writes


def update(tree: exp.Update, outer: Scope) -> list[Write]:
    joined = tree.args["from_"].this if tree.args.get("from_") else None
    tables, target = _with_target(tree, tree.this, [joined] if joined else [], outer)
    scope = tables.scope
    chosen = tables.filters + conditions([tree.args.get("where")], scope)
    all_rows = not (joined or chosen or tree.args.get("where") or tree.args.get("limit"))
    return _assign(tree.expressions, target, scope, chosen, "update", all_rows=all_rows)


def delete(tree: exp.Delete, outer: Scope) -> list[Write]:
    targets = tree.args.get("tables") or [tree.this]
    others = [
        *([tree.this] if tree.args.get("tables") and tree.this else []),
        *(tree.args.get("using") or ()),
    ]
    context, writes = outer.context, list[Write]()
    for named in targets:
        tables, target = _with_target(tree, named, others, outer)
        chosen = tables.filters + conditions([tree.args.get("where")], tables.scope)
        if chosen:
            writes.append(_delete(target, chosen, Cause(context.statement, "delete"), context))
        elif not any(tree.args.get(clause) for clause in ("where", "limit")):
            writes.append(partial(context.tables.empty, _table_of(target)))
    return writes


def merge(tree: exp.Merge, outer: Scope) -> list[Write]:
    tables, target = _with_target(tree, tree.this, [], outer)
    scope, context = tables.scope, outer.context
    tables.add(tree.args["using"])
    tables.join_using(1, tree.args.get("using_cond") or [])
    matched = tables.filters + conditions([tree.args.get("on")], scope)
    incoming = scope.inner(*scope.sources[1:])
    incoming.outer = scope.outer
    writes = []
    for when in tree.args["whens"].expressions:
        action = when.args["then"]
        # A row without a match has the columns of one side only.
        seen = scope.inner(target) if when.args.get("source") else scope
        seen = incoming if isinstance(action, exp.Insert) else seen
        chosen = matched + conditions([when.args.get("condition"), action.args.get("where")], seen)
        if isinstance(action, exp.Insert):
            writes.append(_merge_insert(action, target, incoming, chosen))
        elif isinstance(action, exp.Update) and all(
            isinstance(e, exp.Star) for e in action.expressions
        ):
            outputs = _chosen(_by_name(incoming, target), chosen, incoming).outputs
            cause = Cause(context.statement, "merge_update")
            writes.append(
                partial(context.tables.update, _table_of(target), outputs, cause, all_rows=False)
            )
        elif isinstance(action, exp.Update):
            writes += _assign(action.expressions, target, seen, chosen, "merge_update")
        elif action.name.upper() == "DELETE":
            writes.append(
                _delete(target, chosen, Cause(context.statement, "merge_delete"), context)
            )
    return writes


def _insert(tree: exp.Expr, selection: Selection, scope: Scope) -> list[Write]:
    context = scope.context
    table = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    name = context.name(table)
    listed = (
        tree.this.expressions
        if isinstance(tree.this, exp.Schema)
        else table.args.get("alias") and table.args["alias"].columns
    )
    partition = table.args.get("partition") or tree.args.get("partition")
    keys = partition.expressions if partition else []
    if not tree.args.get("by_name"):
        selection.outputs = _aligned(selection.outputs, name, listed or [], keys, context)
    writes: list[Write] = []
    if tree.args.get("overwrite") and not keys:
        writes.append(partial(context.tables.empty, name))
    cause = Cause(context.statement, "insert")
    whole_rows = not listed and not tree.args.get("by_name")
    writes.append(partial(context.tables.insert, name, selection, cause, whole_rows=whole_rows))
    if (conflict := tree.args.get("conflict")) and conflict.expressions:
        writes += _upsert(conflict, table, selection, scope)
    return writes


def _aligned(
    outputs: list[Output],
    table: str,
    listed: Sequence[exp.Expr],
    partition: Sequence[exp.Expr],
    context: Context,
) -> list[Output]:
    """Name an insert's values after the columns they go into."""
    dynamic = [key.name.lower() for key in partition if isinstance(key, exp.Column)]
    fixed = {key.this.name.lower() for key in partition if isinstance(key, exp.EQ)}
    own = [output.name for output in outputs]
    names: list[str | None]
    if listed:
        names = [column.name.lower() for column in listed]
        names += [name for name in dynamic if name not in names]
    elif context.tables[table].in_order:
        names = [name for name in context.tables.names(table) if name not in fixed]
        names = names if None in own else names[: len(own)]
    else:
        # Nothing tells the table's columns, so they are taken to be named as in the query.
        names = [*own, *dynamic] if None in own else [*own[: len(own) - len(dynamic)], *dynamic]
    aligned = by_position(names, outputs)
    for output, column in zip(aligned, listed, strict=False):
        output.at = offset_of(column)
    return aligned


def _upsert(conflict: exp.Expr, table: exp.Expr, proposed: Selection, outer: Scope) -> list[Write]:
    context = outer.context
    name = context.name(table)
    target = Source((table.alias or table.name).lower(), context.tables[name].rowset, name)
    row_alias = conflict.parent.expression.alias if conflict.parent else ""
    excluded = Source(
        (row_alias or "excluded").lower(), context.step("excluded", conflict, proposed)
    )
    scope = outer.inner(excluded).inner(target)
    conflict = conflict.copy()
    for call in list(conflict.find_all(exp.Anonymous)):
        if call.name.upper() == "VALUES":
            call.replace(exp.column(call.expressions[0].name, excluded.alias))
    chosen = (
        as_kind(output_of(where, scope).uses, "frd")
        if (where := conflict.args.get("where"))
        else []
    )
    return _assign(conflict.expressions, target, scope, chosen, "update")


def _with_target(
    tree: exp.Expr, named: exp.Expr, others: list[exp.Expr], outer: Scope
) -> tuple[FromClause, Source]:
    """The tables of a statement that changes rows. Its target may stand for one of `others`."""
    tables = FromClause(with_ctes(tree, outer).inner())
    name = outer.context.name(named)
    listed = [
        table
        for other in others
        for table in [other, *(j.this for j in other.args.get("joins") or ())]
    ]
    same = [table for table in listed if table.alias_or_name.lower() == name] or [
        table
        for table in listed
        if isinstance(table, exp.Table)
        and outer.context.name(table) == name
        and (outer.context.dialect in ("tsql", "fabric") or not table.alias)
    ]
    is_listed = bool(same) and not named.alias
    for item in others if is_listed else [named, *others]:
        tables.add(item)
    sources = tables.scope.sources
    alias = same[0].alias_or_name.lower() if is_listed else sources[0].alias
    return tables, next(source for source in sources if source.alias == alias)


def _table_of(target: Source) -> str:
    if target.table is None:
        raise NotFollowed("a change through a CTE or a subquery is not traced")
    return target.table


def _assign(
    assignments: list[exp.Expr],
    target: Source,
    scope: Scope,
    chosen: list[Use],
    effect: Effect,
    *,
    all_rows: bool = False,
) -> list[Write]:
    by_table: dict[str, list[Output]] = {}
    for assignment in assignments:
        for column, uses in _assigned(assignment, scope):
            source = (column.table and scope.source(column.table.lower())) or None
            owner = source or _owner(column, target, scope)
            name = column.table if column.table and not source else column.name
            output = Output(name.lower(), uses + chosen, offset_of(column))
            by_table.setdefault(_table_of(owner), []).append(output)
    cause = Cause(scope.context.statement, effect)
    return [
        partial(scope.context.tables.update, table, outputs, cause, all_rows=all_rows)
        for table, outputs in by_table.items()
    ]


def _owner(column: exp.Column, target: Source, scope: Scope) -> Source:
    """MySQL sets a bare column in whichever joined table has it."""
    if scope.context.dialect != "mysql" or target.rowset.unknown:
        return target
    found = scope.find_here(column.name.lower())
    return found.source if found and found.source else target


def _assigned(assignment: exp.Expr, scope: Scope) -> list[tuple[exp.Column, list[Use]]]:
    """The columns that `a = …` or `(a, b) = …` sets, with what each gets."""
    left, right = assignment.this, assignment.expression
    items = left.expressions if isinstance(left, exp.Tuple) else [left] if left else []
    columns = [column for item in items if (column := item.find(exp.Column))]
    if not isinstance(assignment, exp.EQ) or not columns:
        raise NotFollowed("this form of SET is not traced")
    if len(columns) == 1:
        return [(columns[0], output_of(right, scope).uses)]
    if isinstance(right, exp.Query):
        outputs = scope.context.step("subquery", right, select(right, scope)).star(offset_of(right))
    else:
        outputs = [output_of(value, scope) for value in right.expressions]
    aligned = by_position([column.name for column in columns], outputs)
    return [(column, output.uses) for column, output in zip(columns, aligned, strict=True)]


def _merge_insert(action: exp.Insert, target: Source, incoming: Scope, chosen: list[Use]) -> Write:
    context, table = incoming.context, _table_of(target)
    listed = action.this.expressions if isinstance(action.this, exp.Tuple) else []
    if action.expression:
        values = action.expression.expressions or [action.expression]
        outputs = [output_of(value, incoming) for value in values]
        for position, (output, value) in enumerate(zip(outputs, values, strict=True), 1):
            output.name = value.name.lower() if isinstance(value, exp.Column) else unnamed(position)
        outputs = _aligned(outputs, table, listed, [], context)
    elif listed or isinstance(action.this, exp.Star):
        outputs = _by_name(incoming, target)
    else:
        outputs = _aligned(FromClause(incoming).star(), table, [], [], context)
    cause = Cause(context.statement, "merge_insert")
    selection = _chosen(outputs, chosen, incoming)
    return partial(context.tables.insert, table, selection, cause, whole_rows=False)


def _by_name(incoming: Scope, target: Source) -> list[Output]:
    """What `UPDATE SET *` and `INSERT *` give each column of the target."""
    if target.rowset.unknown:
        return FromClause(incoming).star()
    found = {name: incoming.find_here(name) for name in target.rowset.by_name}
    return [
        Output(name, [Use(n, copies=True) for n in own.nodes]) for name, own in found.items() if own
    ]


def _chosen(outputs: list[Output], chosen: list[Use], scope: Scope) -> Selection:
    rows = [use for source in scope.sources for use in source.rowset.rows]
    return Selection([Output(out.name, out.uses + chosen, out.at) for out in outputs], rows, chosen)


def _delete(target: Source, chosen: list[Use], cause: Cause, context: Context) -> Write:
    return partial(context.tables.delete, _table_of(target), chosen, cause)
