"""Pairs of a column and a key whose values meet, found without trying every pair."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from relnb.discover.head import Sample
from relnb.discover.hints import Place
from relnb.discover.sketch import Sketch

_WITNESSES = 8
_MAX_HOLDERS = 24
"""A value that more keys hold, such as 1, points to none of them."""
_MAX_NOMINEES = 12
_NEXT_RANGES = 3


def nominate(
    samples: Mapping[Place, Sample], keys: Mapping[Place, Sketch]
) -> dict[Place, list[Place]]:
    """For each column, the keys that hold some of its values, or whose numbers end just above."""
    witnesses = {place: s.values.codes[:_WITNESSES].tolist() for place, s in samples.items()}
    pool = np.unique(np.array([code for codes in witnesses.values() for code in codes], np.uint64))
    holders: dict[int, list[Place]] = defaultdict(list)
    for place, key in keys.items():
        shorter, longer = sorted((key.codes, pool), key=len)
        for code in shorter[Sketch(longer, 0).holds(shorter)].tolist():
            holders[code].append(place)
    ends = sorted((int(key.numbers[-1]), place) for place, key in keys.items() if len(key.numbers))
    nominees = {}
    for place, sample in samples.items():
        votes = Counter(
            key
            for code in witnesses[place]
            if len(holders[code]) <= _MAX_HOLDERS
            for key in holders[code]
        )
        nominees[place] = [key for key, _ in votes.most_common(_MAX_NOMINEES)]
        if sample.largest is not None:
            start = bisect_left(ends, (sample.largest,))
            nominees[place] += [key for _, key in ends[start : start + _NEXT_RANGES]]
    return nominees
