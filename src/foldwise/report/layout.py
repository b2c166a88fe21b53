"""What a page is made of: sections of words, charts, tables and a slider."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from foldwise.report.drawing.plot import Plot
from foldwise.report.drawing.svg import Sheet

MOST_LISTED = 200
Frame = dict[str, str]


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


@dataclass(frozen=True)
class Slider:
    """frames: the texts at each position, by key, from the lowest threshold up. start: the one in use.

    decisions, truths: the confusion matrix's columns, and its rows with the keys of their cells.
    measures: a label and its key.
    """

    title: str
    frames: Sequence[Frame]
    start: int
    decisions: Sequence[str]
    truths: Sequence[tuple[str, Sequence[str]]]
    measures: Sequence[tuple[str, str]]
    warning: str


@dataclass(frozen=True)
class Exhibit:
    """A chart. `reading` is the sentence on how to read it."""

    name: str
    title: str
    reading: str
    plot: Plot

    def svg(self) -> Markup:
        return Markup(Sheet(self.plot).svg(self.name))


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    paragraphs: Sequence[str] = ()
    points: Sequence[tuple[str, str]] = ()
    exhibits: Sequence[Exhibit] = ()
    grids: Sequence[Grid] = ()
    notes: Sequence[str] = ()
    slider: Slider | None = None
