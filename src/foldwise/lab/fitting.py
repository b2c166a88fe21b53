"""Hand a few rows straight to the engines. Unlike the estimator classes, this does not load scikit-learn."""

from foldwise.core.arrays import Array, Floats
from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Problem, RowsInMemory
from foldwise.objectives.losses import default_loss
from foldwise.objectives.response import Response


def problem_of(X: Floats, y: Array, splits: Splits | None = None, n_classes: int = 0) -> Problem:
    """Without splits, only the fit to every row is made."""
    splits = Splits.none(len(y)) if splits is None else splits
    return Problem(RowsInMemory(Batch(X, Response(y), splits.block)), splits, default_loss(n_classes))
