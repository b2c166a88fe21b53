"""Errors for rows that cannot be summed: their squares do not fit in a float, or they weigh nothing."""

import numpy as np
import scipy.sparse

from foldwise.core.arrays import Floats, Matrix
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.messages import Message
from foldwise.learners.linear.problem import Batch

SMALLEST, LARGEST = 1e-140, 1e145


def refuse_tiny(sizes: Floats) -> None:
    """sizes: (columns + 1,) how large the values are in each column of X, and then in y."""
    for column in np.flatnonzero((sizes > 0) & (sizes < SMALLEST)).tolist():
        raise user_error(
            "values-too-small",
            "{name} holds values of about {size:.0e}, which are too small to square and add up. Rescale it.",
            name=_name(column, len(sizes) - 1),
            size=sizes[column],
        )


def column_sizes(X: Matrix) -> Floats:
    """(columns,) the largest absolute value in each column."""
    if scipy.sparse.issparse(X):
        return np.asarray(abs(X).max(axis=0).toarray(), float).ravel()
    return np.asarray(np.maximum(X.max(axis=0), -X.min(axis=0)), float)


def largest_sizes(batch: Batch) -> Floats:
    """(columns + 1,) the sizes of the columns of X, and then of y."""
    return np.append(column_sizes(batch.X), np.abs(batch.y).max())


def not_summable(batch: Batch) -> FoldwiseError:
    """Name the value in these rows that is missing, infinite or too large."""
    column, n_columns = int(largest_sizes(batch).argmax()), batch.X.shape[1]
    values = batch.y if column == n_columns else batch.X[:, [column]] @ np.ones(1)
    row = int(np.abs(values).argmax())
    name, value = _name(column, n_columns), str(values[row]).replace("nan", "NaN")
    found = {"name": name, "value": value, "row": batch.start + row}
    if np.isfinite(values[row]):
        return user_error(
            "value-too-large",
            "{name} holds {value} in row {row}, which is too large to square and add up. Rescale it.",
            **found,
        )
    return user_error(
        "value-not-finite",
        "{name} holds {value} in row {row}. Fill in or drop missing and infinite values.",
        **found,
    )


def no_training_weight() -> FoldwiseError:
    return user_error(
        "split-without-weight",
        "The rows to train on all have a weight of zero, in at least one split. "
        "Give more rows a positive weight, or use other folds.",
    )


def _name(column: int, n_columns: int) -> str:
    return "y" if column == n_columns else Message("column-of-x", "Column {column} of X", column=column)
