"""Running kernels side by side."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Condition
from typing import Any, Self, TypeAlias, TypeVar

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

Item = TypeVar("Item")
Work: TypeAlias = Callable[[int, Item], Iterable[Item] | None]

LEAST_CELLS = 100_000
"""With less work than this, a second thread costs more than it saves."""


class Threads:
    """The calling thread and some others, which last until the `with` block ends.

    No thread outlives a call, so a process may fork at any time between calls.
    """

    def __init__(self, n_jobs: int | None, cells: int) -> None:
        # joblib lowers this count in its workers, so that nested work does not crowd the cores.
        cores = numba.config.NUMBA_NUM_THREADS
        wanted = cores if n_jobs is None else n_jobs if n_jobs > 0 else cores + 1 + n_jobs
        self.count = int(max(1, min(wanted, cells // LEAST_CELLS)))
        self._pool = ThreadPoolExecutor(self.count - 1) if self.count > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self._pool.shutdown()

    def each(self, work: Callable[[int], object], count: int) -> None:
        """Call `work(thread)` on the first `count` threads, and wait for all."""
        others = [self._pool.submit(work, at) for at in range(1, count)] if self._pool else []
        work(0)
        for other in others:
            other.result()

    def share_out(self, items: Iterable[Item], work: Work[Item]) -> None:
        """Call `work(thread, item)` for each item, and for any more that it gives back."""
        waiting = deque(items)
        while waiting and not self._pool:
            waiting.extend(work(0, waiting.popleft()) or ())
        if waiting:
            self._share(waiting, work)

    def _share(self, waiting: deque[Item], work: Work[Item]) -> None:
        changed, unfinished, failed = Condition(), len(waiting), False

        def drain(thread: int) -> None:
            nonlocal unfinished, failed
            try:
                while True:
                    with changed:
                        while unfinished and not waiting and not failed:
                            changed.wait()
                        if failed or not unfinished:
                            return
                        item = waiting.popleft()
                    more = list(work(thread, item) or ())
                    with changed:
                        waiting.extend(more)
                        unfinished += len(more) - 1
                        changed.notify_all()
            except BaseException:
                with changed:
                    failed = True
                    changed.notify_all()
                raise

        self.each(drain, self.count)


def private_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """In cache lines of their own, which no other thread's writes will disturb."""
    line, size = 128, count * np.dtype(dtype).itemsize
    space = np.zeros(size + 2 * line, np.uint8)
    start = -space.__array_interface__["data"][0] % line
    return space[start : start + size].view(dtype)
