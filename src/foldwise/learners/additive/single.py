"""One additive model of some rows in memory, with no cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.splits import Splits
from foldwise.data.variables import Values
from foldwise.learners.additive.affordable import SAMPLE_ROWS
from foldwise.learners.additive.delivery import fitted_to_all
from foldwise.learners.additive.learning import AdditivePath, Candidates
from foldwise.learners.additive.splits import AdditiveProblem, ValueBatch, effective_unit, learn_splits
from foldwise.learners.additive.term_choices import AdditiveInputs
from foldwise.objectives.response import Response


@dataclass(frozen=True)
class _Rows:
    values: Values
    response: Response
    start: int = 0

    @property
    def block(self) -> Ints:
        return np.zeros(len(self.response), np.int8)

    def reduce(self, summarise: Callable[[ValueBatch], Any], merge: Callable[[Any, Any], Any]) -> Any:
        return summarise(self)


def fit_additive(
    declared: AdditiveInputs, values: Values, response: Response, asked: Candidates, seed: int
) -> AdditivePath:
    """A weight of 3 counts as three rows. Weights that are too small to be counts are taken as relative."""
    counted = np.flatnonzero(response.weights)
    rows = sample = _Rows(values.take(counted), response.take(counted))
    if len(counted) > SAMPLE_ROWS:
        drawn = np.sort(np.random.default_rng(seed).choice(counted, SAMPLE_ROWS, replace=False))
        sample = _Rows(values.take(drawn), response.take(drawn))
    unit = min(effective_unit(rows.response.weights), 1.0)
    problem = AdditiveProblem(declared, sample, rows.reduce, Splits.none(len(counted)), unit)
    [(path,)] = learn_splits(problem, [asked])
    return fitted_to_all(problem, path, asked.loss) if problem.is_sampled else path
