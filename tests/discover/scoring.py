"""Precision and recall of discovery against a list of true relations."""

import json
from dataclasses import dataclass

DEVELOPMENT = ("adventureworks", "mondial", "openflights", "spider_flight_2_de")
HELD_OUT = ("chinook", "northwind", "gtfs_nyc_subway", "omop_synthea")


@dataclass(frozen=True)
class Score:
    true: int
    found: int
    right: int

    @property
    def precision(self):
        return self.right / self.found if self.found else 0.0

    @property
    def recall(self):
        return self.right / self.true

    @property
    def f1(self):
        return 2 * self.right / (self.found + self.true)


def listed_relations(dataset):
    """The relations of a public data set that have filled values."""
    truth = json.loads((dataset / "truth.json").read_text(encoding="utf-8"))
    return [relation for relation in truth["relations"] if relation["filled"]]


def score(analysis, true_relations):
    """Every relation in the report counts as found, whatever its verdict."""
    true = set(map(_pairing, true_relations))
    found = set(map(_pairing, analysis.to_dict()["relations"]))
    return Score(len(true), len(found), len(true & found))


def _pairing(relation):
    pairs = zip(relation["columns"], relation["ref_columns"], strict=True)
    return relation["table"], relation["ref_table"], frozenset(pairs)
