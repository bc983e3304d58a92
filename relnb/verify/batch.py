"""Some rows of a table, as the tests see them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from relnb.model.declarations import Columns
from relnb.verify.dictionaries import Codes
from relnb.verify.values import Integers, Values, frame_of


@dataclass
class Batch:
    columns: dict[str, Values]
    positions: Integers | range
    """Where the rows stand in their table, counted from 1."""
    weights: Integers | None = None
    null_values: tuple[str, ...] = ()
    found: dict[object, Codes] = field(default_factory=dict)
    """What another thread has looked up already, by the look-up that it is for."""

    def __len__(self) -> int:
        return len(self.positions)

    def parts(self, columns: Iterable[str]) -> list[Values]:
        return [self.columns[name] for name in columns]

    @cached_property
    def rows(self) -> int:
        """How many of the table's rows the batch stands for."""
        return len(self) if self.weights is None else int(self.weights.sum())

    def weights_at(self, places: Integers) -> Integers:
        return np.ones(len(places), np.int64) if self.weights is None else self.weights[places]

    def rows_at(self, places: Integers) -> int:
        return len(places) if self.weights is None else int(self.weights[places].sum())

    def positions_at(self, places: Integers) -> Integers:
        if isinstance(self.positions, range):
            return places + self.positions.start
        return self.positions[places]

    def take(self, places: Integers, columns: Iterable[str]) -> Batch:
        taken = {name: Values(self.columns[name].raw[places]) for name in columns}
        weights = None if self.weights is None else self.weights[places]
        return Batch(taken, self.positions_at(places), weights, self.null_values)

    def to_frame(self, columns: Columns) -> pl.DataFrame:
        """For a spool; `from_frame` undoes it."""
        positions = pl.Series("position", self.positions_at(np.arange(len(self))))
        frame = frame_of(part.storable for part in self.parts(columns)).hstack([positions])
        return frame if self.weights is None else frame.hstack([pl.Series("weight", self.weights)])

    @classmethod
    def from_frame(
        cls, frame: pl.DataFrame, columns: Columns, null_values: tuple[str, ...]
    ) -> Batch:
        values = {name: Values(frame.to_series(place)) for place, name in enumerate(columns)}
        weights = frame["weight"].to_numpy() if "weight" in frame.columns else None
        return cls(values, frame["position"].to_numpy(), weights, null_values)
