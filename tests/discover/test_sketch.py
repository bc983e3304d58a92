import numpy as np
import pytest

from relnb.discover import sketch
from relnb.discover.sketch import Sketcher, number_codes, numbers_in


def sketched(numbers, page=700):
    sketcher = Sketcher()
    for start in range(0, len(numbers), page):
        sketcher.add(number_codes(numbers[start : start + page]))
    return sketcher.sketch()


def test_numbers_come_back_from_their_codes():
    numbers = np.array([-5, 0, 7, 2**40])
    assert numbers_in(number_codes(numbers)).tolist() == numbers.tolist()


@pytest.mark.parametrize("capacity", [2_000, 100_000])
def test_a_sketch_answers_as_a_set_does_up_to_its_limit(monkeypatch, capacity):
    monkeypatch.setattr(sketch, "CAPACITY", capacity)
    numbers = np.random.default_rng(0).integers(0, 60_000, 40_000)
    made, held = sketched(numbers), set(numbers.tolist())
    asked = np.arange(60_000)
    asked = asked[number_codes(asked) < made.limit]

    assert made.is_whole == (capacity > len(numbers))
    assert 1_000 < len(made.codes) <= capacity
    assert made.holds(number_codes(asked)).tolist() == [number in held for number in asked.tolist()]
    assert made.distinct == pytest.approx(len(held), rel=0.05)
    assert made.thinned(500).distinct == pytest.approx(len(held), rel=0.1)
    assert made.distinct_share == pytest.approx(len(held) / len(numbers), rel=0.05)
