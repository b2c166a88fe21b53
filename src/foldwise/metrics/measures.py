"""Each metric of some predictions with its interval, and the difference between two sets of predictions.

Metrics come one at a time, so that only a few numbers a row are ever held.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics import reasons
from foldwise.metrics.baselines import null_deviances
from foldwise.metrics.curves import thinned
from foldwise.metrics.definitions import (
    METRICS,
    WORST_LOG_LOSS,
    Deviances,
    Sweep,
    brier_losses,
    class_rankings,
    decide,
    log_losses,
    squared_deviations,
    sweep,
)
from foldwise.metrics.row_intervals import (
    Average,
    f_score,
    ks_distance,
    mean_bounded_loss,
    mean_loss,
    ranking_scores,
    rate,
    root,
    share_explained,
    skewed_interval,
)
from foldwise.metrics.sample import Measured, Predictions, Sample
from foldwise.metrics.survival import event_measures
from foldwise.objectives.links import log_probabilities

Measures = Iterator[tuple[str, Measured]]
# From which rows truly are of a class, which were named so, and its label.
ClassMeasure = Callable[[Bools, Bools, str], Measured]

PIECE_ROWS = 50_000
# The typical losses of likely and unlikely classes are read from about this many rows.
TYPICAL_ROWS = 10_000


@dataclass
class PerClass:
    """What the metrics find out about each class on their way, by its label."""

    estimates: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    sweeps: dict[str, Sweep] = field(default_factory=dict)

    def record(self, label: str, name: str, measured: Measured) -> Measured:
        self.estimates.setdefault(label, {})[name] = measured.estimate
        return measured


def measures(rows: Predictions, per_class: PerClass | None = None) -> Measures:
    """Of two classes, for the positive one; of more, the mean over the classes."""
    if not rows.classes:
        yield from event_measures(rows) if rows.grid else _of_numbers(rows)
        return
    per_class = per_class or PerClass()
    yield from _of_decisions(rows, per_class)
    yield from _of_rankings(rows, per_class)
    yield from _of_probabilities(rows)


def estimates(rows: Predictions, per_class: PerClass | None = None) -> dict[str, Estimate]:
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is reported as undefined.
        return {name: measured.estimate for name, measured in measures(rows, per_class)}


def in_pieces(compute: Callable[..., Floats], *arrays: Array) -> Floats:
    """A row-by-row function, without its temporaries for every row at once."""
    starts = range(0, len(arrays[0]), PIECE_ROWS)
    return np.concatenate([compute(*(each[at : at + PIECE_ROWS] for each in arrays)) for at in starts])


def _of_numbers(rows: Predictions) -> Measures:
    for_means = for_shares = rows.sample
    if rows.overlap is not None:
        for_means = replace(rows.sample, folds=None, overlap=rows.overlap)
        # The rows' sampling error partly cancels in R2 but the search's does not, so R2 keeps the folds.
        for_shares = replace(rows.sample, overlap=rows.overlap)
    squared = np.square(rows.y - rows.numbers)
    mse = mean_loss(for_means, squared)
    yield "rmse", root(mse)
    yield "mse", mse
    yield "mae", mean_loss(for_means, np.abs(rows.y - rows.numbers))
    yield "r2", share_explained(for_shares, squared, squared_deviations(rows.y, rows.weight))
    if rows.loss is None:
        return
    deviances = Deviances(rows.loss)(rows.y, rows.numbers[:, None])
    if np.isinf(deviances).any() and np.isfinite(squared).all():
        reason = Message("reason-impossible-prediction", "the loss does not allow some of the predictions")
        yield from _undefined(reason, "deviance", "d2")
        return
    yield "deviance", mean_loss(for_means, deviances)
    of_constant = null_deviances(rows)
    yield "d2", share_explained(for_shares, deviances, of_constant)


def _of_decisions(rows: Predictions, per_class: PerClass) -> Measures:
    if not rows.has_decisions:
        rates = ("accuracy", "balanced-accuracy", "precision", "recall", "specificity")
        reason = Message("reason-no-threshold", "the scores only rank, and no threshold was given")
        yield from _undefined(reason, *rates, *(f"f{beta:g}" for beta in rows.betas))
        return
    y, decided, sample = rows.y, rows.decisions, rows.sample

    def each_class(name: str, measure: ClassMeasure) -> Iterator[Measured]:
        for k, label in enumerate(rows.classes):
            yield per_class.record(label, name, measure(y == k, decided == k, label))

    def recall(truly: Bools, named: Bools, label: str) -> Measured:
        return rate(sample, named, truly, reasons.never_true(label))

    yield "accuracy", rate(sample, y == decided)
    if y.min() == y.max():
        yield from _undefined(reasons.one_class(), "balanced-accuracy")
    else:
        recalls = (recall(y == k, decided == k, label) for k, label in enumerate(rows.classes))
        yield "balanced-accuracy", Average(sample, recalls).measured
    by_name: dict[str, ClassMeasure] = {
        "precision": lambda truly, named, label: rate(sample, truly, named, reasons.never_predicted(label)),
        "recall": recall,
        "specificity": lambda truly, named, label: rate(sample, ~named, ~truly, reasons.always_true(label)),
        **{f"f{beta:g}": _f_measure(sample, beta) for beta in rows.betas},
    }
    for name, measure in by_name.items():
        each = each_class(name, measure)
        yield name, list(each)[1] if len(rows.classes) == 2 else Average(sample, each).measured


def _f_measure(sample: Sample, beta: float) -> ClassMeasure:
    return lambda truly, named, _: f_score(sample, truly, named, beta)


def _of_rankings(rows: Predictions, per_class: PerClass) -> Measures:
    sample, binary = rows.sample, len(rows.classes) == 2
    if rows.scores is None:
        of_two = ("gini", "ks") if binary else ()
        yield from _undefined(reasons.only_labels(), "auc", "average-precision", *of_two)
        return
    rankings = rows.scores if binary or not rows.has_probabilities else in_pieces(class_rankings, rows.scores)
    means: dict[str, Average] = defaultdict(lambda: Average(sample))
    for ranking, k in zip(rankings.T, range(binary, len(rows.classes)), strict=True):
        label, swept = rows.classes[k], sweep(rows.y == k, ranking, sample.weight)
        per_class.sweeps[label] = thinned(swept)
        found = ranking_scores(sample, rows.y == k, ranking, swept)
        for name, measured in found.items():
            means[name].add(per_class.record(label, name, measured))
        if binary:
            yield from found.items()
            auc = found["auc"]
            yield (
                "gini",
                Measured(auc.estimate.map(lambda end: 2 * end - 1), 2 * auc.influence, step=2 * auc.step),
            )
            yield "ks", ks_distance(sample, rows.y == k, ranking, swept)
            return
    for name, mean in means.items():
        yield name, mean.measured


def _of_probabilities(rows: Predictions) -> Measures:
    if rows.scores is None or not rows.has_probabilities:
        reason = reasons.only_labels() if rows.scores is None else reasons.only_ranks()
        yield from _undefined(reason, "log-loss", "brier")
        return
    # Each row's second likeliest class, and how often the model itself expects to meet it.
    some = rows.scores[:: len(rows.y) // TYPICAL_ROWS + 1]
    second = np.argsort(log_probabilities(some), axis=1)[:, -2]
    expected = np.exp(-log_losses(second, some))
    for name, row_losses, most in (
        ("log-loss", log_losses, WORST_LOG_LOSS),
        ("brier", brier_losses, 1.0 if len(rows.classes) == 2 else 2.0),
    ):
        if_wrong = float(np.average(row_losses(second, some), weights=expected))
        if_right = float(row_losses(decide(some), some).mean())
        losses = in_pieces(row_losses, rows.y, rows.scores)
        yield name, mean_bounded_loss(rows.sample, losses, if_right, if_wrong, most)


def _undefined(reason: Message, *names: str) -> Measures:
    return ((name, Measured(Estimate.undefined(reason))) for name in names)


def paired_differences(a: Predictions, b: Predictions) -> dict[str, Estimate]:
    """b - a on every metric that both have. They must hold the same rows, weights, groups, folds and times.

    Rows that are hard for both cancel, so the interval is far narrower than the two scores' own.
    """
    a, b = a.counted(), b.counted()
    are_same = np.array_equal(a.scores, b.scores) and (  # type: ignore[arg-type]
        not a.classes or np.array_equal(a.decisions, b.decisions)
    )
    differences = {}
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is reported as undefined.
        of_a = dict(measures(a))
        for name, of_b in measures(b):
            if name in of_a and (a.loss == b.loss or name not in METRICS or not METRICS[name].needs_loss):
                step = 0.0 if are_same else max(of_a[name].step, of_b.step)
                differences[name] = _difference(a.sample, of_a[name], of_b, step)
    return differences


def _difference(sample: Sample, a: Measured, b: Measured, step: float) -> Estimate:
    if a.estimate.value is None or b.estimate.value is None:
        return a.estimate if a.estimate.value is None else b.estimate
    value = b.estimate.value - a.estimate.value
    if a.estimate.low is None or b.estimate.low is None:
        return Estimate(value, reason=(a if a.estimate.low is None else b).estimate.reason)
    # Few rows may be decided differently, or none. As Agresti and Min do, half a row is added each way.
    return skewed_interval(sample, value, b.influence - a.influence, step**2)
