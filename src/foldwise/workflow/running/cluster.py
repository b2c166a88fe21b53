"""Run tasks on dask.distributed, which also retries those of a worker that dies."""

import pickle
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from foldwise.core.catalogue import current_language
from foldwise.core.errors import FoldwiseError
from foldwise.core.language import speaking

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
            "--scheduler needs Dask, which is not installed. "
            "Install foldwise with its dask extra: pip install '.[dask]'"
        ) from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FoldwiseError(
            f"No Dask scheduler answers at {scheduler!r} ({error}). "
            "Start one with `dask scheduler`, or check the address."
        ) from None
    try:
        yield client
    finally:
        client.close()


def count_threads(client: Any) -> int:
    """Of all the workers together, once there is one."""
    with _cluster_errors():
        if client.status != "running":
            raise OSError(f"the client is {client.status}")
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise FoldwiseError(
                "The Dask scheduler has no worker. Start one with `dask worker ADDRESS`."
            ) from None
        return max(int(sum(client.nthreads().values())), 1)


def submitter(client: Any, work: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """From a task to its future. Both travel as bytes, which Dask does not search for tasks of its own."""
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(work)
    except (pickle.PicklingError, TypeError) as error:
        raise FoldwiseError(
            f"An estimator cannot be sent to the workers ({error}). "
            "Make it picklable, or leave out --scheduler."
        ) from error

    def submit(task: Any) -> Any:
        with _cluster_errors():
            key = f"foldwise-{uuid4().hex}"
            return client.submit(_call, pickled, pickle.dumps(task), current_language(), key=key)

    return submit


def result(client: Any, future: Any) -> Any:
    """Wait for as long as some worker is left. The task's warnings are raised again here."""
    with _cluster_errors():
        while True:
            try:
                value, caught = pickle.loads(future.result(timeout=WORKER_SECONDS))
                break
            except TimeoutError:
                if future.status == "error":
                    raise
                count_threads(client)
    for category, message in caught:
        warnings.warn(message, category, stacklevel=2)
    return value


def _call(work: bytes, task: bytes, language: str) -> bytes:
    import cloudpickle

    # A warning is the only way in which an estimator says that it did not converge.
    with warnings.catch_warnings(record=True) as caught, speaking(language):
        warnings.simplefilter("always", UserWarning)
        value = pickle.loads(work)(pickle.loads(task))
    return bytes(cloudpickle.dumps((value, {(each.category, str(each.message)) for each in caught})))


@contextmanager
def _cluster_errors() -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except (KilledWorker, CancelledError, OSError, ImportError) as error:
        raise FoldwiseError(
            f"The cluster could not finish a task ({error!r}). The scheduler must be running, "
            "and every worker needs foldwise, enough memory, and the table at the same path."
        ) from error
