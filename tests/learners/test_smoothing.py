"""The updates that set an additive model's penalties."""

import numpy as np

from foldwise.learners.additive.smoothing import _updated


def test_degrees_of_freedom_that_nearly_cancel_overflow_nothing():
    with np.errstate(all="raise"):
        penalties = _updated(np.array([1e-6, -0.9999e-6]), np.array([1.0, 1e-20]), 1.0)
    assert np.isfinite(penalties).all() and (penalties > 0).all()
