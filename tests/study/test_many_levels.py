"""A table of many levels reaches the engines as a sparse matrix, and gets the same answer as a dense one."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from learner_cases import at_strength, prepared

from foldwise.learners.cross_validation import cross_validate
from foldwise.learners.linear.design import basis
from foldwise.learners.linear.design.preparation import Design


def visits(n=400):
    """Some levels are so rare that a fold lacks them."""
    rng = np.random.default_rng(0)
    x, shop, town = rng.lognormal(0, 0.7, n), rng.geometric(0.04, n), rng.integers(40, size=n)
    mean = np.exp(0.2 * x.clip(0, 4) + np.sin(shop) / 2 + town % 3 / 3)
    columns = {"x": np.where(rng.random(n) < 0.1, np.nan, x), "count": rng.poisson(mean)}
    return pl.DataFrame(columns, nan_to_null=True).with_columns(
        shop=pl.Series([f"s{each}" for each in shop]),
        town=pl.Series([f"t{each}" for each in town]),
        busy=pl.col("count") > 2,
    )


@pytest.mark.parametrize(
    ("options", "strength"),
    [
        ({"target": "count", "models": "lasso"}, 0.03),
        ({"target": "count", "models": "ridge", "loss": "poisson"}, 0.3),
        ({"target": "busy", "models": "logistic-l2"}, 0.05),
    ],
)
def test_sparse_dummies_give_the_losses_of_dense_ones(monkeypatch, options, strength):
    (data, procedure), losses = prepared(visits(), features=["x", "shop", "town"], folds=3, **options), {}
    for most in (10, 1_000):
        monkeypatch.setattr(basis, "MOST_DENSE_DUMMIES", most)
        learner = at_strength(procedure.learners[0], strength, designs=(Design(2, holds=True),))
        (trial,) = cross_validate(learner.fit(data, procedure.splits(data))[-1:], procedure.metric)
        problem = trial.path.solved.problem
        assert trial.path.preparation.held.any() and problem.term_map
        losses[scipy.sparse.issparse(problem.rows.whole.X)] = trial.losses
    np.testing.assert_allclose(losses[True], losses[False], rtol=1e-4)
