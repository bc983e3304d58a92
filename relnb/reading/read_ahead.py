"""Read the next pages in other threads while the verifier works on this one."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from queue import Empty, Queue

from relnb.model.page import Page

_PAGES_AHEAD = 2


class _Stream:
    """Carries one table's pages, or its error, from a worker to the reader."""

    def __init__(self) -> None:
        self._queue: Queue[Page | BaseException | None] = Queue(_PAGES_AHEAD)
        self._abandoned = threading.Event()

    def fill(self, pages: Iterable[Page]) -> None:
        ending: BaseException | None = None
        try:
            for page in () if self._abandoned.is_set() else pages:
                self._queue.put(page)
                if self._abandoned.is_set():
                    return
        except BaseException as error:
            ending = error
        self._queue.put(ending)

    def abandon(self) -> None:
        self._abandoned.set()
        with suppress(Empty):
            while True:
                self._queue.get_nowait()

    def __iter__(self) -> Iterator[Page]:
        while (item := self._queue.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item


def read_ahead[T](
    tasks: Iterable[T], pages: Callable[[T], Iterable[Page]], threads: int
) -> Generator[tuple[T, Iterable[Page]]]:
    """Yield each task with its pages, in order. Close the generator to end the workers."""
    upcoming = iter(tasks)
    started: deque[tuple[T, _Stream]] = deque()
    with ThreadPoolExecutor(threads, thread_name_prefix="relnb-read") as pool:
        try:
            while True:
                for task in islice(upcoming, threads + 1 - len(started)):
                    started.append((task, _Stream()))
                    pool.submit(started[-1][1].fill, pages(task))
                if not started:
                    return
                yield started[0]
                started.popleft()[1].abandon()
        finally:
            for _, stream in started:
                stream.abandon()
