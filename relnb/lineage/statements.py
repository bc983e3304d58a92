"""What each kind of statement does to the tables."""

import re
from functools import partial

from sqlglot import exp

from relnb.lineage import changes
from relnb.lineage.changes import Write
from relnb.lineage.graph import Cause, Effect
from relnb.lineage.queries import select, with_ctes
from relnb.lineage.rowsets import Output, Selection, renamed
from relnb.lineage.scope import Context, Scope
from relnb.lineage.text import NotFollowed, offset_of

_WITHOUT_LINEAGE = (
    exp.Analyze,
    exp.Comment,
    exp.Commit,
    exp.Describe,
    exp.EndStatement,
    exp.Grant,
    exp.Pragma,
    exp.Refresh,
    exp.Revoke,
    exp.Rollback,
    exp.Show,
    exp.Transaction,
    exp.Uncache,
    exp.Use,
)
# Of the statements that the parser leaves as text, those that move no data.
_IDLE_COMMAND = re.compile(
    r"(ANALYZE|BEGIN|COMMENT|END|EXPLAIN|GRANT|LOCK|OPTIMIZE|PRINT|REFRESH|REINDEX|RESET|REVOKE"
    r"|SET|SHOW|UNLOCK|VACUUM)\b"
    r"|(CREATE|DROP)\b(?!.*\b(TABLE|VIEW|PROC|PROCEDURE|FUNCTION|TRIGGER|RULE|SELECT)\b)"
    r"|ALTER\b(?!.*\b(RENAME|SWAP|EXCHANGE|ATTACH|COLUMN|SCHEMA|SELECT)\b)",
    re.IGNORECASE | re.DOTALL,
)
_SQL_IN_TEXT = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|MERGE)\b", re.IGNORECASE)
_VERBS = {"ALTER", "BEGIN", "CALL", "COPY", "CREATE", "DO", "DROP", "EXEC", "EXECUTE", "LOAD"}


def writes_of(tree: exp.Expr, context: Context) -> list[Write]:
    """Read a statement. Nothing changes until the returned writes are called."""
    scope = Scope(context)
    match tree:
        case exp.Query():
            return _query(tree, scope)
        case exp.Insert():
            return changes.insert(tree, scope)
        case exp.MultitableInserts():
            return changes.insert_many(tree, scope)
        case exp.Update():
            return changes.update(tree, scope)
        case exp.Delete():
            return changes.delete(tree, scope)
        case exp.Merge():
            return changes.merge(tree, scope)
        case exp.Create() | exp.Cache():
            return _create(tree, scope)
        case exp.Alter() if tree.kind in ("TABLE", "VIEW"):
            return [write for action in tree.actions for write in _alter(tree.this, action, scope)]
        case exp.Drop() if tree.kind in ("TABLE", "VIEW"):
            dropped = tree.args.get("tables") or [tree.this]
            return [partial(context.tables.drop, context.name(table)) for table in dropped]
        case exp.Declare() if not tree.find(exp.Select):
            return [_table_variable(schema, context) for schema in tree.find_all(exp.Schema)]
        case exp.TruncateTable():
            return [partial(context.tables.empty, context.name(t)) for t in tree.expressions]
    _refuse_unless_idle(tree)
    return []


def inner_statements(tree: exp.Expr) -> list[exp.Expr]:
    """The statements in a procedure or an IF, all taken to run; otherwise the statement itself."""
    parts: list[exp.Expr | None]
    if (
        isinstance(tree, exp.Create)
        and tree.kind == "PROCEDURE"
        and isinstance(tree.expression, exp.Block)
    ):
        parts = [tree.expression]
    elif isinstance(tree, exp.IfBlock):
        parts = [tree.args.get("true"), tree.args.get("false")]
    elif isinstance(tree, exp.Block):
        parts = tree.expressions
    else:
        return [tree]
    return [inner for part in parts if part for inner in inner_statements(part)]


def _refuse_unless_idle(tree: exp.Expr) -> None:
    if isinstance(tree, exp.Command):
        verb = tree.name.upper()
        if not _IDLE_COMMAND.match(f"{verb} {tree.text('expression')}"):
            raise NotFollowed(f"this {verb + ' ' if verb in _VERBS else ''}statement is not traced")
    elif isinstance(tree, exp.Set | exp.Declare):
        if tree.find(exp.Select):
            raise NotFollowed("values in variables are not traced")
    elif isinstance(tree, exp.Condition | exp.Alias):
        raise NotFollowed("this is not a SQL statement")
    elif not isinstance(tree, (*_WITHOUT_LINEAGE, exp.Alter, exp.Drop)):
        raise NotFollowed(f"this {tree.key.upper()} statement is not traced")


def _query(query: exp.Query, scope: Scope) -> list[Write]:
    context, script = scope.context, scope.context.statement.script
    first: exp.Expr = query
    while isinstance(first, exp.SetOperation | exp.Subquery):
        first = first.this
    into = first.args.get("into")
    assigns = any(
        isinstance(e, exp.EQ) and isinstance(e.this, exp.Parameter) for e in first.expressions
    )
    if assigns or (into and not isinstance(into.this, exp.Table)):
        raise NotFollowed("values in variables are not traced")
    selection = select(query, scope)
    if into:
        name, temporary = context.name(into.this), bool(into.args.get("temporary"))
        if temporary and context.dialect in ("tsql", "fabric") and not name.startswith("#"):
            name = f"#{name}"
        return [_creating(name, selection, "create_table", context, temporary=temporary)]
    if script.defines:
        effect: Effect = "create_view" if script.as_view else "create_table"
        return [_creating(script.defines, selection, effect, context)]
    return [partial(context.tables.show, selection, Cause(context.statement, "select"))]


def _create(tree: exp.Create | exp.Cache, outer: Scope) -> list[Write]:
    kind = tree.kind if isinstance(tree, exp.Create) else "TABLE"
    if kind not in ("TABLE", "VIEW"):
        texts = (part.name for part in tree.find_all(exp.Literal, exp.Heredoc, exp.RawString))
        has_sql = tree.find(exp.Select) or any(_SQL_IN_TEXT.search(text) for text in texts)
        if kind in ("PROCEDURE", "TRIGGER") or has_sql:
            raise NotFollowed(f"the body of a {kind} is not traced")
        return []
    scope, context = with_ctes(tree, outer), outer.context
    schema = tree.this if isinstance(tree.this, exp.Schema) else None
    properties = tree.args["properties"].expressions if tree.args.get("properties") else []
    parts = [*(schema.expressions if schema else ()), *properties, tree.args.get("clone")]
    name = context.statement.script.defines or context.name(schema.this if schema else tree.this)
    listed = [part for part in parts if isinstance(part, exp.ColumnDef | exp.Identifier)]
    names = [column.name.lower() for column in listed]
    model = next((part for part in parts if isinstance(part, exp.Clone | exp.LikeProperty)), None)
    if tree.expression or isinstance(model, exp.Clone):
        selection = select(tree.expression or tree.args["clone"].this, scope)
        if context.dialect == "mysql" and kind == "TABLE":
            own = {output.name for output in selection.outputs}
            selection.outputs[:0] = [Output(column, []) for column in names if column not in own]
        else:
            selection.outputs = renamed(selection.outputs, names)
            for output, column in zip(selection.outputs, listed, strict=False):
                output.at = offset_of(column)
    elif isinstance(tree, exp.Cache):
        return []
    else:
        copied = context.tables.names(context.name(model.this)) if model else []
        columns = [*copied, *names, *_partition_columns(properties, names)] or [None]
        selection = Selection([Output(column, []) for column in columns])
    if tree.args.get("exists") and context.tables.is_made(name):
        return []
    if destination := next((p for p in properties if isinstance(p, exp.ToTableProperty)), None):
        name = context.name(destination.this)
    temporary = name.startswith("#") or any(
        isinstance(p, exp.TemporaryProperty | exp.VolatileProperty) for p in properties
    )
    effect: Effect = "create_view" if kind == "VIEW" else "create_table"
    return [_creating(name, selection, effect, context, temporary=temporary)]


def _table_variable(schema: exp.Schema, context: Context) -> Write:
    [variable] = schema.parent.this if schema.parent else []
    outputs = [Output(column.name.lower(), []) for column in schema.find_all(exp.ColumnDef)]
    name = f"@{variable.name.lower()}"
    return _creating(name, Selection(outputs), "create_table", context, temporary=True)


def _partition_columns(properties: list[exp.Expr], names: list[str]) -> list[str]:
    """Hive declares them apart from the other columns."""
    clauses = [part for part in properties if isinstance(part, exp.PartitionedByProperty)]
    declared = [column.name.lower() for part in clauses for column in part.find_all(exp.ColumnDef)]
    return [name for name in declared if name not in names]


def _creating(
    name: str, selection: Selection, effect: Effect, context: Context, *, temporary: bool = False
) -> Write:
    cause = Cause(context.statement, effect)
    return partial(context.tables.create, name, selection, cause, temporary=temporary)


def _alter(table: exp.Expr, action: exp.Expr, scope: Scope) -> list[Write]:
    context = scope.context
    name, tables = context.name(table), context.tables

    def cause(effect: Effect, target: exp.Expr) -> Cause:
        return Cause(context.statement, effect, offset_of(target))

    match action:
        case exp.AlterRename():
            new = context.name(action.this)
            if "." in name and "." not in new and context.dialect not in ("mysql", "snowflake"):
                new = f"{name.rpartition('.')[0]}.{new}"
            return [partial(tables.move, {name: (new, cause("rename_table", action.this))})]
        case exp.SwapTable():
            other = context.name(action.this)
            moves = {
                name: (other, cause("swap_table", action.this)),
                other: (name, cause("swap_table", table)),
            }
            return [partial(tables.move, moves)]
        case exp.RenameColumn() | exp.ModifyColumn() if action.args.get("to") or action.args.get(
            "rename_from"
        ):
            old, to = (
                action.args.get("rename_from") or action.this,
                action.args.get("to") or action.this,
            )
            names = old.name.lower(), to.name.lower()
            return [partial(tables.rename_column, name, *names, cause("rename_column", to))]
        case exp.ColumnDef() | exp.Schema():
            added = action.find_all(exp.ColumnDef) if isinstance(action, exp.Schema) else [action]
            return [partial(tables.add_column, name, column.name.lower()) for column in added]
        case exp.Drop() if action.kind == "COLUMN":
            dropped = action.args.get("tables") or [action.this]
            return [partial(tables.drop_column, name, column.name.lower()) for column in dropped]
        case exp.Query():
            return [_creating(name, select(action, scope), "create_view", context)]
    return []
