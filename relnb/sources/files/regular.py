"""Prove, at memory speed, that a block of delimited text is regular enough for Polars.

Polars pads a short row, overlooks a long one under projection, and lets a stray quote swallow
rows. Here each kind of byte becomes a mask of one bit a byte, so that one machine word judges
64 bytes at a time.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.uint64]

_QUOTE, _LF, _CR = b'"\n\r'
_SLICE = 512 << 10
"""Small enough to stay in the processor's cache between the comparisons."""


@dataclass(frozen=True)
class Regular:
    """The whole rows at the start of a block. A quoted cell may run on past them."""

    size: int
    rows: int
    lines: int


def regular_rows(block: bytes, separator: int, width: int) -> Regular | None:
    """Measure the rows, if each has `width` cells and each quote opens or closes a cell."""
    wanted = [separator, _LF, *(byte for byte in (_QUOTE, _CR) if byte in block)]
    masks = dict(zip(wanted, _masks(block, wanted), strict=True))
    separators, row_ends, returns = masks[separator], masks[_LF], masks.get(_CR)
    if (quotes := masks.get(_QUOTE)) is not None:
        inside = _between(quotes)
        bounds = separators | row_ends | quotes
        if returns is not None:
            bounds |= returns
        opens_late = quotes & inside & ~_after(bounds, first=1)
        closes_early = _after(quotes & ~inside) & ~bounds
        if opens_late.any() or closes_early.any():
            return None
        outside = ~inside
        separators, row_ends = separators & outside, row_ends & outside
    if returns is not None and (_after(returns) & ~masks[_LF]).any():
        return None
    words = np.flatnonzero(row_ends != 0)
    if not len(words) or not (rows := _even_rows(separators, row_ends, words, width)):
        return None
    size = 64 * int(words[-1]) + int(row_ends[words[-1]]).bit_length()
    lines = int(np.bitwise_count(masks[_LF]).sum(dtype=np.uint32)) - block.count(_LF, size)
    return Regular(size, rows, lines)


def _masks(block: bytes, wanted: list[int]) -> Mask:
    data = np.frombuffer(block, np.uint8)
    masks = np.zeros((len(wanted), (len(data) + 63) // 64 * 8), np.uint8)
    for start in range(0, len(data), _SLICE):
        piece = data[start : start + _SLICE]
        for mask, byte in zip(masks, wanted, strict=True):
            bits = np.packbits(piece == byte, bitorder="little")
            mask[start // 8 : start // 8 + len(bits)] = bits
    return masks.view("<u8")


def _after(mask: Mask, first: int = 0) -> Mask:
    """The bytes that directly follow a marked one."""
    shifted = mask << np.uint64(1)
    shifted[1:] |= mask[:-1] >> np.uint64(63)
    shifted[0] |= np.uint64(first)
    return shifted


def _between(quotes: Mask) -> Mask:
    """The bytes from each odd quote up to the next: a running parity, in and across words."""
    inside = quotes.copy()
    for step in (1, 2, 4, 8, 16, 32):
        inside ^= inside << np.uint64(step)
    open_at_end = np.bitwise_xor.accumulate(inside.view(np.int64) >> 63).view(np.uint64)
    inside[1:] ^= open_at_end[:-1]
    return inside


def _even_rows(separators: Mask, row_ends: Mask, words: NDArray[np.intp], width: int) -> int:
    """The number of rows, where the n-th ends after n times a row's separators; otherwise 0."""
    seen = np.cumsum(np.bitwise_count(separators), dtype=np.int32)[words]
    separators, ends = separators[words], row_ends[words]
    per_word = np.bitwise_count(ends)
    row = np.cumsum(per_word, dtype=np.int64) - per_word
    # Each round takes the first row end that is left in each word.
    while len(ends):
        row += 1
        first = ends & -ends
        if (seen - np.bitwise_count(separators & -first) != row * (width - 1)).any():
            return 0
        ends ^= first
        left = np.flatnonzero(ends != 0)
        seen, separators, ends, row = seen[left], separators[left], ends[left], row[left]
    return int(per_word.sum())
