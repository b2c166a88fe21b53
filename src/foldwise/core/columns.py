"""How a column is typed, and how a file is to be read."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "category", "date"]


@dataclass(frozen=True)
class Column:
    """A column's type. A model stores these, so that new rows are read as the training rows were."""

    name: str
    kind: Kind
    # The spellings to map onto when new rows are read; a listed `NA` or `None` is a category, not missing.
    levels: tuple[str, ...] = ()
    # True and false in the source; they are read as the categories "True" and "False".
    boolean: bool = False
    # What the training file showed, for new files too short to settle it themselves.
    day_first: bool | None = None
    decimal: str | None = None
    # Whether the training file wrote this column with thousands separators, and with percent signs.
    grouped: bool = False
    percent: bool = False
    # The codes that the user named as missing, which hold for new rows too.
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reading:
    """What the user said about a file. None leaves the matter to detection."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    # The header's line, counted from 1; 0 means that there is none.
    header_row: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    date_order: Literal["dmy", "mdy"] | None = None


def folded(text: str) -> str:
    """The form under which names and labels match: no case, outer spaces or Unicode normal form."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().lower()
