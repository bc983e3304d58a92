"""Prepare the values of a look-up, and tidy its answers."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from relnb.model.declarations import Columns, Relation
from relnb.model.page import Page


def look_up_values(
    table: str, key: Columns, waiting: Iterable[tuple[Relation, pl.DataFrame]]
) -> pl.DataFrame:
    """The distinct values of several relations, in a fixed order so that a resumed read
    sends the same requests.
    """
    frames = [
        values.select(
            pl.col(relation.columns[target.columns.index(column)]).alias(column) for column in key
        )
        for relation, values in waiting
        for target in relation.targets
        if target.table == table and values.height
    ]
    if any(frame.schema != frames[0].schema for frame in frames):
        frames = [frame.cast(pl.String) for frame in frames]
    return pl.concat(frames).unique().sort(key) if frames else pl.DataFrame(schema=key)


def once_each(page: Page, key: Columns, seen: set[tuple[object, ...]]) -> Page:
    """Drop rows that an earlier batch gave, as it does for two spellings of one value."""
    keys = page.frame.select(key).rows()
    new = pl.Series([row not in seen for row in keys], dtype=pl.Boolean)
    seen.update(keys)
    return replace(page, frame=page.frame.filter(new))
