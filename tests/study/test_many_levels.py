"""A table of many levels reaches the engines as a sparse matrix, and gets the same answer as a dense one."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse

from foldwise.core.runner import Progress, Runner
from foldwise.learners.linear.design import basis
from foldwise.study.plan import Plan
from foldwise.study.search.bench import Bench
from foldwise.study.setup import set_up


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
    plan = Plan.of(options | {"features": ["x", "shop", "town"], "folds": 3})
    setup, losses = set_up(visits(), plan, Runner(1, 2**30, Progress())), {}
    for most in (10, 1_000):
        monkeypatch.setattr(basis, "MOST_DENSE_DUMMIES", most)
        bench = Bench(setup.train, setup.procedure.splits(setup.train))
        family = setup.procedure.families[0].variants(bench)[-1].at(np.array([strength]))
        entry = family.run(bench, setup.procedure.scoring)
        assert family.degree == 2 and entry.problem.holding and entry.problem.term_map
        losses[scipy.sparse.issparse(entry.problem.rows.whole.X)] = entry.trials.losses
    np.testing.assert_allclose(losses[True], losses[False], rtol=1e-4)
