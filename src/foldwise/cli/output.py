"""Results go to standard output; progress and notices go to standard error."""

import json
from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.text import Text

from foldwise.core.version import __version__
from foldwise.report.words import printable


def console(stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, highlight=False, emoji=False)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def say(message: str, style: str = "") -> None:
    console(stderr=True).print(Text(printable(message), style), soft_wrap=True)


def notice(message: str) -> None:
    say(f"Note: {message}", "dim")


def notices(messages: Iterable[str]) -> None:
    for message in messages:
        notice(message)


def as_json(content: Any) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def stamped(content: dict[str, Any]) -> dict[str, Any]:
    """With the version first, by which a later run also knows the file as its own."""
    return {"foldwise": __version__, **content}
