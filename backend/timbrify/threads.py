"""Slow things made on several threads, and each made only once."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, wraps
from threading import Lock
from typing import Any, TypeVar, cast

MAX_THREADS = 8

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""The built-in `map`, or a pool's."""
F = TypeVar("F", bound=Callable[..., Any])


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def thread_pool(threads: int | None) -> Iterator[ThreadPoolExecutor]:
    """By default a thread for each core. An error or a cancellation drops the work that has not begun."""
    pool = ThreadPoolExecutor(threads or min(usable_cores(), MAX_THREADS))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def kept(count: int) -> Callable[[F], F]:
    """`lru_cache`, except that a thread waits for a result that another is already making."""

    def decorate(make: F) -> F:
        cached, turns, listing = lru_cache(count)(make), lru_cache(count)(lambda *_: Lock()), Lock()

        @wraps(make)
        def get(*arguments: Any) -> Any:
            with listing:
                turn = turns(*arguments)
            with turn:
                return cached(*arguments)

        return cast(F, get)

    return decorate
