"""Each fused kernel gives the numbers of its loss's own methods."""

import numpy as np
import pytest
from glm_cases import POWER_LOSSES
from numpy.testing import assert_allclose

from foldwise.learners.linear.newton.row_losses import RowLosses, assemble, row_losses
from foldwise.objectives.losses import LogLoss


@pytest.mark.parametrize("loss", [*POWER_LOSSES, LogLoss(2), LogLoss(4)], ids=str)
def test_fused_kernels_equal_the_generic_path(loss):
    rng = np.random.default_rng(0)
    y = rng.integers(getattr(loss, "n_classes", 9), size=203).astype(float)
    y += loss in POWER_LOSSES and loss.invalid(y)
    scores = rng.normal(size=(3, loss.outputs, 203)) * np.array([0.1, 3, 20])[:, None, None]
    weights, fused, generic = rng.random((3, 203)), row_losses(loss, y), RowLosses(loss, y)
    assert type(fused) is not RowLosses
    hessians = assemble(fused.curvatures(scores)[1].T[:, :, None, None], loss.outputs)
    assert_allclose(hessians.diagonal(0, 1, 2), generic.curvatures(scores)[1].T, rtol=1e-9)
    ours, theirs = scores.copy(), scores.copy()
    assert_allclose(fused.differentiate(ours, weights)[0], generic.differentiate(theirs, weights)[0], 1e-12)
    assert_allclose(ours, theirs, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("loss", [*POWER_LOSSES, LogLoss(2), LogLoss(4)], ids=str)
def test_single_precision_errs_by_its_rounding_alone(loss):
    rng = np.random.default_rng(1)
    y = rng.integers(getattr(loss, "n_classes", 9), size=203).astype(float)
    y += loss in POWER_LOSSES and loss.invalid(y)
    scores, weights = 3 * rng.standard_normal((2, loss.outputs, 203), "f"), rng.random((2, 203), "f")
    exact = scores.astype(float)
    expected, _ = RowLosses(loss, y).differentiate(exact, weights.astype(float))
    assert_allclose(row_losses(loss, y, np.float32).differentiate(scores, weights)[0], expected, rtol=1e-6)
    assert_allclose(scores, exact, rtol=2e-6, atol=2e-6)


def test_a_class_that_is_all_but_certain_keeps_its_curvature_in_single_precision():
    scores = np.array([[[15.0], [0.0], [-1.0]]])
    single, double = (
        row_losses(LogLoss(3), np.zeros(1), kind).curvatures(scores.astype(kind), by_class=True)
        for kind in (np.float32, np.float64)
    )
    assert_allclose(single, double, rtol=1e-5)
