"""Sets of key values that are built once and give each value a small integer code.

Equal values get equal codes, below `span`. A value that is not in the set gets `span` itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np
import polars as pl

from relnb.verify.values import NOWHERE, Integers, Values, matrix_of

_GOLDEN = 0x9E3779B97F4A7C15
_DENSE_SLOTS_PER_KEY = 32
_DENSE_SLOTS_ANYWAY = 1 << 16
_WORTH_TRANSLATING = 16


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
    if keys.dtype == pl.String and len(keys):
        text = Text(keys)
        return text, text.fill()
    return integer_dictionary(keys.cast(pl.Int64).to_numpy())


def integer_dictionary(keys: Integers, bits: int = 64) -> tuple[IntegerDictionary, Integers]:
    """With fewer `bits`, every number that is looked up has to fit in them too."""
    low, high = (int(keys.min()), int(keys.max())) if len(keys) else (0, -1)
    if high - low < _DENSE_SLOTS_PER_KEY * len(keys) + _DENSE_SLOTS_ANYWAY:
        codes = keys - low
        return Dense(codes, low, high), codes
    hashed = Hashed(bits)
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


class _Level:
    """A table with one key a slot.

    Multiplying by an odd number only reorders the numbers of `bits` bits. The high bits of the
    product choose the slot and the slot holds the low ones, so together they are the whole key,
    in a table small enough for the processor's cache.
    """

    def __init__(self, keys: int, bits: int, depth: int, first_code: int) -> None:
        slots_per_key = 8 if depth or keys < 1 << 15 else 2
        slot_bits = min(max((slots_per_key * keys - 1).bit_length(), 8), bits)
        self.first_code = first_code
        self._multiplier = np.uint64(
            (pow(_GOLDEN, depth + 1, 1 << 64) >> 64 - bits | 1) << 64 - bits
        )
        self._slot_shift = np.uint64(64 - slot_bits)
        self._rest_shift = np.uint64(64 - bits)
        free = 1 << bits - slot_bits
        self.rests = np.full(1 << slot_bits, free, np.min_scalar_type(free))
        self._rest_mask = self.rests.dtype.type(free - 1)

    def split(self, numbers: Integers) -> tuple[Integers, Integers]:
        """The slot of each number, and the rest of it."""
        mixed = numbers.view(np.uint64) * self._multiplier
        rests: Integers = np.empty_like(mixed, self.rests.dtype)
        np.right_shift(mixed, self._rest_shift, out=rests, casting="unsafe")
        rests &= self._rest_mask
        mixed >>= self._slot_shift
        return mixed.view(np.int64), rests


class Hashed(IntegerDictionary):
    """Any integers. Keys that lose their slot in one table move on to the next, smaller one."""

    def __init__(self, bits: int) -> None:
        """Only the lowest `bits` bits of a number count."""
        self._bits = bits
        self._levels: list[_Level] = []
        self.span = self.nbytes = 0

    def fill(self, keys: Integers) -> Integers:
        if not len(keys):
            return NOWHERE
        level = _Level(len(keys), self._bits, len(self._levels), self.span)
        self._levels.append(level)
        self.span += len(level.rests)
        self.nbytes += level.rests.nbytes
        codes, rests = level.split(keys)
        level.rests[codes] = rests
        lost = np.flatnonzero(level.rests.take(codes, mode="clip") != rests)
        codes += level.first_code
        codes[lost] = self.fill(keys[lost])
        return codes

    def find_numbers(self, numbers: Integers) -> Codes:
        first, *others = self._levels
        codes, rests = first.split(numbers)
        missed = np.flatnonzero(first.rests.take(codes, mode="clip") != rests)
        for level in others:
            if not len(missed):
                break
            slots, rests = level.split(numbers.take(missed, mode="clip"))
            codes[missed] = slots + level.first_code
            missed = missed.compress(level.rests.take(slots, mode="clip") != rests)
        codes[missed] = self.span
        return Codes(codes, missed)


class Text(Dictionary):
    """A hash leads to the one key that can match, which is then compared in full."""

    def __init__(self, keys: pl.Series) -> None:
        self._keys = keys.rechunk()
        self._matrix = matrix_of(self._keys)
        self._translations: dict[Text, Integers] = {}
        self.span = len(keys)
        self.nbytes = 0

    def fill(self) -> Integers:
        rows = np.arange(self.span, dtype=np.uint32)
        for self._seed in count():
            self._hashes = Hashed(self.span.bit_length() + 31)
            slots = self._hashes.fill(self._hash(self._keys))
            self._rows = np.zeros(self._hashes.span + 1, np.uint32)
            self._rows[slots] = rows
            codes = self._rows.take(slots, mode="clip")
            shared = np.flatnonzero(codes != rows)
            # Two different keys with one hash are rare enough to start again for.
            if not len(shared) or not len(
                self._unequal(codes[shared], self._keys[shared], NOWHERE)
            ):
                break
        self.nbytes = self._hashes.nbytes + self._rows.nbytes + size_of(self._keys)
        return codes.astype(np.int64)

    def find(self, values: Values) -> Codes:
        if values.coded is None:
            found = self._probe(values.text)
            values.coded = (self, found)
            return found
        other: Text = values.coded[0]
        known: Codes = values.coded[1]
        if other is self:
            return known
        if other not in self._translations and other.span > _WORTH_TRANSLATING * len(values):
            return self._probe(values.text)
        return self._translate(other, known, values.text)

    def _translate(self, other: Text, known: Codes, text: pl.Series) -> Codes:
        """A column that refers to two keys is compared once; its codes then stand for it."""
        if other not in self._translations:
            self._translations[other] = self._probe(other._keys).codes
        codes = self._translations[other].take(known.codes, mode="clip")
        if len(known.missed):
            codes[known.missed] = self._probe(text[known.missed]).codes
        return Codes(codes, np.flatnonzero(codes == self.span))

    def _probe(self, text: pl.Series) -> Codes:
        slots, missed = self._hashes.find_numbers(self._hash(text))
        codes = self._rows.take(slots, mode="clip").astype(np.int64)
        unequal = self._unequal(codes, text, missed)
        codes[missed] = self.span
        return _missing_too(Codes(codes, missed), unequal, self.span)

    def _hash(self, text: pl.Series) -> Integers:
        return text.hash(self._seed).to_numpy()

    def _unequal(self, rows: Integers, text: pl.Series, skipped: Integers) -> Integers:
        """The places, besides those skipped, at which the text is not the key in that row."""
        if self._matrix is not None and _same_bytes(self._matrix, rows, text, skipped):
            return NOWHERE
        unequal = self._keys[rows].ne_missing(text).to_numpy(writable=True)
        unequal[skipped] = False
        return np.flatnonzero(unequal)


def _same_bytes(keys: Integers, rows: Integers, text: pl.Series, skipped: Integers) -> bool:
    """True only if each text that is not skipped is that row of the matrix `keys`."""
    matrix = matrix_of(text)
    if matrix is None and len(skipped):
        matrix = matrix_of(text.clone().scatter(skipped, "-" * keys.shape[1]))
    if matrix is None or matrix.shape[1] != keys.shape[1]:
        return False
    differences = keys.take(rows, 0, mode="clip")
    differences ^= matrix
    differences[skipped] = 0
    return not differences.max()


def fingerprints(parts: Iterable[pl.Series]) -> Integers:
    """A number for each row, the same for equal rows of the same types."""
    first, *others = (
        Values(part).parsed.numbers if part.dtype.is_integer() else part.hash().to_numpy()
        for part in parts
    )
    mixed = first.view(np.uint64) * np.uint64(_GOLDEN)
    for numbers in others:
        mixed ^= mixed >> np.uint64(32)
        mixed += numbers.view(np.uint64)
        mixed *= np.uint64(_GOLDEN)
    return mixed.view(np.int64)


def size_of(series: pl.Series) -> int:
    """Polars' own estimate leaves out the 16 bytes that lead to each text."""
    return int(series.estimated_size()) + (16 * len(series) if series.dtype == pl.String else 0)


def _missing_too(found: Codes, positions: Integers, span: int) -> Codes:
    if not len(positions):
        return found
    found.codes[positions] = span
    return Codes(found.codes, np.flatnonzero(found.codes == span))
