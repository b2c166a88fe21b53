"""The columns that a caller gives to `fw.score`, checked and matched row by row."""

from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.errors import FoldwiseError, plural
from foldwise.core.vectors import MISSING, aligned, as_array, as_codes, as_numbers, as_vector

FEW_VALUES = 20

# Distinct values, and each row's place among them.
Coded = tuple[list[Any], Ints]


class Given:
    """Columns by their argument's name. Rows with no truth are left out of whatever is read."""

    def __init__(self, notices: list[str], **given: Any) -> None:
        given = {name: values for name, values in given.items() if values is not None or name == "truth"}
        self.arrays = {
            name: as_array(name, values) for name, values in zip(given, aligned(**given), strict=True)
        }
        truth = as_vector("truth", self.arrays["truth"])
        for name, array in self.arrays.items():
            if len(array) != len(truth):
                raise FoldwiseError(
                    f"truth has {plural(len(truth), 'row')} but {name} has {len(array):,}. "
                    "Give one for each row."
                )
        self.known = (
            ~np.isnan(truth)
            if truth.dtype.kind == "f"
            else as_codes("truth", truth, allow_missing=True)[1] != MISSING
        )
        if not self.known.any():
            raise FoldwiseError("truth holds no value, so there is nothing to score. Give at least one row.")
        if not self.known.all():
            notices.append(f"Left out {plural(int((~self.known).sum()), 'row')} with no truth.")

    def values(self, name: str) -> Array:
        """Rows with no truth repeat the first that has one, so that errors keep the caller's row numbers."""
        array = self.arrays[name]
        return (
            array
            if self.known.all()
            else array[np.where(self.known, np.arange(len(array)), self.known.argmax())]
        )

    def numbers(self, name: str) -> Floats:
        array = self.values(name)
        if array.ndim == 1:
            return as_numbers(name, array)[self.known]
        return np.column_stack([as_numbers(name, column)[self.known] for column in array.T])

    def codes(self, name: str) -> Coded:
        distinct, codes = as_codes(name, self.values(name))
        return distinct, codes[self.known]

    def some_distinct(self, name: str) -> list[Any]:
        """Every distinct value, or where they are many floats, enough of them to tell so."""
        array = as_vector(name, self.values(name))
        if array.dtype.kind != "f":
            return as_codes(name, array)[0]
        return list(np.unique(as_numbers(name, array))[: FEW_VALUES + 1])

    def weights(self) -> Floats | None:
        if "weight" not in self.arrays:
            return None
        weight = as_numbers("weight", self.values("weight"))
        if weight.min() < 0:
            raise FoldwiseError(
                f"weight is {weight.min():g} in row {weight.argmin() + 1:,} (counted from 1). Give 0 or more."
            )
        return weight[self.known]
