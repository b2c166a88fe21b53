"""Send a path to the engine that suits its loss and the shape of the rows."""

import scipy.sparse

from foldwise.learners.linear.problem import Fits, Path, Problem
from foldwise.objectives.losses import Hinge, Squared

# Past this many columns, and with fewer rows, the folds' moments take much memory and save no time.
SQUARE_COLUMNS = 1_000
# Resamples share few sums. Past this many columns, and below this many rows a column, making their moments
# costs more than an L1 fit to the rows themselves.
RESAMPLED_COLUMNS, RESAMPLED_ROWS_A_COLUMN = 400, 4
# Sparse rows of up to this many columns are summed into moments, as dense ones are, unless they are so sparse
# that it costs more: one split's path on the rows themselves takes about this many products a stored value.
SPARSE_COLUMNS, PRODUCTS_A_VALUE = 1_000, 20_000


def is_wide(problem: Problem, path: Path) -> bool:
    """Whether a terms x terms matrix would cost more than it saves."""
    batch = problem.rows.whole
    if batch is None:
        return False
    n_rows, n_columns = batch.X.shape
    if n_columns > max(2 * n_rows, 100):
        return True
    if scipy.sparse.issparse(batch.X):
        is_cheap = n_rows * n_columns**2 <= PRODUCTS_A_VALUE * batch.X.nnz * (len(problem.splits) + 1)
        return not (isinstance(path.loss, Squared) and n_columns <= SPARSE_COLUMNS and is_cheap)
    if not isinstance(path.loss, Squared):
        return False
    if n_columns > max(n_rows, SQUARE_COLUMNS):
        return True
    if not path.penalty.l1_ratio or problem.splits.train is None:
        return False
    from foldwise.learners.linear.squared.sums import main_rounds

    is_squat = n_columns > max(RESAMPLED_COLUMNS, n_rows / RESAMPLED_ROWS_A_COLUMN)
    return is_squat and len(main_rounds(problem)) > 1


def fit_path(problem: Problem, path: Path) -> Fits:
    if isinstance(path.loss, Hinge):
        from foldwise.learners.svm.fit import fit_svm

        return fit_svm(problem, path)
    if not path.loss.is_smooth:
        raise TypeError(f"No engine fits the {path.loss.name} loss, which is not smooth.")
    if is_wide(problem, path):
        from foldwise.learners.linear.wide.fit import fit_wide

        return fit_wide(problem, path)
    if isinstance(path.loss, Squared):
        from foldwise.learners.linear.squared.fit import fit_squared

        return fit_squared(problem, path)
    from foldwise.learners.linear.newton.fit import fit_newton

    return fit_newton(problem, path)
