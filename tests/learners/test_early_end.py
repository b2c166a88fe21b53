"""A path that may end early keeps its best strength, and ends at the same place in every engine."""

from dataclasses import replace

import numpy as np
import pytest
from logistic_cases import classes_table, held_out_losses, problem_of
from numpy.testing import assert_allclose
from squared_cases import Streamed, k_fold

from foldwise.learners.linear.newton.fit import fit_newton
from foldwise.learners.linear.problem import Path
from foldwise.learners.linear.wide.fit import fit_wide


def losses_of(fits, X, y, splits):
    folds = [replace(fit, coef=fit.all_coef(X.shape[1]), used=None) for fit in fits.folds]
    return held_out_losses(replace(fits, folds=folds), X, y, splits).mean(axis=0)


@pytest.mark.parametrize(("n_classes", "ratio"), [(2, 0), (3, 1)])
def test_the_path_is_the_start_of_the_whole_one(n_classes, ratio):
    X, y = classes_table(np.random.default_rng(0), 150, 40, n_classes, signal=0.3)
    splits, path = k_fold(150, 5), Path.logistic(n_classes, ratio, n_strengths=20, may_end_early=True)
    problem = problem_of(X, y, splits)
    whole = fit_newton(problem, replace(path, may_end_early=False))
    curve, count = losses_of(whole, X, y, splits), len(fit_newton(problem, path).strengths)
    assert curve.argmin() + 1 < count < len(curve)
    streamed = replace(problem, rows=Streamed(problem.rows.whole, 40))
    for engine, asked in ((fit_newton, problem), (fit_newton, streamed), (fit_wide, problem)):
        assert_allclose(losses_of(engine(asked, path), X, y, splits), curve[:count], rtol=1e-4)
    for engine in (fit_newton, fit_wide):
        assert len(engine(problem, replace(path, strengths=whole.strengths)).strengths) == len(curve)


def test_a_loss_that_only_levels_off_is_followed_to_the_end():
    X, y = classes_table(np.random.default_rng(1), 2000, 5)
    path = Path.logistic(2, 1, n_strengths=20, may_end_early=True)
    assert len(fit_newton(problem_of(X, y, k_fold(2000, 5)), path).strengths) == 20
