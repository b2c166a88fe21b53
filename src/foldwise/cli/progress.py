"""The progress bar, and a word when numba has to compile."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as RichProgress

from foldwise.cli.output import console, notice
from foldwise.core.messages import Message
from foldwise.report.words import printable
from foldwise.workflow.running.runner import Progress


class _Bar(Progress):
    def __init__(self, display: RichProgress) -> None:
        self._display = display
        self._steps = display.add_task(Message("progress-starting", "Starting"), total=1)
        self._rows = display.add_task("", visible=False)

    def step(self, doing: str, share_done: float) -> None:
        self._display.update(self._steps, description=printable(doing), completed=share_done)

    def rows(self, pass_number: int, done: int, total: int) -> None:
        description = Message(
            "progress-pass",
            "Pass {number}: {done:,} of {total:,} rows",
            number=pass_number,
            done=done,
            total=total,
        )
        self._display.update(self._rows, description=description, completed=done, total=total, visible=True)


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
    errors = console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    display = RichProgress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    with display, event.install_listener("numba:compile", _Compiling()):
        yield _Bar(display)
