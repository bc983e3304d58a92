"""Values as 64-bit codes, and sets of codes in bounded memory.

A sketch keeps a set's lowest codes. As all sketches keep the same end, one can be looked up in
another, and equal values never part: the share of matches or repeats in it is that of the whole.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

CAPACITY = 2**20

_SPREAD = 0x9E3779B97F4A7C15
_GATHER = np.uint64(pow(_SPREAD, -1, 2**64))
_ALL = np.uint64(2**64 - 1)


def number_codes(numbers: NDArray[np.int64]) -> Codes:
    """Spread whole numbers evenly over the codes, in a way that can be undone."""
    return numbers.view(np.uint64) * np.uint64(_SPREAD)


def numbers_in(codes: Codes) -> NDArray[np.int64]:
    """The whole numbers of ordinary size among these codes, in order."""
    numbers = (codes * _GATHER).view(np.int64)
    return np.sort(numbers[np.abs(numbers) < 2**44])


def combined(parts: Iterable[Codes]) -> Codes:
    """One code for each row of several columns."""
    first, *others = parts
    for part in others:
        first = ((first ^ (first >> np.uint64(29))) * _GATHER + part) * np.uint64(_SPREAD)
    return first


def starts(ordered: Codes) -> Mask:
    """Marks the first of each run of equal codes."""
    marks = np.ones(len(ordered), dtype=np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=marks[1:])
    return marks


def count_distinct(codes: Codes) -> int:
    return int(np.count_nonzero(starts(np.sort(codes))))


@dataclass(frozen=True)
class Sketch:
    """The distinct codes of a column up to `limit`, in order."""

    codes: Codes
    rows: int
    """How many rows hold these codes."""
    limit: np.uint64 = _ALL

    @property
    def is_whole(self) -> bool:
        return bool(self.limit == _ALL)

    @property
    def fraction(self) -> float:
        """The part of all values that is kept."""
        return float(self.limit) / float(_ALL)

    @property
    def distinct(self) -> int:
        return round(len(self.codes) / self.fraction)

    @property
    def distinct_share(self) -> float:
        return len(self.codes) / self.rows if self.rows else 1.0

    @cached_property
    def numbers(self) -> NDArray[np.int64]:
        return numbers_in(self.codes)

    @cached_property
    def is_run(self) -> bool:
        """Whether these are whole numbers with hardly a gap, which any small number is among."""
        numbers = self.numbers
        if not 0 < len(numbers) == len(self.codes):
            return False
        return bool(numbers[-1] - numbers[0] < 1.1 * len(numbers))

    def thinned(self, size: int) -> Sketch:
        if len(self.codes) <= size:
            return self
        rows = round(size / self.distinct_share)
        return Sketch(self.codes[:size].copy(), rows, self.codes[size - 1])

    def holds(self, codes: Codes) -> Mask:
        """Only codes up to `limit` get a true answer."""
        if not len(self.codes):
            return np.zeros(len(codes), dtype=np.bool_)
        held: Mask = self.codes.take(self.codes.searchsorted(codes), mode="clip") == codes
        return held


class Sketcher:
    """Builds a sketch from any number of rows."""

    def __init__(self) -> None:
        self._kept: list[Codes] = []
        self._size = 0
        self._limit = _ALL

    def add(self, codes: Codes) -> None:
        self._kept.append(codes if self._limit == _ALL else codes[codes <= self._limit])
        self._size += len(self._kept[-1])
        if self._size > 2 * CAPACITY:
            self._shrink()

    def sketch(self) -> Sketch:
        if self._size > CAPACITY:
            self._shrink()
        ordered = np.sort(np.concatenate(self._kept)) if self._kept else np.empty(0, np.uint64)
        return Sketch(ordered[starts(ordered)], len(ordered), self._limit)

    def _shrink(self) -> None:
        codes = np.partition(np.concatenate(self._kept), CAPACITY)
        self._limit = codes[CAPACITY]
        self._kept, self._size = [codes[:CAPACITY].copy()], CAPACITY
