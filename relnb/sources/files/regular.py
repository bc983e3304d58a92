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
    cell_ends, line_ends, returns = masks[separator], masks[_LF], masks.get(_CR)
    cell_ends |= line_ends
    row_ends = line_ends
    if (quotes := masks.get(_QUOTE)) is not None:
        outside = _outside(quotes)
        cell_ends &= outside
        row_ends = row_ends & outside
        # Text outside quotes may not touch a quote, on either side.
        plain = outside
        plain ^= cell_ends
        touching = _beside(quotes)
        touching &= plain
        touching &= ~quotes if returns is None else ~(quotes | returns)
        if touching.max():
            return None
    if returns is not None and (_after(returns) & ~line_ends).max():
        return None
    ends = _even_rows(cell_ends, row_ends, width)
    if ends is None or not len(ends):
        return None
    lines = len(ends)
    if row_ends is not line_ends and (row_ends ^ line_ends).max():
        lines = block.count(_LF, 0, ends[-1] + 1)
    return Regular(ends, lines, cell_ends)


def take_lowest_bit(words: Mask) -> NDArray[np.uint8]:
    """Clear the first set bit of each word, and return its place."""
    less = words - np.uint64(1)
    through: NDArray[np.uint8] = np.bitwise_count(words ^ less)
    words &= less
    return through - np.uint8(1)


def _masks(block: bytes, wanted: list[int]) -> Mask:
    data = np.frombuffer(block, np.uint8)
    masks = np.empty((len(wanted), (len(data) + 63) // 64 * 8), np.uint8)
    masks[:, -8:] = 0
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


def _beside(mask: Mask) -> Mask:
    """The bytes that directly follow or precede a marked one."""
    shifted = _after(mask)
    shifted |= mask >> np.uint64(1)
    shifted[:-1] |= mask[1:] << np.uint64(63)
    return shifted


def _outside(quotes: Mask) -> Mask:
    """All but the bytes from each odd quote up to the next: a running parity, word to word."""
    outside = quotes.copy()
    outside[0] ^= np.uint64(1)
    for step in (1, 2, 4, 8, 16, 32):
        outside ^= outside << np.uint64(step)
    odd_at_end = np.bitwise_xor.accumulate(outside.view(np.int64) >> 63).view(np.uint64)
    outside[1:] ^= odd_at_end[:-1]
    return outside


def _even_rows(cell_ends: Mask, row_ends: Mask, width: int) -> Places | None:
    """Where the rows end, if the n-th does so with the last of n times a row's cells."""
    words = (row_ends != 0).nonzero()[0]
    seen = np.bitwise_count(cell_ends).astype(np.int32)
    seen = seen.cumsum(out=seen).take(words, mode="clip")
    cell_ends, ends = cell_ends.take(words, mode="clip"), row_ends.take(words, mode="clip")
    per_word = np.bitwise_count(ends)
    if per_word.max(initial=1) == 1:
        bit = np.bitwise_count(ends - np.uint64(1))
        seen -= np.bitwise_count(cell_ends >> bit)
        before = np.arange(width - 1, len(words) * width, width, dtype=np.int32)
        return None if (seen != before).any() else (words << 6) + bit
    row = np.cumsum(per_word, dtype=np.int64)
    places = np.empty(row[-1], np.int64)
    row -= per_word
    # Each round takes the first row end that is left in each word.
    while len(ends):
        bit = take_lowest_bit(ends)
        places[row] = 64 * words + bit
        row += 1
        if (seen - np.bitwise_count(cell_ends >> bit) != row * width - 1).any():
            return None
        left = np.flatnonzero(ends != 0)
        words, seen, row = words[left], seen[left], row[left]
        cell_ends, ends = cell_ends[left], ends[left]
    return places
