"""Take columns of plain whole numbers straight from a regular block, never making text of them.

Only digits that a number would be written back as qualify, so nothing is lost: one `007`, `+7` or
`7.0` leaves the whole block to be read as text.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from relnb.sources.files.regular import Mask, Places, Regular, take_lowest_bit

_MAX_DIGITS = 18
_EACH_BYTE = 0x0101010101010101


def whole_numbers(block: bytes, regular: Regular, places: Mapping[str, int]) -> pl.DataFrame | None:
    """The columns at these places, if each of their cells is empty or a plain whole number."""
    if len(block) < 8:
        return None
    names = {place: name for name, place in places.items()}
    columns = {}
    for place, (starts, ends) in zip(range(max(names) + 1), _cells(regular), strict=False):
        if place not in names:
            continue
        if ends[0] == regular.row_ends[0]:
            ends = ends - (np.frombuffer(block, np.uint8)[ends - 1] == ord("\r"))
        if (column := _numbers(block, starts, ends - starts)) is None:
            return None
        columns[names[place]] = column
    if len(columns) < len(places):
        return None
    return pl.DataFrame({name: columns[name] for name in places})


def _cells(regular: Regular) -> Iterator[tuple[Places, Places]]:
    """Where the cells start and end, column by column, until one is too long to step over."""
    starts = np.concatenate([[0], regular.row_ends[:-1] + 1])
    marks = regular.cell_ends.view(np.uint8).data
    while (ahead := _words_at(marks, starts >> 3) >> (starts & 7).view(np.uint64)).all():
        origins = starts
        while ahead.all():
            ends = origins + take_lowest_bit(ahead)
            yield starts, ends
            starts = ends + 1


def _words_at(data: bytes | memoryview, offsets: Places) -> Mask:
    """The eight bytes at each of these rising offsets, with zeros past the end."""
    last = len(data) - 8
    # As raw bytes, which unlike numbers are quick to fetch from any address.
    every: NDArray[np.void] = np.ndarray(last + 1, "V8", data, strides=1)
    if offsets[-1] <= last:
        return every[offsets].view("<u8")
    within = np.minimum(offsets, last)
    words: Mask = every[within].view("<u8")
    return words >> (8 * (offsets - within)).view(np.uint64)


def _numbers(block: bytes, starts: Places, lengths: Places) -> pl.Series | None:
    longest = int(lengths.max())
    if longest > _MAX_DIGITS:
        return None
    words = _words_at(block, starts)
    if ((words.astype(np.uint8) == ord("0")) & (lengths > 1)).any():
        return None
    values = _eight_digits(words, np.minimum(lengths, 8) if longest > 8 else lengths)
    for taken in range(8, longest, 8):
        digits = np.clip(lengths - taken, 0, 8)
        more = _eight_digits(_words_at(block, starts + taken), digits)
        if values is None or more is None:
            return None
        values = values * (10 ** np.arange(9))[digits] + more
    if values is None:
        return None
    column = pl.Series(values)
    return column if lengths.all() else column.scatter(np.flatnonzero(lengths == 0), None)


def _eight_digits(words: Mask, digits: Places) -> Places | None:
    """The number in the first bytes of each word, which is used up, unless one is no digit."""
    words ^= np.uint64(ord("0") * _EACH_BYTE)
    words <<= (64 - 8 * digits).view(np.uint64)
    over_nine = (words + np.uint64(0x76 * _EACH_BYTE)) | words
    if int(np.bitwise_or.reduce(over_nine)) & 0x80 * _EACH_BYTE:
        return None
    # Neighbours merge into numbers of two digits, then four, then eight.
    for merged in (1, 2, 4):
        lanes = words.view(f"<u{2 * merged}")
        lanes *= (10**merged << 8 * merged) + 1
        lanes >>= 8 * merged
    return words.view(np.int64)
