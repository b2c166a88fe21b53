"""Every metric of a task for some predictions, each with its interval and its baseline."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.estimate import Estimate
from foldwise.metrics import curves, reasons
from foldwise.metrics.baselines import class_baseline, null_deviances, number_baseline
from foldwise.metrics.curves import CalibrationBin, Curve, ThresholdCurves
from foldwise.metrics.definitions import (
    WORST_LOG_LOSS,
    Deviances,
    absolute_errors,
    brier_losses,
    class_rankings,
    confusion,
    decide,
    log_losses,
    squared_errors,
)
from foldwise.metrics.loss_intervals import (
    mean_error,
    mean_surprise,
    r_squared,
    share_explained,
    squared_error_scores,
)
from foldwise.metrics.ranking import sweep
from foldwise.metrics.ranking_intervals import ranking_scores
from foldwise.metrics.rate_intervals import Average, Measured, f_score, rate
from foldwise.metrics.sample import Sample
from foldwise.objectives.links import log_probabilities, probabilities
from foldwise.objectives.loss import NumberLoss

# From which rows truly are of a class, which were named so, and its label.
Measure = Callable[[Bools, Bools, str], Measured]

PIECE_ROWS = 50_000
SURPRISE_ROWS = 10_000


@dataclass(frozen=True)
class Scorecard:
    """Plain data. What does not apply to the task, or cannot be had from the predictions, is empty or None.

    metrics: of two classes, for the positive one, `classes[1]`; of more, the mean over the classes.
    baseline: the best that a constant prediction scores on these rows.
    per_class: label -> metric -> estimate, with that class as the positive.
    confusion: [true class][predicted class], in rows or in their weights.
    roc, precision_recall: label -> curve; of two classes, for the positive only. They pool the folds.
    calibration: of the positive's probability; above two classes, of the likeliest class's.
    scatter: actual (y) against predicted (x).
    """

    metrics: dict[str, Estimate]
    baseline: dict[str, Estimate]
    n_rows: int
    classes: tuple[str, ...] = ()
    per_class: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    confusion: tuple[tuple[float, ...], ...] = ()
    share_flagged: Estimate | None = None
    roc: dict[str, Curve] = field(default_factory=dict)
    precision_recall: dict[str, Curve] = field(default_factory=dict)
    thresholds: ThresholdCurves | None = None
    calibration: tuple[CalibrationBin, ...] = ()
    scatter: Curve | None = None
    dispersion: Estimate | None = None


def scorecard(
    y: Array,
    scores: Floats | None,
    *,
    classes: Sequence[str] = (),
    decided: Ints | None = None,
    weight: Floats | None = None,
    groups: Ints | None = None,
    folds: Ints | None = None,
    overlap: float | None = None,
    sealed_share: float = 1.0,
    betas: Sequence[float] = (1.0,),
    has_probabilities: bool = True,
    loss: NumberLoss | None = None,
    exposure: Floats | None = None,
    seed: int = 0,
) -> Scorecard:
    """Score predictions of rows that the model never saw.

    y: (rows,) numbers, or class numbers into `classes`; of two classes, 1 is the positive.
    scores: (rows, outputs) as in `core.metrics`, or None where only labels were predicted.
    decided: (rows,) predicted class numbers; by default the likeliest class.
    groups: (rows,) codes of rows that were drawn together.
    folds: (rows,) the outer fold that predicted each row, under nested cross-validation.
    overlap: for numbers, the factor on the variance of a mean over folds, where refits have measured it.
    sealed_share: the share of a table that these rows are, where they were drawn from it class by class.
        It has no effect on numbers or groups.
    has_probabilities: False where the scores only rank.
    """
    if weight is not None and not (kept := weight > 0).all():
        y, weight = y[kept], weight[kept]
        scores = None if scores is None else scores[kept]
        decided, groups, folds, exposure = (
            None if a is None else a[kept] for a in (decided, groups, folds, exposure)
        )
    if not len(y):
        raise FoldwiseError("There is no row to score. Give at least one, with a weight above zero.")
    sample = Sample.of(len(y), weight, groups, folds)
    if not classes:
        assert scores is not None
        with np.errstate(over="ignore", invalid="ignore"):  # what overflows is reported as undefined
            return _for_numbers(sample, np.asarray(y, float), scores, overlap, loss, exposure, seed)
    if decided is None:
        assert scores is not None
        decided = decide(scores)
    y = y.astype(np.min_scalar_type(-len(classes)))
    if sealed_share < 1 and groups is None:
        sample = replace(sample, strata=y, sealed_share=sealed_share)
    card = _for_classes(sample, y, scores, decided, tuple(classes), betas, has_probabilities)
    counts = confusion(y, decided, len(classes), weight)
    return replace(card, confusion=tuple(map(tuple, counts.tolist())))


def _for_numbers(
    sample: Sample,
    y: Floats,
    scores: Floats,
    overlap: float | None,
    loss: NumberLoss | None,
    exposure: Floats | None,
    seed: int,
) -> Scorecard:
    squared = squared_errors(y, scores)
    measured = sample if overlap is None else replace(sample, folds=None, overlap=overlap)
    metrics = {
        **squared_error_scores(measured, squared),
        "mae": mean_error(measured, absolute_errors(y, scores)),
        # The rows' luck partly cancels in R2 but the search's does not, so it keeps the wider allowance.
        "r2": r_squared(replace(sample, overlap=measured.overlap), squared, y),
    }
    if loss is not None:
        deviances = Deviances(loss)(y, scores)
        metrics["deviance"] = mean_error(measured, deviances)
        metrics["d2"] = share_explained(sample, deviances, null_deviances(loss, y, sample.weight, exposure))
    return Scorecard(
        metrics,
        number_baseline(sample, y, loss, exposure),
        len(y),
        scatter=curves.scatter(scores[:, 0], y, seed),
    )


def _for_classes(
    sample: Sample,
    y: Ints,
    scores: Floats | None,
    decided: Ints,
    classes: tuple[str, ...],
    betas: Sequence[float],
    has_probabilities: bool,
) -> Scorecard:
    binary, every = len(classes) == 2, np.ones(len(y), bool)
    per_class: dict[str, dict[str, Estimate]] = {label: {} for label in classes}
    averages: dict[str, Estimate] = {}

    def record(label: str, name: str, measured: Measured) -> Measured:
        per_class[label][name] = measured.estimate
        return measured

    # One metric at a time, so that only a few numbers a row are ever held.
    for name, measure in _decision_metrics(sample, betas).items():
        each = (record(label, name, measure(y == k, decided == k, label)) for k, label in enumerate(classes))
        averages[name] = Average(sample, each).estimate
    roc, precision_recall, thresholds = {}, {}, None
    if scores is not None:
        rankings = _in_pieces(class_rankings, scores) if has_probabilities and not binary else scores
        means: dict[str, Average] = defaultdict(lambda: Average(sample))
        for ranking, k in zip(rankings.T, range(binary, len(classes)), strict=True):
            label, swept = classes[k], sweep(y == k, ranking, sample.weight)
            for name, measured in ranking_scores(sample, y == k, ranking, swept).items():
                means[name].add(record(label, name, measured))
            swept = curves.thinned(swept)
            if swept.positives and swept.negatives:
                roc[label] = curves.roc_curve(swept)
                precision_recall[label] = curves.precision_recall_curve(swept)
                thresholds = curves.threshold_curves(swept, betas, has_probabilities) if binary else None
        averages |= {name: means.pop(name).estimate for name in list(means)}

    one_class = Estimate.undefined("it needs rows of both classes")
    metrics = {
        "accuracy": rate(sample, y == decided, every, "").estimate,
        "balanced-accuracy": averages["recall"] if y.min() < y.max() else one_class,
        **(per_class[classes[1]] if binary else averages),
    }
    calibration: tuple[CalibrationBin, ...] = ()
    if scores is None:
        metrics |= dict.fromkeys(
            ["auc", "average-precision", "log-loss", "brier"], Estimate.undefined(reasons.only_labels())
        )
    elif not has_probabilities:
        metrics |= dict.fromkeys(["log-loss", "brier"], Estimate.undefined(reasons.only_ranks()))
    else:
        losses, calibration = _for_probabilities(sample, y, scores)
        metrics |= losses
    return Scorecard(
        metrics,
        class_baseline(sample, y, len(classes), betas),
        len(y),
        classes,
        per_class,
        share_flagged=rate(sample, decided == 1, every, "").estimate if binary else None,
        roc=roc,
        precision_recall=precision_recall,
        thresholds=thresholds,
        calibration=calibration,
    )


def _decision_metrics(sample: Sample, betas: Sequence[float]) -> dict[str, Measure]:
    def f_of(beta: float) -> Measure:
        return lambda truly, named, _: f_score(sample, truly, named, beta)

    return {
        "precision": lambda truly, named, label: rate(
            sample, truly, named, f"no row was predicted {label!r}"
        ),
        "recall": lambda truly, named, label: rate(sample, named, truly, f"no row is {label!r}"),
        "specificity": lambda truly, named, label: rate(sample, ~named, ~truly, f"every row is {label!r}"),
        **{f"f{beta:g}": f_of(beta) for beta in betas},
    }


def _for_probabilities(
    sample: Sample, y: Ints, scores: Floats
) -> tuple[dict[str, Estimate], tuple[CalibrationBin, ...]]:
    binary = scores.shape[1] == 1
    # Each row's second likeliest class, and how often the model itself expects to meet it.
    some = scores[:: len(y) // SURPRISE_ROWS + 1]
    second = np.argsort(log_probabilities(some), axis=1)[:, -2]
    expected = np.exp(-log_losses(second, some))
    losses = {}
    for name, row_losses, most in (
        ("log-loss", log_losses, WORST_LOG_LOSS),
        ("brier", brier_losses, 1.0 if binary else 2.0),
    ):
        surprise = float(np.average(row_losses(second, some), weights=expected))
        usual = float(row_losses(decide(some), some).mean())
        losses[name] = mean_surprise(sample, _in_pieces(row_losses, y, scores), usual, surprise, most)
    chance = _in_pieces(probabilities, scores)
    if binary:
        return losses, curves.calibration_bins(sample, chance[:, 1], y == 1)
    return losses, curves.calibration_bins(sample, chance.max(axis=1), y == decide(scores))


def _in_pieces(compute: Callable[..., Floats], *arrays: Array) -> Floats:
    """A row-by-row function, without its temporaries for every row at once."""
    starts = range(0, len(arrays[0]), PIECE_ROWS)
    return np.concatenate([compute(*(each[at : at + PIECE_ROWS] for each in arrays)) for at in starts])
