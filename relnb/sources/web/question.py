"""What a web platform is asked: which columns of which rows, in terms that fit any protocol."""

from dataclasses import dataclass, field

import polars as pl

from relnb.model.declarations import Columns, Table
from relnb.sources.records import Row, frame_of
from relnb.sources.web.values import typed

Values = tuple[str, ...]
"""One value of some columns, as `values.canonical` writes it."""


@dataclass(frozen=True)
class Part:
    """Columns of the table that is asked for, or of a list nested in its rows."""

    table: Table
    columns: Columns
    path: Columns = ()

    def frame(self, rows: list[Row], start: int) -> pl.DataFrame:
        frame = frame_of(rows, self.columns, self.path, start)
        if not self.table.types or pl.String not in frame.dtypes:
            return frame
        return pl.DataFrame([typed(column, self.table.types.get(column.name)) for column in frame])


@dataclass(frozen=True, kw_only=True)
class Question:
    """One query. Its first part is the table itself; the others are lists in its rows."""

    partition: str
    parts: tuple[Part, ...]
    match_columns: Columns = ()
    match_values: tuple[Values, ...] = field(default=(), repr=False)
    any_filled: Columns = ()
    grouped: bool = False
    sample: bool = False
    """Any few rows will do."""

    @property
    def table(self) -> Table:
        return self.parts[0].table

    @property
    def columns(self) -> Columns:
        return self.parts[0].columns

    @property
    def is_plain(self) -> bool:
        """Whether it asks for every row."""
        return not (self.match_columns or self.any_filled or self.grouped or self.sample)

    def is_answered_by(self, rows: int) -> bool:
        """Whether this many rows hold every key that was looked up."""
        by_key = self.table.key_origin == "platform" and self.match_columns == self.table.key
        return by_key and rows >= len(self.match_values)

    @property
    def name(self) -> object:
        """What its pages are cached under."""
        parts = [(part.table.name, part.columns) for part in self.parts]
        rows = (self.match_columns, self.match_values, self.any_filled, self.grouped)
        return (self.partition, parts, rows)
