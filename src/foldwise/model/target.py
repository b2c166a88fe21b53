"""The target column, and how its values map to the numbers that engines work on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Floats
from foldwise.core.columns import Column
from foldwise.core.labels import Task
from foldwise.data.variables import UNKNOWN, codes_of
from foldwise.objectives.links import from_logs

Label = bool | int | float | str


@dataclass(frozen=True)
class Target:
    """classes: in class-number order, so that of two the second is the positive; empty for regression."""

    column: Column
    task: Task
    classes: tuple[Label, ...] = ()
    log: bool = False

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.classes))

    @property
    def typed_column(self) -> Column:
        """The column as new files are to be read."""
        return (
            replace(self.column, levels=self.class_names) if self.column.kind == "category" else self.column
        )

    def encode(self, values: pl.Series) -> Array:
        """Numbers as they are, with NaN for missing; or class numbers, with UNKNOWN for missing or new."""
        if self.task == "regression":
            return values.to_numpy()
        if self.column.kind == "category":
            codes = codes_of(values, self.class_names)
        else:
            numbering = {float(label): code for code, label in enumerate(self.classes)}
            codes = values.replace_strict(numbering, default=UNKNOWN, return_dtype=pl.Int32).to_numpy()
        return codes.astype(np.min_scalar_type(-len(self.classes)))

    def is_known(self, encoded: Array) -> Array:
        return np.asarray(~np.isnan(encoded) if self.task == "regression" else encoded != UNKNOWN)

    def in_own_units(self, modelled: Floats) -> Floats:
        return from_logs(modelled) if self.log else modelled
