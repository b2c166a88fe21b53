"""A text's block of the additive model, against dense algebra."""

import numpy as np
import polars as pl
import pytest

from foldwise.data.text import Vocabulary
from foldwise.data.variables import Inputs, Text
from foldwise.learners.additive.fitting import fit_additive
from foldwise.learners.additive.learning import Candidates
from foldwise.learners.additive.terms import AdditiveInputs
from foldwise.objectives.losses import Squared
from foldwise.objectives.response import Response


def test_it_is_ridge_regression_with_about_the_right_degrees_of_freedom():
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("abcdefghijkl"), 5)) for _ in range(120)])
    held, weights = random.integers(120, size=(600, 6)), random.integers(1, 3, 600).astype(float)
    cells = pl.Series("note", [" ".join(row) for row in words[held]])
    y = random.normal(size=120)[held].sum(axis=1) + random.normal(size=600)
    inputs = Inputs((), (), (Text("note", vocabulary=Vocabulary.of(cells)),))
    values = inputs.values(cells.to_frame())
    path = fit_additive(AdditiveInputs(inputs), values, Response(y, weights), Candidates(Squared(), 0), 0)

    (part,), (fit,) = path.parts.parts, path.fits
    X = part.term.matrix(values) * part.sizes
    gram, penalty = X.T * weights @ X, fit.penalties[-1] * np.eye(X.shape[1])
    mean = np.average(y, weights=weights)
    exact = mean + X @ np.linalg.solve(gram + penalty, X.T @ (weights * (y - mean)))
    assert np.std(path.scores(values)[:, 0, 0] - exact) < 0.05
    assert fit.complexity == pytest.approx(np.trace(np.linalg.solve(gram + penalty, gram)), rel=0.25)
