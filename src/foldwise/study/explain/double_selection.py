"""Choose the controls beside which a forced column's interval stays valid.

This is the double selection of Belloni, Chernozhukov and Hansen (2014), with the weights of Belloni,
Chernozhukov and Wei (2016) for a generalised linear model. It keeps whatever predicts the target or a forced
column, so a confounder is missed only if it bears weakly on both.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from foldwise.core.arrays import Bools, Floats
from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Path, Problem, RowsInMemory
from foldwise.learners.linear.solve import fit_path
from foldwise.objectives.response import Response

# The authors' constants for the penalty, which is just above what noise alone would give.
PENALTY_MARGIN, NOISE_RISK = 1.1, 0.1
NOISE_ROUNDS = 4


def selected_controls(controls: Floats, outcomes: Floats, weights: Floats) -> Bools:
    """(controls,) those that a lasso keeps for any of the (rows, n) outcomes, each under its own weights."""
    chosen = [_lasso_support(controls, y, weight) for y, weight in zip(outcomes.T, weights.T, strict=True)]
    return np.asarray(np.any(chosen, axis=0))


def selected_bends(bends: Sequence[Floats], controls: Floats, outcomes: Floats, weights: Floats) -> Bools:
    """(bends,) the blocks of which a lasso keeps a column, once the controls are taken out of everything."""
    owners = np.repeat(np.arange(len(bends)), [each.shape[1] for each in bends])
    columns, chosen = np.hstack(bends), np.zeros(len(bends), bool)
    known = np.column_stack([np.ones(len(controls)), controls / np.maximum(controls.std(axis=0), 1e-300)])
    for y, weight in zip(outcomes.T, weights.T, strict=True):
        root, both = np.sqrt(weight)[:, None], np.column_stack([y, columns])
        left = both - known @ np.linalg.lstsq(root * known, root * both, rcond=1e-9)[0]
        is_left = left.std(axis=0) > 1e-6 * both.std(axis=0)
        if is_left[0] and (new := np.flatnonzero(is_left[1:])).size:
            chosen[owners[new[_lasso_support(left[:, new + 1], left[:, 0], weight)]]] = True
    return chosen


def _lasso_support(X: Floats, y: Floats, weight: Floats) -> Bools:
    """The noise is measured again after each lasso, by least squares on what that kept."""
    (n_rows, n_columns), root = X.shape, np.sqrt(weight / weight.mean())
    batch = Batch(X, Response(y, weight), np.zeros(n_rows, np.int8))
    problem = Problem(RowsInMemory(batch), Splits.none(n_rows))
    reach = PENALTY_MARGIN * -ndtri(NOISE_RISK / np.log(n_rows) / (2 * n_columns)) / np.sqrt(n_rows)
    centred = (X - np.average(X, axis=0, weights=weight)) * root[:, None]
    closeness = np.abs(centred.T @ (y * root)) / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    # The first measure is after the five closest columns, since the target's own spread would keep too few
    # out.
    support = np.isin(np.arange(n_columns), np.argsort(-closeness)[: min(5, n_rows // 5)])
    for _ in range(NOISE_ROUNDS):
        kept = np.column_stack([root, centred[:, support]])
        noise = (y * root - kept @ np.linalg.lstsq(kept, y * root)[0]).std()
        alpha = reach * max(noise, 1e-6 * (y * root).std(), 1e-300)
        fit = fit_path(problem, Path.elastic_net(1.0, np.array([alpha]), needs_complexity=False)).full
        support = fit.all_coef(n_columns)[0, 0] != 0
    return support
