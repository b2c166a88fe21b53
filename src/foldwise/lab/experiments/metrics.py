"""Each metric alone can be gamed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit

from foldwise.core.arrays import Bools, Floats
from foldwise.core.messages import Message
from foldwise.estimators import Logistic
from foldwise.lab.lesson import (
    MARKERS,
    POSITION,
    Control,
    Frame,
    Layer,
    Lesson,
    Panel,
    Playground,
    Shape,
    upright,
)
from foldwise.metrics.decisions import best_f_cut
from foldwise.metrics.definitions import f_beta, metric_label, sweep
from foldwise.metrics.scorecard import Scorecard, scorecard
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import (
    BLUE,
    GREEN,
    GREY,
    HEIGHT,
    INK,
    ORANGE,
    Axis,
    Boxes,
    Mark,
    Plot,
    Rule,
    Series,
    Text,
    dots,
    swatch,
)
from foldwise.report.layout import Exhibit, Grid
from foldwise.report.words import capital, count, number, percent

ROWS, POSITIVES, SUREST = 10_000, 100, 5
LABELS = (np.arange(ROWS) < POSITIVES).astype(int)
PRECISION, RECALL = 0.9, 0.3
BETAS = (0.5, 1.0, 2.0)
SHOWN = ("accuracy", "precision", "recall", "f1")
SLIDER_BETAS = (0.25, 0.5, 1.0, 2.0, 4.0)
SLIDER_THRESHOLDS = (0.0, 0.01, 0.02, *(step / 20 for step in range(1, 21)))
NEGATIVES_DRAWN = 400
# Dots are spread up and down, so that they do not hide each other.
HEIGHTS = np.random.default_rng(0).uniform(-0.35, 0.35, NEGATIVES_DRAWN)


def run(seed: int = 0) -> Lesson:
    training_score, score = _scores(np.random.default_rng(seed))
    cuts = {
        "always no": np.inf,
        f"the surest {SUREST}": np.sort(score)[-SUREST - 1],
        "flag all": -np.inf,
        "tuned for F1": best_f_cut(sweep(LABELS, training_score), 1.0),
    }
    cards = {
        name: scorecard(LABELS, None, classes=("no", "yes"), decided=(score > cut).astype(int))
        for name, cut in cuts.items()
    }
    rates = {name: {key: card.metrics[key].value for key in SHOWN} for name, card in cards.items()}
    f_scores = {f"f{beta:g}": _f(beta) for beta in BETAS}
    never, surest, everyone, _ = rates.values()
    listed = ", ".join(f"{metric_label(name)} = {value:.2f}" for name, value in f_scores.items())
    named_cards = dict(zip(_rule_names(), cards.values(), strict=True))
    return Lesson(
        Message("metrics-lesson", "Any one metric can mislead"),
        [
            Message(
                "metrics-set-up",
                "Of {rows:,} samples, {positives} are positive. Those that the model flags are true "
                "positives (TP) or false positives (FP), and the rest are false negatives (FN) or true "
                "negatives (TN). Accuracy counts all the right answers, so it rewards ignoring the rare "
                "class. Precision, TP / (TP + FP), matters to a spam filter. Recall, TP / (TP + FN), "
                "matters in diagnosis.",
                rows=ROWS,
                positives=POSITIVES,
            ),
            Message(
                "metrics-moral",
                "The F-measure is a harmonic mean of the two, so F1 is high only when both are. In F-beta, "
                "recall counts beta times as much. Precision {precision} with recall {recall} gives "
                "{scores}.",
                precision=PRECISION,
                recall=RECALL,
                scores=listed,
            ),
        ],
        Message(
            "metrics-result",
            "“Always no” has {accuracy} accuracy. Flagging the surest {surest} has {sure_precision} "
            "precision and {sure_recall} recall. Flagging all has {all_recall} recall and {all_precision} "
            "precision.",
            accuracy=percent(never["accuracy"]),
            surest=SUREST,
            sure_precision=percent(surest["precision"]),
            sure_recall=percent(surest["recall"]),
            all_recall=percent(everyone["recall"]),
            all_precision=percent(everyone["precision"]),
        ),
        {
            "f_beta": {"precision": PRECISION, "recall": RECALL, **f_scores},
            "rules": {
                name: {key: card.metrics[key].as_dict() for key in SHOWN} for name, card in cards.items()
            },
        },
        _playground(score, seed),
        [
            Exhibit(
                "metrics-rules",
                Message("metrics-rules", "Four rules on the first test set"),
                Message(
                    "metrics-rules-reading",
                    "Each of the first three rules is useless, yet each has a high score to show.",
                ),
                _plot_rules(named_cards),
            ),
            Exhibit(
                "metrics-f-beta",
                Message(
                    "metrics-f-beta-title",
                    "F-beta at precision {precision} and recall {recall}",
                    precision=PRECISION,
                    recall=RECALL,
                ),
                Message(
                    "metrics-f-beta-reading",
                    "A small beta favours precision, and a large one favours recall.",
                ),
                _plot_f_beta(),
            ),
        ],
        [
            Grid(
                Message("metrics-grid", "Scores on the first test set"),
                (Message("metrics-rule", "Rule"), *(capital(metric_label(key)) for key in SHOWN)),
                [
                    (name, *(number(card.metrics[key].value) for key in SHOWN))
                    for name, card in named_cards.items()
                ],
                Message(
                    "metrics-note",
                    "Precision is undefined where no sample is flagged. The last rule was tuned on the "
                    "training data.",
                ),
            )
        ],
    )


def _rule_names() -> list[str]:
    return [
        Message("metrics-always-no", "always no"),
        Message("metrics-surest", "the surest {count}", count=SUREST),
        Message("metrics-flag-all", "flag all"),
        Message("metrics-tuned", "tuned for F1"),
    ]


def _scores(rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A logistic model's log-odds on its training rows, and on as many test rows."""
    training, test = (rng.normal(size=(ROWS, 2)) + 2.0 * LABELS[:, None] for _ in range(2))
    model = Logistic(C=1.0).fit(training, LABELS)
    return model.decision_function(training), model.decision_function(test)


def _playground(first: Floats, seed: int) -> Playground:
    @cache
    def tested(data_set: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Each test row's probability, and the highest negatives'. At each threshold, TP and TP + FP."""
        chance = expit(_scores(np.random.default_rng([seed, data_set]))[1] if data_set else first)
        flags, negatives = chance > np.array(SLIDER_THRESHOLDS)[:, None], chance[POSITIVES:]
        highest = np.sort(negatives)[-NEGATIVES_DRAWN:]
        return chance, highest, flags[:, :POSITIVES].sum(axis=1), flags.sum(axis=1)

    def frame(data_set: int, threshold: float, beta: float) -> Frame:
        chance, negatives, hits, flagged = tested(data_set)
        curves = {
            "precision": f_beta(hits, flagged, POSITIVES, 0.0),
            "recall": hits / POSITIVES,
            "f_beta": f_beta(hits, flagged, POSITIVES, beta),
        }
        at, positive, decided = SLIDER_THRESHOLDS.index(threshold), LABELS == 1, chance > threshold
        shapes = {
            **score_shapes(chance[:POSITIVES], negatives, threshold),
            **{f"{name}-curve": (SLIDER_THRESHOLDS, values) for name, values in curves.items()},
            "position": upright(threshold),
            "markers": ([threshold] * len(curves), [values[at] for values in curves.values()]),
        }
        texts = {
            **confusion(positive, decided),
            "accuracy": f"{np.mean(positive == decided):.1%}",
            "precision": percent(curves["precision"][at]),
            "recall": percent(curves["recall"][at]),
            "f_beta": number(curves["f_beta"][at]),
        }
        return Frame(shapes, texts)

    rows = score_panel(
        "metrics-rows",
        Message("metrics-probability", "the model's probability of being positive"),
        Message(
            "metrics-rows-reading",
            "Of the negative samples, only the {count} with the highest probability are drawn.",
            count=NEGATIVES_DRAWN,
        ),
    )
    trade = Panel(
        "metrics-trade",
        Message("metrics-trade", "Scores against the threshold"),
        Message(
            "metrics-trade-reading",
            "The higher beta is, the more F-beta favours recall, and so a low threshold.",
        ),
        _plot_trade_axes(),
        [
            POSITION,
            Layer("precision-curve", BLUE, metric_label("precision")),
            Layer("recall-curve", ORANGE, metric_label("recall"), "dashed"),
            Layer("f_beta-curve", GREEN, _f_beta_label(), size=3),
            MARKERS,
        ],
    )
    controls = [
        Control("threshold", threshold_label(), SLIDER_THRESHOLDS, 0.5),
        Control("beta", _beta(), SLIDER_BETAS, 1.0),
    ]
    readings = {
        **confusion_labels(),
        **{name: capital(metric_label(name)) for name in ("accuracy", "precision", "recall")},
        "f_beta": _f_beta_label(),
    }
    return Playground(controls, [rows, trade], readings, frame)


def confusion(positive: Bools, flagged: Bools) -> dict[str, str]:
    """The four counts of the confusion matrix."""
    cells = positive & flagged, positive & ~flagged, ~positive & flagged, ~positive & ~flagged
    return {key: count(int(cell.sum())) for key, cell in zip(confusion_labels(), cells, strict=True)}


def confusion_labels() -> dict[str, str]:
    return {"tp": "TP", "fn": "FN", "fp": "FP", "tn": "TN"}


def score_panel(name: str, score: str, reading: str) -> Panel:
    """Each class's scores along one line, with those above the threshold in the shade."""
    classes = [Message("metrics-positive", "positive"), Message("metrics-negative", "negative")]
    return Panel(
        name,
        Message("metrics-rows", "The test set"),
        reading,
        axes.by_rows(axes.share_axis(score), classes, []),
        [
            Layer("flagged", GREY, Message("metrics-flagged", "flagged as positive"), "area", 1),
            Layer("positives", BLUE, style="dots", size=4),
            Layer("negatives", ORANGE, style="squares", size=3),
        ],
    )


def score_shapes(positives: Floats, negatives: Floats, threshold: float) -> dict[str, Shape]:
    return {
        "flagged": ([threshold, threshold, 2, 2], [-1, 2, 2, -1]),
        "positives": (positives, HEIGHTS[: len(positives)]),
        "negatives": (negatives, 1 + HEIGHTS[: len(negatives)]),
    }


def threshold_label() -> Message:
    return Message("lab-threshold", "Threshold")


def _beta() -> Message:
    return Message("lab-beta", "Beta")


def _f_beta_label() -> Message:
    return Message("lab-f-beta", "F-beta")


def _f(beta: float) -> float:
    """Out of one positive row."""
    return float(f_beta(RECALL, RECALL / PRECISION, 1.0, beta))


def _plot_rules(cards: Mapping[str, Scorecard]) -> Plot:
    marks: list[Mark] = []
    for index, (name, colour) in enumerate(zip(SHOWN, (GREY, BLUE, ORANGE, GREEN), strict=True)):
        values = axes.ends([card.metrics[name] for card in cards.values()])[0]
        rows, lengths = np.arange(len(cards)) + 0.2 * (index - 1.5), np.nan_to_num(values)
        marks += [
            Boxes(np.outer([0, 1], lengths), [rows - 0.09, rows + 0.09], [colour] * len(rows)),
            swatch(colour, metric_label(name)),
        ]
        for row, length, value in zip(rows, lengths, values, strict=True):
            marks.append(Text(length + 0.01, row, percent(value), size=8, align="left"))
    x = Axis(limits=(0, 1.12), form=percent, least_step=0.5)
    return replace(axes.by_rows(x, list(cards), marks), height=HEIGHT)


def _plot_trade_axes() -> Plot:
    return Plot(axes.share_axis(threshold_label()), axes.share_axis(""), [])


def _plot_f_beta() -> Plot:
    betas = np.geomspace(0.1, 10, 80)
    marks: tuple[Mark, ...] = (
        Rule("y", PRECISION, BLUE, metric_label("precision")),
        Rule("y", RECALL, ORANGE, metric_label("recall"), "dashed"),
        Series(betas, [_f(beta) for beta in betas], GREEN, _f_beta_label()),
        dots(BETAS, [_f(beta) for beta in BETAS], INK),
        *(Text(1.1 * beta, _f(beta) + 0.04, f"F{beta:g} = {_f(beta):.2f}", align="left") for beta in BETAS),
    )
    return Plot(Axis(_beta(), scale="log"), Axis(limits=(0, 1)), marks)
