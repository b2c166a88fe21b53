"""Print a verdict, a scorecard or a drift check. Lines are rich `Text`, which is never read as markup."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from io import StringIO
from typing import TYPE_CHECKING

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from foldwise.core.messages import Message
from foldwise.report import everyday
from foldwise.report import score_findings as scores
from foldwise.report.layout import Grid
from foldwise.report.naming import explained, finding_label
from foldwise.report.score_grids import (
    calibration_grid,
    class_grid,
    confusion_grid,
    cost_grid,
    gains_grid,
    metric_grid,
    subgroup_grids,
    subject,
)
from foldwise.report.sections.scores import confused_grid
from foldwise.report.sections.survival import risk_grid
from foldwise.report.words import printable, sentences

if TYPE_CHECKING:
    from foldwise.metrics.scorecard import Scorecard
    from foldwise.model.drift import Drift

MOST_CLASSES_IN_MATRIX = 8
WIDTH = 100
TONES = {"good": "bold", "caution": "bold yellow", "bad": "bold red"}


def show_scorecard(
    card: Scorecard, console: Console, *, title: str = "", notices: Iterable[str] = ()
) -> None:
    width = line_width(console)
    lines = paragraph(f"{title}: {subject(card)}" if title else subject(card), width, "bold")
    headline, tone = everyday.standing(card)
    lines += paragraph(headline, width, TONES[tone])
    lines += paragraph(
        sentences(everyday.how_far_off(card), everyday.cost(card), everyday.subgroups(card)), width
    )
    for finding in scores.findings(card):
        lines += paragraph(finding.message, width, label=f"{finding_label(finding)}: ", label_style="yellow")
    show(lines, console)
    grids = [_narrowed(metric_grid(card), card), class_grid(card), risk_grid(card.risks)]
    if len(card.classes) <= MOST_CLASSES_IN_MATRIX:
        grids.append(confusion_grid(card))
    else:
        grids.append(confused_grid(card))
    for grid in (*grids, calibration_grid(card), gains_grid(card), cost_grid(card), *subgroup_grids(card)):
        if grid.rows:
            console.print()
            console.print(_table(grid))
            if grid.note:
                show(paragraph(grid.note, width, "dim"), console)
    for notice in notices:
        show(paragraph(Message("cli-note", "Note: {message}", message=notice), width), console)


def show_drift(drift: Drift, console: Console) -> None:
    width = line_width(console)
    lines = paragraph(drift.headline, width, TONES["caution" if drift.drifted else "good"])
    for line in drift.details:
        lines += paragraph(line, width, label="  - ")
    for line in drift.closing:
        lines += paragraph(line, width)
    show(lines, console)


def _narrowed(metrics: Grid, card: Scorecard) -> Grid:
    """A terminal has no room for the column of meanings, so they follow the table."""
    header, *rows = [(row[0], *row[2:]) for row in (metrics.header, *metrics.rows)]
    note = sentences(metrics.note, *(explained(name, bool(card.risks)) for name in card.metrics))
    return replace(metrics, header=header, rows=rows, note=note, n_text=1)


def line_width(console: Console) -> int:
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
