"""The difference between two sets of predictions of the same rows."""

import numpy as np

from foldwise.core.estimate import Estimate
from foldwise.metrics.definitions import METRICS
from foldwise.metrics.loss_intervals import skewed_interval
from foldwise.metrics.measures import measures
from foldwise.metrics.predictions import Predictions
from foldwise.metrics.sample import Measured, Sample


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
