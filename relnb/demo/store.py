"""The demo platform's rows, and the part of OData that it answers from them."""

import json
import re
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from xml.sax.saxutils import quoteattr

Row = dict[str, Any]

_EDM = {bool: "Edm.Boolean", int: "Edm.Int32", float: "Edm.Double", str: "Edm.String"}
_OPERATORS = {"eq": "IS", "ne": "IS NOT", "gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_TOKEN = re.compile(r"\s*(?:'((?:[^']|'')*)'|(-?\d+(?:\.\d+)?)|(\w+|[()]))")
_GROUPING = re.compile(r"groupby\(\((.+)\),aggregate\(\$count as (\w+)\)\)")


class BadRequest(Exception):
    """A query that the platform does not understand."""


@dataclass(frozen=True)
class DemoTable:
    """A table with at least one row, from which its columns and their types are taken."""

    rows: Sequence[Row]
    key: Sequence[str] = ("id",)
    refers: Mapping[str, str] = field(default_factory=dict)
    """For each referring column, the table whose key it holds."""

    @property
    def types(self) -> dict[str, str]:
        def edm(column: str) -> str:
            values = (row[column] for row in self.rows if row[column] is not None)
            return _EDM[type(next(values, 0))]

        return {column: edm(column) for column in self.rows[0]}


def metadata(tables: Mapping[str, DemoTable], *, groups: bool) -> str:
    """The `$metadata` of OData version 4."""
    types, sets = [], []
    for name, table in tables.items():
        key = "".join(f"<PropertyRef Name={quoteattr(column)}/>" for column in table.key)
        members = [
            f'<Property Name={quoteattr(n)} Type="{edm}"/>' for n, edm in table.types.items()
        ]
        members += [
            f'<NavigationProperty Name="to_{column}" Type="Demo.{target}"><ReferentialConstraint '
            f'Property="{column}" ReferencedProperty="{tables[target].key[0]}"/>'
            "</NavigationProperty>"
            for column, target in table.refers.items()
        ]
        types.append(f'<EntityType Name="{name}"><Key>{key}</Key>{"".join(members)}</EntityType>')
        sets.append(f'<EntitySet Name="{name}" EntityType="Demo.{name}"/>')
    if groups:
        sets.append('<Annotation Term="Org.OData.Aggregation.V1.ApplySupportedDefaults"/>')
    return (
        '<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx">'
        '<edmx:DataServices><Schema Namespace="Demo" xmlns="http://docs.oasis-open.org/odata/ns/edm">'
        f'{"".join(types)}<EntityContainer Name="Platform">{"".join(sets)}</EntityContainer>'
        "</Schema></edmx:DataServices></edmx:Edmx>"
    )


class Store:
    """The rows of one partition. Keys are not enforced, as on a real platform."""

    def __init__(self, tables: Mapping[str, DemoTable]) -> None:
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._columns = {name: tuple(table.rows[0]) for name, table in tables.items()}
        self._keys = {name: _listed(table.key) for name, table in tables.items()}
        for name, table in tables.items():
            self._database.execute(f'CREATE TABLE "{name}" ({_listed(self._columns[name])})')
            self._database.execute(f'CREATE INDEX "{name} key" ON "{name}" ({self._keys[name]})')
            self.insert(name, table.rows)

    def close(self) -> None:
        self._database.close()

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        columns = self._columns[table]
        self._database.executemany(
            f'INSERT INTO "{table}" VALUES ({", ".join("?" * len(columns))})',
            ([row.get(column) for column in columns] for row in rows),
        )

    def delete(self, table: str, condition: str) -> None:
        where, values = self._where(table, condition)
        self._database.execute(f'DELETE FROM "{table}" {where}', values)

    def count(self, table: str, options: Mapping[str, str]) -> int:
        where, values = self._where(table, options.get("$filter"))
        return int(self._run(f'SELECT count(*) FROM "{table}" {where}', values).fetchone()[0])

    def rows(self, table: str, options: Mapping[str, str], skip: int, limit: int) -> list[Row]:
        """Rows in the order of their key, or groups in the order of their values."""
        where, values = self._where(table, options.get("$filter"))
        if "$apply" in options:
            if not (grouping := _GROUPING.fullmatch(options["$apply"])):
                raise BadRequest("This $apply is not supported.")
            groups = _listed(self._known(table, grouping[1].split(",")))
            chosen, order = f'{groups}, count(*) AS "{grouping[2]}"', f"GROUP BY {groups}"
        else:
            selected = options["$select"].split(",") if "$select" in options else ()
            chosen = _listed(self._known(table, selected) or self._columns[table])
            order = f"ORDER BY {self._keys[table]}"
        sql = f'SELECT {chosen} FROM "{table}" {where} {order} LIMIT ? OFFSET ?'
        found = self._run(sql, [*values, limit, skip])
        names = [column[0] for column in found.description]
        return [dict(zip(names, row, strict=True)) for row in found]

    def _run(self, sql: str, values: list[object]) -> sqlite3.Cursor:
        try:
            return self._database.execute(sql, values)
        except sqlite3.Error, OverflowError:
            raise BadRequest("The query is not valid.") from None

    def _known(self, table: str, columns: Sequence[str]) -> Sequence[str]:
        for column in columns:
            if column not in self._columns[table]:
                raise BadRequest(f"{table} has no column {column}.")
        return columns

    def _where(self, table: str, condition: str | None) -> tuple[str, list[object]]:
        """Translate a `$filter` word by word. Values are bound, never pasted."""
        if not condition:
            return "", []
        if _TOKEN.sub("", condition):
            raise BadRequest("This $filter is not supported.")
        words: list[str] = []
        values: list[object] = []
        for text, number, word in _TOKEN.findall(condition):
            if word in ("and", "or", "(", ")", "null", "true", "false", *_OPERATORS):
                words.append(_OPERATORS.get(word, word))
            elif word:
                words.append(_listed(self._known(table, [word])))
            else:
                words.append("?")
                values.append(json.loads(number) if number else text.replace("''", "'"))
        return f"WHERE {' '.join(words)}", values


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)
