"""A second process, for work that threads cannot share because it holds Python's lock."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TypeVar

from foldwise.core.catalogue import current_language
from foldwise.core.language import speaking
from foldwise.core.memory import collect_seldom

Result = TypeVar("Result")
# Work takes no argument, pickles, and has no side effect, so it does not matter where or how often it runs.
Work = Callable[[], Result]


class Helper:
    """No help at all: work is done here, when its result is asked for."""

    def start(self, work: Work[Result]) -> Work[Result]:
        """Hand over the work. What is returned waits for its result."""
        return work

    def share(self, works: Sequence[Work[Result]]) -> Iterator[Result]:
        """Each one's result in turn."""
        return (work() for work in works)

    def load(self, module: str) -> None:
        """Import now what later work will need."""
        self.start(partial(_load, module))

    def close(self) -> None: ...


class SecondProcess(Helper):
    """It starts with its first piece of work. Work that fails there is done again here, where it can raise.

    The standard library's process pools cannot take back work that waits, or be ended in the middle of any.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._queue = ThreadPoolExecutor(1)

    def start(self, work: Work[Result]) -> Work[Result]:
        future = self._submit(work)
        return lambda: work() if future.exception() else future.result()

    def share(self, works: Sequence[Work[Result]]) -> Iterator[Result]:
        """The other process works from the last one backwards, and this one never waits for it."""
        futures = [self._submit(work) for work in reversed(works)]
        for work, future in zip(works, reversed(futures), strict=True):
            is_ready = not future.cancel() and future.done() and not future.exception()
            yield future.result() if is_ready else work()

    def close(self) -> None:
        self._queue.shutdown(wait=False, cancel_futures=True)
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
                self._queue.shutdown()

    def _submit(self, work: Work[Result]) -> Future[Result]:
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        )
        return self._queue.submit(_ask, self._process, work, current_language())


def _ask(process: "subprocess.Popen[bytes]", work: Work[Result], language: str) -> Result:
    assert process.stdin and process.stdout
    process.stdin.write(pickle.dumps((work, language)))
    process.stdin.flush()
    result: Result = pickle.load(process.stdout)
    return result


def _load(module: str) -> None:
    import_module(module)


def _serve() -> None:
    """Any error ends the process, as the end of its input does."""
    collect_seldom()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        work, language = pickle.load(sys.stdin.buffer)
        with speaking(language):
            answers.write(pickle.dumps(work()))
        answers.flush()
