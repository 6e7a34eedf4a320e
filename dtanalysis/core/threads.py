"""Threads: a pipeline's stages side by side, and none for the products of small matrices."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack
from threading import Lock
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The same items. A thread makes the next while this one is used.

    >>> list(read_ahead(range(3)))
    [0, 1, 2]
    """
    boxed = ([each] for each in items)
    found = next(boxed, None)
    with ThreadPoolExecutor(1) as pool:
        while found:
            coming = pool.submit(next, boxed, None)
            yield from found
            found = coming.result()


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread. On a busy machine its threads spin, and small products crawl.

    The limit is the whole process's, so the first to enter sets it and the last to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._users:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


serial_blas = _SerialBlas()
