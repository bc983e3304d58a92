"""Prove, at memory speed, that a block of delimited text is regular enough for Polars.

Polars pads a short row, overlooks a long one under projection, and lets a stray quote swallow
rows. Here each kind of byte becomes a mask of one bit a byte, so that one machine word judges
64 bytes at a time.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.uint64]
Places = NDArray[np.int64]

_QUOTE, _LF, _CR = b'"\n\r'
_SLICE = 512 << 10
"""Small enough to stay in the processor's cache between the comparisons."""


@dataclass(frozen=True)
class Regular:
    """The whole rows at the start of a block. A quoted cell may run on past them."""

    row_ends: Places
    lines: int
    cell_ends: Mask

    @property
    def size(self) -> int:
        return int(self.row_ends[-1]) + 1


def regular_rows(block: bytes, separator: int, width: int) -> Regular | None:
    """Measure the rows, if each has `width` cells and each quote opens or closes a cell."""
    wanted = [separator, _LF, *(byte for byte in (_QUOTE, _CR) if byte in block)]
    masks = dict(zip(wanted, _masks(block, wanted), strict=True))
    separators, row_ends, returns = masks[separator], masks[_LF], masks.get(_CR)
    if (quotes := masks.get(_QUOTE)) is not None:
        inside = _between(quotes)
        outside, bounds = ~inside, separators | row_ends | quotes
        plain = outside & ~(bounds if returns is None else bounds | returns)
        # Text outside quotes may not touch a quote, on either side.
        if (_after(plain) & quotes).any() or (_after(quotes) & plain).any():
            return None
        separators, row_ends = separators & outside, row_ends & outside
    if returns is not None and (_after(returns) & ~masks[_LF]).any():
        return None
    ends = _even_rows(separators, row_ends, width)
    if ends is None or not len(ends):
        return None
    lines = len(ends)
    if not np.array_equal(row_ends, masks[_LF]):
        lines = block.count(_LF, 0, ends[-1] + 1)
    return Regular(ends, lines, separators | row_ends)


def take_lowest_bit(words: Mask) -> NDArray[np.uint8]:
    """Clear the first set bit of each word, and return its place."""
    less = words - np.uint64(1)
    through: NDArray[np.uint8] = np.bitwise_count(words ^ less)
    words &= less
    return through - np.uint8(1)


def _masks(block: bytes, wanted: list[int]) -> Mask:
    data = np.frombuffer(block, np.uint8)
    masks = np.zeros((len(wanted), (len(data) + 63) // 64 * 8), np.uint8)
    for start in range(0, len(data), _SLICE):
        piece = data[start : start + _SLICE]
        for mask, byte in zip(masks, wanted, strict=True):
            bits = np.packbits(piece == byte, bitorder="little")
            mask[start // 8 : start // 8 + len(bits)] = bits
    return masks.view("<u8")


def _after(mask: Mask) -> Mask:
    """The bytes that directly follow a marked one."""
    shifted = mask << np.uint64(1)
    shifted[1:] |= mask[:-1] >> np.uint64(63)
    return shifted


def _between(quotes: Mask) -> Mask:
    """The bytes from each odd quote up to the next: a running parity, in and across words."""
    inside = quotes.copy()
    for step in (1, 2, 4, 8, 16, 32):
        inside ^= inside << np.uint64(step)
    open_at_end = np.bitwise_xor.accumulate(inside.view(np.int64) >> 63).view(np.uint64)
    inside[1:] ^= open_at_end[:-1]
    return inside


def _even_rows(separators: Mask, row_ends: Mask, width: int) -> Places | None:
    """Where the rows end, if the n-th does so after n times a row's separators."""
    words = np.flatnonzero(row_ends != 0)
    seen = np.cumsum(np.bitwise_count(separators), dtype=np.int32)[words]
    separators, ends = separators[words], row_ends[words]
    per_word = np.bitwise_count(ends)
    row = np.cumsum(per_word, dtype=np.int64)
    places = np.empty(row[-1] if len(row) else 0, np.int64)
    row -= per_word
    # Each round takes the first row end that is left in each word.
    while len(ends):
        bit = take_lowest_bit(ends)
        places[row] = 64 * words + bit
        row += 1
        if (seen - np.bitwise_count(separators >> bit) != row * (width - 1)).any():
            return None
        left = np.flatnonzero(ends != 0)
        words, seen, row = words[left], seen[left], row[left]
        separators, ends = separators[left], ends[left]
    return places
