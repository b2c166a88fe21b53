"""Progress on standard error: a bar on a terminal, and elsewhere a plain line now and then."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from datetime import timedelta
from math import ceil
from time import monotonic
from typing import Any

from numba.core import event
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from foldwise.cli.output import console, notice, say
from foldwise.core.messages import Message
from foldwise.core.runner import Progress
from foldwise.core.threads import COUNTER
from foldwise.report.words import printable

SECONDS_BETWEEN_BARS, SECONDS_BETWEEN_LINES = 0.25, 10.0
# Work that has run for less than this says too little about its pace.
FEWEST_SECONDS_FOR_PACE = 1.0
BAR_WIDTH = 12


@dataclass(frozen=True)
class _Work:
    """Something that began at the time `began`, and of which `share` was done at the time `heard`."""

    doing: str
    share: float
    began: float
    heard: float

    @classmethod
    def after(cls, earlier: "_Work | None", doing: str, share: float) -> "_Work":
        now = monotonic()
        return cls(doing, share, earlier.began if earlier and share else now, now)

    def seconds_left(self) -> float:
        """At the pace so far; 0 where that is not known, or the time has already passed."""
        if (taken := self.heard - self.began) < FEWEST_SECONDS_FOR_PACE:
            return 0.0
        return max(self.began + taken / self.share - monotonic(), 0.0)


class Tracker(Progress):
    """The stage that the run is in and, within it, any pass over the rows or batch of fits."""

    def __init__(self) -> None:
        self._began = monotonic()
        self._stage = _Work.after(None, Message("progress-starting", "Starting"), 0.0)
        self._within: _Work | None = None

    def step(self, doing: str, share_done: float = 0.0) -> None:
        self._stage, self._within = _Work.after(self._stage, doing, share_done), None

    def rows(self, pass_number: int, done: int, total: int) -> None:
        doing = Message(
            "progress-pass",
            "pass {number}, {done:,} of {total:,} rows",
            number=pass_number,
            done=done,
            total=total,
        )
        self._count(doing, done, total)

    def parts(self, done: int, total: int) -> None:
        self._count(Message("progress-parts", "{done:,} of {total:,}", done=done, total=total), done, total)

    def _count(self, doing: str, done: int, total: int) -> None:
        self._within = _Work.after(self._within, doing, done / total) if done < total else None

    def state(self) -> tuple[float, str]:
        """The share done and a line, of the innermost work that has lasted long enough to have a pace."""
        work, within = self._stage, self._within
        if within and within.heard - within.began >= FEWEST_SECONDS_FOR_PACE:
            work = replace(within, doing=f"{work.doing}: {within.doing}")
        line = printable(work.doing)
        if left := work.seconds_left():
            line = Message(
                "progress-time-left", "{doing} (about {left} left)", doing=line, left=_clock(ceil(left))
            )
        return work.share, f"[{_clock(monotonic() - self._began)}] {line}"

    def bar(self) -> Table:
        (share, line), grid = self.state(), Table.grid(padding=(0, 1))
        grid.add_row(ProgressBar(1.0, share, BAR_WIDTH), Text(line))
        return grid


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=int(seconds))).removeprefix("0:")


class _Compiling(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, _: Any) -> None:
        if not self.told:
            self.told = True
            notice(
                Message(
                    "progress-compiling",
                    "Compiling a solver. Later runs reuse it, if there is a writable folder to keep it in.",
                )
            )

    def on_end(self, _: Any) -> None: ...


@contextmanager
def progress_bar() -> Iterator[Progress]:
    tracker = Tracker()
    token = COUNTER.set(tracker.parts)
    try:
        with _shown(tracker), event.install_listener("numba:compile", _Compiling()):
            yield tracker
    finally:
        COUNTER.reset(token)


@contextmanager
def _shown(tracker: Tracker) -> Iterator[None]:
    errors = console(stderr=True)
    if errors.is_terminal and not errors.is_dumb_terminal:
        with (
            Live(console=errors, auto_refresh=False, transient=True) as live,
            _every(SECONDS_BETWEEN_BARS, lambda: live.update(tracker.bar(), refresh=True)),
        ):
            yield
    else:
        with _every(SECONDS_BETWEEN_LINES, lambda: say(tracker.state()[1])):
            yield


@contextmanager
def _every(seconds: float, show: Callable[[], None]) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            show()

    thread = threading.Thread(target=copy_context().run, args=[repeat], daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
