"""Rows that have to be kept for later: in memory while the budget allows, then on disk."""

import io
import math
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import IO

import numpy as np
import polars as pl

from relnb.errors import RelnbError
from relnb.verify.dictionaries import fingerprints, size_of
from relnb.verify.values import stacked

CHUNK_ROWS = 1 << 17
_LOOSE_FRAMES = 64
_MOST_SHARDS = 256


class Budget:
    """Divides memory: half for indexes, a quarter for spooled rows, the rest to work in."""

    def __init__(self, megabytes: float) -> None:
        total = int(megabytes * 2**20)
        self.for_indexes = total // 2
        self._for_spools = total // 4
        self._for_work = max(total // 8, 1)
        self._spools: weakref.WeakSet[Spool] = weakref.WeakSet()
        self._charged = 0

    def charge(self, spool: Spool, weight: int) -> None:
        self._spools.add(spool)
        self._charged += weight
        if self._charged > self._for_spools:
            self._charged = sum(each.weight for each in self._spools)
        while self._charged > self._for_spools:
            largest = max(self._spools, key=lambda each: each.weight)
            self._charged -= largest.weight
            largest.spill()

    def shards_for(self, nbytes: int) -> int:
        """Into how many parts to cut a job that needs this much memory."""
        return min(max(math.ceil(nbytes / self._for_work), 1), _MOST_SHARDS)

    def close(self) -> None:
        for spool in list(self._spools):
            spool.clear()


class Spool:
    """Frames with the same columns, which come back in order, small ones joined together."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._file: IO[bytes] | None = None
        self.clear()

    def clear(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
        self._chunks: list[pl.DataFrame | slice] = []
        self._loose: list[pl.DataFrame] = []
        self.rows = self.nbytes = self.weight = 0

    def __del__(self) -> None:
        self.clear()

    @property
    def is_large(self) -> bool:
        """Whether to work on its chunks in several threads."""
        return self.rows > 2 * CHUNK_ROWS

    def append(self, frame: pl.DataFrame) -> None:
        if frame.is_empty():
            return
        self._loose.append(frame)
        if frame.height >= CHUNK_ROWS // 8 or len(self._loose) >= _LOOSE_FRAMES:
            self._join_loose()
        nbytes = sum(map(size_of, frame.get_columns()))
        self.rows += frame.height
        self.nbytes += nbytes
        # Numbers go to disk and back almost for free, so they give way sooner than text.
        weight = nbytes if pl.String in frame.dtypes else 4 * nbytes
        self.weight += weight
        self._budget.charge(self, weight)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        self._join_loose()
        for place in range(len(self._chunks)):
            chunk = self._chunks[place]
            yield self._load(chunk) if isinstance(chunk, slice) else chunk

    def spill(self) -> None:
        self._join_loose()
        try:
            for place, chunk in enumerate(self._chunks):
                if not isinstance(chunk, slice):
                    self._chunks[place] = self._store(chunk)
        except OSError as error:
            raise RelnbError(
                f"Keys that exceed memory_mb cannot be written to {tempfile.gettempdir()}: "
                f"{error.strerror}. Make room there, set TMPDIR, or raise memory_mb."
            ) from None
        self.weight = 0

    def _join_loose(self) -> None:
        for _, alike in groupby(self._loose, lambda frame: frame.dtypes):
            first, *others = alike
            is_whole = not others and max(first.n_chunks("all"), default=1) == 1
            self._chunks.append(first if is_whole else pl.concat([first, *others], rechunk=True))
        self._loose = []

    def _store(self, frame: pl.DataFrame) -> slice:
        # The file has no name, so no row value outlives the process, even after a kill.
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        start = self._file.seek(0, io.SEEK_END)
        written = self._file.write(frame.write_ipc_stream(None).getbuffer())
        self._file.flush()
        return slice(start, start + written)

    def _load(self, extent: slice) -> pl.DataFrame:
        assert self._file
        self._file.seek(extent.start)
        return pl.read_ipc_stream(self._file.read(extent.stop - extent.start))


def sharded(
    frames: Iterable[pl.DataFrame], by: Sequence[str], count: int, budget: Budget
) -> list[Spool]:
    """Divide rows so that those with equal values in the columns `by` end up together."""
    shards = [Spool(budget) for _ in range(count)]
    for frame in frames:
        # The dictionaries go by the highest bits, which must still vary within a shard.
        numbers = (fingerprints(frame[name] for name in by) >> 24 & 0xFFFF) * count >> 16
        labelled = frame.hstack([pl.Series("shard", numbers.astype(np.uint8))])
        pieces = labelled.partition_by("shard", as_dict=True, include_key=False)
        for (number,), piece in pieces.items():
            shards[number].append(piece)
    return shards


def in_groups(
    frames: Iterable[pl.DataFrame], by: Sequence[str], nbytes: int, budget: Budget
) -> Iterator[pl.DataFrame]:
    """All rows, in frames that fit the budget and never part rows that are equal in `by`."""
    count = budget.shards_for(nbytes)
    for group in sharded(frames, by, count, budget) if count > 1 else [frames]:
        chunks = list(group)
        if isinstance(group, Spool):
            group.clear()
        if chunks:
            yield stacked(chunks)
