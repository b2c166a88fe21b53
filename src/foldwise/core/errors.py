"""The one exception family, the one warning family, and the wording that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches

from foldwise.core.messages import Message


class FoldwiseError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line exits with status 2."""


class FoldwiseWarning(UserWarning):
    """The work went on, but something in the input needs a look."""


def suggestion(wrong: str, known: Iterable[str]) -> Message:
    """A sentence that offers the nearest known name, or else lists some."""
    by_folded = {name.casefold(): name for name in known}
    if near := get_close_matches(wrong.casefold(), by_folded, n=1):
        return Message("did-you-mean", "Did you mean {name!r}?", name=by_folded[near[0]])
    return Message("choose-from", "Choose from {names:list12}.", names=list(by_folded.values()))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
