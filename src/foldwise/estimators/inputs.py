"""Check the arrays that an estimator is given, without copying a large X."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse
from narwhals.dependencies import is_pandas_dataframe
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from foldwise.core.arrays import Array, Floats, Ints, Matrix
from foldwise.core.errors import FoldwiseError

FLOAT_TYPES = (np.float64, np.float32)


class InputTypeError(FoldwiseError, TypeError):
    """scikit-learn's contract asks for a TypeError where X holds things other than numbers."""


@contextmanager
def as_foldwise_errors(prefix: str) -> Iterator[None]:
    """scikit-learn's and numpy's complaints about input join the one exception family."""
    try:
        yield
    except FoldwiseError:
        raise
    except (ValueError, IndexError) as error:
        raise FoldwiseError(f"{prefix}{error}") from error
    except TypeError as error:
        raise InputTypeError(f"{prefix}a value is missing or of the wrong type: {error}") from error


def checked_matrix(estimator: Any, X: Any, *, fitting: bool) -> Matrix:
    """X as the engines take it. Its values are not looked at here."""
    _check_column_order(estimator, X, fitting)
    if fitting and _is_plain(X, 2) and X.dtype in FLOAT_TYPES:
        estimator.n_features_in_ = X.shape[1]
    else:
        with as_foldwise_errors("X: "):
            X = validate_data(
                estimator,
                X,
                reset=fitting,
                accept_sparse=("csr", "csc"),
                dtype=FLOAT_TYPES,
                ensure_all_finite=False,
            )
    if not scipy.sparse.issparse(X):
        return X if X.flags.forc else np.ascontiguousarray(X)
    X = (scipy.sparse.csr_array if X.format == "csr" else scipy.sparse.csc_array)(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _is_plain(values: Any, ndim: int) -> bool:
    """Such an array needs none of scikit-learn's checks, which would be a tenth of a small fit."""
    return (
        type(values) is np.ndarray and values.ndim == ndim and values.size > 0 and values.dtype.kind in "biuf"
    )


def _check_column_order(estimator: Any, X: Any, fitting: bool) -> None:
    """scikit-learn checks the order of labels that are text; pandas allows others, such as numbers."""
    labels = list(X.columns) if is_pandas_dataframe(X) else None
    if fitting:
        estimator._column_labels = labels
    elif labels and (known := estimator._column_labels) and labels != known and set(labels) == set(known):
        raise FoldwiseError(
            "The feature names should match those that were passed during fit.\n"
            "Feature names must be in the same order as they were in fit.\n"
            "Select the columns in that order."
        )


def refuse_non_finite(X: Matrix, names: Array | None = None) -> None:
    """Name the first cell that is NaN or infinite, if there is one."""
    sparse = scipy.sparse.issparse(X)
    finite = np.isfinite(X.data if sparse else X)
    if finite.all():
        return
    first = int(finite.argmin())
    row, column = (axis[first] for axis in X.tocoo().coords) if sparse else divmod(first, X.shape[1])
    raise FoldwiseError(
        f"X holds {'NaN' if np.isnan(X[row, column]) else 'infinity'} in row {row}, "
        f"column {column if names is None else repr(names[column])}. Impute it, or drop the row."
    )


def checked_column(name: str, values: Any, n_rows: int, dtype: Any = None) -> Array:
    """(rows,) with nothing missing."""
    column = values
    if not (_is_plain(values, 1) and np.isfinite(values).all()):
        with as_foldwise_errors(f"{name}: "):
            column = check_array(values, ensure_2d=False, dtype=dtype, input_name=name)
            if column.ndim > 1:
                column = column_or_1d(column, warn=True, input_name=name)
    if len(column) != n_rows:
        raise FoldwiseError(f"X has {n_rows:,} rows but {name} has {len(column):,}. Give one for each row.")
    return np.ascontiguousarray(column, dtype)


def checked_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = checked_column("sample_weight", sample_weight, n_rows, np.float64)
    if weight.min() < 0:
        row = int(weight.argmin())
        raise FoldwiseError(f"sample_weight is {weight[row]:g} in row {row}. Weights must be 0 or more.")
    if not weight.any():
        raise FoldwiseError("Every sample_weight is zero. At least one weight must be above zero.")
    return weight


def coded(name: str, labels: Array) -> tuple[Array, Ints]:
    """The sorted distinct labels, and each row's number among them."""
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise FoldwiseError(
            f"{name} mixes labels of different types, or has missing ones. Give all text or all numbers."
        ) from error
