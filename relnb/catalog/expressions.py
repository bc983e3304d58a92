"""Turn a SQL expression into a Polars one.

Only what is listed here and in `functions` exists, so an expression can neither read a file nor
run code. A variable becomes a literal value, and never passes through SQL text.
"""

import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import polars as pl
from sqlglot import exp

from relnb.catalog.functions import FUNCTIONS, Call
from relnb.catalog.syntax import dotted, expression
from relnb.catalog.terms import Term, Terms, constant, literal
from relnb.errors import SchemaError, suggestion
from relnb.model.declarations import spelled

_Binary = Callable[[pl.Expr, pl.Expr], pl.Expr]
_EQUALITY: dict[type, _Binary] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.NullSafeEQ: pl.Expr.eq_missing,
    exp.NullSafeNEQ: pl.Expr.ne_missing,
}
_ORDERING: dict[type, _Binary] = {
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}
_ARITHMETIC: dict[type, _Binary] = {
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: lambda a, b: pl.when(b != 0).then(a.cast(pl.Float64) / b.cast(pl.Float64)),
    # SQL rounds toward zero, and Polars downward.
    exp.IntDiv: lambda a, b: pl.when(b != 0).then(a.abs() // b.abs() * a.sign() * b.sign()),
    exp.Mod: lambda a, b: pl.when(b != 0).then(a.abs() % b.abs() * a.sign()),
}
_INTERVALS = {"year": "y", "month": "mo", "week": "w", "day": "d"} | {
    "hour": "h",
    "minute": "m",
    "second": "s",
}


def translate(
    sql: str, columns: Mapping[str, Term], terms: Terms, variables: Mapping[str, Any]
) -> Term:
    """Raises `SchemaError`, whose message completes "In …, "."""
    try:
        return terms.tried(_Translator(columns, terms, variables).term(expression(sql)))
    except SchemaError as error:
        raise SchemaError(
            f"{sql!r} cannot be used: {str(error).rstrip('.')}.".replace("?.", "?")
        ) from None
    except RecursionError:
        raise SchemaError(f"{sql[:40]!r}… is nested too deeply.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OverflowError) as error:
        reason = str(error).splitlines()[0].rstrip(".:")
        raise SchemaError(f"{sql!r} does not fit the types of its columns: {reason}.") from None


class _Translator:
    def __init__(
        self, columns: Mapping[str, Term], terms: Terms, variables: Mapping[str, Any]
    ) -> None:
        self._columns, self._terms, self._variables = columns, terms, variables

    def term(self, node: exp.Expr) -> Term:
        match node:
            case exp.Paren():
                return self.term(node.this)
            case exp.Column():
                return self._column(dotted(node))
            case exp.Placeholder():
                if isinstance(self._variables[node.name], list):
                    raise SchemaError(f"a list needs the form column IN (:{node.name})")
                return literal(self._variables[node.name])
            case exp.Literal() if node.is_string:
                return literal(node.name)
            case exp.Literal():
                return literal(_number(node.name))
            case exp.Null() | exp.Boolean():
                return literal(node.to_py())
            case exp.Cast():
                trying = isinstance(node, exp.TryCast)
                return self._terms.cast(self.term(node.this), _sql_type(node.to), trying=trying)
        values = self._values(node)
        return self._terms.of(~values if node.args.get("negate") else values)

    def _values(self, node: exp.Expr) -> pl.Expr:
        kind, terms = type(node), self._terms
        if kind in _EQUALITY or kind in _ORDERING:
            return self._compared(kind, self.term(node.this), self.term(node.expression))
        if kind in _ARITHMETIC:
            return self._arithmetic(node)
        match node:
            case exp.And() | exp.Or():
                return self._connected(node)
            case exp.Not():
                return ~terms.truth(self.term(node.this))
            case exp.Neg():
                return -terms.number(self.term(node.this)).values
            case exp.Is() if isinstance(node.expression, exp.Null):
                return self.term(node.this).values.is_null()
            case exp.Is() if isinstance(node.expression, exp.Boolean):
                return terms.truth(self.term(node.this)).eq_missing(node.expression.this)
            case exp.Between() if not node.args.get("symmetric"):
                value, low, high = (self.term(node.args[part]) for part in ("this", "low", "high"))
                return self._compared(exp.GTE, value, low) & self._compared(exp.LTE, value, high)
            case exp.In():
                return self._among(node)
            case exp.Like() | exp.ILike():
                return self._like(node)
            case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
                matches = self._like(node.this, node.expression.name)
                return ~matches if node.this.args.get("negate") else matches
            case exp.DPipe():
                return terms.text(self.term(node.this)) + terms.text(self.term(node.expression))
            case exp.Case():
                return self._case(node.args["ifs"], node.args.get("default"), node.this)
            case exp.If():
                return self._case([node], node.args.get("false"), None)
            case exp.Nullif():
                value = self.term(node.this)
                same = self._compared(exp.EQ, value, self.term(node.expression))
                return pl.when(same).then(None).otherwise(value.values)
        name = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
        if name not in FUNCTIONS or not isinstance(node, exp.Func):
            shown = node.sql("duckdb").partition("(")[0][:40]
            raise SchemaError(f"{shown} is none of the functions and operators for one row")
        return FUNCTIONS[name](Call(node, terms, self.term))

    def _column(self, name: str) -> Term:
        if (found := spelled(name, self._columns)) is None:
            raise SchemaError(f"there is no column {name!r}.{suggestion(name, self._columns)}")
        term = self._columns[found]
        if isinstance(term.dtype, pl.Datetime) and term.dtype.time_zone:
            in_utc = term.values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return self._terms.of(in_utc)
        return term

    def _compared(self, kind: type, one: Term, other: Term) -> pl.Expr:
        sides = self._terms.comparable(one, other, ordered=kind in _ORDERING)
        return (_EQUALITY | _ORDERING)[kind](*sides)

    def _connected(self, node: exp.Connector) -> pl.Expr:
        join = operator.and_ if isinstance(node, exp.And) else operator.or_
        first, *others = node.flatten()
        result = self._terms.truth(self.term(first))
        for other in others:
            with self._terms.only_where(result.ne_missing(isinstance(node, exp.Or))):
                result = join(result, self._terms.truth(self.term(other)))
        return result

    def _among(self, node: exp.In) -> pl.Expr:
        value, options = self.term(node.this), list[Term]()
        listed = node.expressions or [node.args.get("field") or node.args.get("unnest")]
        for item in filter(None, listed):
            given = self._variables[item.name] if isinstance(item, exp.Placeholder) else None
            options += map(literal, given) if isinstance(given, list) else [self.term(item)]
        if all(option.dtype == value.dtype for option in options):
            constants = [constant(option) for option in options]
            if None not in constants:
                return value.values.is_in(pl.Series(constants, dtype=value.dtype).implode())
        return pl.any_horizontal(self._compared(exp.EQ, value, option) for option in options)

    def _like(self, node: exp.Like | exp.ILike, escape: str = "") -> pl.Expr:
        pattern = constant(self.term(node.expression))
        if not isinstance(pattern, str):
            raise SchemaError("the pattern of LIKE must be a text that uses no column")
        pieces = re.findall(f"{re.escape(escape)}.|." if escape else ".", pattern, re.DOTALL)
        wild = {"%": ".*", "_": "."}
        body = "".join(wild.get(piece) or pl.escape_regex(piece[-1]) for piece in pieces)
        flags = "si" if isinstance(node, exp.ILike) else "s"
        return self._terms.text(self.term(node.this)).str.contains(f"(?{flags})^{body}$")

    def _case(
        self, branches: list[exp.If], default: exp.Expr | None, subject: exp.Expr | None
    ) -> pl.Expr:
        terms, tests, results = self._terms, [], []
        is_open = pl.lit(True)
        for branch in branches:
            with terms.only_where(is_open):
                given = self.term(branch.this)
                if subject:
                    tests.append(self._compared(exp.EQ, self.term(subject), given))
                else:
                    tests.append(terms.truth(given))
                with terms.only_where(tests[-1]):
                    results.append(self.term(branch.args["true"]))
            is_open &= tests[-1].ne_missing(True)
        with terms.only_where(is_open):
            results.append(self.term(default) if default else literal(None))
        *values, last = terms.alike(results)
        pairs = reversed(list(zip(tests, values, strict=True)))
        return reduce(
            lambda rest, pair: pl.when(pair[0]).then(pair[1]).otherwise(rest), pairs, last
        )

    def _arithmetic(self, node: exp.Expr) -> pl.Expr:
        terms, left = self._terms, self.term(node.this)
        is_sum, sign = isinstance(node, exp.Add | exp.Sub), -1 if isinstance(node, exp.Sub) else 1
        if is_sum and isinstance(node.expression, exp.Interval):
            return _shifted(terms.moment(left), node.expression, sign)
        right = self.term(node.expression)
        if is_sum and left.dtype == pl.Date and right.dtype.is_integer():
            return left.values + pl.duration(days=right.values * sign)
        if sign < 0 and left.dtype == right.dtype == pl.Date:
            return (left.values - right.values).dt.total_days()
        left, right = terms.number(left), terms.number(right)
        scales = [side.dtype.scale for side in (left, right) if isinstance(side.dtype, pl.Decimal)]
        if scales and (left.dtype.is_float() or right.dtype.is_float()):
            left, right = terms.cast(left, pl.Float64()), terms.cast(right, pl.Float64())
        elif len(scales) == 2 and isinstance(node, exp.Mul):
            # Polars would round the product to the scale of its factors.
            left = terms.cast(left, pl.Decimal(38, min(sum(scales), 20)), trying=True)
        return _ARITHMETIC[type(node)](left.values, right.values)


def _shifted(moment: Term, interval: exp.Interval, sign: int) -> pl.Expr:
    unit = _INTERVALS.get(interval.text("unit").lower().removesuffix("s"))
    if unit is None or not re.fullmatch(r"-?\d{1,9}", interval.name):
        raise SchemaError("an interval is a whole number with a unit, as in INTERVAL '3' DAY")
    values = moment.values.cast(pl.Datetime("us")) if unit in "hms" else moment.values
    return values.dt.offset_by(f"{sign * int(interval.name)}{unit}")


def _sql_type(given: exp.DataType) -> pl.DataType:
    kinds = exp.DataType
    if given.is_type("decimal"):
        precision, scale = (*(int(part.name) for part in given.expressions), 0, 0)[:2]
        return pl.Decimal(precision or 18, scale if precision else 3)
    for names, dtype in (
        (kinds.TEXT_TYPES, pl.String()),
        (kinds.INTEGER_TYPES, pl.Int64()),
        (kinds.FLOAT_TYPES, pl.Float64()),
        (["date"], pl.Date()),
        (["datetime", "timestamp", "timestampntz", "timestamptz"], pl.Datetime("us")),
        (["boolean"], pl.Boolean()),
    ):
        if given.is_type(*names):
            return dtype
    raise SchemaError(f"there is no type {given.sql()} to cast to")


def _number(text: str) -> int | float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise SchemaError(f"{text} is no number") from None
