"""Relations and keys with the counts that the matching rules give, wherever the rows are kept."""

from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal

import polars as pl

GUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
OTHER_GUID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
ZERO = "00000000-0000-0000-0000-000000000000"
BIG = 2**53


@dataclass
class Case:
    """The first `width` columns of `own` refer to those of `ref`."""

    own: dict
    ref: dict
    expected: dict
    relation: dict = field(default_factory=dict)
    width: int = 1
    causes: dict | None = None
    streams: bool = False
    """SQL cannot count this exactly."""
    also: dict | None = None
    own_entry: dict = field(default_factory=dict)
    ref_entry: dict = field(default_factory=dict)


def case(own, ref, *, causes=None, streams=False, **expected):
    return Case({"v": own}, {"k": ref}, expected, causes=causes, streams=streams)


def day(number):
    return date(2024, 1, number)


CASES = {
    "holds": case([1, 2, 2, None], [1, 2, 3], verdict="confirmed", filled=3, empty=1),
    "null_in_key": case(
        [1, 0, 8, 9, 9],
        [1, 2, None],
        orphans=4,
        distinct_orphans=3,
        ref_rows=3,
        causes={"above_largest": 3, "sentinel": 1},
    ),
    "repeated_key": case([1], [1, 1, 1, 2], verdict="contradicted", orphans=0, ref_repeats=2),
    "empty_key": case([1, 2], pl.Series([], dtype=pl.Int64), verdict="contradicted", orphans=2),
    "nothing_filled": case(["", None], ["a"], verdict="not_testable", empty=2),
    "beyond_floats": case([BIG + 1, BIG], [BIG], orphans=1),
    "floats": case([BIG + 1, 7], [float(BIG), 7.0], orphans=1, streams=True),
    "decimals": case([Decimal("7.00"), Decimal("7.50")], [7, 8], filled=2, orphans=1),
    "exact_text": case(
        ["abc", "ABC", "abc ", "0abc", "é", "", "it's \\ 100% ${x}"],
        ["abc", "e", "ABD", "abd", "", ""],
        filled=6,
        orphans=5,
        ref_repeats=0,
        causes={"letter_case": 1, "trimming": 1, "leading_zeros": 1},
    ),
    "long_text": case(["x" * 2000 + "a", "x" * 2000 + "b"], ["x" * 2000 + "a"], orphans=1),
    "text_to_integer": case(
        ["7", "007", "7x", str(BIG + 1)],
        [7, BIG],
        orphans=3,
        causes={"leading_zeros": 1, "rounded": 1},
    ),
    "integer_to_text": case([7, 8, 11], ["7", "9", "10", "100"], orphans=2, causes={}),
    "whole_number_as_text": case(["7.0", "7.5"], [7], orphans=1, streams=True),
    "versions": case(["1.10", "1.1"], ["1.1", "beta"], orphans=1),
    "guids_as_text": case(
        [GUID.upper(), GUID, ZERO, OTHER_GUID, OTHER_GUID.upper(), GUID.upper() + "\n"],
        [GUID],
        filled=5,
        orphans=3,
        distinct_orphans=2,
        taken_as_empty={ZERO: 1},
    ),
    "guids": Case(
        {"guid": [GUID, ZERO, OTHER_GUID]}, {"guid": [GUID]}, {"filled": 2, "orphans": 1}
    ),
    "held_zero_guid": Case(
        {"v": [ZERO, GUID.upper()]}, {"guid": [ZERO, GUID]}, {"filled": 2, "orphans": 0}
    ),
    "dates": case([day(1), day(9)], [day(1), day(2)], orphans=1, causes={"above_largest": 1}),
    "date_to_moment": case(
        [day(1), day(2)], [datetime(2024, 1, 1), datetime(2024, 1, 2, 9)], orphans=1, streams=True
    ),
    "dates_as_text": case(["31-01-2024", "2024-01-30"], ["2024-01-31"], orphans=1, streams=True),
    "composite": Case(
        {"a": [1, 1, 1, None, None, 2], "b c": ["x", "y", "", "x", None, "X"]},
        {"a": [1, 2, 2, None], "b%": ["x", "x", "y", "y"]},
        {"filled": 3, "partly_filled": 2, "empty": 1, "orphans": 2},
        width=2,
        causes={"letter_case": 1},
    ),
    "composite_integers": Case(
        {
            "a": pl.Series([1, 0, -1, 1, None], dtype=pl.Int32),
            "b": pl.Series([-1, -1, 5, None, None], dtype=pl.Int32),
        },
        {"a": pl.Series([1, -1, 1], dtype=pl.Int32), "b": pl.Series([-1, 5, None], dtype=pl.Int32)},
        {"filled": 3, "partly_filled": 1, "empty": 1, "orphans": 1},
        width=2,
    ),
    "composite_at_32_bits": Case(
        {"a": [0, 1, 2**31 - 1, 2**31, 1, 1], "b": [2**32, 0, 2**31 - 1, 0, 2**31, 0]},
        {"a": [1, 2**31 - 1, 2**31], "b": [0, 2**31 - 1, 0]},
        {"filled": 6, "orphans": 2},
        width=2,
    ),
    "carried": Case(
        {"v": [1, 1, 2, 2, 3], "id": [1, 2, 3, 4, 5], "unit": ["kg", "KG", "", "m", "m"]},
        {"k": [1, 2], "measure": ["kg", None]},
        {"orphans": 1, "mismatches": 2},
        {"carried": {"unit": "measure"}},
        own_entry={"key": ["id"]},
    ),
    "conditions": Case(
        {"v": [1, 2, 3, 4, 5], "state": ["open", "open", "OPEN", "it's", ""], "day": [day(2)] * 5},
        {"k": [1, 2, 2], "size": [5, 0, None]},
        {"filled": 4, "orphans": 3, "ref_rows": 1},
        {
            "where": "(state like 'op%' or state in ('it''s') or state is null)"
            " and day > '2024-01-01' -- '; DROP TABLE x",
            "ref_where": "not size between -1 and 0",
        },
    ),
    "division": Case(
        {"v": [1, 3]}, {"k": [1]}, {"filled": 1}, {"where": "v / 2 = 1.5"}, streams=True
    ),
    "two_targets": Case({"v": [1, 2, 3, 3]}, {"k": [1]}, {"orphans": 2}, also={"k": [1, 2]}),
    "textual": Case(
        {"v": [1, 2]}, {"k": [1]}, {"verdict": "counted"}, {"kind": "textual", "condition": "open"}
    ),
    "forbidden": Case({"v": [1, 1, 2]}, {"k": [1]}, {"orphans": 2}, {"must_not_match": True}),
    "null_values": Case(
        {"v": [1, -1, 0, 5]},
        {"k": [0, 1]},
        {"filled": 3, "orphans": 1, "taken_as_empty": {"-1": 1}},
        own_entry={"null_values": ["-1", "0"]},
    ),
    "null_values_of_key": Case(
        {"v": [1]},
        {"k": [1, -1, -1]},
        {"verdict": "confirmed"},
        ref_entry={"null_values": ["-1"]},
        streams=True,
    ),
}

KEYS = {
    "key_unique": ({"a": ["x", "X", "x ", "7", "07"]}, ("unique", 0, 0)),
    "key_repeated": ({"a": [1, 1, 1, 2, None], "b": [1, 1, 1, 1, 1]}, ("not_unique", 2, 1)),
    "key_not_filled": ({"a": ["x", "", None]}, ("not_filled", 0, 2)),
    "key_guids": ({"a": [GUID, GUID.upper(), ZERO]}, ("not_unique", 1, 0)),
}
"""Each with its verdict, its repeats and its rows that are not filled."""


def frames_and_schema(cases, keys):
    frames = {name: pl.DataFrame(columns) for name, (columns, _) in keys.items()}
    tables = {name: {"key": frame.columns} for name, frame in frames.items()}
    relations = []
    for name, each in cases.items():
        frames |= {name: pl.DataFrame(each.own), f"{name}_ref": pl.DataFrame(each.ref)}
        tables |= {name: each.own_entry, f"{name}_ref": each.ref_entry}
        relation = {"table": name, "columns": list(each.own)[: each.width], **each.relation}
        relation |= {"ref_table": f"{name}_ref", "ref_columns": list(each.ref)[: each.width]}
        if each.also:
            frames[f"{name}_also"] = pl.DataFrame(each.also)
            relation["also_in"] = [{"table": f"{name}_also", "columns": list(each.also)}]
        relations.append(relation)
    return frames, {"tables": tables, "relations": relations}
