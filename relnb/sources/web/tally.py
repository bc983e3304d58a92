"""When relnb made its own calls, for the limits that a platform does not count aloud."""

import bisect
import struct
from contextlib import suppress
from pathlib import Path

from relnb.private import create_private

_MOMENT = struct.Struct("<d")
_KEPT_SECONDS = 32 * 86400


class Tally:
    """The moments of calls. Once shared, it also holds those of earlier and parallel processes."""

    def __init__(self) -> None:
        self._moments: list[float] = []
        self._path: Path | None = None
        self._bytes_read = 0

    def share(self, path: Path, now: float) -> None:
        """Keep the moments in a file from now on. Raises `OSError` where that cannot be done."""
        if self._path is not None:
            return
        create_private(path)
        stored = path.read_bytes()
        whole = len(stored) - len(stored) % _MOMENT.size
        if whole and _MOMENT.unpack_from(stored, whole - _MOMENT.size)[0] < now - _KEPT_SECONDS:
            whole = 0
        with path.open("ab") as file:
            if whole < len(stored):
                file.truncate(whole)
            file.write(b"".join(map(_MOMENT.pack, self._moments)))
        self._path, self._moments = path, []
        self.catch_up(now)

    def add(self, now: float) -> None:
        if self._path is not None:
            with suppress(OSError):
                with self._path.open("ab") as file:
                    file.write(_MOMENT.pack(now))
                self.catch_up(now)
                return
        bisect.insort(self._moments, now)

    def catch_up(self, now: float) -> None:
        """Take in what was added to the file. A moment in the future counts as now."""
        if self._path is None:
            return
        with suppress(OSError), self._path.open("rb") as file:
            self._bytes_read = file.seek(min(self._bytes_read, self._path.stat().st_size))
            while len(record := file.read(_MOMENT.size)) == _MOMENT.size:
                self._bytes_read += _MOMENT.size
                bisect.insort(self._moments, min(now, _MOMENT.unpack(record)[0]))

    def since(self, moment: float) -> int:
        return len(self._moments) - bisect.bisect_right(self._moments, moment)

    def latest(self, nth: int) -> float:
        """The moment of the nth call from the end."""
        return self._moments[-nth]
