"""Writes SOQL, reads its answers, and takes apart the queries that users write."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count

import polars as pl

from relnb.errors import SettingError, TableError
from relnb.sources.cells import column_of, text_of
from relnb.sources.records import Row
from relnb.sources.web.fetch import Reply
from relnb.sources.web.values import typed, whole_number

_TEXT = r"'(?:[^'\\]|\\.)*'"
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"})
_QUERY = re.compile(r"\s*SELECT\s+(.+?)\s+FROM\s+(\w+)(?:\s+(?:AS\s+)?(\w+))?", re.I | re.S)
_ITEM = re.compile(r"(?:(\w+)\s*\(([\w.()\s]+)\)|([\w.]+))(?:\s+(\w+))?")
_KEEP_THEIR_NAME = {"tolabel", "format", "convertcurrency"}
_MOMENT = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[-+]\d{4}$"


@dataclass(frozen=True)
class Result:
    """One answer to a query."""

    records: list[Row]
    link: str | None
    total: int | None


def read_result(reply: Reply) -> Result:
    answer = reply.json()
    records = answer.get("records") if type(answer) is dict else None
    if type(records) is not list or not set(map(type, records)) <= {dict}:
        raise TableError("The platform's answer holds no list of records, as Salesforce has it.")
    link = answer.get("nextRecordsUrl")
    if answer.get("done") is not True and not (link and type(link) is str):
        raise TableError("Salesforce says that more records follow, but not where.")
    total = whole_number(answer.get("totalSize"))
    return Result(records, None if answer.get("done") is True else link, total)


def literal(value: object) -> str:
    """A moment without a zone is in UTC. SOQL takes whole seconds."""
    match value:
        case None:
            return "null"
        case str():
            return f"'{value.translate(_ESCAPES)}'"
        case datetime():
            return f"{value.astimezone(UTC) if value.tzinfo else value:%Y-%m-%dT%H:%M:%SZ}"
        case bool() | int() | float() | Decimal() | date():
            return text_of(value) or "null"
    raise SettingError(f"A {type(value).__name__} cannot be a parameter of a SOQL query.")


def with_parameters(soql: str, parameters: Sequence[object]) -> str:
    """Put a literal for each `?` that stands outside strings."""
    marks = re.findall(rf"{_TEXT}|\?", soql).count("?")
    if marks != len(parameters):
        raise SettingError(f"The query has {marks} ? for {len(parameters)} parameters.")
    literals = map(literal, parameters)
    return re.sub(rf"{_TEXT}|\?", lambda m: next(literals) if m[0] == "?" else m[0], soql)


def selected_columns(soql: str) -> list[str]:
    """The columns of a query's answer, which an answer without records does not show."""
    if not (query := _QUERY.match(soql)):
        raise SettingError("A SOQL query must be one SELECT … FROM statement.")
    own = re.compile(rf"^({query[2]}|{query[3] or query[2]})\.", re.IGNORECASE)
    names, unnamed = [], count()
    for written in query[1].split(","):
        item = _ITEM.fullmatch(written.strip())
        if not item or (item[1] or "").lower() == "fields":
            raise SettingError(
                "Name each column of a SOQL query: a subquery, TYPEOF, FIELDS() or COUNT() "
                "gives no flat table."
            )
        function, argument, column, alias = item.groups()
        if function and function.lower() not in _KEEP_THEIR_NAME:
            names.append(alias or f"expr{next(unnamed)}")
        else:
            names.append(alias or own.sub("", column or argument.strip()))
    if len({name.lower() for name in names}) < len(names):
        raise SettingError("The SOQL query selects a column twice.")
    return names


def frame_of_records(records: list[Row], columns: Sequence[str]) -> pl.DataFrame:
    rows = [_flat(record, "") for record in records]
    return pl.DataFrame([_column(name, rows) for name in columns])


def _column(name: str, rows: list[Row]) -> pl.Series:
    # A grouped answer gives a parent's field without its path.
    path, own = name.lower(), name.lower().rpartition(".")[2]
    column = column_of(name, [row.get(own if "\0grouped" in row else path) for row in rows])
    moments = column.dtype == pl.String and column.count() and column.str.contains(_MOMENT).all()
    return typed(column, "date") if moments else column


def _flat(record: Row, prefix: str) -> Row:
    """SOQL takes names in any letter case, and answers in its own."""
    flat: Row = {}
    for name, value in record.items():
        if name == "attributes":
            if type(value) is dict and value.get("type") == "AggregateResult":
                flat["\0grouped"] = True
        elif type(value) is dict:
            flat |= _flat(value, f"{prefix}{name.lower()}.")
        else:
            flat[prefix + name.lower()] = value
    return flat
