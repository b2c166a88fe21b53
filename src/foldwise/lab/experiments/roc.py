"""The ROC curve is every threshold at once."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit, ndtr

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.lab.experiments.metrics import (
    confusion,
    confusion_labels,
    score_panel,
    score_shapes,
    threshold_label,
)
from foldwise.lab.lesson import MARKERS, Control, Frame, Layer, Lesson, Panel, Playground
from foldwise.metrics.definitions import sweep
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, GREY, Plot, Series
from foldwise.report.layout import Grid
from foldwise.report.words import brief, percent

# Of each class.
ROWS = 100
POSITIVE = np.arange(2 * ROWS) < ROWS
# The distance between the means of the classes, in standard deviations.
SEPARATIONS, FIRST_SEPARATION = (0.0, 1.0, 2.0, 3.0), 1.0
THRESHOLDS = [step / 20 for step in range(21)]


def run(seed: int = 0) -> Lesson:
    @cache
    def scored(data_set: int, separation: float) -> tuple[Floats, Floats, Floats]:
        """The scores, and the ROC curve's false and true positive rates. Entry i flags the i highest."""
        spread = np.random.default_rng([seed, data_set]).normal(size=2 * ROWS)
        score = expit(spread + separation * (POSITIVE - 0.5))
        counts = sweep(POSITIVE, score)
        return score, np.append(0, counts.false_alarms) / ROWS, np.append(0, counts.hits) / ROWS

    def frame(data_set: int, threshold: float, separation: float) -> Frame:
        score, across, up = scored(data_set, separation)
        flagged = score > threshold
        at = int(flagged.sum())
        x, y = _corners(across[: at + 1], up[: at + 1])
        shapes = {
            **score_shapes(score[POSITIVE], score[~POSITIVE], threshold),
            "swept": (np.append(x, x[-1]), np.append(y, 0)),
            "curve": _corners(across, up),
            "markers": (x[-1:], y[-1:]),
        }
        texts = {
            **confusion(POSITIVE, flagged),
            "tpr": percent(up[at]),
            "fpr": percent(across[at]),
            "area": _area(float(np.trapezoid(y, x))),
            "auc": _area(float(np.trapezoid(up, across))),
        }
        return Frame(shapes, texts)

    areas = [sweep(POSITIVE, scored(0, each)[0]).auc for each in SEPARATIONS]
    exact = ndtr(np.array(SEPARATIONS) / 2**0.5)
    separation = Message("roc-separation", "Separation")
    controls = [
        Control("threshold", threshold_label(), THRESHOLDS, 0.5),
        Control("separation", separation, SEPARATIONS, FIRST_SEPARATION),
    ]
    readings = {
        **confusion_labels(),
        "tpr": "TPR",
        "fpr": "FPR",
        "area": Message("roc-area", "Area so far"),
        "auc": "AUC",
    }
    scores = score_panel(
        "roc-scores",
        Message("roc-score", "the model's score"),
        Message(
            "roc-scores-reading", "In the shade, positives are TP and negatives are FP. Outside, FN and TN."
        ),
    )
    return Lesson(
        Message("roc-lesson", "The ROC curve is every threshold at once"),
        [
            Message(
                "roc-set-up",
                "A model scores {rows} positive and {rows} negative samples. Each threshold gives a true "
                "positive rate, TPR = TP / (TP + FN), which is the recall, and a false positive rate, FPR = "
                "FP / (FP + TN). Lower the threshold from 1 to 0, and that point traces the ROC curve.",
                rows=ROWS,
            ),
            Message(
                "roc-moral",
                "The whole area under the curve is the AUC: the chance that a positive sample outscores a "
                "negative one. The threshold moves the point, but never the AUC. Only a model that separates "
                "the classes better can raise that.",
            ),
        ],
        Message(
            "roc-result",
            "On the first data set, the AUC is {guess} when the scores are mere guesses, and {best} when the "
            "classes are {separation} standard deviations apart.",
            guess=_area(areas[0]),
            best=_area(areas[-1]),
            separation=brief(SEPARATIONS[-1]),
        ),
        {"separations": list(SEPARATIONS), "auc": areas, "exact_auc": exact.tolist()},
        Playground(controls, [scores, _curve_panel()], readings, frame),
        grids=[
            Grid(
                Message("roc-grid", "AUC by the separation of the classes"),
                (
                    separation,
                    Message("roc-first", "On the first data set"),
                    Message("roc-exact", "On endless data"),
                ),
                [
                    (brief(each), _area(area), _area(limit))
                    for each, area, limit in zip(SEPARATIONS, areas, exact, strict=True)
                ],
                Message(
                    "roc-note",
                    "The log-odds of each class's scores are normal. The separation is the distance between "
                    "their means, in standard deviations.",
                ),
            )
        ],
    )


def _area(value: float) -> str:
    """Four decimals are exact, since the area counts pairs of samples out of 10,000."""
    return f"{value:.4f}"


def _corners(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A staircase without the points along its straight runs."""
    kept = np.ones(len(x), bool)
    kept[1:-1] = np.diff(np.diff(x) > 0)
    return x[kept], y[kept]


def _curve_panel() -> Panel:
    x = axes.share_axis(Message("roc-fpr", "false positive rate (FPR)"))
    y = axes.share_axis(Message("roc-tpr", "true positive rate (TPR)"))
    guessing = Series([0, 1], [0, 1], GREY, Message("roc-guessing", "guessing"), dash="dotted", width=1)
    return Panel(
        "roc-curve",
        Message("roc-curve", "The ROC curve"),
        Message(
            "roc-curve-reading", "The shade follows the threshold. At a threshold of 0, its area is the AUC."
        ),
        Plot(x, y, [guessing]),
        [
            Layer("swept", BLUE, Message("roc-swept", "area so far"), "area", 0),
            Layer("curve", BLUE),
            replace(MARKERS, label=Message("roc-here", "this threshold")),
        ],
    )
