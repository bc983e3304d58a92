import numpy as np
import pandas as pd
import polars as pl
import pytest

from relnb.errors import SourceError, TableError
from relnb.sources import frames
from relnb.sources.frames import Frames
from tests.sources.local import rows_of


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.Series([7.0, np.nan]), [7.0, None]),
        (pd.Series([2**53 + 1, None], dtype="Int64"), [2**53 + 1, None]),
        (pd.Series([2**53 + 1, None], dtype="int64[pyarrow]"), [2**53 + 1, None]),
        (pd.Series([np.int64(2**53 + 1), np.nan], dtype=object), [2**53 + 1, None]),
        (pd.Series(["007", 7, True, pd.NA, pd.NaT]), ["007", "7", "true", None, None]),
        (pd.Series(["NA", None]), ["NA", None]),
        (pd.Series(["a", None, 1], dtype="category"), ["a", None, "1"]),
        (pd.Series(pd.period_range("2026-01", periods=1, freq="M")), ["2026-01"]),
    ],
)
def test_pandas_values_keep_their_meaning(values, expected):
    assert rows_of(Frames({"t": values.to_frame("x")}), "t") == [(value,) for value in expected]


def test_a_named_pandas_index_counts_as_columns():
    frame = pd.DataFrame({"a": [1], "b": [2], 3: [4]})
    source = Frames(
        {
            "set": frame.set_index(["a", "b"]),
            "kept": frame.set_index("a", drop=False),
            "none": frame,
        }
    )
    for name, table in source.declare().tables.items():
        assert table.columns == ("a", "b", "3")
        assert rows_of(source, name) == [(1, 2, 4)]


def test_repeated_pandas_columns_fail_their_table():
    source = Frames({"t": pd.DataFrame([[1, 2]], columns=["id", "id"])})
    assert "2 columns named 'id'" in source.declare().tables["t"].problem


def test_polars_columns_of_any_name_and_type_are_read():
    objects = pl.Series([1, "a"], dtype=pl.Object)
    frame = pl.DataFrame({"*": [1.5, float("nan")], "^.*$": ["a", "b"], "o": objects})
    assert rows_of(Frames({"t": frame}), "t") == [(1.5, "a", "1"), (None, "b", "a")]


def test_a_lazy_frame_streams_and_computes_only_what_is_asked(monkeypatch):
    monkeypatch.setattr(frames, "PAGE_ROWS", 2)
    lazy = pl.LazyFrame({"id": range(5), "bad": ["secret"] * 5}).cast({"bad": pl.Int64})
    source = Frames({"t": lazy})
    assert rows_of(source, "t", "id") == [(n,) for n in range(5)]
    with pytest.raises(TableError, match="cannot be computed") as caught:
        rows_of(source, "t", "bad")
    assert "secret" not in str(caught.value)


def test_other_objects_are_refused():
    with pytest.raises(SourceError, match="'t' is a list"):
        Frames({"t": [1]})
