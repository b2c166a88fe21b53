"""A chart for each text column: the words that move the prediction most, each way."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.messages import Message
from foldwise.report import drivers
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, ORANGE, Axis, bars
from foldwise.report.layout import Exhibit
from foldwise.report.results import Results
from foldwise.report.words import shorten

MOST_CHARTS = 9


def exhibits(results: Results) -> Iterator[Exhibit]:
    for rank, each in enumerate(drivers.word_effects(results)[:MOST_CHARTS], 1):
        column = shorten(each.column, 60)
        if label := each.label or results.positive:
            title = Message(
                "chart-words-class",
                "Words in {column} for and against {label!r}",
                column=column,
                label=shorten(label),
            )
        else:
            title = Message(
                "chart-words", "Words in {column} that raise and lower the prediction", column=column
            )
        reading = Message(
            "chart-words-reading",
            "A bar shows what the word adds in a row that holds it: blue raises the prediction, and orange "
            "lowers it. Beside the word is its share of the rows. A number of five digits or more shows "
            "as 00000.",
        )
        order = np.argsort(-each.effect)
        plot = axes.by_rows(
            Axis(results.coefficient_unit),
            drivers.point_texts(tuple(each.values[at] for at in order), quoted=False),
            [bars(each.effect[order], [BLUE if effect > 0 else ORANGE for effect in each.effect[order]])],
            notes=[f"{share:.1%}" for share in each.shares[order]],
        )
        yield Exhibit(f"words-{rank}", title, reading, plot)
