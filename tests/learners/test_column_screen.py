import numpy as np
import pytest

from foldwise.learners.kernel import kernel
from foldwise.learners.linear import active_set
from foldwise.learners.linear.active_set import dense_lasso_path, screen_of

move_dual = kernel(active_set.move_dual)


@pytest.mark.parametrize("n_rows", [3, 64, 700])
def test_bounds_hold_and_no_violator_is_missed(n_rows):
    rng = np.random.default_rng(n_rows)
    terms = rng.standard_t(2, size=(400, n_rows)) * 10 ** rng.uniform(-1, 1, (400, 1))
    terms[0], terms[1] = 0.0, 1.0
    screen, read = screen_of(terms), np.zeros(400, np.intp)
    # Equal entries make the integer sums as large as they can be.
    dual = np.full(n_rows, 1.5 / n_rows)
    for _ in range(30):
        exact = read[: move_dual(screen, dual, read)]
        correlations = terms @ dual
        assert (np.abs(correlations) <= screen.bound + 1e-12).all()
        assert set(np.flatnonzero(np.abs(correlations) > 1)) <= set(exact)
        np.testing.assert_allclose(screen.correlation[exact], correlations[exact], atol=1e-12)
        dual = 0.8 * dual + 0.02 * rng.normal(size=n_rows) / np.sqrt(n_rows)
    assert 0 < len(exact) < 400


@pytest.mark.parametrize("seed", range(5))
def test_the_pool_solves_a_whole_lasso_path_unaided(seed):
    rng = np.random.default_rng(seed)
    terms, y, share = (
        rng.normal(size=(300, 30)) + 2 * rng.normal(size=30),
        rng.normal(size=30),
        np.ones(30) / 30,
    )
    terms[:20] = terms[20:40]
    l1 = np.abs(terms @ (share * y)).max() * np.geomspace(1, 1e-4, 40)
    used, coef = dense_lasso_path(terms, y, share, l1, 0 * l1)
    assert len(coef) == 40
    correlations = (share * (y - coef @ terms[used])) @ terms.T / l1[:, None]
    assert np.abs(correlations).max() < 1 + 1e-7
    np.testing.assert_allclose(correlations[:, used][coef != 0], np.sign(coef[coef != 0]), atol=1e-7)
