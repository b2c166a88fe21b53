"""The best that a constant prediction scores on some rows. The constant may differ from metric to metric."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.metrics.definitions import (
    absolute_errors,
    brier_losses,
    constant_losses,
    defined_mean,
    f_beta,
    log_losses,
    squared_errors,
)
from foldwise.metrics.loss_intervals import CONSTANT_TARGET, OVERFLOW
from foldwise.metrics.ranking_intervals import ranked_parts
from foldwise.metrics.sample import Sample


def number_baseline(sample: Sample, y: Floats) -> dict[str, Estimate]:
    varies = np.ptp(y) > 0
    mse = sample.mean(squared_errors(y, np.array([[sample.mean(y)]]))) if varies else 0.0
    median = np.quantile(
        y, 0.5, weights=sample.weight if np.ptp(sample.weight) else None, method="inverted_cdf"
    )
    return {
        "rmse": Estimate(mse**0.5) if np.isfinite(mse) else Estimate.undefined(OVERFLOW),
        "mse": Estimate(mse) if np.isfinite(mse) else Estimate.undefined(OVERFLOW),
        "mae": Estimate(sample.mean(absolute_errors(y, np.array([[median]])))),
        "r2": Estimate(0.0) if varies else Estimate.undefined(CONSTANT_TARGET),
    }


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
    undefined = Estimate.undefined("it needs rows of both classes")
    return {
        name: Estimate(float(value)) if np.isfinite(value) else undefined for name, value in values.items()
    }


def _prevalence(sample: Sample, y: Ints, of_class: int) -> float:
    """A constant's average precision, over the same folds as a model's."""
    positive = y == of_class
    parts = ranked_parts(sample, positive)
    shares = [share * np.average(positive[rows], weights=sample.weight[rows]) for rows, share in parts]
    return float(sum(shares)) if shares else np.nan
