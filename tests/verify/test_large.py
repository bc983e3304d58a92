"""The paths that only large pages take, and keys that exceed the memory budget."""

import tempfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from relnb.errors import RelnbError
from relnb.verify import dictionaries
from relnb.verify.values import Values
from tests.verify.feed import pages_of, relation, single, verified

ROWS = 20_000
FORMS = {
    "dense": lambda n: pl.Series(n * 3 - 100),
    "sparse": lambda n: pl.Series(n * 0x1E3779B97F4A7C15),
    "strided": lambda n: pl.Series(n << 44),
    "digits": lambda n: pl.Series(n).cast(pl.String),
    "one length": lambda n: "customer-" + pl.Series(n).cast(pl.String).str.zfill(8),
    "guid": lambda n: "0f8fad5b-d9cb-469f-a165-" + pl.Series(n).cast(pl.String).str.zfill(12),
    "any length": lambda n: "a rather long name " + pl.Series(n).cast(pl.String),
}


def shop(form):
    random, keys = np.random.default_rng(0), FORMS[form]
    numbers = {
        "parent": {"id": random.permutation(3000)},
        "pairs": {"a": random.integers(0, 3100, 9000), "b": random.integers(0, 4, 9000)},
        "child": {"a": random.integers(0, 3200, ROWS), "b": random.integers(0, 5, ROWS)},
    }
    frames = {
        table: pl.DataFrame({name: keys(column) for name, column in columns.items()})
        for table, columns in numbers.items()
    }
    frames["child"] = frames["child"].with_columns(frames["child"]["a"].scatter([7, 9000], None))
    return frames


@pytest.mark.parametrize("memory_mb", [2048, 0.25], ids=["in memory", "on disk"])
@pytest.mark.parametrize("form", FORMS)
def test_counts_equal_those_of_joins(form, memory_mb):
    frames = shop(form)
    relations = [relation("a"), relation("a b", "a b", ref_table="pairs")]
    verifier = verified(
        relations, frames, keys={"child": ("a", "b")}, page_rows=6000, memory_mb=memory_mb
    )
    child = frames["child"].drop_nulls()
    for each in relations:
        parent, own, ref = frames[each.ref_table], each.columns, each.ref_columns
        orphans = child.join(parent, left_on=own, right_on=ref, how="anti")
        childless = parent.join(child, left_on=ref, right_on=own, how="anti")
        result = verifier.counts(each)
        assert (result.filled, result.orphans) == (child.height, orphans.height)
        assert result.distinct_orphans == orphans.n_unique(own)
        assert result.ref_repeats == parent.height - parent.n_unique()
        assert result.cardinality.childless == childless.height
    key = verifier.key_counts("child")
    assert (key.key_not_filled, key.key_repeats) == (2, child.height - child.n_unique())


def test_evidence_does_not_depend_on_the_budget():
    one, frames = relation("a"), shop("guid")
    ample, tight = (
        verified([one], frames, keys={"child": ("a", "b")}, page_rows=999, memory_mb=memory_mb)
        for memory_mb in (2048, 0.25)
    )
    assert ample.counts(one) == tight.counts(one)
    assert ample.key_counts("child") == tight.key_counts("child")


def test_indexes_that_are_done_make_room_for_later_ones():
    first = relation()
    second = replace(first, table="late child", ref_table="late parent")
    keys = {"id": FORMS["guid"](np.arange(1000))}
    data = {"parent": keys, "child": {"ref": [f"{keys['id'][0]} "]}, "late parent": keys}
    verifier = verified([first, second], data, memory_mb=0.3)
    verifier.add("late child", *pages_of({"ref": ["x"]}))
    assert verifier.exceptions_seen(second) == 1
    assert verifier.counts(first).diagnosis[0].cause == "trimming"


def test_a_repeat_after_a_long_rising_run_is_found():
    ids = np.append(np.arange(ROWS), ROWS - 1)
    verifier = verified([], {"t": {"id": ids}}, keys={"t": ("id",)}, page_rows=ROWS)
    assert [example.position for example in verifier.key_counts("t").key_examples] == [ROWS + 1]


def test_a_key_of_many_wide_parts():
    random = np.random.default_rng(0)
    parent = pl.DataFrame({name: random.integers(0, 2**62, 2000) for name in "abcdefgh"})
    child = parent.with_columns(parent["a"].scatter(0, parent["a"][1]))
    wide = relation(" ".join(parent.columns), " ".join(parent.columns))
    assert verified([wide], {"parent": parent, "child": child}).counts(wide).orphans == 1


@pytest.mark.parametrize("form", ["guid", "any length"])
def test_equal_hashes_are_no_match(form, monkeypatch):
    def by_last_digits(self, text):
        digits = 3 if self._seed == 0 else 4
        return text.str.extract(f"([0-9]{{1,{digits}}})$").cast(pl.UInt64).to_numpy()

    monkeypatch.setattr(dictionaries.Text, "_hash", by_last_digits)
    dictionary, codes = dictionaries.dictionary_of(FORMS[form](np.arange(2000)))
    assert len(set(codes)) == 2000
    found = dictionary.find(Values(FORMS[form](np.append(np.arange(2000), 10_005))))
    assert found.missed.tolist() == [2000]


def test_a_temporary_folder_that_takes_nothing_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(RelnbError, match="raise memory_mb"):
        single([1], range(1000), memory_mb=0.001)


@pytest.mark.parametrize("memory_mb", [2048, 8])
def test_a_great_many_orphans_are_counted_and_explained(memory_mb):
    refs = np.random.default_rng(0).integers(-1, 200_000, 300_000)
    data, one = {"parent": {"id": np.arange(1000)}, "child": {"ref": refs}}, relation()
    counts = verified([one], data, page_rows=100_000, memory_mb=memory_mb).counts(one)
    assert counts.distinct_orphans == len(set(refs) - set(range(1000)))
    causes = {finding.cause: finding.rows for finding in counts.diagnosis}
    assert causes["sentinel"] + causes["above_largest"] == counts.orphans
    assert causes["sentinel"] >= (refs == -1).sum() > 0
