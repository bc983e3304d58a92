"""The SQL functions of formulas and filters, by the names that sqlglot gives them."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime

import polars as pl
from sqlglot import exp

from relnb.catalog.terms import Term, Terms, constant, literal
from relnb.errors import SchemaError

_PARTS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "year": lambda moment: moment.dt.year(),
    "quarter": lambda moment: moment.dt.quarter(),
    "month": lambda moment: moment.dt.month(),
    "week": lambda moment: moment.dt.week(),
    "day": lambda moment: moment.dt.day(),
    "hour": lambda moment: moment.cast(pl.Datetime("us")).dt.hour(),
    "minute": lambda moment: moment.cast(pl.Datetime("us")).dt.minute(),
    "second": lambda moment: moment.cast(pl.Datetime("us")).dt.second(),
}
_PERIODS = {"year": "1y", "quarter": "1q", "month": "1mo", "week": "1w", "day": "1d", "hour": "1h"}


class Call:
    """The arguments of one call, each in the type that the function wants."""

    def __init__(self, node: exp.Func, terms: Terms, term: Callable[[exp.Expr], Term]) -> None:
        self.node, self.terms, self._term = node, terms, term

    def has(self, name: str) -> bool:
        return isinstance(self.node.args.get(name), exp.Expr)

    def term(self, name: str = "this") -> Term:
        if not self.has(name):
            raise SchemaError(f"{self.node.sql_name()} lacks an argument")
        return self._term(self.node.args[name])

    def all(self) -> list[Term]:
        first = [self.term()] if self.has("this") else []
        return first + [self._term(argument) for argument in self.node.expressions]

    def text(self, name: str = "this") -> pl.Expr:
        return self.terms.text(self.term(name))

    def number(self, name: str = "this") -> pl.Expr:
        return self.terms.number(self.term(name)).values

    def whole(self, name: str) -> pl.Expr:
        return self.terms.cast(self.term(name), pl.Int64()).values

    def moment(self, name: str = "this") -> pl.Expr:
        return self.terms.moment(self.term(name)).values

    def fixed[T](self, name: str, kind: type[T], default: T | None = None) -> T:
        value = constant(self.term(name)) if self.has(name) else default
        if not isinstance(value, kind):
            wanted = "a text" if kind is str else "a whole number"
            raise SchemaError(f"{self.node.sql_name()} needs {wanted} that uses no column")
        return value


def _trim(call: Call) -> pl.Expr:
    text = call.text().str
    strip = {"LEADING": text.strip_chars_start, "TRAILING": text.strip_chars_end}
    characters = call.text("expression") if call.has("expression") else None
    return strip.get(str(call.node.args.get("position")).upper(), text.strip_chars)(characters)


def _substring(call: Call) -> pl.Expr:
    start = call.whole("start")
    offset = pl.when(start > 0).then(start - 1).otherwise(start)
    if not call.has("length"):
        return call.text().str.slice(offset)
    length = call.whole("length") - (start == 0).cast(pl.Int64)
    return call.text().str.slice(offset, length.clip(0))


def _pad(call: Call) -> pl.Expr:
    length, fill = call.fixed("expression", int), call.fixed("fill_pattern", str, " ")
    if len(fill) != 1 or not 0 <= length <= 10_000:
        raise SchemaError("LPAD and RPAD fill with one character, up to a length of 10,000")
    text = call.text().str.head(length).str
    return (text.pad_start if call.node.args["is_left"] else text.pad_end)(length, fill)


def _split_part(call: Call) -> pl.Expr:
    place, text = call.fixed("part_index", int), call.text()
    if place == 0:
        raise SchemaError("SPLIT_PART counts from 1")
    part = text.str.split(call.text("delimiter")).list.get(place - (place > 0), null_on_oob=True)
    return pl.when(text.is_not_null()).then(part.fill_null(""))


def _position(call: Call) -> pl.Expr:
    text, sought = call.text(), call.text("substr")
    before = text.str.split(sought).list.first().str.len_chars().cast(pl.Int64)
    return (before + 1) * text.str.contains(sought, literal=True).cast(pl.Int64)


def _replace(call: Call) -> pl.Expr:
    old = call.fixed("expression", str)
    text = call.text()
    return text.str.replace_all(old, call.text("replacement"), literal=True) if old else text


def _pattern(call: Call, flags: str) -> str:
    return "(?i)" * ("i" in call.fixed(flags, str, "")) + call.fixed("expression", str)


def _regexp_replace(call: Call) -> pl.Expr:
    text, new = call.text().str, call.fixed("replacement", str).replace("$", "$$")
    replace = text.replace_all if "g" in call.fixed("modifiers", str, "") else text.replace
    return replace(_pattern(call, "modifiers"), re.sub(r"\\(\d)", r"${\1}", new))


def _concat_ws(call: Call) -> pl.Expr:
    separator, *parts = call.all()
    if not (parts and isinstance(between := constant(separator), str)):
        raise SchemaError("CONCAT_WS starts with its separator, as a text that uses no column")
    return pl.concat_str(map(call.terms.text, parts), separator=between, ignore_nulls=True)


def _round(call: Call) -> pl.Expr:
    number, decimals = call.number(), call.fixed("decimals", int, 0)
    if decimals >= 0:
        return number.round(decimals, mode="half_away_from_zero")
    step: int = 10 ** min(-decimals, 18)
    return (number / step).round(0, mode="half_away_from_zero") * step


def _part(name: str, moment: pl.Expr) -> pl.Expr:
    if name.lower() not in _PARTS:
        raise SchemaError(f"the parts of a date are: {', '.join(_PARTS)}")
    return _PARTS[name.lower()](moment).cast(pl.Int64)


def _date_part(call: Call) -> pl.Expr:
    arguments = call.all()
    if len(arguments) != 2:
        raise SchemaError("DATE_PART takes a part and a date")
    return _part(str(constant(arguments[0])), call.terms.moment(arguments[1]).values)


def _date_trunc(call: Call) -> pl.Expr:
    if (period := _PERIODS.get(call.node.text("unit").lower())) is None:
        raise SchemaError(f"DATE_TRUNC takes one of: {', '.join(_PERIODS)}")
    return call.moment().dt.truncate(period)


def _strptime(call: Call) -> pl.Expr:
    given = Term(call.text(), pl.String())
    moments = given.values.str.to_datetime(call.fixed("format", str), time_unit="us", strict=False)
    return call.terms.checked(given, call.terms.of(moments)).values


def _named_part(name: str) -> Callable[[Call], pl.Expr]:
    return lambda call: _part(name, call.moment())


FUNCTIONS: dict[str, Callable[[Call], pl.Expr]] = {
    "upper": lambda call: call.text().str.to_uppercase(),
    "lower": lambda call: call.text().str.to_lowercase(),
    "initcap": lambda call: call.text().str.to_titlecase(),
    "reverse": lambda call: call.text().str.reverse(),
    "length": lambda call: call.text().str.len_chars().cast(pl.Int64),
    "trim": _trim,
    "substring": _substring,
    "left": lambda call: call.text().str.head(call.whole("expression")),
    "right": lambda call: call.text().str.tail(call.whole("expression")),
    "pad": _pad,
    "splitpart": _split_part,
    "strposition": _position,
    "replace": _replace,
    "startswith": lambda call: call.text().str.starts_with(call.text("expression")),
    "endswith": lambda call: call.text().str.ends_with(call.text("expression")),
    "contains": lambda call: call.text().str.contains(call.text("expression"), literal=True),
    "regexplike": lambda call: call.text().str.contains(_pattern(call, "flag")),
    "regexpfullmatch": lambda call: call.text().str.contains(f"^(?:{_pattern(call, 'options')})$"),
    "regexpextract": lambda call: call.text().str.extract(
        _pattern(call, "parameters"), call.fixed("group", int, 0)
    ),
    "regexpreplace": _regexp_replace,
    "concat": lambda call: pl.concat_str(map(call.terms.text, call.all()), ignore_nulls=True),
    "concatws": _concat_ws,
    "coalesce": lambda call: pl.coalesce(call.terms.alike(call.all())),
    "greatest": lambda call: pl.max_horizontal(call.terms.alike(call.all())),
    "least": lambda call: pl.min_horizontal(call.terms.alike(call.all())),
    "abs": lambda call: call.number().abs(),
    "sign": lambda call: call.number().sign(),
    "round": _round,
    "floor": lambda call: call.number().floor(),
    "ceil": lambda call: call.number().ceil(),
    "sqrt": lambda call: call.number().sqrt(),
    "exp": lambda call: call.number().exp(),
    "ln": lambda call: call.number().log(),
    "pow": lambda call: call.number().cast(pl.Float64).pow(call.number("expression")),
    **{name: _named_part(name) for name in _PARTS},
    "extract": lambda call: _part(call.node.name, call.moment("expression")),
    "date_part": _date_part,
    "datetrunc": _date_trunc,
    "timestamptrunc": _date_trunc,
    "date": lambda call: call.moment().dt.date(),
    "timetostr": lambda call: call.moment().dt.to_string(call.fixed("format", str)),
    "strtotime": _strptime,
    "currentdate": lambda _: literal(date.today()).values,
    "currenttimestamp": lambda _: literal(datetime.now(UTC)).values,
    "now": lambda _: literal(datetime.now(UTC)).values,
}
