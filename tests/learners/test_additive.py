"""The additive solver against dense matrices and other libraries' optimisers."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

from foldwise.data.variables import Inputs, Values, Variable
from foldwise.learners.additive.learning import DETAIL
from foldwise.learners.additive.monotone import Cone
from foldwise.learners.additive.smoothing import FINE, Smooth, learn_penalties
from foldwise.learners.additive.solver import Detail, Hessian, Objective
from foldwise.learners.additive.terms import AdditiveInputs, ShapedTerms, TermChoices
from foldwise.objectives.losses import Gamma, LogLoss, Poisson, Squared
from foldwise.objectives.response import Response

ROWS = 300
RANDOM = np.random.default_rng(0)
NUMBERS = np.column_stack([RANDOM.uniform(-2, 2, ROWS), RANDOM.lognormal(size=ROWS)])
CODES = RANDOM.integers(4, size=(ROWS, 1))
SIGNAL = np.sin(2 * NUMBERS[:, 0]) + 0.3 * CODES[:, 0] * NUMBERS[:, 0] / 2
NUMBERS[::17, 1] = np.nan
WEIGHTS = RANDOM.uniform(0.5, 2, ROWS)
VALUES = Values(NUMBERS, CODES)
INPUTS = Inputs((Variable("a"), Variable("b")), (Variable("c", levels=tuple("wxyz")),))
TARGETS = {
    Squared(): SIGNAL + RANDOM.normal(0, 0.3, ROWS),
    Poisson(): RANDOM.poisson(np.exp(SIGNAL)) * 1.0,
    Gamma(): RANDOM.gamma(4, np.exp(SIGNAL) / 4),
    LogLoss(2): (2 * SIGNAL + RANDOM.logistic(size=ROWS) > 0).astype(int),
    LogLoss(3): np.digitize(SIGNAL + RANDOM.normal(0, 0.6, ROWS), [-0.5, 0.5]),
}


@pytest.fixture(scope="module")
def terms():
    choices = TermChoices(AdditiveInputs(INPUTS), VALUES, WEIGHTS)
    return ShapedTerms([*choices.mains, choices.pair(0, 1), choices.pair(0, 2)])


@pytest.fixture(scope="module")
def design(terms):
    """(rows, shapes), from the dense columns that a saved model's terms give."""
    intercepts, coef = terms.of_terms(np.eye(len(terms.shapes.block)))
    return intercepts + np.hstack([term.matrix(VALUES) for term in terms.recipe.terms]) @ coef


def test_the_sparse_basis_multiplies_as_the_dense_design(terms, design):
    basis, random = terms.basis(VALUES), np.random.default_rng(1)
    for outputs in (1, 3):
        coef, by_row = random.normal(size=(design.shape[1], outputs)), random.normal(size=(ROWS, outputs))
        np.testing.assert_allclose(basis.scores(coef), design @ coef, atol=1e-10)
        np.testing.assert_allclose(basis.sums(by_row), design.T @ by_row, atol=1e-10)
    chosen, rows = np.arange(0, design.shape[1], 3), np.arange(0, ROWS, 2)
    some = design[np.ix_(rows, chosen)]
    np.testing.assert_allclose(
        basis.gram(chosen, rows, WEIGHTS[rows]), some.T * WEIGHTS[rows] @ some, atol=1e-10
    )


def learned(terms, loss):
    objective = Objective(terms.basis(VALUES), Response(TARGETS[loss], WEIGHTS), loss)
    fit, _ = learn_penalties(objective, Smooth.constant(objective), 6, DETAIL)
    return objective, fit, fit.penalties[terms.shapes.block]


@pytest.mark.parametrize("loss", TARGETS, ids=["squared", "poisson", "gamma", "two classes", "three classes"])
def test_the_fit_is_the_minimum_under_its_penalties(terms, design, loss):
    _, fit, ridge = learned(terms, loss)
    y, scale = TARGETS[loss], 1 / np.sqrt(ridge + WEIGHTS @ np.square(design))[:, None]

    def penalised(scaled):
        coef = scale * scaled.reshape(fit.point.coef.shape)
        scores, shrinking = design @ coef, ridge[:, None] * coef
        gradient = design.T @ (WEIGHTS[:, None] * loss.gradient(y, scores)) + shrinking
        return WEIGHTS @ loss.value(y, scores) + np.vdot(shrinking, coef) / 2, (scale * gradient).ravel()

    best = minimize(penalised, np.zeros(fit.point.coef.size), jac=True, method="L-BFGS-B", tol=1e-12)
    excess = penalised(fit.point.coef / scale)[0] - best.fun
    # The solver stops on an estimate of what is left to gain, so allow it three times its tolerance.
    assert fit.converged and -1e-6 < excess < 3 * FINE * (fit.complexity + 1) * fit.dispersion


@pytest.mark.parametrize("loss", [Squared(), Poisson(), LogLoss(2)], ids=["squared", "poisson", "classes"])
def test_under_directions_it_is_the_minimum_among_the_models_that_obey(loss):
    """The wave in the first number breaks its direction in part, so some limits bind and others do not."""
    terms, y = ShapedTerms(TermChoices(AdditiveInputs(INPUTS), VALUES, WEIGHTS).mains), TARGETS[loss]
    objective = Objective(terms.basis(VALUES), Response(y, WEIGHTS), loss, Cone(terms, (1, -1)))
    fit, _ = learn_penalties(objective, Smooth.constant(objective), 6, DETAIL)
    ridge, (intercepts, coef) = fit.penalties[terms.shapes.block], terms.of_terms(np.eye(len(fit.freedom)))
    design = intercepts + terms.recipe.matrix(VALUES) @ coef
    (first, up), (second, down), _ = terms.recipe.spans()
    heights = coef[up][: len(first.knots)], -coef[down][: len(second.knots)]
    rises = np.vstack([np.diff(each, axis=0) for each in heights])
    scale = 1 / np.sqrt(ridge + WEIGHTS @ np.square(design))

    def penalised(scaled):
        own = scale * scaled
        scores = (design @ own)[:, None]
        gradient = design.T @ (WEIGHTS * loss.gradient(y, scores)[:, 0]) + ridge * own
        return WEIGHTS @ loss.value(y, scores) + ridge @ own**2 / 2, scale * gradient

    limits = LinearConstraint(rises * scale, 0)
    best = minimize(penalised, 0 * scale, jac=True, method="SLSQP", constraints=limits, tol=1e-9)
    found = fit.point.coef[:, 0]
    excess = penalised(found / scale)[0] - best.fun
    assert fit.converged and -1e-6 < excess < 3 * FINE * (fit.complexity + 1) * fit.dispersion
    assert abs((rises @ found).min()) < 1e-8 and (rises @ found).max() > 0.02


def test_degrees_of_freedom_are_the_trace_of_the_hat_matrix(terms, design):
    objective, fit, ridge = learned(terms, Squared())
    gram = design.T * WEIGHTS @ design
    trace = np.trace(np.linalg.solve(gram + np.diag(ridge), gram))
    whole = Hessian.of(objective.basis, WEIGHTS[:, None], ridge, Detail(0.0, len(ridge)))
    assert whole.inverse(ridge).freedom.sum() == pytest.approx(trace, rel=1e-4)
    assert fit.complexity + 1 == pytest.approx(trace, rel=0.15)
