"""The best that a constant prediction scores on some rows. The constant may differ from metric to metric."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.metrics import reasons
from foldwise.metrics.definitions import (
    Deviances,
    brier_losses,
    constant_losses,
    defined_mean,
    f_beta,
    log_losses,
    ratio,
)
from foldwise.metrics.ranking_intervals import ranked_parts
from foldwise.metrics.sample import Sample
from foldwise.objectives.losses import NumberLoss
from foldwise.objectives.response import Response


def null_deviances(loss: NumberLoss, y: Floats, weight: Floats | None, exposure: Floats | None) -> Floats:
    """(rows,) the deviances of the best constant, or with an exposure, of the best constant rate."""
    size = np.ones(len(y)) if exposure is None else exposure
    exposed = size > 0
    # Rounding would leave a trace of deviance where one rate fits every row.
    if not exposed.any() or np.ptp(rates := y[exposed] / size[exposed]) <= 1e-15 * np.abs(rates).max():
        return np.zeros(len(y))
    response = Response(y, weight, np.log(np.where(exposed, size, 1.0))).take(exposed)
    rate = loss.link.mean(loss.best_constant(loss.constant_sums(response).sum(axis=0)))
    return Deviances(loss)(y, size[:, None] * rate)


def number_baseline(
    sample: Sample, y: Floats, loss: NumberLoss | None = None, exposure: Floats | None = None
) -> dict[str, Estimate]:
    """With an exposure the constant is a rate, and each row is predicted its exposure times that rate."""
    size = np.ones(len(y)) if exposure is None else exposure
    varies, exposed = np.ptp(y) > 0, size > 0
    mean_rate = median_rate = 0.0
    if exposed.any():
        mean_rate = sample.mean(size * y) / sample.mean(size * size)
        mass = (sample.weight * size)[exposed]
        median_rate = np.quantile(
            y[exposed] / size[exposed], 0.5, weights=mass if np.ptp(mass) else None, method="inverted_cdf"
        )
    mse = sample.mean(np.square(y - size * mean_rate)) if varies or np.ptp(size) else 0.0
    r2 = 0.0 if exposure is None else 1 - ratio(mse, sample.mean(np.square(y - sample.mean(y))))
    baseline = {
        "rmse": _finite(mse**0.5),
        "mse": _finite(mse),
        "mae": _finite(sample.mean(np.abs(y - size * median_rate))),
        "r2": _finite(float(r2)) if varies else Estimate.undefined(reasons.constant_target()),
    }
    if loss is not None:
        deviance = sample.mean(null_deviances(loss, y, sample.weight, exposure))
        baseline["deviance"] = _finite(deviance)
        baseline["d2"] = Estimate(0.0) if deviance > 0 else Estimate.undefined(reasons.constant_target())
    return baseline


def _finite(value: float) -> Estimate:
    return Estimate(value) if np.isfinite(value) else Estimate.undefined(reasons.overflow())


def class_baseline(sample: Sample, y: Ints, n_classes: int, betas: Sequence[float]) -> dict[str, Estimate]:
    share = np.bincount(y, sample.weight, n_classes) / sample.weight.sum()
    present, classes = np.count_nonzero(share), np.arange(n_classes)
    binary = n_classes == 2
    # Of two classes, flag every row (for specificity, none); of more, name the commonest class.
    named, averaged = (share[1], 1) if binary else (share.max(), present)
    precisions = np.array([_prevalence(sample, y, k) for k in classes[1 if binary else 0 :]])
    values = {
        "accuracy": share.max(),
        "balanced-accuracy": 1 / present if present > 1 else np.nan,
        "precision": named,
        "recall": 1 / averaged if named > 0 else np.nan,
        "specificity": (1.0 if share[0] > 0 else np.nan) if binary else 1 - (present > 1) / n_classes,
        **{f"f{beta:g}": f_beta(named, 1.0, named, beta) / averaged for beta in betas},
        "auc": 0.5 if present > 1 else np.nan,
        "average-precision": defined_mean(precisions),
        "log-loss": share @ constant_losses(share, log_losses),
        "brier": share @ constant_losses(share, brier_losses),
    }
    undefined = Estimate.undefined(reasons.one_class())
    baseline = {
        name: Estimate(float(value)) if np.isfinite(value) else undefined for name, value in values.items()
    }
    if not binary:
        # As for a model, the mean leaves out the classes that are never predicted.
        baseline["precision"] = Estimate(float(named), reason=reasons.some_classes(1, n_classes))
    return baseline


def _prevalence(sample: Sample, y: Ints, of_class: int) -> float:
    """A constant's average precision, over the same folds as a model's."""
    positive = y == of_class
    parts = ranked_parts(sample, positive)
    shares = [share * np.average(positive[rows], weights=sample.weight[rows]) for rows, share in parts]
    return float(sum(shares)) if shares else np.nan
