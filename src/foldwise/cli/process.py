"""What the command may do to its process, and a library may not: tune it, add a helper, and end at once."""

import gc
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from foldwise.core.helper import Helper
from foldwise.core.messages import Message

INTERRUPTED = 130
# After Ctrl-C, the command has this long to clean up and return by itself.
GRACE_SECONDS = 0.4
# At Python's default of 700, the imports alone set off hundreds of collections.
OBJECTS_BETWEEN_COLLECTIONS = 100_000
# The helper takes about half of this before it has any rows.
LEAST_MEMORY_FOR_HELPER = 500_000_000
_CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[2K\x1b[?25h"
_IS_OWN, _ENDING = threading.Event(), threading.Lock()


def stopped() -> int:
    print(Message("cli-stopped", "Stopped. No output file was left half written."), file=sys.stderr)
    return INTERRUPTED


@contextmanager
def own_process() -> Iterator[None]:
    """Python acts on Ctrl-C only between its own instructions, and a compiled solver can run for long.

    So a thread also hears of the signal, and ends the process if the command has not. Output files are
    written in a way that even a kill leaves whole.
    """
    _IS_OWN.set()
    # The folds run on threads instead, and those that BLAS starts would only spin beside the imports.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    heard, told = socket.socketpair()
    told.setblocking(False)
    signal.set_wakeup_fd(told.detach())
    threading.Thread(target=_end_after_ctrl_c, args=[heard], daemon=True).start()
    try:
        yield
    except KeyboardInterrupt:
        _end()  # An ordinary exit would wait for every solver's thread.
    gc.freeze()  # This spares the exit its last search for garbage.


def start_helper(jobs: int, memory_bytes: int) -> Helper | None:
    """It loads the learners while this process does, on a core that would be idle."""
    if not _IS_OWN.is_set() or jobs < 2 or memory_bytes < LEAST_MEMORY_FOR_HELPER:
        return None
    # A new Python would otherwise run a user's random.py, in the current folder, in place of its own.
    os.environ["PYTHONSAFEPATH"] = "1"
    # It inherits this, so that Ctrl-C draws no traceback from it as it starts.
    on_ctrl_c = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return Helper(prepare_helper)
    except OSError:
        return None
    finally:
        signal.signal(signal.SIGINT, on_ctrl_c)


def prepare_helper() -> None:
    _IS_OWN.set()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    with loading_the_learners():
        from foldwise.study.warm_up import warm_up

        warm_up()


@contextmanager
def loading_the_learners() -> Iterator[None]:
    """Around their imports, which make many objects and no garbage, so that no collection need visit them."""
    if not _IS_OWN.is_set():
        yield
        return
    gc.disable()
    yield
    _load_lightgbm_alone()
    gc.freeze()
    gc.enable()


def _load_lightgbm_alone() -> None:
    """LightGBM would spend a second on loading scikit-learn and pandas, which it does not need here."""
    absent = [name for name in ("sklearn", "pandas") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    with suppress(ImportError, OSError):  # The search tries again, and says what to install.
        import lightgbm  # noqa: F401
    for name in absent:
        del sys.modules[name]


def _end_after_ctrl_c(signals: socket.socket) -> None:
    while signal.SIGINT not in signals.recv(64):
        pass
    time.sleep(GRACE_SECONDS)
    _end()


def _end() -> None:
    with _ENDING, suppress(OSError):
        sys.stderr = sys.__stderr__  # The progress bar puts a stream of its own there.
        if os.isatty(2):
            print(_CLEAR_LINE_AND_SHOW_CURSOR, end="", file=sys.stderr)
        try:
            stopped()
        finally:
            os._exit(INTERRUPTED)
