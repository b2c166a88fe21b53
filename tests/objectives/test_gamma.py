"""What is particular to the gamma loss. The contract suites cover the rest, since it is in the list."""

import numpy as np
import polars as pl
import pytest
from made_tables import cost_table
from sklearn.linear_model import GammaRegressor

import foldwise as fw
from foldwise.objectives.losses import Gamma


def test_deviance():
    assert Gamma().deviance(np.array([1, 4]), np.array([1.0, 3.0])).mean() == pytest.approx(
        0.045651, abs=1e-6
    )


@pytest.mark.parametrize("value", [0.0, -1.0])
def test_a_value_that_is_not_positive_is_refused_by_row(value):
    table = cost_table()
    table[2, "cost"] = value
    with pytest.raises(fw.FoldwiseError, match=r"'cost' .* data row 3\. The gamma loss needs values above 0"):
        fw.fit(table, "cost", loss="gamma")


def test_a_ridge_fit_equals_scikit_learns():
    X, y = cost_table().drop("cost").to_numpy(), cost_table()["cost"].to_numpy()
    ours = fw.GLM(loss="gamma", alpha=0.1, standardize=False).fit(X, y)
    peer = GammaRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), peer.predict(X), rtol=1e-6)


def test_saratoga_gives_the_published_values(data):
    table = pl.read_csv(data / "saratoga.csv")
    X, y = table.select("livingArea", "bathrooms").to_numpy(), table["price"].to_numpy()
    fit = fw.GLM(loss="gamma", alpha=0).fit(X, y)
    np.testing.assert_allclose([fit.intercept_, *fit.coef_], [11.279715, 3.839353e-4, 0.137143], rtol=5e-6)
    assert Gamma().deviance(y, fit.predict(X)).sum() == pytest.approx(166.368170, abs=1e-6)
