"""Run independent pieces of work on threads, without oversubscribing BLAS."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Hears how many pieces of some work are done, and of how many. Work within a piece is not counted.
COUNTER: ContextVar[Callable[[int, int], None] | None] = ContextVar("counter", default=None)


@cache
def _controller() -> Any:
    # The controller sees only libraries that are already loaded, and scipy brings a BLAS of its own.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limit


def in_callers_context(work: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """`work`, for any thread to run under this thread's context variables and scikit-learn settings."""
    context = copy_context()
    # Importing scikit-learn is slow, and nobody can have configured it before it is loaded.
    sklearn = sys.modules.get("sklearn")
    config = sklearn.get_config() if sklearn else {}

    def run(item: Item) -> Result:
        with sklearn.config_context(**config) if sklearn else nullcontext():
            return context.copy().run(work, item)

    return run


def map_threads(work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> list[Result]:
    """`work(item)` for each item, in order."""
    items = list(items)
    if jobs <= 1:
        return counted(lambda: map(work, items), len(items))
    with one_blas_thread(), ThreadPoolExecutor(jobs) as pool:
        return counted(lambda: pool.map(in_callers_context(work), items), len(items))


def counted(start: Callable[[], Iterable[Result]], total: int) -> list[Result]:
    """The results of the work that `start` begins, each announced to the `COUNTER` as it arrives."""
    if (counter := COUNTER.get()) is None:
        return list(start())

    def announced() -> list[Result]:
        results: list[Result] = []
        counter(0, total)
        for result in start():
            results.append(result)
            counter(len(results), total)
        return results

    return uncounted(announced)


def uncounted(work: Callable[[], Result]) -> Result:
    token = COUNTER.set(None)
    try:
        return work()
    finally:
        COUNTER.reset(token)


class WarningRecorder:
    """`warnings.catch_warnings` swaps the state of the whole process, so threads share one such swap."""

    def __init__(self) -> None:
        self._lock, self._swap = threading.Lock(), ExitStack()
        self._caught: dict[int, list[set[str]]] = {}

    @contextmanager
    def __call__(self) -> Iterator[set[str]]:
        """The names of the kinds of warning that this thread raises meanwhile. None of them is shown."""
        thread, caught = threading.get_ident(), set[str]()
        with self._lock:
            if not self._caught:
                self._start()
            # An estimator may itself run a study, and so record within a recording.
            self._caught.setdefault(thread, []).append(caught)
        try:
            yield caught
        finally:
            with self._lock:
                self._caught[thread].pop()
                if not self._caught[thread]:
                    del self._caught[thread]
                if not self._caught:
                    self._swap.close()

    def _start(self) -> None:
        self._swap.enter_context(warnings.catch_warnings())
        show = warnings.showwarning

        def record(message: Warning | str, category: type[Warning], *where: Any) -> None:
            if recordings := self._caught.get(threading.get_ident()):
                recordings[-1].add(category.__name__)
            else:
                show(message, category, *where)

        warnings.simplefilter("always")
        warnings.showwarning = record  # type: ignore[assignment]


recorded_warnings = WarningRecorder()
