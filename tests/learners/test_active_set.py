"""The active-set solver finds the minimum, and leaves a factor that is true to its matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from foldwise.learners.kernel import kernel
from foldwise.learners.linear import active_set

factorise, rank_one = kernel(active_set.factorise), kernel(active_set.rank_one)
minimise_quadratic, renew_factor = kernel(active_set.minimise_quadratic), kernel(active_set.renew_factor)


@pytest.mark.parametrize("seed", range(20))
def test_one_factor_serves_a_run_of_unrelated_problems(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(rng.choice([6, 40]), 12)) + rng.normal(size=12)
    rows[:, 1] = rows[:, 0]
    hessian, ridge = rows.T @ rows, np.full(12, rng.choice([1e-10, 0.5]))
    matrix = hessian + np.diag(ridge)
    x, factor, order, size = np.zeros(12), np.zeros((12, 12)), np.zeros(12, np.int64), 0
    for _ in range(5):
        pull, l1 = rows.T @ rng.normal(size=len(rows)), np.full(12, 10 ** rng.uniform(-2, 1))
        size, solved = minimise_quadratic(hessian, ridge, l1, matrix @ x - pull, x, factor, order, size)
        slope, active, lower = matrix @ x - pull, order[:size], np.tril(factor[:size, :size])
        np.fill_diagonal(lower, 1 / lower.diagonal())
        assert solved
        assert np.where(x == 0, np.abs(slope) - l1, np.abs(slope + l1 * np.sign(x))).max() < 1e-8
        assert_allclose(lower @ lower.T, matrix[np.ix_(active, active)], atol=1e-9)


def test_an_indefinite_matrix_is_reported():
    factor, order = np.zeros((2, 2)), np.arange(2)
    assert not factorise(np.array([[1.0, 2], [2, 1]]), np.zeros(2), factor, order, 2)
    assert factorise(np.eye(2), np.zeros(2), factor, order, 2)
    assert not rank_one(factor, 0, 2, np.array([0.8, 0.8]), -1.0)


@pytest.mark.parametrize("size", [1, 4, 11])
def test_rank_one_changes_equal_fresh_factors(size):
    rng = np.random.default_rng(size)
    rows, terms, ridge = rng.normal(size=(30, size)), np.arange(size), np.zeros(size)
    factor, fresh = np.zeros((2, size, size))
    assert factorise(rows[1:].T @ rows[1:], ridge, factor, terms, size)
    assert rank_one(factor, 0, size, rows[0].copy(), 1.0)
    assert rank_one(factor, 0, size, rows[-1].copy(), -1.0)
    assert renew_factor(rows[:-1].T @ rows[:-1], ridge, terms, size, fresh) == size
    assert_allclose(factor, fresh, atol=1e-12)
