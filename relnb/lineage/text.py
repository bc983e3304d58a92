"""Pieces of SQL text, and places in them."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

NOWHERE = -1


class Place(NamedTuple):
    """Lines and columns count from 1."""

    file: str | None
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" if self.file else f"line {self.line}"


class Problem(NamedTuple):
    """Something that was not traced. The message never quotes a literal."""

    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class NotFollowed(Exception):
    """A statement parses, but its lineage cannot be worked out."""


@dataclass(frozen=True)
class Script:
    """A file, a view's definition or a text."""

    text: str
    file: str | None = None
    defines: str | None = None
    """The view or model that a bare SELECT in it defines."""
    as_view: bool = True
    home: str | None = None
    """The schema of the tables that it names without one."""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(ending.end() for ending in re.finditer(r"\r\n?|\n", self.text))]

    def place(self, offset: int) -> Place:
        line = bisect_right(self._line_starts, offset)
        return Place(self.file, line, offset - self._line_starts[line - 1] + 1)


@dataclass(frozen=True, eq=False)
class Statement:
    """Where a statement stands."""

    script: Script
    start: int
    shift: int | None = 0
    """From offsets in its tree to offsets in the script; None where it was reworded to parse."""

    def place(self, offset: int = NOWHERE) -> Place:
        if offset == NOWHERE or self.shift is None:
            return self.script.place(self.start)
        return self.script.place(offset + self.shift)

    def is_literal_at(self, offset: int) -> bool:
        return self.script.text.startswith("'", offset + (self.shift or 0))


def offset_of(tree: exp.Expr) -> int:
    """Where a name or an expression starts. Only names and literals carry a position."""
    while isinstance(tree, exp.Column | exp.Table) and tree.parts:
        tree = tree.parts[0]
    for part in tree.dfs():
        if (start := part.meta.get("start")) is not None:
            return int(start)
    return NOWHERE


def table_name(table: exp.Expr, home: str | None = None) -> str:
    """A table's name in lower case, with any schema but `home` in front."""
    if not isinstance(table, exp.Table) or not table.parts:
        raise NotFollowed("the target is not a table")
    *schemas, last = table.parts
    if isinstance(last, exp.Parameter | exp.Var):
        prefix = "@" * isinstance(last, exp.Parameter)
    elif isinstance(last, exp.Identifier):
        prefix = "##" if last.args.get("global_") else "#" if last.args.get("temporary") else ""
    else:
        raise NotFollowed("a table's name is only known when the statement runs")
    name = ".".join([*(schema.name for schema in schemas), prefix + last.name]).lower()
    return name.removeprefix(f"{home}.") if home else name


class NameIndex:
    """Finds a table's name in any letter case, with or without a leading schema."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_last_part: dict[str, list[str]] = {}
        for name in names:
            self._by_last_part.setdefault(name.lower().rpartition(".")[2], []).append(name)

    def spellings(self, wanted: str) -> list[str]:
        """The names that differ from `wanted` at most by letter case or a leading schema."""
        dotted = f".{wanted.lower()}"
        return [
            name
            for name in self._by_last_part.get(dotted.rpartition(".")[2], ())
            if (own := f".{name.lower()}").endswith(dotted) or dotted.endswith(own)
        ]

    def find(self, wanted: str) -> str | None:
        """The one name that fits best; None where none or several do."""
        alike = self.spellings(wanted)
        fitting = [name for name in alike if name.lower() == wanted.lower()] or alike
        return fitting[0] if len(fitting) == 1 else None
