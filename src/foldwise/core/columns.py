"""How a column is typed, and how a file is to be read."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal

from foldwise.core.messages import Message

Kind = Literal["number", "category", "date", "text"]
# Full-width Latin letters and signs, and half-width kana, each with its usual form.
USUAL_WIDTH = {
    form: unicodedata.normalize("NFKC", form) for form in map(chr, (0x3000, *range(0xFF01, 0xFFA0)))
}
_TO_USUAL_WIDTH = str.maketrans(USUAL_WIDTH)
FIRST_YEAR = 1969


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
    # Numbers such as -200 that evidently stand for no value. A typed column keeps them, and an input gives
    # each its own effect. In a column with a role, such as the target, they are plain gaps.
    codes: tuple[float, ...] = ()
    codes_are_gaps: bool = False
    # The zone on whose clock times are read: a name such as Asia/Seoul, or an offset such as +09:00.
    # None stands for UTC. A time that names no zone is taken to be on this clock already.
    zone: str | None = None
    # A year of two digits lies in the hundred years from this one.
    first_year: int = FIRST_YEAR
    # What follows each number, such as kg, or how a duration or a time of day is spelled.
    unit: str | None = None
    # The words that stood for a gap among the training file's numbers or dates.
    gap_words: tuple[str, ...] = ()
    # Whether the categories are whole numbers. They are read as text, and a target's are given back as int.
    integer: bool = False
    # Training cells in each spelling that SQL must be taught. None if the model does not know them.
    examples: tuple[str, ...] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class ColumnReading:
    """How a column of one table was read, for the user to check. A model does not store it."""

    name: str
    kind: Kind
    # A cell as it was typed; empty if the column has none.
    example: str
    # Among all the table's rows. None for a streamed table, where counting would take another pass.
    n_missing: int | None = None
    # Where the kind is a guess, the notice that says why and names the flag that overrides it.
    guess: Message | None = None
    # Whether --categories, --numbers, --dates or --text gave the kind.
    stated: bool = False
    # Whether the file holds it as row labels: as pandas' index, or first and without a name.
    is_index: bool = False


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
    # The columns whose kind the user stated. Each entry is one name, or several with commas between.
    categories: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    # The columns with a role, such as the target. Their kind decides the task, so less is guessed.
    roles: tuple[str, ...] = ()


def folded(text: str) -> str:
    """The form under which names match: no case, outer spaces, width or Unicode normal form."""
    if not text.isascii():
        text = text.translate(_TO_USUAL_WIDTH)
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().lower()


def folded_label(text: str) -> str:
    """The form under which labels match. A full stop after one does not count either."""
    return re.sub(r"(?<=[^.\s])\.$", "", folded(text))


def stop_variants(label: str) -> tuple[str, str]:
    """A label in folded form, without and with a full stop."""
    return folded_label(label), folded(label).removesuffix(".") + "."
