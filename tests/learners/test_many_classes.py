"""The descents for many classes reach the fits that the whole Hessian gives."""

import numpy as np
import pytest
from logistic_cases import (
    classes_table,
    fit_logistic,
    held_out_losses,
    kkt_residual,
    made_awkward,
    path_of,
    problem_of,
)
from numpy.testing import assert_allclose
from squared_cases import k_fold

from foldwise.learners.linear.newton import complexity, many_classes, walk
from foldwise.learners.linear.newton.many_classes import (
    ManyClassDescent,
    has_many_classes,
    least_penalty_shift,
)
from foldwise.learners.linear.problem import Path


def as_if_many_classes(monkeypatch):
    for module in (walk, complexity):
        monkeypatch.setattr(module, "has_many_classes", lambda path, n_terms: True)


@pytest.mark.parametrize(("ratio", "largest_set"), [(0, 0), (0.5, 1000), (1, 1000), (0.5, 20), (1, 20)])
def test_fits_equal_those_of_the_whole_hessian(monkeypatch, ratio, largest_set):
    rng = np.random.default_rng(0)
    X, y = classes_table(rng, 300, 4, 6, signal=0.7)
    y[0] = 6  # One fold lacks this class.
    X, splits, weight = made_awkward(rng, X)[:, :-1], k_fold(300, 3), rng.choice([0.5, 1, 2], 300)
    problem, path = problem_of(X, y, splits, weight), path_of(np.geomspace(0.01, 3, 6), l1_ratio=ratio)
    whole = fit_logistic(problem, path)
    as_if_many_classes(monkeypatch)
    monkeypatch.setattr(many_classes, "LARGEST_SET", largest_set)
    monkeypatch.setattr(many_classes, "FEWEST_ADMITTED", 5)
    fits = fit_logistic(problem, path)
    assert all(fit.converged.all() for fit in [*fits.folds, fits.full])
    assert kkt_residual(fits.full, fits.strengths, path, X, y, weight) < 2e-5
    assert_allclose(held_out_losses(fits, X, y, splits), held_out_losses(whole, X, y, splits), rtol=1e-4)


def test_a_working_set_that_grows_too_large_gives_way_to_blocks(monkeypatch):
    X, y = classes_table(np.random.default_rng(1), 200, 5, 4)
    started, start = [], ManyClassDescent.start_hessians
    as_if_many_classes(monkeypatch)
    monkeypatch.setattr(ManyClassDescent, "start_hessians", lambda self: started.append(start(self)))
    for largest_set, count in ((24, 0), (10, 1)):
        monkeypatch.setattr(many_classes, "LARGEST_SET", largest_set)
        fit_logistic(problem_of(X, y), path_of([0.1, 1, 10], l1_ratio=1))
        assert len(started) == count


@pytest.mark.filterwarnings("error")
def test_one_weak_penalty_on_nearly_separable_classes_is_reached_from_afar():
    rng, y = np.random.default_rng(2), np.arange(96) % 16
    X = np.exp(rng.normal(size=(16, 3))[y] @ rng.normal(size=(3, 30)) / 2 + 0.03 * rng.normal(size=(96, 30)))
    path = path_of([100.0], l1_ratio=1)
    fits = fit_logistic(problem_of(X, y, k_fold(96, 4)), path)
    assert all(fit.converged.all() for fit in [*fits.folds, fits.full])
    assert kkt_residual(fits.full, fits.strengths, path, X, y, np.ones(96)) < 2e-5


def test_the_estimated_complexity_is_near_the_trace(monkeypatch):
    X, y = classes_table(np.random.default_rng(2), 600, 6, 10, signal=0.3)
    problem, path = problem_of(X, y), path_of(n_strengths=8)
    exact = fit_logistic(problem, path).complexity
    as_if_many_classes(monkeypatch)
    monkeypatch.setattr(complexity, "MOST_EXACT", 0)
    estimated = fit_logistic(problem, path).complexity
    assert not np.array_equal(estimated, exact)
    assert_allclose(estimated, exact, rtol=0.05)


@pytest.mark.parametrize("n_classes", [5, 6])
@pytest.mark.parametrize(("l1", "l2"), [(1, 0), (1, 0.3), (0.1, 5)])
def test_no_other_shift_has_a_smaller_penalty(n_classes, l1, l2):
    coef = np.random.default_rng(3).normal(0.5, size=(20, n_classes))
    shift = least_penalty_shift(coef, np.full(20, l1), np.full(20, l2))
    moved = (coef - shift[:, None])[:, :, None] - np.r_[0, np.linspace(-1, 1, 2000)]
    penalties = (l1 * np.abs(moved) + l2 / 2 * moved**2).sum(axis=1)
    assert (penalties[:, 0] <= penalties.min(axis=1) + 1e-12).all()


def test_only_a_penalised_fit_of_several_classes_does_without_the_whole_hessian():
    assert has_many_classes(Path.logistic(30), 21)
    assert has_many_classes(Path.logistic(30, 1.0), 21)
    assert not has_many_classes(Path.logistic(2), 2000)
    assert not has_many_classes(Path.logistic(30, 0.0, np.array([1, np.inf])), 21)
