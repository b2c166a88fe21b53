"""Print a verdict, a scorecard or a drift check."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from foldwise.report.grid import Grid
from foldwise.report.score_grids import class_grid, confusion_grid, metric_grid, subject
from foldwise.report.screen import TONES, WIDTH, paragraph, show
from foldwise.report.words import printable

if TYPE_CHECKING:
    from foldwise.metrics.scorecard import Scorecard
    from foldwise.model.drift import Drift
    from foldwise.report.verdict import Verdict

MOST_CLASSES_IN_MATRIX = 8


def show_verdict(verdict: Verdict, console: Console) -> None:
    show(verdict.screen(_width(console)), console)


def show_scorecard(
    card: Scorecard, console: Console, *, title: str = "", notices: Iterable[str] = ()
) -> None:
    show(paragraph(f"{title or 'Scored'}: {subject(card)}.", _width(console), "bold"), console)
    grids = [metric_grid(card), class_grid(card)]
    if len(card.classes) <= MOST_CLASSES_IN_MATRIX:
        grids.append(confusion_grid(card))
    for grid in grids:
        if grid.rows:
            console.print()
            console.print(_table(grid))
            if grid.note:
                show(paragraph(grid.note, _width(console), "dim"), console)
    for notice in notices:
        show(paragraph(notice, _width(console), label="Note: "), console)


def show_drift(drift: Drift, console: Console) -> None:
    headline, *details = str(drift).split("\n")
    lines = paragraph(headline, _width(console), TONES["caution" if drift.drifted else "good"])
    for detail in details:
        lines += paragraph(detail.strip(), _width(console), label="  - " if detail.startswith(" ") else "")
    show(lines, console)


def _width(console: Console) -> int:
    """A pipe or a file has no width of its own."""
    return min(console.width, WIDTH) if console.is_terminal else WIDTH


def _table(grid: Grid) -> Table:
    columns = [
        Column(Text(printable(name)), justify="left" if place < grid.n_text else "right", overflow="fold")
        for place, name in enumerate(grid.header)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in grid.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table
