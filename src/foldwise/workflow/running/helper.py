"""A second process, for work that would hold Python's lock: loading scikit-learn, and boosting."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import TypeVar

from foldwise.core.catalogue import current_language
from foldwise.core.language import speaking

Result = TypeVar("Result")


class Helper:
    """With no second process, each piece of work is done when its result is asked for."""

    def start(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """Hand over work that pickles and has no side effect. What is returned gives its result."""
        return work

    def load(self, module: str) -> None:
        """Import now what later work will need."""
        self.start(partial(_load, module))


class _SecondProcess(Helper):
    """It takes the work in order. What it has not begun, or fails at, is done by whoever asks for it."""

    def __init__(self) -> None:
        settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | settings,
        )
        self._queue = ThreadPoolExecutor(1)

    def start(self, work: Callable[[], Result]) -> Callable[[], Result]:
        future = self._queue.submit(self._ask, work, current_language())
        return lambda: work() if future.cancel() or future.exception() else future.result()

    def _ask(self, work: Callable[[], Result], language: str) -> Result:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(pickle.dumps((work, language)))
        self._process.stdin.flush()
        with speaking(language):
            result: Result = pickle.load(self._process.stdout)
        return result

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()
            self._queue.shutdown(cancel_futures=True)


@contextmanager
def second_process() -> Iterator[Helper]:
    helper = _SecondProcess()
    try:
        yield helper
    finally:
        helper.close()


def _load(module: str) -> None:
    import_module(module)


def _serve() -> None:
    """Any error ends the process, as the end of its input does."""
    gc.set_threshold(100_000)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        work, language = pickle.load(sys.stdin.buffer)
        with speaking(language):
            answers.write(pickle.dumps(work()))
        answers.flush()


if __name__ == "__main__":
    _serve()
