"""Aggregation by key, over the source's rows and those that the table already has."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from relnb.errors import LoadError, SettingError, suggestion
from relnb.model.declarations import Table
from relnb.reading.declaring import find_columns
from relnb.verify.values import frame_of

KEY = "key"
_FUNCTIONS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    KEY: pl.Expr.first,
    "avg": pl.Expr.mean,
    "count": lambda values: values.count().cast(pl.Int64),
    "first": pl.Expr.first,
    "last": pl.Expr.last,
    "max": pl.Expr.max,
    "min": pl.Expr.min,
    "sum": lambda values: pl.when(values.count() > 0).then(values.sum()),
}


def checked_functions(aggregate: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    """The user's functions by column, in the source's spelling."""
    columns = find_columns(Table(name="the source", columns=names), aggregate)
    functions = dict(zip(columns, map(str.lower, aggregate.values()), strict=True))
    for function in functions.values():
        if function not in _FUNCTIONS:
            raise SettingError(
                f"There is no aggregation {function!r}.{suggestion(function, _FUNCTIONS)} "
                f"Choose from: {', '.join(_FUNCTIONS)}."
            )
    if KEY not in functions.values():
        raise SettingError('Aggregation needs at least one column marked "key".')
    return functions


def aggregated(
    columns: Sequence[pl.Series],
    functions: Mapping[str, str],
    numbers: str,
    groups: pl.Series | None = None,
) -> tuple[pl.Series, list[pl.Series]]:
    """Return the groups, and a row for each. Other `numbers` get that function, the rest `last`.

    Without `groups`, rows with equal keys are one group.
    """
    if groups is None:
        keys = frame_of(column for column in columns if functions.get(column.name) == KEY)
        groups = keys.with_row_index("row").select(pl.min("row").over(keys.columns)).to_series()
    frame = frame_of(columns)
    expressions = []
    for name, column in zip(frame.columns, columns, strict=True):
        function = functions.get(column.name, numbers if column.dtype.is_numeric() else "last")
        values = _operand(pl.col(name), column, function)
        expressions.append(_FUNCTIONS[function](values).alias(name))
    found, *results = frame.group_by(groups.alias("group"), maintain_order=True).agg(expressions)
    return found, [result.alias(old.name) for result, old in zip(results, columns, strict=True)]


def _operand(values: pl.Expr, column: pl.Series, function: str) -> pl.Expr:
    if function not in ("sum", "avg"):
        return values
    if column.null_count() == len(column) or column.dtype.is_integer():
        return values.cast(pl.Int128)  # A 64-bit sum would wrap around.
    if not column.dtype.is_numeric():
        raise LoadError(f"{column.name!r} holds no numbers, so it has no {function}.")
    return values
