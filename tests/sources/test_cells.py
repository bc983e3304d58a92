from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from relnb.sources.cells import column_of


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([7, None], pl.Int64, [7, None]),
        ([2**53 + 1, 7.0], pl.Int64, [2**53 + 1, 7]),
        ([2**53 + 1, 0.5], pl.Decimal(38, 1), [2**53 + 1, Decimal("0.5")]),
        ([2**64, 1], pl.Decimal(38, 0), [2**64, 1]),
        ([10**40, 1], pl.String, [str(10**40), "1"]),
        ([1.5, float("nan")], pl.Float64, [1.5, None]),
        ([True, 1], pl.String, ["true", "1"]),
        (["007", 7.0, Decimal("1.50"), 1e-7], pl.String, ["007", "7", "1.5", "0.0000001"]),
        ([Decimal("1e999999999")], pl.String, ["1E+999999999"]),
        (["\ud800", "é"], pl.String, ["\\ud800", "é"]),
        ([datetime(2026, 1, 5), "x"], pl.String, ["2026-01-05", "x"]),
        ([datetime(2026, 1, 5, tzinfo=UTC)], pl.String, ["2026-01-05T00:00:00+00:00"]),
        (
            [date(2026, 1, 5), datetime(2026, 1, 5, 9)],
            pl.Datetime("us"),
            [datetime(2026, 1, 5), datetime(2026, 1, 5, 9)],
        ),
        ([None], pl.String, [None]),
    ],
)
def test_values_keep_their_exact_meaning(values, dtype, expected):
    column = column_of("x", values)
    assert (column.dtype, column.to_list()) == (dtype, expected)
