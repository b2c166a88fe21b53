"""A second process that takes a share of the fits.

Python runs one thread at a time, and a fit to a small table is mostly Python, so threads gain it little.
The helper is never needed: whatever it does not finish cleanly, the caller does itself.
"""

import io
import multiprocessing
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

# Larger work is better on threads, which share its rows, since most of its time is spent outside Python.
MOST_BYTES = 20_000_000


class Declined(Exception):
    """The work must be done by the caller, where any error or warning reaches the user."""


class _Parcel(io.BytesIO):
    def write(self, content: Any) -> int:
        if self.tell() + memoryview(content).nbytes > MOST_BYTES:
            raise Declined
        return super().write(content)


def packed(work: Callable[[Any], Any]) -> bytes | None:
    """The work as the helper takes it, unless it is too large."""
    with suppress(Declined), _Parcel() as parcel:
        pickle.dump(work, parcel, pickle.HIGHEST_PROTOCOL)
        return parcel.getvalue()
    return None


class Helper:
    """prepare: runs first in the new process. One thread at a time may wait for it or give it work."""

    def __init__(self, prepare: Callable[[], None]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(other_end, prepare), daemon=True)
        with other_end:
            self._process.start()
        self._work = b""

    def wait_until_ready(self) -> None:
        with suppress(EOFError, OSError):
            self._pipe.recv_bytes()

    def run(self, work: bytes, item: Any) -> Any:
        """`work(item)` for `packed` work, which is sent only once for a run of items."""
        try:
            self._pipe.send((None if work is self._work else work, item))
            self._work, answer = work, self._pipe.recv_bytes()
        except (EOFError, OSError) as error:
            raise Declined from error
        if not answer:
            raise Declined
        return pickle.loads(answer)

    def stop(self) -> None:
        self._process.kill()


def _serve(pipe: Connection, prepare: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(Exception):
        prepare()
        pipe.send_bytes(b"ready")
        while True:
            new_work, item = pipe.recv()
            if new_work:
                work = pickle.loads(new_work)
            pipe.send_bytes(_answer(work, item))


def _answer(work: Callable[[Any], Any], item: Any) -> bytes:
    """The pickled result, or nothing where the work raised or warned."""
    with suppress(Exception), warnings.catch_warnings(record=True) as caught:
        result = work(item)
        return b"" if caught else pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
    return b""


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(0)
