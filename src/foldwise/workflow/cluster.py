"""Run tasks on dask.distributed, which also retries those of a worker that dies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from foldwise.core.errors import FoldwiseError

CONNECT_SECONDS = 5
WORKER_SECONDS = 20


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client for an address, the user's own client left open, or None."""
    if not isinstance(scheduler, str):
        if scheduler is not None and not hasattr(scheduler, "wait_for_workers"):
            raise FoldwiseError(
                f"scheduler cannot be {scheduler!r}. Give an address or a dask.distributed Client."
            )
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError:
        raise FoldwiseError(
            "--scheduler needs Dask, which is not installed. Install foldwise with its dask extra: pip install '.[dask]'"
        ) from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FoldwiseError(
            f"No Dask scheduler answers at {scheduler!r} ({error}). Start one with `dask scheduler`, or check the address."
        ) from None
    try:
        yield client
    finally:
        client.close()


def results(client: Any, work: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
    """In the tasks' order."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    _await_worker(client)
    run = uuid4().hex
    futures = client.map(
        _call, [_Sealed(work, task) for task in tasks], key=[f"foldwise-{run}-{n}" for n in range(len(tasks))]
    )
    try:
        for future in futures:
            while True:
                try:
                    yield future.result(timeout=WORKER_SECONDS)
                    break
                except TimeoutError:
                    if future.done():
                        raise
                    _await_worker(client)
            future.release()
    except (KilledWorker, CancelledError, OSError, ImportError) as error:
        raise FoldwiseError(
            f"The cluster could not finish a task ({error!r}). Every worker needs foldwise, enough memory, "
            "and the table at the same path."
        ) from error


class _Sealed:
    """Keeps Dask from searching a task's tuples and dataclasses for tasks of its own."""

    def __init__(self, work: Callable[[Any], Any], task: Any) -> None:
        self.work, self.task = work, task


def _call(sealed: _Sealed) -> Any:
    return sealed.work(sealed.task)


def _await_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise FoldwiseError(
            "The Dask scheduler has no worker. Start one with `dask worker ADDRESS`."
        ) from None
