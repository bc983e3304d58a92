"""Sets of key values that are built once and give each value a small integer code.

Equal values get equal codes, below `span`. A value that is not in the set gets `span` itself.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import polars as pl

from relnb.verify.values import NOWHERE, Integers, Values

_GOLDEN = 0x9E3779B97F4A7C15
_DENSE_SLOTS_PER_KEY = 32
_DENSE_SLOTS_ANYWAY = 1 << 16


class Codes(NamedTuple):
    codes: Integers
    missed: Integers
    """The positions whose code is `span`, in rising order."""


class Dictionary(ABC):
    span: int
    nbytes: int

    @abstractmethod
    def find(self, values: Values) -> Codes:
        """Look values up exactly as they are written."""


class IntegerDictionary(Dictionary):
    @abstractmethod
    def find_numbers(self, numbers: Integers) -> Codes: ...

    def find(self, values: Values) -> Codes:
        numbers, others = values.parsed
        return _missing_too(self.find_numbers(numbers), others, self.span)


def dictionary_of(keys: pl.Series) -> tuple[Dictionary, Integers]:
    """A dictionary of integers or text without nulls, and the codes of these keys."""
    if keys.dtype == pl.String:
        text = Text(keys.rechunk())
        return text, text.own_codes()
    return integer_dictionary(keys.to_numpy())


def integer_dictionary(keys: Integers) -> tuple[IntegerDictionary, Integers]:
    low, high = (int(keys.min()), int(keys.max())) if len(keys) else (0, -1)
    if high - low < _DENSE_SLOTS_PER_KEY * len(keys) + _DENSE_SLOTS_ANYWAY:
        codes = keys - low
        return Dense(codes, low, high), codes
    hashed = Hashed()
    return hashed, hashed.fill(keys)


class Dense(IntegerDictionary):
    """Integers that lie close together: the code is the distance from the lowest."""

    def __init__(self, codes: Integers, low: int, high: int) -> None:
        self._low = low
        self.span = high - low + 1
        self._present = np.zeros(self.span + 1, np.bool_)
        self._present[codes] = True
        self._has_gaps = not self._present[:-1].all()
        self.nbytes = self._present.nbytes

    def find_numbers(self, numbers: Integers) -> Codes:
        codes = numbers - self._low
        # Read as unsigned, a number below the range lies far above it.
        distances = codes.view(np.uint64)
        if distances.max(initial=0) >= self.span:
            np.minimum(distances, self.span, out=distances)
        elif not self._has_gaps:
            return Codes(codes, NOWHERE)
        present = self._present.take(codes, mode="clip")
        if present.all():
            return Codes(codes, NOWHERE)
        missed = np.flatnonzero(~present)
        codes[missed] = self.span
        return Codes(codes, missed)


class _Level(NamedTuple):
    keys: Integers
    multiplier: int
    first_code: int

    def slots(self, numbers: Integers) -> Integers:
        mixed = numbers.view(np.uint64) * np.uint64(self.multiplier)
        mixed >>= np.uint64(65 - len(self.keys).bit_length())
        return mixed.view(np.int64)


class Hashed(IntegerDictionary):
    """Any integers. Keys that lose their slot in one table move on to the next, smaller one."""

    def __init__(self) -> None:
        self._levels: list[_Level] = []
        self.span = self.nbytes = 0

    def fill(self, keys: Integers) -> Integers:
        if not len(keys):
            return NOWHERE
        depth = len(self._levels)
        slots_per_key = 8 if depth or len(keys) < 1 << 15 else 2
        # A free slot holds a key that belongs in another slot, so it matches nothing.
        table = np.full(max(1 << (slots_per_key * len(keys) - 1).bit_length(), 256), keys[0])
        level = _Level(table, pow(_GOLDEN, depth + 1, 1 << 64), self.span)
        self._levels.append(level)
        self.span += len(table)
        self.nbytes += table.nbytes
        codes = level.slots(keys)
        table[codes] = keys
        lost = np.flatnonzero(table.take(codes, mode="clip") != keys)
        codes += level.first_code
        codes[lost] = self.fill(keys[lost])
        return codes

    def find_numbers(self, numbers: Integers) -> Codes:
        first, *rest = self._levels
        codes = first.slots(numbers)
        missed = np.flatnonzero(first.keys.take(codes, mode="clip") != numbers)
        for level in rest:
            if not len(missed):
                break
            wanted = numbers.take(missed, mode="clip")
            slots = level.slots(wanted)
            codes[missed] = slots + level.first_code
            missed = missed.compress(level.keys.take(slots, mode="clip") != wanted)
        codes[missed] = self.span
        return Codes(codes, missed)


class Text(Dictionary):
    """A hash leads to the one key that can match, which is then compared in full."""

    def __init__(self, keys: pl.Series) -> None:
        self._keys = keys
        self._seed = 0
        self.span = len(keys)
        while not self._build():
            self._seed += 1
        self.nbytes = self._hashes.nbytes + self._rows.nbytes + size_of(keys)

    def _build(self) -> bool:
        """Fails if two different keys share a hash."""
        self._hashes, slots = integer_dictionary(self._hash(self._keys))
        rows = np.arange(self.span, dtype=np.uint32)
        self._rows = np.zeros(self._hashes.span + 1, np.uint32)
        self._rows[slots] = rows
        self._own = self._rows.take(slots, mode="clip")
        shared = np.flatnonzero(self._own != rows)
        return bool((self._keys[shared] == self._keys[self._own[shared]]).all())

    def _hash(self, text: pl.Series) -> Integers:
        return text.hash(self._seed).to_numpy().view(np.int64)

    def own_codes(self) -> Integers:
        codes = self._own.astype(np.int64)
        del self._own
        return codes

    def find(self, values: Values) -> Codes:
        if not self.span:
            return Codes(np.zeros(len(values), np.int64), np.arange(len(values)))
        slots = self._hashes.find_numbers(self._hash(values.text)).codes
        rows = self._rows.take(slots, mode="clip")
        equal = self._keys[rows].eq_missing(values.text)
        found = Codes(rows.astype(np.int64), NOWHERE)
        if equal.all():
            return found
        return _missing_too(found, np.flatnonzero(~equal.to_numpy()), self.span)


def size_of(series: pl.Series) -> int:
    """Polars' own estimate leaves out the 16 bytes that lead to each text."""
    return int(series.estimated_size()) + (16 * len(series) if series.dtype == pl.String else 0)


def _missing_too(found: Codes, positions: Integers, span: int) -> Codes:
    if not len(positions):
        return found
    found.codes[positions] = span
    return Codes(found.codes, np.flatnonzero(found.codes == span))
