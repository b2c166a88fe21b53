"""Streamed rows give the in-memory fits, in few passes that send little."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from logistic_cases import classes_table, fit_logistic, held_out_losses, path_of, problem_of
from numpy.testing import assert_allclose
from squared_cases import Streamed, k_fold

from foldwise.learners.linear.newton import walk


@dataclass
class Remote(Streamed):
    """Sends every function and summary through pickle, and notes the largest."""

    most_bytes: int = 0

    def _sent(self, value):
        message = pickle.dumps(value)
        self.most_bytes = max(self.most_bytes, len(message))
        return pickle.loads(message)

    def reduce(self, summarise, merge):
        summarise = self._sent(summarise)
        return super().reduce(lambda batch: self._sent(summarise(batch)), self._sent(merge))


@pytest.mark.parametrize(("n_classes", "ratio"), [(2, 0), (2, 1), (3, 0.5)])
def test_streamed_losses_equal_those_in_memory(n_classes, ratio):
    X, y = classes_table(np.random.default_rng(0), 20_000, 6, n_classes)
    X[:, 0] = 1.7e9 + 1e3 * X[:, 0]
    splits, path = k_fold(len(y), 5), path_of(n_strengths=30, l1_ratio=ratio)
    problem = problem_of(X, y, splits)
    rows = Remote(problem.rows.whole, 3000)
    streamed = fit_logistic(replace(problem, rows=rows), path)
    in_memory = fit_logistic(problem, path)
    assert_allclose(streamed.strengths, in_memory.strengths)
    assert_allclose(
        held_out_losses(streamed, X, y, splits), held_out_losses(in_memory, X, y, splits), atol=1e-6
    )
    assert_allclose(streamed.complexity, in_memory.complexity, rtol=1e-3)
    assert rows.passes <= 16
    assert rows.most_bytes < X.nbytes / 8


def test_strengths_that_do_not_fit_in_memory_together_take_turns(monkeypatch):
    monkeypatch.setattr(walk, "WINDOW_BYTES", 2000)
    X, y = classes_table(np.random.default_rng(1), 200, 4, signal=100)
    splits, path = k_fold(200), path_of(n_strengths=20, l1_ratio=1)
    in_memory, streamed = (
        fit_logistic(problem_of(X, y, splits, batch_size=size), path) for size in (None, 64)
    )
    assert_allclose(
        held_out_losses(streamed, X, y, splits), held_out_losses(in_memory, X, y, splits), atol=1e-6
    )
    assert streamed.separable == in_memory.separable
