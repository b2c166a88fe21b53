"""Weights on the terms' penalties in the squared and wide engines, and every loss of numbers on wide rows."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from squared_cases import awkward_table, imputed_table, k_fold, problem_of
from wide_cases import scores, wide_rows

from foldwise.core.errors import FoldwiseError
from foldwise.core.splits import Splits
from foldwise.learners.linear import split_terms
from foldwise.learners.linear.problem import Batch, Path, Problem, RowsInMemory
from foldwise.learners.linear.squared import sums
from foldwise.learners.linear.squared.fit import fit_squared
from foldwise.learners.linear.wide.fit import fit_wide
from foldwise.objectives.losses import NUMBER_LOSSES, LogLoss, Poisson
from foldwise.objectives.response import Response

PATHS = {"ridge": Path.ridge(), "net": Path.elastic_net(0.4), "lasso": Path.elastic_net(1.0)}
ENGINES = {
    "squared": (fit_squared, np.asarray),
    "squared-sparse": (fit_squared, scipy.sparse.csc_array),
    "wide": (fit_wide, np.asarray),
    "wide-sparse": (fit_wide, scipy.sparse.csr_array),
}


@pytest.fixture(autouse=True)
def keep_sparse_rows_sparse(monkeypatch):
    monkeypatch.setattr(split_terms, "FEW_CELLS", 0)
    monkeypatch.setattr(sums, "PIECE_CELLS", 200)


def fit(engine, X, response, path, splits=None):
    (method, store), splits = ENGINES[engine], splits or Splits.none(len(response))
    return method(Problem(RowsInMemory(Batch(store(X), response, splits.block)), splits, path.loss), path)


def assert_stationary(X, response, path, strengths, path_fit, tolerance=2e-6):
    """The KKT conditions, from the loss's own gradient."""
    assert path_fit.converged.all()
    share, ratio = response.weights / response.weights.sum(), path.penalty.l1_ratio
    spread = np.sqrt(share @ (X - share @ X) ** 2)
    scale = np.where(spread > 1e-12, spread, 1.0) if path.standardize else 1.0
    fitted = response.with_offset(scores(X, path_fit))
    errors = share[:, None, None] * path.loss.gradient(response.y, fitted)
    gradient, coef = np.einsum("rso,rt->sot", errors, X) / scale, path_fit.all_coef(X.shape[1]) * scale
    multiple = path.strength.multiple(strengths, response.weights.sum())[:, None, None]
    size = multiple * path.penalty.term_weights(X.shape[1])
    misses = np.abs(gradient + size * (ratio * np.sign(coef) + (1 - ratio) * coef)) - size * ratio * (
        coef == 0
    )
    assert misses.max() < tolerance * np.abs(gradient).max()
    assert np.abs(errors.sum(axis=0)).max() * path.fit_intercept < tolerance * np.abs(gradient).max()


def some_weights(n_terms, forced):
    weights = np.random.default_rng(0).choice([0.3, 1.0, 4.0], n_terms)
    weights[forced] = 0.0
    return weights


@pytest.mark.parametrize("engine", ENGINES)
def test_a_forced_term_changes_no_other_penalty_and_starts_the_path(engine):
    X, y = np.column_stack([np.arange(1.0, 7), [1, 0, 2, 1, 4, 2]]), np.array([2.0, 1, 5, 4, 10, 7])
    path = Path.elastic_net(1.0, standardize=False, n_strengths=5).weighted(np.array([0.0, 1.0]))
    given = fit(engine, X, Response(y), replace(path, strengths=np.array([0.5]))).full
    assert_allclose([*given.intercept[0], *given.coef[0, 0]], [-0.348993, 0.892617, 1.234899], atol=1e-6)
    fits = fit(engine, X, Response(y), path)
    assert fits.strengths[0] == pytest.approx(1.668254, abs=1e-6)
    assert_allclose([*fits.full.intercept[0], *fits.full.coef[0, 0]], [-0.266667, 1.457143, 0], atol=1e-6)
    assert_allclose(fits.complexity, [1, 2, 2, 2, 2], atol=1e-6)


@pytest.mark.parametrize("forced", [[], [1], [0, 1, 6, 7, 8, 9, 10]], ids=["none", "one", "collinear"])
@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("name", PATHS)
def test_every_engine_and_storage_gives_one_grid_and_the_optimum(name, plain, forced):
    rng = np.random.default_rng(1)
    X, y = awkward_table(rng, scales=0.5)
    response, splits = Response(y, rng.integers(1, 4, 60) * 1.0, rng.normal(size=60)), k_fold(60, 2)
    path = replace(PATHS[name], n_strengths=4, standardize=not plain, fit_intercept=not plain)
    path = path.weighted(some_weights(X.shape[1], forced))
    first, *others = (fit(engine, X, response, path, splits) for engine in ENGINES)
    for fits in (first, *others):
        assert_allclose(fits.strengths, first.strengths, rtol=1e-7)
        assert_stationary(X, response, path, fits.strengths, fits.full)
        assert_stationary(X[1::2], response.take(slice(1, None, 2)), path, fits.strengths, fits.folds[0])


@pytest.mark.parametrize("engine", ["squared", "wide"])
@pytest.mark.parametrize("name", PATHS)
def test_complexity_is_how_far_the_fit_follows_y(name, engine):
    X, y = awkward_table(np.random.default_rng(2), 16, 3, scales=0.5)
    path = replace(PATHS[name], strengths=np.array([0.3, 0.01])).weighted(some_weights(9, [1, 5, 6, 7]))
    fits = fit(engine, X, Response(y), path)
    nudged = [scores(X, fit(engine, X, Response(y + 1e-5 * row), path).full) for row in np.eye(16)]
    assert_allclose(fits.complexity, np.trace(nudged - scores(X, fits.full))[:, 0] / 1e-5 - 1, atol=1e-3)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("name", PATHS)
def test_streamed_leave_one_out_with_a_term_map_equals_refits(name, standardize):
    splits, weights = Splits.each_row(20), np.array([0.0, 2.0, 0.5, 0.0, 0.0])
    X, y, term_map = imputed_table(np.random.default_rng(3), splits)
    path = replace(PATHS[name], strengths=np.array([1, 0.01, 0]), standardize=standardize).weighted(weights)
    fits = fit_squared(problem_of(X, y, splits, batch_size=7, term_map=term_map), path)
    for row, rest in enumerate(~np.eye(20, dtype=bool)):
        terms = X @ term_map(row)
        refit = fit("wide", terms[rest], Response(y[rest]), path).full
        assert_allclose(fits.left_out[[row]], scores(terms[[row]], refit), atol=1e-7)


@pytest.mark.parametrize("engine", ENGINES)
def test_with_every_term_forced_each_strength_is_least_squares(engine):
    X, y = awkward_table(np.random.default_rng(4), 30, 3, scales=1, redundant=False)
    free = np.linalg.lstsq(np.column_stack([X, np.ones(30)]), y)[0][:-1]
    for path in PATHS.values():
        fits = fit(engine, X, Response(y), replace(path, n_strengths=2).weighted(np.zeros(3)))
        assert_allclose(fits.full.coef[:, 0], [free, free], rtol=1e-7)


@pytest.mark.parametrize("engine", ["wide", "wide-sparse"])
@pytest.mark.parametrize("forced", [None, [1, 20]], ids=["plain", "weighted"])
@pytest.mark.parametrize("ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize(
    "loss", [LogLoss(2), LogLoss(3), *(kind() for kind in NUMBER_LOSSES.values())], ids=repr
)
def test_wide_rows_under_every_loss(loss, ratio, forced, engine):
    rng, n_classes = np.random.default_rng(5), getattr(loss, "n_classes", 0)
    X, y = wide_rows(5, n_classes, (30, 50), density=0.5)
    weight = rng.integers(1, 4, 30) * 1.0
    response = Response(y, weight) if n_classes else Response(np.exp(y / 3), weight, rng.normal(size=30) / 2)
    path = Path.glm(loss, ratio, n_strengths=4).weighted(forced and some_weights(50, forced))
    fits = fit(engine, X, response, path)
    assert_stationary(X, response, path, fits.strengths, fits.full)
    assert fits.complexity[0] == pytest.approx(max(loss.outputs - 1, 1) * bool(forced), abs=0.05)
    if n_classes > 2 and forced:
        assert_allclose(fits.full.all_coef(50)[:, :, forced].sum(axis=1), 0, atol=1e-9)


@pytest.mark.parametrize("engine", ["wide", "wide-sparse"])
def test_known_poisson_fits(engine):
    x, path = (
        np.repeat([[0.0], [1.0]], 3, axis=0),
        Path.glm(Poisson(), 0, np.array([0.1, 0]), standardize=False),
    )
    exposed = Response(np.array([1.0, 0, 3, 1, 2, 3]), offset=np.log([1, 2, 5, 0.5, 1, 2.5]))
    full = fit(engine, x, exposed, path).full
    assert_allclose([full.intercept[1, 0], full.coef[1, 0, 0]], [-0.693147, 1.098612], atol=1e-6)
    zeros = Response(np.array([0.0, 0, 0, 1, 2, 3]))
    fits = fit(engine, x, zeros, path)
    assert_allclose([fits.full.intercept[0, 0], fits.full.coef[0, 0, 0]], [-1.118709, 1.633506], atol=1e-6)
    assert fits.separable and fits.full.converged.tolist() == [True, False]
    forced = fit(engine, x, zeros, replace(path, strengths=np.array([0.1])).weighted(np.zeros(1)))
    assert forced.separable and not forced.full.converged.any()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("unit", [1e-170, 1e-160, 1e-120])
def test_tiny_units_give_the_same_fit_or_are_named(engine, unit):
    X, y = awkward_table(np.random.default_rng(6), 30, 3, scales=0, redundant=False)
    path = Path.elastic_net(1.0, n_strengths=3)
    expected = scores(X, fit(engine, X, Response(y), path).full)
    for name, rows, factor in (("Column 1 of X", X * [1, unit, 1], 1.0), ("y", X, unit)):
        if unit < 1e-140:
            with pytest.raises(FoldwiseError, match=f"{name} holds values of about .* too small"):
                fit(engine, rows, Response(y * factor), path)
        else:
            found = scores(rows, fit(engine, rows, Response(y * factor), path).full)
            assert_allclose(found / factor, expected, rtol=1e-7)
