"""A table of text, which the page and the terminal each lay out in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass

MOST_LISTED = 200


@dataclass(frozen=True)
class Grid:
    """The first `n_text` columns hold words, and the rest numbers.

    marked: the row to stand out. folded: shown only when the reader opens it.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    n_text: int = 1
    marked: int | None = None
    folded: bool = False
