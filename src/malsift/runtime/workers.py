"""Worker threads. Kernels and library fits release the GIL, so threads share one copy of the data."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from malsift.runtime.errors import MalsiftError

T = TypeVar("T")
R = TypeVar("R")


def worker_count(n_jobs: int | None) -> int:
    """None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs == 0:
        raise MalsiftError("the number of jobs cannot be 0; give 1 or more, or -1 for every core")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores + 1 + (n_jobs or -1))


def parallel_map(function: Callable[[T], R], items: Iterable[T], n_jobs: int | None) -> Iterator[R]:
    """Results in the order of `items`. Leaving early, by Ctrl-C too, drops the work not yet started."""
    items = list(items)
    workers = min(worker_count(n_jobs), len(items))
    if workers <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
