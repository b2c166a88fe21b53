"""How far each row's own margin would fall if the row were left out, by one Newton step."""

import numpy as np
import scipy.linalg

from foldwise.core.arrays import Floats
from foldwise.learners.svm.interior import newton_factor, pieces
from foldwise.learners.svm.problem import MarginFit, SoftMargin

NARROWEST_BAND = 1e-4


def own_influence(hinge: SoftMargin, solution: MarginFit) -> Floats:
    """(rows,) at least 0; NaN if the step cannot be solved for.

    The hinge has no curvature but at its kink, so the kink is spread over a band that holds the rows on the
    margin and about as many again: those that would take their places. With no rows inside the margin to do
    so, the band closes, and the step is exact until another row meets the margin.
    """
    n_terms, n_rows = hinge.terms.shape
    distance, n_on = np.abs(solution.margin - 1), len(hinge.on_margin(solution))
    n_near = n_on + min(n_on + 5, int((solution.margin < 1 - NARROWEST_BAND).sum()) // 2)
    width = max(float(np.sort(distance)[np.clip(n_near - 1, 0, n_rows - 1)]), NARROWEST_BAND)
    curvature = (distance <= width) * np.minimum(hinge.cost, solution.dual.max()) / (2 * width)
    band = np.flatnonzero(curvature)
    factor = newton_factor(hinge.signed_rows(band), curvature[band], n_terms)
    if factor is None:
        return np.full(n_rows, np.nan)
    whiten = np.triu(scipy.linalg.lapack.dtrtri(factor)[0]).T
    blocks = (hinge.signed_rows(np.arange(n_rows)[piece]) for piece in pieces(n_rows))
    variance = np.concatenate([np.square(whiten @ block).sum(axis=0) for block in blocks])
    return np.asarray(solution.dual * variance / np.maximum(1 - curvature * variance, 1e-12))
