"""pandas and Polars frames as a source, and what they share with files: tables read in place."""

import sys
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from typing import Any

import polars as pl
lazy import numpy as np
lazy import pandas as pd

from relnb.errors import SourceError, TableError, suggestion
from relnb.model.declarations import Columns, ColumnType, Declarations, Relation, Skipped, Table
from relnb.model.page import Page
from relnb.sources.cells import column_of
from relnb.sources.connection import Access, Connection, Request, describe_source
from relnb.sources.records import PARENT, POSITION, VALUE, Shape, tables_in

PAGE_ROWS = 500_000
PAGE_CELLS = 8_000_000
_PAGE_BYTES = 48 << 20
_MOST_SLICES = 64
"""Each slice of a file with one huge row group reads past the rows before it."""
MAX_COLUMNS = 20_000
POLARS_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass(frozen=True)
class LocalTable:
    """A table in a file or a frame, and the way to read it."""

    table: Table
    read: Callable[[Columns], Iterable[Page]]
    rows: int | None = None
    nesting: Relation | None = None
    notes: tuple[str, ...] = ()
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """Columns whose values are lost, with the reason. Asking for one raises `TableError`."""

    def pages(self, columns: Columns) -> Iterator[Page]:
        """Every row of these columns. Without any, the first column stands for the rows."""
        if self.table.problem:
            raise TableError(self.table.problem)
        known = set(self.table.columns)
        for column in columns:
            if column in self.unreadable:
                raise TableError(self.unreadable[column])
            if column not in known:
                raise TableError(
                    f"{self.table.name} has no column {column!r}.{suggestion(column, known)}"
                )
        if known:
            yield from self.read(tuple(dict.fromkeys(columns)) or self.table.columns[:1])


def failed_table(name: str, problem: str) -> LocalTable:
    return LocalTable(Table(name=name, problem=problem), lambda columns: ())


def check_names(names: Sequence[str], where: str) -> None:
    """Refuse column names that cannot be told apart, or more of them than relnb takes."""
    if len(names) > MAX_COLUMNS:
        raise TableError(f"{where} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    for name, times in Counter(names).items():
        if times > 1:
            raise TableError(f"{where} has {times} columns named {name!r}. Give each its own name.")


def page_rows(columns: int) -> int:
    """How many rows make a page that is worth the overhead, yet small beside the memory."""
    return min(PAGE_ROWS, PAGE_CELLS // max(columns, 1))


def gathered(
    frames: Iterable[pl.DataFrame], rows: int, max_bytes: float = _PAGE_BYTES
) -> Iterator[pl.DataFrame]:
    """Join frames until they have this many rows. Numbers beside text become text again."""
    waiting: list[pl.DataFrame] = []
    height = size = 0.0
    for frame in frames:
        waiting.append(frame)
        height += frame.height
        size += frame.estimated_size()
        if height >= rows or size >= max_bytes:
            yield pl.concat(waiting, how="vertical_relaxed", rechunk=False)
            waiting, height, size = [], 0, 0
    if height:
        yield pl.concat(waiting, how="vertical_relaxed", rechunk=False)


class LocalConnection(Connection):
    """A source that costs nothing to read and takes no filters."""

    @property
    @abstractmethod
    def tables(self) -> Mapping[str, LocalTable]:
        """The tables by name."""

    def skipped(self) -> tuple[Skipped, ...]:
        return ()

    def declare(self) -> Declarations:
        found = self.tables.values()
        return Declarations(
            tables={local.table.name: local.table for local in found},
            relations=tuple(local.nesting for local in found if local.nesting),
            skipped=self.skipped(),
            notes=tuple(note for local in found for note in local.notes),
        )

    def access(self, table: str, partition: str) -> Access:
        return Access(rows=self._counted.get(table, self.table(table).rows))

    def count_rows(self, table: str, partition: str) -> None:
        if self.access(table, partition).rows is None:
            rows = 0
            for page in self.pages(Request(table=table, columns=())):
                self.session.raise_if_stopped()
                rows += page.frame.height
            self._counted[table] = rows

    @cached_property
    def _counted(self) -> dict[str, int]:
        return {}

    def pages(self, request: Request) -> Iterator[Page]:
        return self.table(request.table).pages(request.columns)

    def table(self, name: str) -> LocalTable:
        if name not in self.tables:
            raise TableError(f"There is no table {name!r}.{suggestion(name, self.tables)}")
        return self.tables[name]


class Frames(LocalConnection):
    """A dict of pandas frames, Polars frames and lazy frames."""

    def __init__(self, frames: Mapping[str, Any]) -> None:
        for name, frame in frames.items():
            if not isinstance(name, str):
                raise SourceError(f"A table's name must be text, not {type(name).__name__}.")
            if not is_frame(frame):
                raise SourceError(
                    f"{name!r} is a {type(frame).__name__}, not a pandas or Polars frame."
                )
        self._frames = dict(frames)
        self.source = describe_source("frames", "frames", *sorted(frames))

    @cached_property
    def tables(self) -> dict[str, LocalTable]:
        found = [local for item in self._frames.items() for local in _frame_tables(*item)]
        for name, times in Counter(local.table.name for local in found).items():
            if times > 1:
                raise SourceError(f"A frame and a nested list are both named {name!r}. Rename one.")
        return {local.table.name: local for local in found}


def is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or (
        pandas is not None and isinstance(value, pandas.DataFrame)
    )


def _frame_tables(name: str, frame: Any) -> list[LocalTable]:
    try:
        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            return [_pandas_table(name, frame)]
        rows = frame.height if isinstance(frame, pl.DataFrame) else None
        fault = f"The frame {name!r} cannot be computed. Collect it yourself to see why."
        return lazy_tables(name, [Part(frame.lazy(), rows, fault)])
    except TableError as error:
        return [failed_table(name, str(error))]


def _pandas_table(name: str, frame: pd.DataFrame) -> LocalTable:
    labels = [
        ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
        for label in frame.columns
    ]
    levels = {
        str(label): level
        for level, label in enumerate(frame.index.names)
        if label is not None and str(label) not in labels
    }
    check_names(labels, f"The frame {name!r}")
    # Under copy-on-write this costs nothing, and later edits cannot shift the columns.
    frame = frame.copy(deep=False)
    places = {label: place for place, label in enumerate(labels)}

    def values(column: str) -> pd.Series[Any]:
        if column in levels:
            return frame.index.get_level_values(levels[column]).to_series()
        return frame.iloc[:, places[column]]

    def read(columns: Columns) -> Iterator[Page]:
        whole = pl.DataFrame({column: _from_pandas(column, values(column)) for column in columns})
        return map(Page, whole.iter_slices(page_rows(len(columns))))

    return LocalTable(Table(name=name, columns=(*levels, *labels)), read, len(frame))


def _from_pandas(name: str, values: pd.Series[Any]) -> pl.Series:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = pl.Series(values.cat.codes.to_numpy(), dtype=pl.Int64).replace(-1, None)
        return _from_pandas(name, dtype.categories.to_series()).gather(codes)
    typed = isinstance(dtype, pd.StringDtype) or dtype.kind in "biufMm"
    if typed and not isinstance(dtype, pd.SparseDtype):
        column = pl.from_pandas(values).alias(name)
        return column.fill_nan(None) if column.dtype.is_float() else column
    cells = values.astype(object).where(values.notna(), None).tolist()
    plain = np.bool_ | np.number | np.str_
    return column_of(name, [cell.item() if isinstance(cell, plain) else cell for cell in cells])


@dataclass(frozen=True)
class Part:
    """Some of a table's rows: a frame, or one file of a partitioned folder."""

    frame: pl.LazyFrame
    rows: int | None
    fault: str
    """What to say where Polars fails, since its own message may quote a value."""

    @contextmanager
    def reading(self) -> Iterator[pl.LazyFrame]:
        try:
            yield self.frame
        except (*POLARS_FAULTS, OSError):
            raise TableError(self.fault) from None


def lazy_tables(name: str, parts: Sequence[Part], key: Columns = ()) -> list[LocalTable]:
    """The table that these parts make together, then the list tables nested in it."""
    shape = Shape()
    types: dict[str, ColumnType] = {}
    for part in parts:
        with part.reading() as frame:
            types |= _widen(shape, frame.collect_schema())
    check_names(list(shape.columns), name)
    sizes = [part.rows for part in parts if part.rows is not None]
    rows = sum(sizes) if len(sizes) == len(parts) else None
    return [
        LocalTable(
            nested.table if nested.path else replace(nested.table, types=types),
            partial(_lazy_pages, parts, nested.path),
            None if nested.path else rows,
            nested.nesting,
        )
        for nested in tables_in(name, shape, key)
    ]


def _widen(shape: Shape, schema: Mapping[str, Any]) -> dict[str, ColumnType]:
    """Add a schema's columns and lists to a shape, and return the columns' types."""
    types: dict[str, ColumnType] = {}
    for name, (_, dtype) in _fields(schema).items():
        if isinstance(dtype, pl.List | pl.Array):
            inner = dtype.inner
            items = inner.to_schema() if isinstance(inner, pl.Struct) else {VALUE: inner}
            _widen(shape.lists.setdefault(name, Shape()), items)
        else:
            shape.columns[name] = None
            types[name] = column_type(dtype)
    return types


def _fields(schema: Mapping[str, Any]) -> dict[str, tuple[Columns, pl.DataType]]:
    """Every column with its route through the structs around it, and its type."""
    fields: dict[str, tuple[Columns, pl.DataType]] = {}
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            for inner, (route, inner_type) in _fields(dtype.to_schema()).items():
                fields.setdefault(f"{name}.{inner}", ((name, *route), inner_type))
        else:
            fields[name] = ((name,), dtype)
    return fields


def column_type(dtype: pl.DataType) -> ColumnType:
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "number"
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return "text"
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "date"
    return "boolean" if dtype == pl.Boolean else "other"


def _lazy_pages(parts: Sequence[Part], path: Columns, columns: Columns) -> Iterator[Page]:
    start = 1
    for part in parts:
        with part.reading() as frame:
            query = _select(frame, path, columns, start)
            size = page_rows(len(columns))
            if path or part.rows is None:
                # Batches of a size that is asked for cost Polars more than those it has anyway.
                batches: Iterable[pl.DataFrame] = query.collect_batches()
            else:
                batches = _slices(query, max(2 * size, part.rows // _MOST_SLICES))
            pieces = (piece for batch in batches for piece in batch.iter_slices(size))
            for batch in gathered(pieces, size):
                yield Page(_without_objects(batch))
        start += part.rows or 0


def _slices(query: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """Left to stream a file by itself, Polars decodes far more than is taken."""
    for start in count(0, rows):
        yield (piece := query.slice(start, rows).collect())
        if piece.height < rows:
            return


def _select(frame: pl.LazyFrame, path: Columns, columns: Columns, start: int) -> pl.LazyFrame:
    """These columns of the frame, or of the list table at `path`. An absent one is null."""
    if path:
        frame = _list_rows(frame, path, columns, start)
    elif POSITION in columns and POSITION not in frame.collect_schema():
        frame = frame.with_row_index(POSITION, start)
    schema = frame.collect_schema()
    fields = _fields(schema)

    def values(name: str) -> pl.Expr:
        if name not in fields:
            return pl.repeat(None, pl.len(), dtype=pl.String)
        (outer, *route), dtype = fields[name]
        # By name, Polars would take `*` and `^…$` for patterns.
        patterned = outer.startswith(("*", "^"))
        expression = pl.nth(schema.names().index(outer)) if patterned else pl.col(outer)
        for step in route:
            expression = expression.struct.field(step)
        if isinstance(dtype, pl.Array):
            return expression.arr.to_list()
        if isinstance(dtype, pl.Categorical | pl.Enum):
            return expression.cast(pl.String)
        return expression.fill_nan(None) if dtype.is_float() else expression

    return frame.select(values(name).alias(name) for name in columns)


def _list_rows(frame: pl.LazyFrame, path: Columns, columns: Columns, start: int) -> pl.LazyFrame:
    inherited = {name.removeprefix(PARENT): name for name in columns if name.startswith(PARENT)}
    holders = _select(frame, path[:-1], (*inherited, path[-1]), start)
    holders = holders.rename({**inherited, path[-1]: VALUE})
    dtype = holders.collect_schema()[VALUE]
    if not isinstance(dtype, pl.List):
        return holders.clear()
    length = pl.col(VALUE).list.len()
    rows = holders.filter(length > 0).with_columns(pl.int_ranges(1, length + 1).alias(POSITION))
    rows = rows.explode(POSITION, VALUE, empty_as_null=False)
    return rows.unnest(VALUE) if isinstance(dtype.inner, pl.Struct) else rows


def _without_objects(frame: pl.DataFrame) -> pl.DataFrame:
    mixed = [column for column in frame if column.dtype == pl.Object]
    return frame.with_columns(column_of(c.name, c.to_list()) for c in mixed) if mixed else frame
