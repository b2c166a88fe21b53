"""The one exception family, the one warning family, and the wording that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class FoldwiseError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line exits with status 2."""


class FoldwiseWarning(UserWarning):
    """The work went on, but something in the input needs a look."""


def listing(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values, and count the rest."""
    quoted = [repr(str(value)) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    by_folded = {name.casefold(): name for name in known}
    near = get_close_matches(wrong.casefold(), by_folded, n=1)
    if near:
        return f"Did you mean {by_folded[near[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), most=12)}."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
