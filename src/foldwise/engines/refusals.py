"""Errors for rows that cannot be summed: their squares do not fit in a float, or they weigh nothing."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.engines.problem import Batch

SMALLEST, LARGEST = 1e-140, 1e145


def refuse_tiny(sizes: Floats) -> None:
    """sizes: (columns + 1,) how large the values are in each column of X, and then in y."""
    for column in np.flatnonzero((sizes > 0) & (sizes < SMALLEST)).tolist():
        raise FoldwiseError(
            Message(
                "values-too-small",
                "{name} holds values of about {size:.0e}, which are too small to square and add up. "
                "Rescale it.",
                name=_name(column, len(sizes) - 1),
                size=sizes[column],
            )
        )


def not_summable(batch: Batch) -> FoldwiseError:
    """Name the value in these dense rows that is missing, infinite or too large."""
    sizes = np.maximum(batch.X.max(axis=0), -batch.X.min(axis=0))
    column = int(np.append(sizes, np.abs(batch.y).max()).argmax())
    values = batch.y if column == len(sizes) else batch.X[:, column]
    row = int(np.abs(values).argmax())
    name, value = _name(column, len(sizes)), str(values[row]).replace("nan", "NaN")
    found = {"name": name, "value": value, "row": batch.start + row}
    if np.isfinite(values[row]):
        return FoldwiseError(
            Message(
                "value-too-large",
                "{name} holds {value} in row {row}, which is too large to square and add up. Rescale it.",
                **found,
            )
        )
    return FoldwiseError(
        Message(
            "value-not-finite",
            "{name} holds {value} in row {row}. Fill in or drop missing and infinite values.",
            **found,
        )
    )


def refuse_huge(largest: float) -> None:
    """largest: the size of the largest value in X."""
    if not np.isfinite(largest):
        raise FoldwiseError(
            Message("x-not-finite", "X holds NaN or infinity. Fill in or drop those values first.")
        )
    if largest > LARGEST:
        raise FoldwiseError(
            Message(
                "x-too-large",
                "X holds a value of size {size:g}, too large to square and add up. Rescale it.",
                size=largest,
            )
        )


def no_training_weight() -> FoldwiseError:
    return FoldwiseError(
        Message(
            "split-without-weight",
            "The rows to train on all have a weight of zero, in at least one split. "
            "Give more rows a positive weight, or use other folds.",
        )
    )


def _name(column: int, n_columns: int) -> str:
    return "y" if column == n_columns else Message("column-of-x", "Column {column} of X", column=column)
