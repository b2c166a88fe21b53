"""Results go to standard output; progress and notices go to standard error."""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from rich.console import Console
from rich.text import Text

from foldwise.core.messages import Message
from foldwise.core.version import __version__
from foldwise.report.words import printable, series


def console(stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, highlight=False, emoji=False)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        silence(self.file)


def set_up_streams() -> None:
    """Pipes and files get UTF-8, line ends stay, and a terminal spells out what it cannot show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")


def silence(stream: IO[str]) -> None:
    """Discard what is still written to the stream, so that Python does not complain of it at exit."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def until_pipe_closes() -> Iterator[None]:
    """A reader that leaves early, as `head` does, ends the printing but not the command or its gate."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        silence(sys.stdout)


def say(message: str, style: str = "") -> None:
    console(stderr=True).print(Text(printable(message), style), soft_wrap=True)


def notice(message: str) -> None:
    say(Message("cli-note", "Note: {message}", message=message), "dim")


def notices(messages: Iterable[str]) -> None:
    for message in messages:
        notice(message)


def wrote(names: Iterable[str], folder: Path) -> None:
    say(Message("cli-wrote", "Wrote {files} to {folder}", files=series(names, 6), folder=str(folder)))


def as_json(content: Any) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def print_json(content: Any) -> None:
    with until_pipe_closes():
        sys.stdout.write(as_json(content))


def stamped(content: dict[str, Any]) -> dict[str, Any]:
    """With the version first, by which a later run also knows the file as its own."""
    return {"foldwise": __version__, **content}
