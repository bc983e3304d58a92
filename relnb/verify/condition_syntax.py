"""Works out from a condition's syntax how each column in it has to be read."""

import re
from typing import Literal

import sqlglot
from sqlglot import exp

from relnb.errors import SchemaError
from relnb.verify import dates

Reading = Literal["text", "number", "truth value", "date", "rank"]
"""A rank is a text that sorts as the value does, for a column that is held against another."""

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Abs, exp.Round, exp.Floor)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_COMPARING = (*_ORDERING, exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Is)
_PASSING_ON = (exp.Paren, exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least)
_OF_DATES = (exp.Extract, exp.Year, exp.Month, exp.Day, exp.Date)
_NO_ROW_TEST = (exp.Query, exp.Table, exp.Star, exp.AggFunc, exp.Window, exp.Placeholder)


def typed_sql(sql: str) -> tuple[str, list[tuple[str, Reading]], set[str]]:
    """The condition with `c0`, `c1`… for its columns, what those stand for, and its texts."""
    tree = exp.Paren(this=_parse(sql))
    texts = {literal.name for literal in tree.find_all(exp.Literal) if literal.is_string}
    mentions: list[tuple[str, Reading]] = []
    for column, reading in [
        (each, _reading(each)) for each in tree.find_all(exp.Column, bfs=False)
    ]:
        if (column.name, reading) not in mentions:
            mentions.append((column.name, reading))
        if reading in ("date", "number"):
            for literal in _beside(column):
                _retype(literal, reading)
        column.replace(exp.column(f"c{mentions.index((column.name, reading))}"))
    return tree.sql(dialect="duckdb"), mentions, texts - {""}


def _parse(sql: str) -> exp.Expr:
    try:
        tree, *more = sqlglot.parse(sql, dialect="duckdb")
    except sqlglot.errors.SqlglotError, RecursionError:
        raise SchemaError(f"The condition {sql!r} is not valid SQL.") from None
    if more or not isinstance(tree, exp.Condition) or tree.find(*_NO_ROW_TEST):
        raise SchemaError(
            f"The condition {sql!r} may only test the columns of one row, such as "
            "\"status = 'open'\": no subquery, table, aggregate or parameter."
        )
    return tree


def _whole_operand(node: exp.Expr) -> exp.Expr:
    while node.parent and (isinstance(node.parent, _PASSING_ON) or _is_branch(node)):
        node = node.parent
    return node


def _is_branch(node: exp.Expr) -> bool:
    return isinstance(node.parent, exp.Case | exp.If) and node.arg_key != "this"


def _beside(column: exp.Expr) -> list[exp.Expr]:
    """What a column is compared with, or stands in for."""
    operand = _whole_operand(column)
    others = list(operand.iter_expressions()) if operand is not column else []
    if isinstance(operand.parent, _COMPARING):
        others += operand.parent.iter_expressions()
    return [other for other in others if other is not operand and other is not column]


def _reading(column: exp.Column) -> Reading:
    operand = _whole_operand(column)
    parent = operand.parent
    if parent is None or isinstance(parent, exp.Connector | exp.Not):
        return "truth value"
    if isinstance(parent, exp.If):
        is_simple_case = isinstance(parent.parent, exp.Case) and parent.parent.this
        return "text" if is_simple_case else "truth value"
    if isinstance(parent, _OF_DATES):
        return "date"
    if isinstance(parent, _ARITHMETIC):
        return "date" if parent.find(exp.Interval) else "number"
    if isinstance(parent, exp.Cast):
        return _type_of(parent, ordered=False) or "text"
    ordered = isinstance(parent, _ORDERING)
    others = _beside(column)
    if ordered and all(isinstance(other, exp.Column) for other in others):
        return "rank"
    return next(filter(None, (_type_of(other, ordered) for other in others)), "text")


def _type_of(node: exp.Expr, ordered: bool) -> Reading | None:
    node = node.unnest()
    if isinstance(node, exp.Boolean):
        return "truth value"
    if node.is_string:
        if re.match(dates.ANY, node.name) and not re.match(dates.NEEDS_ORDER, node.name):
            return "date"
        return "number" if ordered and re.fullmatch(r"-?[1-9][0-9]*|0", node.name) else None
    if isinstance(node, exp.Cast):
        if node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
            return "date"
        return "number" if node.to.is_type(*exp.DataType.NUMERIC_TYPES) else None
    if isinstance(node, exp.CurrentDate | exp.CurrentTimestamp) or node.find(exp.Interval):
        return "date"
    return "number" if node.is_number or isinstance(node, (*_ARITHMETIC, exp.Length)) else None


def _retype(node: exp.Expr, reading: Reading) -> None:
    if node.is_string and reading == "number" and re.fullmatch(r"-?[0-9.]+", node.name):
        node.replace(exp.Literal.number(node.name))
    elif node.is_string and reading == "date":
        for iso in dates.possible_dates([node.name]):
            moment = iso.replace("T", " ") if "T" in iso else f"{iso} 00:00:00"
            node.replace(exp.cast(exp.Literal.string(moment), "timestamp"))
