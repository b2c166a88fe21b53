"""Check the arrays that an estimator is given, without copying a large X."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse
from narwhals.dependencies import is_pandas_dataframe
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from foldwise.core.arrays import Array, Bools, Floats, Ints, Matrix
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.messages import Message
from foldwise.learners.linear.refusals import SMALLEST, column_sizes

FLOAT_TYPES = (np.float64, np.float32)
# Numbers too small to square are first looked for among about this many rows.
SAMPLED_ROWS = 32


class InputTypeError(FoldwiseError, TypeError):
    """scikit-learn's contract asks for a TypeError where X holds things other than numbers."""


@contextmanager
def as_foldwise_errors(subject: str) -> Iterator[None]:
    """scikit-learn's and numpy's complaints about input join the one exception family."""
    try:
        yield
    except FoldwiseError:
        raise
    except (ValueError, IndexError) as error:
        raise user_error("input-refused", "{subject}: {cause}", subject=subject, cause=str(error)) from error
    except TypeError as error:
        raise InputTypeError(
            Message(
                "input-wrong-type",
                "{subject}: a value is missing or of the wrong type: {cause}",
                subject=subject,
                cause=str(error),
            )
        ) from error


def checked_matrix(estimator: Any, X: Any, *, fitting: bool) -> Matrix:
    """X as the solvers take it. Its values are not looked at here."""
    _check_column_order(estimator, X, fitting)
    if fitting and _is_plain(X, 2) and X.dtype in FLOAT_TYPES:
        estimator.n_features_in_ = X.shape[1]
    else:
        with as_foldwise_errors("X"):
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
        raise user_error(
            "columns-reordered",
            "The feature names should match those that were passed during fit.\n"
            "Feature names must be in the same order as they were in fit.\n"
            "Select the columns in that order.",
        )


def refuse_non_finite(X: Matrix, names: Array | None = None) -> None:
    """Name the first cell that is NaN or infinite, if there is one."""
    sparse = scipy.sparse.issparse(X)
    finite = np.isfinite(X.data if sparse else X)
    if finite.all():
        return
    first = int(finite.argmin())
    row, column = (axis[first] for axis in X.tocoo().coords) if sparse else divmod(first, X.shape[1])
    raise user_error(
        "matrix-not-finite",
        "X holds {value} in row {row}, column {column!r}. Impute it, or drop the row.",
        value=_not_finite(X[row, column]),
        row=int(row),
        column=int(column) if names is None else names[column],
    )


def _not_finite(value: float) -> Message:
    return Message("value-nan", "NaN") if np.isnan(value) else Message("value-infinity", "infinity")


def refuse_tiny_columns(X: Matrix, names: Array | None, each_counts: bool) -> None:
    """each_counts: the fit ignores units. If not, a tiny column rightly has no effect beside others."""
    sample = X.data if scipy.sparse.issparse(X) else X[:: max(X.shape[0] // SAMPLED_ROWS, 1)]
    if X.dtype != np.float64 or not _is_tiny(np.abs(sample)).any():
        return
    sizes = column_sizes(X)
    if each_counts or _is_tiny(sizes.max()):
        for column in np.flatnonzero(_is_tiny(sizes))[:1]:
            raise user_error(
                "matrix-column-tiny",
                "Column {column!r} of X holds only numbers below {limit:g}, too small to square and add "
                "up. Rescale it.",
                column=int(column) if names is None else names[column],
                limit=SMALLEST,
            )


def _is_tiny(sizes: Floats) -> Bools:
    return np.asarray((sizes > 0) & (sizes < SMALLEST))


def checked_target(y: Any, n_rows: int) -> Floats:
    numbers = checked_column("y", y, n_rows, np.float64)
    if _is_tiny(np.abs(numbers).max()):
        raise user_error(
            "estimator-y-tiny",
            "y holds only numbers below {limit:g}, too small to square and add up. Rescale it.",
            limit=SMALLEST,
        )
    return numbers


def checked_column(name: str, values: Any, n_rows: int, dtype: Any = None) -> Array:
    """(rows,) with nothing missing."""
    column = values
    if not _is_plain(values, 1):
        with as_foldwise_errors(name):
            column = check_array(
                values, ensure_2d=False, dtype=dtype, input_name=name, ensure_all_finite=dtype is None
            )
            if column.ndim > 1:
                column = column_or_1d(column, warn=True, input_name=name)
    if len(column) != n_rows:
        raise user_error(
            "column-length-differs",
            "X has {rows:,} rows but {name} has {length:,}. Give one for each row.",
            rows=n_rows,
            name=name,
            length=len(column),
        )
    if column.dtype.kind == "f" and not (finite := np.isfinite(column)).all():
        raise user_error(
            "column-not-finite",
            "{name} contains {value} in row {row}. Correct it, or drop the row.",
            name=name,
            value=_not_finite(column[finite.argmin()]),
            row=int(finite.argmin()),
        )
    return np.ascontiguousarray(column, dtype)


def checked_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = checked_column("sample_weight", sample_weight, n_rows, np.float64)
    if weight.min() < 0:
        row = int(weight.argmin())
        raise user_error(
            "sample-weight-negative",
            "sample_weight is {value:g} in row {row}. Weights must be 0 or more.",
            value=weight[row],
            row=row,
        )
    if not weight.any():
        raise user_error(
            "sample-weight-all-zero", "Every sample_weight is zero. At least one weight must be above zero."
        )
    return weight


def coded(name: str, labels: Array) -> tuple[Array, Ints]:
    """The sorted distinct labels, and each row's number among them."""
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise user_error(
            "labels-mixed",
            "{name} mixes labels of different types, or has missing ones. Give all text or all numbers.",
            name=name,
        ) from error


def begin_fit(estimator: Any, y: Any) -> None:
    """Forget any earlier fit, so that one which fails leaves nothing stale."""
    for name in [name for name in vars(estimator) if name.endswith("_") and not name.startswith("_")]:
        delattr(estimator, name)
    if y is None:
        raise user_error(
            "estimator-needs-y",
            "{name} requires y to be passed, but the target y is None.",
            name=type(estimator).__name__,
        )
