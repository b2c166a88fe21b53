"""Each metric alone can be gamed."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from foldwise.core.arrays import Floats, Ints
from foldwise.estimators import Logistic
from foldwise.lab.lesson import Lesson
from foldwise.metrics.definitions import f_beta, metric_label
from foldwise.metrics.ranking import Sweep, sweep
from foldwise.metrics.scorecard import Scorecard, scorecard
from foldwise.metrics.thresholds import best_f_cut
from foldwise.report import marks
from foldwise.report.canvas import BLUE, GREEN, GREY, INK, ORANGE
from foldwise.report.grid import Grid
from foldwise.report.layout import Exhibit
from foldwise.report.words import capital, number, percent

ROWS, POSITIVES, SUREST = 10_000, 100, 5
PRECISION, RECALL = 0.9, 0.3
BETAS = (0.5, 1.0, 2.0)
SHOWN = ("accuracy", "precision", "recall", "f1")


def run(seed: int = 0) -> Lesson:
    rng = np.random.default_rng(seed)
    (X, y), (X_test, y_test) = _rare_class(rng), _rare_class(rng)
    model = Logistic(C=1.0).fit(X, y)
    score = model.decision_function(X_test)
    cuts = {
        "always no": np.inf,
        f"the surest {SUREST}": np.sort(score)[-SUREST - 1],
        "flag all": -np.inf,
        "tuned for F1": best_f_cut(sweep(y, model.decision_function(X)), 1.0),
    }
    cards = {
        name: scorecard(y_test, None, classes=("no", "yes"), decided=(score > cut).astype(int))
        for name, cut in cuts.items()
    }
    rates = {name: {key: card.metrics[key].value for key in SHOWN} for name, card in cards.items()}
    f_scores = {f"f{beta:g}": _f(beta) for beta in BETAS}
    never, surest, everyone, _ = rates.values()
    listed = ", ".join(f"{metric_label(name)} = {value:.2f}" for name, value in f_scores.items())
    return Lesson(
        "Every metric can be gamed alone",
        [
            f"Of {ROWS:,} rows, {POSITIVES} are positive. Accuracy counts all the right answers, so it "
            "rewards ignoring the rare class. Precision is the share of flagged rows that are positive: it "
            "matters to a spam filter. Recall is the share of positive rows that are flagged: it matters "
            "in diagnosis.",
            "F-beta is a harmonic mean of the two, in which recall counts beta times as much, and it is high "
            f"only when both are. Precision {PRECISION} with recall {RECALL} gives {listed}.",
        ],
        f"“Always no” has {percent(never['accuracy'])} accuracy. Flagging the surest {SUREST} has "
        f"{percent(surest['precision'])} precision and {percent(surest['recall'])} recall; flagging all has "
        f"{percent(everyone['recall'])} recall and {percent(everyone['precision'])} precision.",
        {
            "f_beta": {"precision": PRECISION, "recall": RECALL, **f_scores},
            "rules": {
                name: {key: card.metrics[key].as_dict() for key in SHOWN} for name, card in cards.items()
            },
        },
        [
            Exhibit(
                "metrics-rules",
                "Four rules on the same test rows",
                "Each of the first three rules fails at the job, yet each has a number to boast of.",
                partial(_draw_rules, cards),
            ),
            Exhibit(
                "metrics-trade",
                "Flagging more and more rows",
                "One logistic model ranks the rows; where to cut is a separate decision.",
                partial(_draw_trade, sweep(y_test, score)),
            ),
            Exhibit(
                "metrics-f-beta",
                f"F-beta at precision {PRECISION} and recall {RECALL}",
                "A small beta listens to precision, and a large one to recall.",
                _draw_f_beta,
            ),
        ],
        [
            Grid(
                "Scores on the test rows",
                ("Rule", *(capital(metric_label(key)) for key in SHOWN)),
                [(name, *map(number, values.values())) for name, values in rates.items()],
                "Precision is undefined where no row is flagged. The last rule was tuned on the training "
                "rows.",
            )
        ],
    )


def _rare_class(rng: np.random.Generator) -> tuple[Floats, Ints]:
    y = (np.arange(ROWS) < POSITIVES).astype(int)
    return rng.normal(size=(ROWS, 2)) + 2.0 * y[:, None], y


def _f(beta: float) -> float:
    """Out of one positive row."""
    return float(f_beta(RECALL, RECALL / PRECISION, 1.0, beta))


def _draw_rules(cards: Mapping[str, Scorecard], axes: Axes) -> None:
    places = marks.row_axis(axes, list(cards))
    for index, (name, colour) in enumerate(zip(SHOWN, (GREY, BLUE, ORANGE, GREEN), strict=True)):
        values = marks.ends([card.metrics[name] for card in cards.values()])[0]
        rows = places + 0.2 * (index - 1.5)
        axes.barh(rows, np.nan_to_num(values), 0.18, color=colour, label=metric_label(name))
        for row, value in zip(rows, values, strict=True):
            axes.text(np.nan_to_num(value) + 0.01, row, percent(value), va="center", size=8)
    axes.set(xlim=(0, 1.1), xticks=[0, 0.5, 1])
    marks.percent_axis(axes.xaxis)


def _draw_trade(swept: Sweep, axes: Axes) -> None:
    flagged = swept.flagged
    axes.plot(flagged, swept.hits / flagged, color=BLUE, label="precision")
    axes.plot(flagged, swept.hits / swept.positives, "--", color=ORANGE, label="recall")
    axes.plot(flagged, f_beta(swept.hits, flagged, swept.positives, 1.0), "-.", color=GREEN, label="F1")
    marks.log_axis(axes, "x")
    axes.set_xlabel("rows flagged, the surest first")


def _draw_f_beta(axes: Axes) -> None:
    betas = np.geomspace(0.1, 10, 80)
    axes.axhline(PRECISION, color=BLUE, linewidth=1, label="precision")
    axes.axhline(RECALL, color=ORANGE, linewidth=1, linestyle="--", label="recall")
    axes.plot(betas, [_f(beta) for beta in betas], color=GREEN, label="F-beta")
    for beta in BETAS:
        axes.plot(beta, _f(beta), "o", color=INK)
        axes.annotate(f"F{beta:g} = {_f(beta):.2f}", (beta, _f(beta)), (6, 5), textcoords="offset points")
    marks.log_axis(axes, "x")
    axes.set(ylim=(0, 1), xlabel="beta")
