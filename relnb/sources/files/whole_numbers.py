"""Take columns of plain whole numbers straight from a regular block, never making text of them.

Only digits that a number would be written back as qualify, so nothing is lost: one `007`, `+7` or
`7.0` leaves the whole block to be read as text.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from relnb.sources.files.regular import Mask, Places, Regular, take_lowest_bit

Lengths = NDArray[np.uint8]

_MAX_DIGITS = 18
_SURE_BITS = 57
"""A word fetched at a byte of the mask has at least this many bits from any bit of that byte."""
_ZERO, _CR = b"0\r"


def whole_numbers(block: bytes, regular: Regular, places: Mapping[str, int]) -> pl.DataFrame | None:
    """The columns at these places, if each of their cells is empty or a plain whole number."""
    if len(block) < 8:
        return None
    names = {place: name for name, place in places.items()}
    columns = {}
    cells = zip(range(max(names) + 1), _cells(regular), strict=False)
    for place, (origins, offsets, lengths) in cells:
        if place not in names:
            continue
        starts = origins if offsets is None else origins + offsets
        if starts[0] + lengths[0] == regular.row_ends[0]:
            lengths = lengths - (np.frombuffer(block, np.uint8)[regular.row_ends - 1] == _CR)
        if (column := _numbers(block, starts, lengths)) is None:
            return None
        columns[names[place]] = column
    if len(columns) < len(places):
        return None
    return pl.DataFrame({name: columns[name] for name in places})


def _cells(regular: Regular) -> Iterator[tuple[Places, Lengths | None, Lengths]]:
    """Column by column: a place, how far past it the cell starts, and its length.

    It ends at a cell that is too long to step over.
    """
    origins = np.concatenate([[0], regular.row_ends[:-1] + 1])
    marks = regular.cell_ends.view(np.uint8).data
    while True:
        ahead, offsets = _words_at(marks, origins >> 3), None
        ahead >>= (origins & 7).view(np.uint64)
        while (ends := take_lowest_bit(ahead)).max() < _SURE_BITS:
            yield origins, offsets, ends if offsets is None else ends - offsets
            offsets = ends + np.uint8(1)
        if offsets is None:
            return
        origins = origins + offsets


def _words_at(data: bytes | memoryview, offsets: Places) -> Mask:
    """The eight bytes at each of these rising offsets, with zeros past the end."""
    last = len(data) - 8
    # As raw bytes, which unlike numbers are quick to fetch from any address.
    every: NDArray[np.void] = np.ndarray(last + 1, "V8", data, strides=1)
    if offsets[-1] <= last:
        return every[offsets].view("<u8")
    words: Mask = every[np.minimum(offsets, last)].view("<u8")
    late = offsets.searchsorted(last)
    words[late:] >>= (8 * (offsets[late:] - last)).view(np.uint64)
    return words


def _numbers(block: bytes, starts: Places, lengths: Lengths) -> pl.Series | None:
    shortest, longest = int(lengths.min()), int(lengths.max())
    if longest > _MAX_DIGITS:
        return None
    words = _words_at(block, starts)
    first = words.astype(np.uint8)
    if longest > 1 and first.min() <= _ZERO and ((first == _ZERO) & (lengths > 1)).any():
        return None
    digits = np.minimum(lengths, 8) if longest > 8 else lengths
    values = _eight_digits(words, digits, shortest, longest)
    for taken in range(8, longest, 8):
        digits = np.clip(lengths, taken, taken + 8) - taken
        more = _eight_digits(_words_at(block, starts + taken), digits, 0, longest - taken)
        if values is None or more is None:
            return None
        values = values * (10 ** np.arange(9))[digits] + more
    if values is None:
        return None
    column = pl.Series(values)
    return column if shortest else column.scatter(np.flatnonzero(lengths == 0), None)


def _eight_digits(words: Mask, digits: Lengths, fewest: int, most: int) -> Places | None:
    """The number in the first bytes of each word, which is used up, unless one is no digit."""
    size = next((size for size in (1, 2, 4) if size >= most), 8)
    lanes = words.astype(f"<u{size}", copy=False)
    lanes.view(np.uint8)[...] ^= _ZERO
    lanes <<= 8 * (size - min(most, 8)) if fewest == most else 8 * (size - digits)
    if lanes.view(np.uint8).max() > 9:
        return None
    # Neighbours merge into numbers of two digits, then four, then eight.
    for merged in (1, 2, 4)[: size.bit_length() - 1]:
        pairs = lanes.view(f"<u{2 * merged}")
        pairs *= (10**merged << 8 * merged) + 1
        pairs >>= 8 * merged
    return lanes.view(np.int64) if size == 8 else lanes.astype(np.int64)
