"""The unit in which rows travel from a source to the verifier."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Page:
    """Some rows of the requested columns. A column's type may differ from page to page."""

    frame: pl.DataFrame
    null_values: tuple[str, ...] = ()
    """Spellings of empty in this table, such as `NULL`. The frame holds them as text."""
    weights: pl.Series | None = None
    """How many rows each row stands for, in a grouped answer."""
    position: object = None
    """Where the next page starts. Without one, an interrupted table starts again."""
    fetched_at: float | None = None
    """When the platform gave this page, which for a cached page is in the past."""
    in_cache: bool = False
    total_rows: int | None = None
    """The size of the whole answer, where the source tells it in passing. It proves nothing."""
