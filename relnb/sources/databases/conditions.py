"""A relation's `where`, written anew for a database so that it keeps the verifier's meaning."""

import sqlglot
from sqlglot import exp

from relnb.sources.connection import Unsupported
from relnb.sources.databases.backend import Backend
from relnb.sources.databases.catalogue import Column, Stored
from relnb.verify.condition_syntax import Reading, typed_sql

_SAME_EVERYWHERE = (
    *(exp.Paren, exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Between, exp.Like, exp.Coalesce),
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ),
    *(exp.Column, exp.Identifier, exp.Literal, exp.Neg, exp.Null, exp.Boolean),
    *(exp.Cast, exp.DataType),
)
"""Division, rounding, letter case and the clock are not: with those a relation streams."""


def condition_sql(backend: Backend, table: Stored, where: str) -> str:
    """The condition on the rows of `t`. Raises `Unsupported` where its meaning could change."""
    typed, mentions, _ = typed_sql(where)
    tree = sqlglot.parse_one(typed, dialect="duckdb")
    if backend.inexact_values or not all(map(_is_portable, tree.walk())):
        raise Unsupported("The condition could mean something else to this database.")
    for node in list(tree.find_all(exp.Column, exp.Literal)):
        if isinstance(node, exp.Column):
            name, reading = mentions[int(node.name[1:])]
            is_null_test = isinstance(node.parent, exp.Is) and reading == "text"
            (column,) = table.pick([name])
            node.replace(exp.var(_operand(backend, column, None if is_null_test else reading)))
        elif node.is_string:
            node.replace(exp.var(backend.literal(node.name)))
    return tree.sql(dialect=backend.dialect, comments=False)


def _is_portable(node: exp.Expr) -> bool:
    if isinstance(node, exp.Cast):
        return node.this.is_string and node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
    if isinstance(node, exp.Like):
        return node.expression.is_string and "\\" not in node.expression.name
    return isinstance(node, _SAME_EVERYWHERE)


def _operand(backend: Backend, column: Column, reading: Reading | None) -> str:
    plain = backend.column_sql(column)
    match reading, column.family:
        case (None, "text") | ("text", "text" | "integer" | "guid"):
            if text := backend.as_text(plain, column):
                return f"NULLIF({text}, '')"
        case (
            (None, "integer" | "decimal" | "guid" | "date" | "moment" | "boolean")
            | ("number", "integer" | "decimal")
            | ("truth value", "boolean")
            | ("date", "date")
        ):
            return plain
    raise Unsupported(f"The condition reads {column.name} as another type than it has.")
