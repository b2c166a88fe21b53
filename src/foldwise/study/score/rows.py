"""The columns that a caller gives to `fw.score`, checked and matched row by row."""

from decimal import Decimal
from typing import Any

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.labels import label_key
from foldwise.core.messages import Message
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
                    Message(
                        "score-lengths-differ",
                        "truth has {rows:row|rows} but {name} has {other:,}. Give one for each row.",
                        rows=len(truth),
                        name=name,
                        other=len(array),
                    )
                )
        self.known = (
            ~np.isnan(truth)
            if truth.dtype.kind == "f"
            else as_codes("truth", truth, allow_missing=True)[1] != MISSING
        )
        if not self.known.any():
            raise FoldwiseError(
                Message(
                    "score-no-truth",
                    "truth holds no value, so there is nothing to score. Give at least one row.",
                )
            )
        if not self.known.all():
            notices.append(
                Message(
                    "score-left-out", "Left out {rows:row|rows} with no truth.", rows=int((~self.known).sum())
                )
            )

    @property
    def has_matrix(self) -> bool:
        return "score" in self.arrays and self.arrays["score"].ndim == 2

    def parse_numbers(self, *names: str) -> bool:
        """Turn text that spells a number into that number, and say whether there was any."""
        parsed = False
        for name in names:
            if (array := self.arrays.get(name)) is None or array.ndim > 1 or array.dtype.kind not in "OU":
                continue
            distinct, codes = as_codes(name, array, allow_missing=True)
            keys = [label_key(value) if isinstance(value, str) else None for value in distinct]
            values = [
                float(key) if isinstance(key, Decimal) else value
                for key, value in zip(keys, distinct, strict=True)
            ]
            self.arrays[name] = np.array([*values, None], object)[codes]
            parsed |= any(isinstance(key, Decimal) for key in keys)
        return parsed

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

    def amounts(self, name: str) -> Floats | None:
        """Weights or exposures, which are never negative, if they were given."""
        if name not in self.arrays:
            return None
        amounts = as_numbers(name, self.values(name))
        if (negative := (amounts < 0) & self.known).any():
            raise FoldwiseError(
                Message(
                    "score-negative-amount",
                    "{name} is {value:g} in row {row:,} (counted from 1). Give 0 or more.",
                    name=name,
                    value=float(amounts[negative][0]),
                    row=int(negative.argmax()) + 1,
                )
            )
        return amounts[self.known]
