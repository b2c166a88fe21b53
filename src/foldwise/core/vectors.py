"""One value a row, from whatever a caller holds: a list, or a numpy, pandas, polars or Arrow column."""

import warnings
from numbers import Number
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.errors import FoldwiseError, FoldwiseWarning, user_error
from foldwise.core.messages import Message

MISSING = -1


def aligned(**inputs: Any) -> list[Any]:
    """The inputs, with every pandas object in the row order of the first."""
    indexed = [
        name for name, value in inputs.items() if is_pandas_dataframe(value) or is_pandas_series(value)
    ]
    for name in indexed[1:]:
        wanted, own = inputs[indexed[0]].index, inputs[name].index
        if own.equals(wanted):
            continue
        if not (len(own) == len(wanted) and own.is_unique and wanted.is_unique and own.isin(wanted).all()):
            raise user_error(
                "indexes-differ",
                "{first} and {name} have different indexes, so their rows cannot be matched. "
                "Give them the same index, or pass {name}.to_numpy() to match rows by position.",
                first=indexed[0],
                name=name,
            )
        message = Message(
            "index-reordered",
            "The index of {name} is in another order than that of {first}, so {name} was reordered to "
            "match it. To match rows by position, as scikit-learn does, pass {name}.to_numpy().",
            first=indexed[0],
            name=name,
        )
        warnings.warn(message, FoldwiseWarning, stacklevel=3)
        inputs[name] = inputs[name].reindex(wanted)
    return list(inputs.values())


def as_array(name: str, values: Any) -> Array:
    """Of one or two dimensions; a table of one column becomes a vector, and a masked value a missing one."""
    values = values.tolist() if np.ma.isMaskedArray(values) else values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise user_error(
            "vector-ragged",
            "The rows of {name} differ in length. Give each the same number of values.",
            name=name,
        ) from error
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # so that NaN among text does not become the text "nan"
    if array.ndim not in (1, 2):
        raise user_error(
            "vector-not-column",
            "{name} is not a column of values. Give a list, an array or a series.",
            name=name,
        )
    return array[:, 0] if array.shape[1:] == (1,) else array


def as_vector(name: str, values: Any) -> Array:
    array = as_array(name, values)
    if array.ndim > 1:
        raise user_error(
            "vector-many-columns",
            "{name} has {count:,} columns. Give one value for each row.",
            name=name,
            count=array.shape[1],
        )
    return array


def as_numbers(name: str, values: Any, *, finite: bool = True) -> Floats:
    """(rows,) with nothing missing."""
    array = as_vector(name, values)
    if array.dtype.kind not in "biuf":
        distinct, codes = as_codes(name, array)
        for code, value in enumerate(distinct):
            if not isinstance(value, Number | np.bool_):
                raise user_error(
                    "vector-not-number",
                    "{name} is {value!r}, not a number, in row {row:,} (counted from 1). "
                    "Correct it, or drop the row.",
                    name=name,
                    value=value,
                    row=int((codes == code).argmax()) + 1,
                )
        array = np.array(distinct, float)[codes]
    numbers = np.asarray(array, float)
    if (bad := ~np.isfinite(numbers) if finite else np.isnan(numbers)).any():
        row = int(bad.argmax())
        raise FoldwiseError((_missing if np.isnan(numbers[row]) else _infinite)(name, row))
    return numbers


def as_codes(name: str, values: Any, *, allow_missing: bool = False) -> tuple[list[Any], Ints]:
    """The distinct values that are present, and each row's place among them, or MISSING."""
    array = as_vector(name, values)
    if array.dtype.kind in "OU":
        place: dict[Any, int] = {}
        try:
            codes = np.fromiter(
                (place.setdefault(value, len(place)) for value in array.tolist()), int, len(array)
            )
        except TypeError as error:
            raise user_error(
                "vector-nested", "{name} holds lists or tables. Give one value for each row.", name=name
            ) from error
        distinct = list(place)
    else:
        unique, codes = np.unique(array, return_inverse=True)
        # float32 0.1 must stay 0.1, which it does not as a Python float.
        distinct = list(unique) if unique.dtype == np.float32 else unique.tolist()
    present = np.array([not _is_missing(value) for value in distinct], bool)
    codes = np.where(present, np.cumsum(present) - 1, MISSING)[codes]
    if not allow_missing and not present.all():
        raise FoldwiseError(_missing(name, int(codes.argmin())))
    return [value for value, kept in zip(distinct, present, strict=True) if kept], codes


def _is_missing(value: object) -> bool:
    if value is None or type(value).__name__ == "NAType":
        return True
    return not value.strip() if isinstance(value, str) else bool(value != value)


def _missing(name: str, row: int) -> Message:
    return Message(
        "vector-missing",
        "{name} is missing in row {row:,} (counted from 1). Correct it, or drop the row.",
        name=name,
        row=row + 1,
    )


def _infinite(name: str, row: int) -> Message:
    return Message(
        "vector-infinite",
        "{name} is infinite in row {row:,} (counted from 1). Correct it, or drop the row.",
        name=name,
        row=row + 1,
    )
