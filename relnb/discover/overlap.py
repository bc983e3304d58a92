"""What the values say. A match counts for as much as it would be unlikely by chance."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relnb.discover.evidence import Evidence, because
from relnb.discover.head import Sample
from relnb.discover.sketch import Codes, Sketch, numbers_in
from relnb.model.declarations import Target
from relnb.model.wording import counted

MOST_SURPRISE = 7.0
_NATS_A_POINT = {"text": 2, "integer": 3}
"""Values are not independent, and many pairs of columns are tried, so surprise is discounted."""


@dataclass(frozen=True)
class Overlap:
    """How a sample of referring values fares in a key."""

    tested: int
    found: Codes
    share: float
    """Of the values or of their rows, whichever is more: one frequent orphan is a small fault."""

    def evidence(self, target: Target) -> Evidence:
        """Orphans count against a candidate, but less than a good name counts for it."""
        values = counted(self.tested, "distinct value")
        return because(
            float(np.interp(self.share, [0, 0.5, 0.9, 1], [-2.5, -1.5, -0.4, 0])),
            f"{target} holds {len(self.found):,} of {values} in a sample",
        )


def overlap(codes: Codes, counts: NDArray[np.int64], key: Sketch) -> Overlap:
    """`codes` are distinct and in order; `counts` are their rows."""
    tested = int(codes.searchsorted(key.limit, side="right"))
    codes, counts = codes[:tested], counts[:tested]
    held = key.holds(codes)
    share = max(held.mean(), counts[held].sum() / counts.sum()) if tested else 0.0
    return Overlap(tested, codes[held], float(share))


def surprise(sample: Sample, key_sample: Sample, key: Sketch, found: Overlap) -> Evidence:
    """The points for matches that an unrelated column would not have."""
    hits, numbers = len(found.found), numbers_in(found.found)
    if not (hits and sample.look and key_sample.look and sample.shape in _NATS_A_POINT):
        return Evidence()
    shape = "integer" if 2 * len(numbers) > hits else "text"
    if shape == "integer":
        chance = _density(numbers, key)
    else:
        chance = _crowding(len(key.codes), sample.look.width, key_sample.look.width)
    share = hits / found.tested
    if chance > 0.6 or share <= chance:
        return Evidence()
    nats = hits * math.log(share / chance)
    if share < 1:
        nats += (found.tested - hits) * math.log((1 - share) / (1 - chance))
    points = min(nats / _NATS_A_POINT[shape], MOST_SURPRISE) * found.share
    return (
        because(points, "these values would hardly match by chance")
        if points > 1
        else Evidence(points)
    )


def _crowding(keys: int, width: float, key_width: float) -> float:
    """How likely a text is to be a key. Short codes often are, and single letters mostly."""
    by_chance: float = keys / 26 ** max(width, key_width) + 0.5 / max(width, 1) ** 4
    return max(by_chance, 0.01 if width < 16 else 0.001)


def _density(numbers: NDArray[np.int64], key: Sketch) -> float:
    """How likely a number near these is to be a key, from the gaps to the next keys."""
    if key.numbers[-1] - key.numbers[0] < 1.1 * len(key.numbers):
        return 1.0
    places = key.numbers.searchsorted(numbers).clip(max=len(key.numbers) - 2)
    gaps = (key.numbers[places + 1] - key.numbers[places]) * key.fraction
    return max(0.01, float(np.mean(1 / gaps.clip(min=1))))


def reach(sample: Sample, key: Sketch, *, is_whole: bool) -> Evidence:
    """Small numbers fit into every id column, but only references end where the ids end."""
    if sample.largest is None or not len(key.numbers):
        return Evidence()
    ids = key.numbers
    above = len(ids) - int(ids.searchsorted(sample.largest, side="right"))
    span = max(1, int(ids[-1] - ids[0]))
    beyond = max(0, sample.largest - int(ids[-1])) * len(ids) / span
    closeness = min(sample.distinct, len(ids) / (1 + max(above, beyond)))
    distance_from_one = math.log(max(1, int(ids[0]) / span))
    points = math.log(max(closeness, 1e-9)) - 1 + min(distance_from_one, 2)
    if points > 0:
        return because(points, "its numbers end where the referenced numbers end")
    if is_whole and sample.filled >= 20 and above > 0.9 * len(ids):
        return because(-1.5, "its numbers cover only the start of the referenced numbers")
    return Evidence()
