"""Run independent pieces of work on threads, without oversubscribing BLAS."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _controller() -> Any:
    # The controller sees only libraries that are already loaded, and scipy brings a BLAS of its own.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit


def map_threads(work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> list[Result]:
    """`work(item)` for each item, in order."""
    if jobs <= 1:
        return [work(item) for item in items]
    with one_blas_thread(), ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(work, items))
