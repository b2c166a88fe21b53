"""Send a path to the engine that suits its model and the shape of the rows."""

import scipy.sparse

from foldwise.engines.fits import Fits
from foldwise.engines.problem import Path, Problem

# Resamples share few sums. Past this many columns, and below this many rows a column, making their moments
# costs more than an L1 fit to the rows themselves.
RESAMPLED_COLUMNS, RESAMPLED_ROWS_A_COLUMN = 400, 4


def is_wide(problem: Problem, path: Path) -> bool:
    """Whether a terms x terms matrix would cost more than it saves."""
    batch = problem.rows.whole
    if batch is None:
        return False
    n_rows, n_columns = batch.X.shape
    if scipy.sparse.issparse(batch.X) or n_columns > max(2 * n_rows, 100):
        return True
    if path.model != "elasticnet" or not path.l1_ratio or problem.splits.train is None:
        return False
    from foldwise.engines.squared.sums import main_rounds

    is_squat = n_columns > max(RESAMPLED_COLUMNS, n_rows / RESAMPLED_ROWS_A_COLUMN)
    return is_squat and len(main_rounds(problem)) > 1


def fit_path(problem: Problem, path: Path) -> Fits:
    if path.model == "svm":
        from foldwise.engines.svm import fit_svm

        return fit_svm(problem, path)
    if is_wide(problem, path):
        from foldwise.engines.wide import fit_wide

        return fit_wide(problem, path)
    if path.model == "logistic":
        from foldwise.engines.newton import fit_logistic

        return fit_logistic(problem, path)
    from foldwise.engines.squared import fit_squared

    return fit_squared(problem, path)
