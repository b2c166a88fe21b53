import pickle

import numpy as np
import polars as pl
import pytest
from shops import FEATURES, shops
from sklearn.utils.estimator_checks import check_estimator

import foldwise as fw

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-2, 2, (600, 4))
NOISE = RANDOM.normal(0, 0.2, 600)
NEW = RANDOM.uniform(-1.9, 1.9, (500, 4))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [fw.AdditiveRegressor, fw.AdditiveClassifier])
def test_passes_the_checks_of_scikit_learn(kind):
    check_estimator(kind())


def through(x, y):
    """So many copies of each point leave no noise, and so no penalty."""
    return fw.AdditiveRegressor().fit(np.repeat(x, 200)[:, None], np.repeat(y, 200))


def test_a_curve_joins_its_points_and_is_flat_beyond_them():
    model = through([0.0, 1, 2, 3, 4], [0.0, 1, 4, 9, 16])
    np.testing.assert_allclose(model.predict([[2.5], [10], [-1e9]]), [6.5, 16, 0], atol=1e-3)


def test_a_gap_has_an_effect_of_its_own():
    model = through([0, 1, 2, 3, np.nan, np.nan], [0.0, 1, 4, 9, 20, 22])
    predicted = model.predict([[0], [1], [1.5], [2], [3], [np.nan]])
    np.testing.assert_allclose(predicted, [0, 1, 2.5, 4, 9, 21], atol=0.02)


def test_a_straight_effect_stays_straight_and_useless_columns_fade():
    noises = np.random.default_rng(1).normal(0, 0.2, (9, len(X)))
    models = [fw.AdditiveRegressor().fit(X, 3 * X[:, 0] + noise) for noise in noises]
    # Four free curves would have 124 degrees of freedom, and an error of 0.09.
    assert np.median([model.degrees_of_freedom_ for model in models]) < 8
    assert np.mean([np.std(model.predict(NEW) - 3 * NEW[:, 0]) for model in models]) < 0.03


def test_a_pair_is_found_unless_none_is_allowed():
    def truth(x):
        return np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]

    paired, plain = (fw.AdditiveRegressor(pairs=most).fit(X, truth(X) + NOISE) for most in ("auto", 0))
    assert set(paired.pairs_[0]) == {"x1", "x2"} and plain.pairs_ == []
    assert paired.score(NEW, truth(NEW)) > 0.98 and plain.score(NEW, truth(NEW)) < 0.4


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_do_not_matter(unit):
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + NOISE
    plain, scaled = fw.AdditiveRegressor().fit(X, y), fw.AdditiveRegressor().fit(X / unit, y * unit)
    np.testing.assert_allclose(scaled.predict(NEW / unit) / unit, plain.predict(NEW), atol=1e-4)


def test_counts_follow_their_exposure():
    exposure = np.random.default_rng(1).uniform(5, 50, len(X))
    counts = np.random.default_rng(2).poisson(exposure * np.exp(np.cos(X[:, 0])))
    model = fw.AdditiveRegressor("poisson").fit(X, counts, exposure=exposure)
    assert model.predict(X, exposure=exposure).sum() == pytest.approx(counts.sum(), rel=0.002)
    rates = model.predict(NEW, exposure=np.ones(len(NEW)))
    np.testing.assert_allclose(rates, np.exp(np.cos(NEW[:, 0])), rtol=0.15)


def test_tables_with_categories_dates_and_gaps():
    train, test = shops(500), shops(200, seed=1)
    model = fw.AdditiveRegressor().fit(train.select(FEATURES), train["sales"])
    assert model.score(test.select(FEATURES), test["sales"].to_numpy()) > 0.85
    unseen = test.select(FEATURES).with_columns(region=pl.lit("west"))
    assert np.isfinite(model.predict(unseen)).all()
    classifier = fw.AdditiveClassifier().fit(train.select(FEATURES).to_pandas(), train["closed"].to_numpy())
    assert classifier.score(test.select(FEATURES).to_pandas(), test["closed"].to_numpy()) > 0.8


def test_a_pickle_keeps_a_fit_to_a_table():
    table = shops()
    model = fw.AdditiveRegressor().fit(table[FEATURES], table["sales"])
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(again.predict(table[FEATURES]), model.predict(table[FEATURES]))
