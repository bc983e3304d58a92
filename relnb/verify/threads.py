"""Spread work on large arrays over the processor's cores. NumPy and Polars let go of the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

WORKERS = min(os.cpu_count() or 1, 4)

# Once it has freed this much in one piece, glibc reuses the memory of one array for the next,
# instead of handing it back to the system and faulting it in again. No page of it is touched.
bytes(31 << 20)


def in_threads[T, R](
    work: Callable[[T], R], items: Iterable[T], *, worthwhile: bool
) -> Iterator[R]:
    """As `map`, but a few items ahead. Only the calling thread takes from `items`."""
    if not worthwhile:
        yield from map(work, items)
        return
    waiting: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(WORKERS, "relnb-work")
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * WORKERS:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        # The garbage collector may close this on one of the workers, which cannot wait for itself.
        pool.shutdown(wait=False, cancel_futures=True)
