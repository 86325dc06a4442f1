"""Threads that still work well when another job is on the same CPUs.

OpenBLAS's threads wait for each other by spinning. When one of them loses its CPU, every small
product or decomposition costs a time slice, and the job several times its usual time. So BLAS gets
one thread, and large work is cut into parts for threads of our own, which sleep when they wait.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Result = TypeVar("Result")

# torch's threads spin too, by default for so long that two jobs slow each other 30-fold. This many
# turns still span most gaps between operations. OpenMP reads it once, when torch is first imported.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def visible_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count() -> int:
    """``OMP_NUM_THREADS``, which the command sets to the job's share, or else every CPU."""
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(stated), 1) if stated.isdigit() else visible_cpus()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a block or, as ``@one_blas_thread()``, a function. The caller's setting is restored."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache  # finding them takes milliseconds
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # loads NumPy's BLAS, and its own

    return ThreadpoolController()


def in_threads(work: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """The results in the order of ``parts``. ``work`` should spend its time outside Python."""
    if thread_count() == 1:
        return list(map(work, parts))
    with one_blas_thread(), ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(work, parts))
