"""Learned preparation, applied the plain way: from values to the columns that a model weighs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.features.terms.term import Term
from foldwise.features.variables import Inputs, Values


@dataclass(frozen=True)
class Recipe:
    """Terms side by side. Their columns are numbered in turn."""

    parts: tuple[Term, ...]

    @property
    def width(self) -> int:
        return sum(term.width for term in self.parts)

    def spans(self) -> Iterator[tuple[Term, slice]]:
        """Each term, and where its columns lie."""
        start = 0
        for term in self.parts:
            yield term, slice(start, start + term.width)
            start += term.width

    def matrix(self, values: Values) -> Floats:
        """(rows, width)."""
        matrix, values = np.empty((len(values), self.width), order="F"), values.afresh()
        for term, span in self.spans():
            matrix[:, span] = term.matrix(values)
        return matrix

    def names(self, inputs: Inputs) -> list[str]:
        return [name for term in self.parts for name in term.names(inputs)]

    def keys(self, inputs: Inputs) -> list[str]:
        """The names without anything learned, which are the same whatever the training rows."""
        return [key for term in self.parts for key in term.keys(inputs)]

    def sources(self, inputs: Inputs) -> list[tuple[str, ...]]:
        """For each column, the table's columns that it is made from."""
        return [columns for term in self.parts for columns in [term.columns(inputs)] * term.width]

    def shifts(self) -> Floats:
        """(width,) what has been subtracted from each column that its name does not show."""
        return np.concatenate([np.zeros(0), *(term.shifts() for term in self.parts)])

    # The rest serves callers that still count in factors, and goes when they have moved.

    @property
    def terms(self) -> list[tuple[int, ...]]:
        return [(column,) for column in range(self.width)]

    @property
    def factors(self) -> list[Any]:
        from types import SimpleNamespace

        def old(term: Any, centre: float, at: int) -> Any:
            factor = term.factors[at] if hasattr(term, "factors") else None
            return SimpleNamespace(
                kind=factor.kind if factor else "level",
                variable=factor.variable if factor else 0,
                centre=centre,
                source=lambda inputs: (
                    inputs.numbers[factor.variable] if factor else term.variables(inputs)[0]
                ),
            )

        own = [old(term, centre, 0) for term in self.parts for centre in term.shifts()]
        return own + [
            old(term, 0.0, at) for term in self.parts for at in range(1, len(getattr(term, "factors", ())))
        ]

    def _owner(self, column: int) -> tuple[Term, int]:
        return next((term, column - span.start) for term, span in self.spans() if column < span.stop)

    def term_name(self, column: int, inputs: Inputs) -> str:
        term, at = self._owner(column)
        return term.names(inputs)[at]

    def term_key(self, column: int, inputs: Inputs) -> str:
        term, at = self._owner(column)
        return term.keys(inputs)[at]

    def term_columns(self, column: int, inputs: Inputs) -> tuple[str, ...]:
        return self._owner(column)[0].columns(inputs)
