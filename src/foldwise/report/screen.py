"""Lines for a terminal. They are rich `Text`, which is never read as markup, and wrap by cells."""

from collections.abc import Iterable
from io import StringIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from foldwise.report.words import printable

WIDTH = 100
TONES = {"good": "bold", "caution": "bold yellow", "bad": "bold red"}


def paragraph(
    text: str, width: int, style: str = "", label: str = "", label_style: str = "bold"
) -> list[Text]:
    """The text wrapped to the right of its label."""
    indent = cell_len(label)
    wrapped = Text(printable(text), style).wrap(Console(file=StringIO()), max(width - indent, 10))
    for line in wrapped:
        line.rstrip()
    return [
        Text.assemble(" " * indent if number else (label, label_style), line)
        for number, line in enumerate(wrapped)
    ]


def show(lines: Iterable[Text], console: Console) -> None:
    console.print(Text("\n").join(lines), soft_wrap=True)
