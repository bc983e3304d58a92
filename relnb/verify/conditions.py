"""`where` and `ref_where`: SQL conditions that mean the same whichever type a column came in.

A CSV page holds only text, so each mention of a column is read as what it is compared with:
a number beside a number, a date beside a date, and otherwise text.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from relnb.errors import SchemaError
from relnb.model.declarations import Columns
from relnb.verify import dates
from relnb.verify.batch import Batch
from relnb.verify.domain import blanked
from relnb.verify.lookup import Incomparable
from relnb.verify.values import Integers, Values, per_distinct
lazy from relnb.verify.condition_syntax import typed_sql

if TYPE_CHECKING:
    from relnb.verify.condition_syntax import Reading

_TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0"], False),
}
_AMBIGUOUS = "holds dates that can be read day first or month first"
_MISFITS = {
    "number": "holds something other than numbers",
    "truth value": "holds something other than true and false",
    "date": f"holds something other than dates, or {_AMBIGUOUS}",
    "rank": _AMBIGUOUS,
}


class Condition:
    def __init__(self, sql: str) -> None:
        self._sql = sql
        rewritten, self._mentions, self._literals = typed_sql(sql)
        self.columns: Columns = tuple(dict.fromkeys(column for column, _ in self._mentions))
        try:
            self._expression = pl.sql_expr(rewritten)
        except pl.exceptions.PolarsError as error:
            reason = str(error).splitlines()[0]
            raise SchemaError(f"The condition {sql!r} cannot be used: {reason}.") from None

    def places(self, batch: Batch) -> Integers:
        """The rows for which the condition is true."""
        inputs = {
            f"c{place}": self._input(batch, column, reading)
            for place, (column, reading) in enumerate(self._mentions)
        }
        try:
            kept = pl.DataFrame({**inputs, "place": np.arange(len(batch))}).filter(self._expression)
        except pl.exceptions.PolarsError:
            raise Incomparable(
                f"the condition {self._sql!r} does not fit the data: it must be true or false for "
                "each row, and compare values of one type"
            ) from None
        return kept["place"].to_numpy()

    def _input(self, batch: Batch, column: str, reading: Reading) -> pl.Series:
        empty = {"", *batch.null_values} - self._literals
        # As in SQL, a name may be written in another letter case.
        name = min(batch.columns, key=lambda n: (n != column, n.casefold() != column.casefold()))
        if name.casefold() != column.casefold():
            raise Incomparable(f"the condition {self._sql!r} names no column of the table")
        values = Values(blanked(batch.columns[name].plain, empty))
        try:
            return _READERS[reading](values)
        except pl.exceptions.PolarsError, ValueError:
            raise Incomparable(
                f"the condition {self._sql!r} does not fit the data: {column} {_MISFITS[reading]}"
            ) from None


@cache
def condition(sql: str) -> Condition:
    return Condition(sql)


def condition_columns(sql: str) -> Columns:
    """The columns that a condition reads. Raises `SchemaError` for anything but a row test."""
    return condition(sql).columns


def _as_number(values: Values) -> pl.Series:
    if values.plain.dtype != pl.String:
        return values.plain
    if values.text.str.contains("^(true|false)$").all():
        return _as_truth(values).cast(pl.Int64)
    return values.text.str.strip_chars().cast(pl.Float64)


def _as_truth(values: Values) -> pl.Series:
    return values.text.str.to_lowercase().replace_strict(_TRUTH, return_dtype=pl.Boolean)


def _with_iso_dates(text: pl.Series) -> pl.Series:
    style = dates.Style().seeing(text)
    if style.is_ambiguous:
        raise ValueError
    return per_distinct(text, lambda distinct: dates.respelled(distinct, style.order))


def _as_date(values: Values) -> pl.Series:
    full = _with_iso_dates(values.text).str.replace(r"^(.{10})$", "${1}T00:00:00")
    return full.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us")


def _as_rank(values: Values) -> pl.Series:
    """Numbers are made positive and equally long."""
    scaled = values.text.cast(pl.Decimal(36, 12), strict=False).to_physical()
    ranks = (scaled + pl.Series([2 * 10**37], dtype=pl.Int128)).cast(pl.String)
    return ranks.zip_with(ranks.is_not_null(), _with_iso_dates(values.text))


_READERS: dict[Reading, Callable[[Values], pl.Series]] = {
    "text": lambda values: values.text,
    "number": _as_number,
    "truth value": _as_truth,
    "date": _as_date,
    "rank": _as_rank,
}
