"""Passes in single precision give the answers of double precision, and are left out where they would not."""

from dataclasses import replace

import logistic_cases
import numpy as np
import pytest
from glm_cases import POWER_LOSSES, amounts_table, problem_of
from logistic_cases import classes_table, made_awkward, scores_of
from numpy.testing import assert_allclose, assert_array_equal
from squared_cases import k_fold

from foldwise.learners.linear.newton import descent
from foldwise.learners.linear.newton.descent import Descent
from foldwise.learners.linear.newton.fit import fit_newton
from foldwise.learners.linear.newton.passes import Cutter
from foldwise.learners.linear.problem import Path
from foldwise.objectives.losses import ClassLoss, LogLoss, Poisson

N_ROWS = 2000


@pytest.fixture
def copies(monkeypatch):
    """The precision of each copy that is made. Small tables count as worth the trouble."""
    made, copy = [], Cutter.copy
    monkeypatch.setattr(
        Cutter, "copy", lambda self, batch, kind, jobs: made.append(kind) or copy(self, batch, kind, jobs)
    )
    monkeypatch.setattr(descent, "LEAST_WORK", 0)
    return made


def awkward_problem(loss):
    rng, splits = np.random.default_rng(0), k_fold(N_ROWS, 3)
    if isinstance(loss, ClassLoss):
        X, y = classes_table(rng, N_ROWS, 4, loss.n_classes)
        return logistic_cases.problem_of(made_awkward(rng, X), y, splits, rng.random(N_ROWS))
    X, y, offset = amounts_table(rng, loss, N_ROWS)
    return problem_of(made_awkward(rng, X), y, loss, splits, rng.random(N_ROWS), offset)


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("loss", [*POWER_LOSSES, LogLoss(2), LogLoss(3)], ids=str)
def test_fits_equal_those_in_double_precision(monkeypatch, copies, loss, ratio):
    problem, path = awkward_problem(loss), Path.glm(loss, ratio, n_strengths=10)
    single = fit_newton(problem, path)
    monkeypatch.setattr(descent, "LEAST_WORK", np.inf)
    double = fit_newton(problem, path)
    assert copies == [np.float32, np.float64]
    assert_array_equal(single.strengths, double.strengths)
    assert_allclose(single.complexity, double.complexity, atol=1e-3)
    batch = problem.rows.whole
    for ours, theirs in zip([*single.folds, single.full], [*double.folds, double.full], strict=True):
        assert ours.converged.all()
        scores = (batch.response.with_offset(scores_of(fit, batch.X)) for fit in (ours, theirs))
        assert_allclose(*(loss.value(batch.y, each).mean(axis=0) for each in scores), rtol=1e-5)


def test_a_faint_penalty_or_a_long_run_goes_on_in_double_precision(monkeypatch, copies):
    problem = awkward_problem(Poisson())
    assert fit_newton(problem, Path.glm(Poisson(), 0, np.array([1, 1e-10]))).full.converged.all()
    monkeypatch.setattr(Descent, "most_single_steps", 1)
    assert fit_newton(problem, Path.glm(Poisson(), 0, np.array([1, 0.01]))).full.converged.all()
    assert copies == [np.float32, np.float64] * 2


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "forced"), [(1e30, 1, 1), (1e-30, 1, 1), (1, 1e20, 1), (1, 1, 0)]
)
def test_extreme_units_and_forced_terms_keep_double_precision(copies, x_unit, y_unit, forced):
    X, y, _ = amounts_table(np.random.default_rng(1), Poisson(), N_ROWS)
    path = replace(Path.glm(Poisson()), n_strengths=3).weighted(np.array([forced, 1, 1, 1.0]))
    assert fit_newton(problem_of(X * x_unit, y * y_unit, Poisson()), path).full.converged.all()
    assert copies == [np.float64]
