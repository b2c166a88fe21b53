"""Each metric alone can be gamed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.estimators import Logistic
from foldwise.lab.lesson import Control, Frame, Layer, Lesson, Panel, Playground, upright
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
                "Of {rows:,} rows, {positives} are positive. Accuracy counts all the right answers, so it "
                "rewards ignoring the rare class. Precision is the share of flagged rows that are positive: "
                "it matters to a spam filter. Recall is the share of positive rows that are flagged: it "
                "matters in diagnosis.",
                rows=ROWS,
                positives=POSITIVES,
            ),
            Message(
                "metrics-moral",
                "F-beta is a harmonic mean of the two, in which recall counts beta times as much, and it is "
                "high only when both are. Precision {precision} with recall {recall} gives {scores}.",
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
                Message("metrics-rules", "Four rules on the same test rows"),
                Message(
                    "metrics-rules-reading",
                    "Each of the first three rules is useless, yet each has one high score.",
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
                Message("metrics-grid", "Scores on the test rows"),
                (Message("metrics-rule", "Rule"), *(capital(metric_label(key)) for key in SHOWN)),
                [
                    (name, *(number(card.metrics[key].value) for key in SHOWN))
                    for name, card in named_cards.items()
                ],
                Message(
                    "metrics-note",
                    "Precision is undefined where no row is flagged. The last rule was tuned on the "
                    "training rows.",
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
    # Dots are spread up and down, so that they do not hide each other.
    heights = np.random.default_rng(seed).uniform(-0.35, 0.35, NEGATIVES_DRAWN)

    @cache
    def tested(sample: int) -> tuple[Floats, Floats, Floats]:
        """Each test row's probability; and at each threshold, the hits and the rows flagged."""
        chance = expit(_scores(np.random.default_rng([seed, sample]))[1] if sample else first)
        flags = chance > np.array(SLIDER_THRESHOLDS)[:, None]
        return chance, flags[:, :POSITIVES].sum(axis=1), flags.sum(axis=1)

    def frame(sample: int, threshold: float, beta: float) -> Frame:
        chance, hits, flagged = tested(sample)
        curves = {
            "precision": f_beta(hits, flagged, POSITIVES, 0.0),
            "recall": hits / POSITIVES,
            "f_beta": f_beta(hits, flagged, POSITIVES, beta),
        }
        at = SLIDER_THRESHOLDS.index(threshold)
        misses, false_alarms = POSITIVES - hits[at], flagged[at] - hits[at]
        shapes = {
            "flagged": ([threshold, threshold, 2, 2], [-1, 2, 2, -1]),
            "positives": (chance[:POSITIVES], heights[:POSITIVES]),
            "negatives": (np.sort(chance[POSITIVES:])[-NEGATIVES_DRAWN:], 1 + heights),
            **{f"{name}-curve": (SLIDER_THRESHOLDS, values) for name, values in curves.items()},
            "position": upright(threshold),
            "here": ([threshold] * len(curves), [values[at] for values in curves.values()]),
        }
        texts = {
            "hits": count(hits[at]),
            "misses": count(misses),
            "false_alarms": count(false_alarms),
            "accuracy": f"{1 - (misses + false_alarms) / ROWS:.1%}",
            "precision": percent(curves["precision"][at]),
            "recall": percent(curves["recall"][at]),
            "f_beta": number(curves["f_beta"][at]),
        }
        return Frame(shapes, texts)

    rows = Panel(
        "metrics-rows",
        Message("metrics-rows", "The test rows"),
        Message(
            "metrics-rows-reading",
            "Of the negative rows, only the {count} with the highest probability are drawn.",
            count=NEGATIVES_DRAWN,
        ),
        _plot_row_axes(),
        [
            Layer("flagged", GREY, Message("metrics-flagged", "flagged"), "area", 1),
            Layer("positives", BLUE, style="dots", size=4),
            Layer("negatives", ORANGE, style="squares", size=3),
        ],
    )
    trade = Panel(
        "metrics-trade",
        Message("metrics-trade", "Scores against the threshold"),
        Message("metrics-trade-reading", "Raise beta, and the best threshold for F-beta moves down."),
        _plot_trade_axes(),
        [
            Layer("position", GREY, style="dotted", size=1),
            Layer("precision-curve", BLUE, metric_label("precision")),
            Layer("recall-curve", ORANGE, metric_label("recall"), "dashed"),
            Layer("f_beta-curve", GREEN, _f_beta_label(), size=3),
            Layer("here", INK, style="dots", size=7),
        ],
    )
    controls = [
        Control("threshold", _threshold(), SLIDER_THRESHOLDS, 0.5),
        Control("beta", _beta(), SLIDER_BETAS, 1.0),
    ]
    readings = {
        "hits": Message("metrics-hits", "Found"),
        "misses": Message("metrics-misses", "Missed"),
        "false_alarms": Message("metrics-false-alarms", "False alarms"),
        **{name: capital(metric_label(name)) for name in ("accuracy", "precision", "recall")},
        "f_beta": _f_beta_label(),
    }
    return Playground(controls, [rows, trade], readings, frame)


def _threshold() -> Message:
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


def _plot_row_axes() -> Plot:
    x = axes.share_axis(Message("metrics-probability", "the model's probability of being positive"))
    names = [Message("metrics-positive", "positive"), Message("metrics-negative", "negative")]
    return axes.by_rows(x, names, [])


def _plot_trade_axes() -> Plot:
    return Plot(axes.share_axis(_threshold()), axes.share_axis(""), [])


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
