"""JSON rows as tables: a nested object gives columns `a.b`, a nested list a table `table.list`.

A row of a list table knows its place in the list as `_position`, and the row that holds the list
as `_parent.KEY`. Where that table has no declared key, its own `_position` stands in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain
from types import NoneType
from typing import Any

import msgspec
import polars as pl

from relnb.errors import TableError
from relnb.model.declarations import Columns, Relation, Table
from relnb.sources.cells import column_of

POSITION = "_position"
PARENT = "_parent."
VALUE = "value"
"""The column of a list that holds plain values."""
MAX_DEPTH = 64
MAX_FIELDS = 1_000
"""A nested object with more names than this is a mapping. Its names are data, not columns."""

Row = dict[str, Any]

decode_json = msgspec.json.Decoder(float_hook=Decimal).decode
"""Parse JSON with every number exact. Raises `msgspec.DecodeError` or `RecursionError`."""


@dataclass
class Shape:
    """The columns and the nested lists of some rows."""

    columns: dict[str, None] = field(default_factory=dict)
    lists: dict[str, Shape] = field(default_factory=dict)
    rows: int = 0
    only_null: set[str] = field(default_factory=set)
    """Columns without a value so far, which may yet turn out to be objects."""

    def add(self, rows: Sequence[Row], depth: int = 0) -> Shape:
        """Widen the shape so that it covers these rows too."""
        self.rows += len(rows)
        self._add_fields(_values_by_name(rows), "", depth)
        return self

    def _add_fields(self, fields: dict[str, list[Any]], prefix: str, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise TableError(f"The rows are nested more than {MAX_DEPTH} levels deep.")
        for own_name, values in fields.items():
            name, types = prefix + own_name, set(map(type, values)) - {NoneType}
            if list in types or name in self.lists:
                items = list(chain.from_iterable(map(_items, values)))
                self.lists.setdefault(name, Shape()).add(items, depth + 1)
                continue
            inner = _values_by_name([v for v in values if type(v) is dict]) if dict in types else {}
            if 0 < len(inner) <= MAX_FIELDS:
                self._add_fields(inner, f"{name}.", depth + 1)
                if types == {dict}:
                    continue
            if types:
                self.only_null.discard(name)
            elif name not in self.columns:
                self.only_null.add(name)
            self.columns[name] = None


@dataclass(frozen=True)
class Nested:
    """One of the tables that rows hold: the rows themselves, or a list at some depth."""

    table: Table
    shape: Shape
    path: Columns = ()
    """The lists to go through, from the outermost rows to this table's."""
    nesting: Relation | None = None


def tables_in(name: str, shape: Shape, key: Columns = ()) -> list[Nested]:
    """The table itself, then its list tables. `key` is the table's declared key, if any."""
    spelling = {column.casefold(): column for column in shape.columns}
    key = tuple(c if c in shape.columns else spelling.get(c.casefold(), c) for c in key)
    link = key or (POSITION,)
    return list(_tables(name, shape, (), link, link if shape.lists and not key else (), None))


def _tables(
    name: str, shape: Shape, path: Columns, link: Columns, added: Columns, nesting: Relation | None
) -> Iterator[Nested]:
    holders = {column.rpartition(".")[0] for column in [*shape.columns, *shape.lists]}
    no_columns = {*shape.lists, *(shape.only_null & holders)}
    own = [column for column in shape.columns if column not in no_columns]
    yield Nested(Table(name=name, columns=(*dict.fromkeys([*own, *added]),)), shape, path, nesting)
    to_parent = tuple(PARENT + column for column in link)
    for list_name, items in shape.lists.items():
        relation = Relation(
            table=f"{name}.{list_name}",
            columns=to_parent,
            ref_table=name,
            ref_columns=link,
            kind="nesting",
            origin="platform",
        )
        place = (*to_parent, POSITION)
        yield from _tables(relation.table, items, (*path, list_name), place, place, relation)


def frame_of(
    rows: Sequence[Row], columns: Columns, path: Columns = (), start: int = 1
) -> pl.DataFrame:
    """These columns of the rows, or of the list table at `path`. An absent field is null.

    `start` is the `_position` of the first row, for rows that come in pages.
    """
    levels = [_Level(rows, range(start, start + len(rows)), ())]
    for list_name in path:
        levels.append(levels[-1].explode(list_name))
    return pl.DataFrame({name: column_of(name, _column(levels, name)) for name in columns})


def values_of(rows: Sequence[Row], name: str) -> list[Any]:
    """One field of every row, where a dot in the name may lead into a nested object."""
    if "." in name:
        return [_dig(row, name) for row in rows]
    return [row.get(name) for row in rows]


@dataclass(frozen=True)
class _Level:
    rows: Sequence[Row]
    positions: Sequence[int]
    parents: Sequence[int]

    def explode(self, list_name: str) -> _Level:
        lists = [_items(value) for value in values_of(self.rows, list_name)]
        return _Level(
            list(chain.from_iterable(lists)),
            [position for items in lists for position in range(1, len(items) + 1)],
            [parent for parent, items in enumerate(lists) for _ in items],
        )


def _column(levels: list[_Level], name: str) -> Sequence[Any]:
    *outer, level = levels
    if outer and name.startswith(PARENT):
        inherited = _column(outer, name.removeprefix(PARENT))
        return [inherited[parent] for parent in level.parents]
    if name == POSITION:
        return [row.get(name, at) for row, at in zip(level.rows, level.positions, strict=True)]
    return values_of(level.rows, name)


def _items(value: Any) -> list[Row]:
    """The rows of a list. Converted XML writes a list of one without its brackets."""
    if value is None:
        return []
    items = value if type(value) is list else [value]
    return [item if type(item) is dict else {VALUE: item} for item in items]


def _dig(row: Row, name: str) -> Any:
    if name in row:
        return row[name]
    dot = name.find(".")
    while dot >= 0:
        inner = row.get(name[:dot])
        if type(inner) is dict and (value := _dig(inner, name[dot + 1 :])) is not None:
            return value
        dot = name.find(".", dot + 1)
    return None


def _values_by_name(rows: Sequence[Row]) -> dict[str, list[Any]]:
    fields: dict[str, list[Any]] = {name: [] for name in dict.fromkeys(chain.from_iterable(rows))}
    if len(fields) * len(rows) <= 4 * sum(map(len, rows)):
        return {name: [row.get(name) for row in rows] for name in fields}
    # Going column by column is quicker, but quadratic where each row has names of its own.
    for row in rows:
        for name, value in row.items():
            fields[name].append(value)
    return fields
