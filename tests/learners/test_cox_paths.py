"""With durations, every model along a path is Cox's, whatever offset it is given."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Path, Problem, RowsInMemory
from foldwise.learners.linear.solve import fit_path
from foldwise.objectives.losses import Poisson
from foldwise.objectives.response import Response


def slow_slopes(X, response, weight, coef):
    """Of Breslow's mean negative log partial likelihood, one event at a time."""
    ratios, slopes = weight * np.exp(X @ coef), np.zeros(len(coef))
    for row in np.flatnonzero(response.y * weight):
        at_risk = response.duration >= response.duration[row]
        slopes += weight[row] * (np.average(X[at_risk], axis=0, weights=ratios[at_risk]) - X[row])
    return slopes / weight.sum()


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize(("shape", "tolerance"), [((80, 4), 1e-5), ((1_200, 230), 3e-5)])
def test_every_split_meets_coxs_conditions_with_ties_and_weights(shape, tolerance, ratio):
    rng, n_rows = np.random.default_rng(0), shape[0]
    X = rng.normal(size=shape) + 3
    duration = np.ceil(8 * rng.exponential(np.exp(X[:, 1] - X[:, 0])))
    events, weight = 1.0 * (rng.random(n_rows) < 0.6), rng.choice([0, 0.5, 2], n_rows)
    response, splits = (
        Response(events, weight, rng.normal(size=n_rows), duration),
        Splits(np.arange(n_rows) % 3),
    )
    path = Path.glm(Poisson(), ratio, np.array([0.1, 0.03]), standardize=False)
    fits = fit_path(Problem(RowsInMemory(Batch(X, response, splits.block)), splits, path.loss), path)
    for fit, own in ((fits.full, weight), (fits.folds[0], weight * (splits.block != 0))):
        assert fit.converged.all()
        for strength, (coef,), intercept in zip(path.strengths, fit.coef, fit.intercept, strict=True):
            slopes = slow_slopes(X, response, own, coef) + strength * (np.sign(coef) if ratio else coef)
            assert coef.any()
            assert (np.abs(slopes) - strength * (coef == 0)).max() < tolerance
            assert_allclose(own @ np.exp(X @ coef + intercept + response.offset), own @ events, rtol=1e-4)
