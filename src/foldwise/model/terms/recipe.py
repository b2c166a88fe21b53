"""Learned preparation, applied the plain way: from values to the columns that a model weighs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Values
from foldwise.model.terms.term import Term


@dataclass(frozen=True)
class Recipe:
    """Terms side by side. Their columns are numbered in turn."""

    terms: tuple[Term, ...]

    @property
    def width(self) -> int:
        return sum(term.width for term in self.terms)

    def spans(self) -> Iterator[tuple[Term, slice]]:
        """Each term, and where its columns lie."""
        start = 0
        for term in self.terms:
            yield term, slice(start, start + term.width)
            start += term.width

    def matrix(self, values: Values) -> Floats:
        """(rows, width)."""
        matrix, values = np.empty((len(values), self.width), order="F"), values.afresh()
        for term, span in self.spans():
            matrix[:, span] = term.matrix(values)
        return matrix

    def sds(self, values: Values, weight: Floats | None) -> Floats:
        """(width,) each column's weighted standard deviation, found without holding all the columns."""
        values = values.afresh()
        return np.concatenate([np.zeros(0), *(term.sds(values, weight) for term in self.terms)])

    def names(self, inputs: Inputs) -> list[str]:
        return [name for term in self.terms for name in term.names(inputs)]

    def keys(self, inputs: Inputs) -> list[str]:
        """The names without anything learned, which are the same whatever the training rows."""
        return [key for term in self.terms for key in term.keys(inputs)]

    def sources(self, inputs: Inputs) -> list[tuple[str, ...]]:
        """For each column, the table's columns that it is made from."""
        return [columns for term in self.terms for columns in [term.columns(inputs)] * term.width]

    def shifts(self) -> Floats:
        """(width,) what has been subtracted from each column that its name does not show."""
        return np.concatenate([np.zeros(0), *(term.shifts() for term in self.terms)])
