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
    with np.errstate(over="ignore", invalid="ignore"):
        of_a = dict(measures(a))
        return {
            name: _difference(a.sample, of_a[name], of_b, _counts_rows(name) and not are_same)
            for name, of_b in measures(b)
            if name in of_a and (a.loss == b.loss or name not in METRICS or not METRICS[name].needs_loss)
        }


def _counts_rows(name: str) -> bool:
    """Whether the metric moves only in steps, as rows change sides."""
    metric = METRICS.get(name)
    return metric is None or (metric.is_rate and metric.ranking is None)


def _difference(sample: Sample, a: Measured, b: Measured, counts_rows: bool) -> Estimate:
    if a.estimate.value is None or b.estimate.value is None:
        return a.estimate if a.estimate.value is None else b.estimate
    value = b.estimate.value - a.estimate.value
    if a.estimate.low is None or b.estimate.low is None:
        return Estimate(value, reason=(a if a.estimate.low is None else b).estimate.reason)
    # Few rows may be decided differently, or none. As Agresti and Min do, half a row is added each way.
    step = max(np.ptp(a.influence), np.ptp(b.influence)) if counts_rows else 0.0
    return skewed_interval(sample, value, b.influence - a.influence, step**2)
