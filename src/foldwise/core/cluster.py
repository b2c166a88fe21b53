"""Run tasks on dask.distributed, which also retries those of a worker that dies."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any
from uuid import uuid4

from foldwise.core.catalogue import current_language
from foldwise.core.errors import user_error
from foldwise.core.language import speaking
from foldwise.core.version import __version__

CONNECT_SECONDS = 5
WORKER_SECONDS = 20
# How often a wait for a result stops to see whether any worker is left.
CHECK_SECONDS = 0.5


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client for an address, the user's own client left open, or None."""
    if not isinstance(scheduler, str):
        if scheduler is not None and not hasattr(scheduler, "wait_for_workers"):
            raise user_error(
                "bad-scheduler",
                "scheduler cannot be {given}. Give an address or a dask.distributed Client.",
                given=repr(scheduler),
            )
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError:
        raise user_error(
            "dask-not-installed",
            "--scheduler needs Dask, which is not installed. Run: pip install 'foldwise[dask]'",
        ) from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise user_error(
            "no-scheduler",
            "No Dask scheduler answers at {address!r} ({cause}). "
            "Start one with `dask scheduler`, or check the address.",
            address=scheduler,
            cause=str(error),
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
            raise user_error(
                "no-worker", "The Dask scheduler has no worker. Start one with `dask worker ADDRESS`."
            ) from None
        return max(int(sum(client.nthreads().values())), 1)


def submitter(client: Any, work: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """From a task to its future. Both travel as bytes, which Dask does not search for tasks of its own."""
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(work)
    except (pickle.PicklingError, TypeError) as error:
        raise user_error(
            "cannot-send-estimator",
            "An estimator cannot be sent to the workers ({cause}). "
            "Make it picklable, or leave out --scheduler.",
            cause=str(error),
        ) from error
    call = pickle.dumps(partial(_call, pickled, current_language()))

    # Dask compares only its own packages' versions. A local function travels whole, so any worker can run it.
    def call_or_version(call: bytes, task: bytes) -> Any:
        theirs = import_module("foldwise").__version__
        return pickle.loads(call)(task) if theirs == __version__ else theirs

    def submit(task: Any) -> Any:
        with _cluster_errors():
            return client.submit(call_or_version, call, pickle.dumps(task), key=f"foldwise-{uuid4().hex}")

    return submit


def result(client: Any, future: Any) -> Any:
    """Wait for as long as some worker is left."""
    with _cluster_errors():
        while True:
            try:
                answer = future.result(timeout=CHECK_SECONDS)
                break
            except TimeoutError:
                if future.status == "error":
                    raise
                count_threads(client)
    if isinstance(answer, str):
        raise user_error(
            "worker-version",
            "A Dask worker has foldwise {theirs}, and this machine has {ours}. "
            "Install the same version on every machine, and restart the workers.",
            theirs=answer,
            ours=__version__,
        )
    return pickle.loads(answer)


def _call(work: bytes, language: str, task: bytes) -> bytes:
    import cloudpickle

    with speaking(language):
        return bytes(cloudpickle.dumps(pickle.loads(work)(pickle.loads(task))))


@contextmanager
def _cluster_errors() -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except (KilledWorker, CancelledError, OSError, ImportError) as error:
        raise user_error(
            "cluster-failed",
            "The cluster could not finish a task ({cause}). The scheduler must be running, "
            "and every worker needs foldwise, enough memory, and the table at the same path.",
            cause=repr(error),
        ) from error
