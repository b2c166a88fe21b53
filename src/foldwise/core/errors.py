"""The one exception family, the one warning family, and the wording that their messages share."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from foldwise.core.messages import Message


class FoldwiseError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line exits with status 2."""


class FoldwiseWarning(UserWarning):
    """The work went on, but something in the input needs a look."""


def user_error(code: str, template: str, /, **values: Any) -> FoldwiseError:
    """An error that holds the `Message` of these arguments."""
    return FoldwiseError(Message(code, template, **values))


def suggestion(wrong: str, known: Iterable[str]) -> Message:
    """A sentence that offers the nearest known name, or else lists some."""
    by_folded = {name.casefold(): name for name in known}
    if near := get_close_matches(wrong.casefold(), by_folded, n=1):
        return Message("did-you-mean", "Did you mean {name!r}?", name=by_folded[near[0]])
    return Message("choose-from", "Choose from {names:list12}.", names=list(by_folded.values()))


def system_cause(error: OSError) -> str:
    """Why a file could not be read or written. The system words the rarer causes itself."""
    causes: dict[int | None, str] = {
        errno.ENOENT: Message("system-no-file", "No such file or directory"),
        errno.EACCES: Message("system-no-permission", "Permission denied"),
        errno.EISDIR: Message("system-is-folder", "Is a directory"),
        errno.ENOTDIR: Message("system-not-folder", "Not a directory"),
        errno.ENOSPC: Message("system-no-space", "No space left on device"),
    }
    return causes.get(error.errno) or error.strerror or str(error)


class NotApplicable(Exception):
    """Says why an optional part of a study is left out."""
