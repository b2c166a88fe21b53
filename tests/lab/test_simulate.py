import tracemalloc

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

import foldwise as fw
from foldwise.lab.simulate import GRID, tally


def wave(X):
    return np.sin(2 * np.pi * X)


class Mean:
    def fit(self, X, y):
        assert X.shape == (len(y), 1)
        self.mean = y.mean()

    def predict(self, X):
        return np.full(len(X), self.mean)


def test_the_mean_of_a_sample_has_the_textbook_bias_and_variance():
    found = fw.simulate(Mean(), wave, n=10, noise=0.5, draws=4000)
    assert found.bias_squared == pytest.approx(0.5, abs=1e-3)
    assert found.variance == pytest.approx((0.5 + 0.25) / 10, abs=4 * found.standard_error)
    assert found.noise == 0.25
    assert found.error == found.bias_squared + found.variance + found.noise


def test_least_squares_on_a_sampler_of_three_columns():
    found = fw.simulate(
        fw.Ridge(alpha=0),
        lambda X: X @ [1.0, -2.0, 0.5],
        n=30,
        noise=1.0,
        draws=400,
        sampler=lambda rng, rows: rng.normal(size=(rows, 3)),
    )
    exact = 1 / 30 + (1 + 1 / 30) * 3 / (30 - 3 - 2)
    assert found.variance == pytest.approx(exact, abs=4 * found.standard_error)
    assert abs(found.bias_squared) < 5 * exact / 400


def test_running_sums_equal_the_plain_formulas_at_a_large_offset():
    fits = 1e8 + np.random.default_rng(0).normal(size=(101, len(GRID)))
    truth = 1e8 + GRID
    found = tally(fits, GRID[:, None], truth, 0.0)
    errors = np.square(fits - truth).mean(axis=1)
    assert found.variance == pytest.approx(fits.var(axis=0, ddof=1).mean(), rel=1e-7)
    assert found.error == pytest.approx(errors.mean(), rel=1e-7)
    assert found.standard_error == pytest.approx(errors.std(ddof=1) / 101**0.5)
    assert np.array_equal(found.examples, fits[:30])


def test_with_few_draws_the_parts_are_still_right_on_average():
    rng, truth = np.random.default_rng(0), np.zeros(2)
    found = [tally(0.5 + rng.normal(size=(3, 2)), truth, truth, 0.0) for _ in range(1500)]
    # Without the correction they would be 0.58 and 0.67.
    assert np.mean([each.bias_squared for each in found]) == pytest.approx(0.25, abs=0.05)
    assert np.mean([each.variance for each in found]) == pytest.approx(1.0, abs=0.06)


def test_memory_does_not_grow_with_the_draws():
    def peak(draws):
        tracemalloc.start()
        fw.simulate(Mean(), wave, draws=draws)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    few = peak(50)
    assert peak(1500) < 1.5 * few


def test_the_seed_decides_and_the_estimator_is_left_alone():
    estimator = DummyRegressor()
    first, again, other = (fw.simulate(estimator, wave, draws=5, seed=seed) for seed in (1, 1, 2))
    assert first.variance == again.variance != other.variance
    assert not hasattr(estimator, "constant_")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": DummyRegressor}, "not a regressor"),
        ({"estimator": LogisticRegression()}, "not a regressor"),
        ({"f": 3}, "must be functions"),
        ({"f": lambda X: np.ones(3)}, "one number a row"),
        ({"f": lambda X: X * np.nan}, "NaN or infinity"),
        ({"sampler": lambda rng, rows: rng.random(4)}, "gave shape"),
        ({"n": 2.5}, "n is 2.5"),
        ({"draws": 1}, "draws is 1"),
        ({"noise": np.nan}, "noise is nan"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(fw.FoldwiseError, match=message):
        fw.simulate(**{"estimator": Mean(), "f": wave, "draws": 2} | change)
