"""Exact leave-one-out equals refits, and the approximate one comes close to it."""

import numpy as np
import pytest
import scipy.sparse
from logistic_cases import classes_table, fit_logistic, path_of, problem_of, scores_of
from numpy.testing import assert_allclose, assert_array_equal

from foldwise.core.errors import FoldwiseError
from foldwise.core.splits import Splits
from foldwise.metrics.definitions import log_losses
from foldwise.objectives.links import probabilities
from foldwise.objectives.losses import ABSENT_CLASS_SCORE


def exact_and_approximate(X, y, path, weight=None):
    splits = Splits.each_row(len(y))
    return [fit_logistic(problem_of(X, y, splits, weight, approximate=each), path) for each in (False, True)]


@pytest.mark.parametrize(("n_classes", "ratio", "mapped"), [(2, 0, False), (2, 1, True), (3, 0.5, False)])
def test_exact_scores_are_those_of_refits(n_classes, ratio, mapped):
    rng = np.random.default_rng(0)
    X, y = classes_table(rng, 150, 4, n_classes)
    X[:, 3] = np.arange(150) == 7
    weight, block = rng.choice([0, 1, 2.5], 150), rng.permutation(150)
    weight[7] = 1
    maps = np.eye(4) + mapped * 0.1 * rng.normal(size=(151, 4, 4))
    term_map = (lambda split: scipy.sparse.csc_array(maps[split])) if mapped else None
    path = path_of(np.geomspace(0.01, 30, 8), l1_ratio=ratio)
    fits, threaded = (
        fit_logistic(problem_of(X, y, Splits(block), weight, term_map=term_map, jobs=jobs), path)
        for jobs in (1, 2)
    )
    assert fits.left_out_converged.all()
    assert not fits.folds
    assert_array_equal(fits.left_out, threaded.left_out)
    for row in range(0, 150, 7):
        terms, rest = X @ maps[block[row]], np.arange(150) != row
        refit = fit_logistic(problem_of(terms[rest], y[rest], weight=weight[rest]), path).full
        assert_allclose(
            probabilities(fits.left_out[row]), probabilities(scores_of(refit, terms)[row]), atol=2e-5
        )


@pytest.mark.parametrize(("n_classes", "ratio"), [(2, 0), (2, 1), (3, 0), (3, 1)])
def test_the_approximation_recovers_nearly_all_of_the_optimism(n_classes, ratio):
    rng = np.random.default_rng(1)
    X, y = classes_table(rng, 300, 6, n_classes)
    weight = rng.choice([0, 1, 2.0], 300)
    exact, approximate = exact_and_approximate(X, y, path_of([0.1, 1, 10, np.inf], l1_ratio=ratio), weight)
    truth, estimate, own = (
        weight @ log_losses(y, scores)
        for scores in (exact.left_out, approximate.left_out, scores_of(exact.full, X))
    )
    assert_allclose(estimate - own, truth - own, rtol=0.1)


def test_rows_that_decide_their_own_score_are_refitted():
    X, y = classes_table(np.random.default_rng(2), 80, 3)
    X[:, 2], y[5] = np.arange(80) == 0, 2
    exact, approximate = exact_and_approximate(X, y, path_of([0.01, 1, 100], l1_ratio=1))
    assert_allclose(probabilities(approximate.left_out[0]), probabilities(exact.left_out[0]), atol=1e-5)
    for fits in (exact, approximate):
        assert (fits.left_out[5, :, 2] == ABSENT_CLASS_SCORE).all()


def test_with_no_usable_column_each_row_gets_the_others_share():
    exact, _ = exact_and_approximate(np.ones((6, 1)), np.array([0, 1] * 3), path_of([1]))
    assert_allclose(probabilities(exact.left_out)[:, 0, 1], [0.6, 0.4] * 3)


def test_streamed_rows_are_refused():
    with pytest.raises(FoldwiseError, match="Leave-one-out needs every row in memory"):
        fit_logistic(problem_of([1, 2, 3, 4], [0, 1, 0, 1], Splits.each_row(4), batch_size=2), path_of())
