"""Send a path to the engine that suits its model and the shape of the rows."""

import scipy.sparse

from foldwise.engines.fits import Fits
from foldwise.engines.problem import Path, Problem


def is_wide(problem: Problem) -> bool:
    """Whether a terms x terms matrix would cost more than it saves."""
    batch = problem.rows.whole
    if batch is None:
        return False
    n_rows, n_columns = batch.X.shape
    return bool(scipy.sparse.issparse(batch.X) or n_columns > max(2 * n_rows, 100))


def fit_path(problem: Problem, path: Path) -> Fits:
    if path.model == "svm":
        from foldwise.engines.svm import fit_svm

        return fit_svm(problem, path)
    if is_wide(problem):
        from foldwise.engines.wide import fit_wide

        return fit_wide(problem, path)
    if path.model == "logistic":
        from foldwise.engines.logistic import fit_logistic

        return fit_logistic(problem, path)
    from foldwise.engines.squared import fit_squared

    return fit_squared(problem, path)
