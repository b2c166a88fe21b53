"""The rows of an additive model, which are never held as a dense matrix.

A row touches only a few of a term's *places*: two knots of a curve, one level, four corners of a pair. The
coefficients belong to *shapes*, each of which gives a value to the places of one term. So the design is
(rows x places) times (places x shapes), and both factors are sparse.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints, Matrix
from foldwise.solvers.kernel import kernel


@dataclass(frozen=True)
class Shapes:
    """values: CSR (shapes, places). The rest are (shapes,).

    block: the shapes of a block share a ridge penalty. Block 0 has none, and its first shape is the intercept.
    term: the term to whose places the shape belongs.
    sharpness: the shape's sum of squares over the rows, over that sum with each row moved to its places.
    """

    values: Matrix
    block: Ints
    term: Ints
    sharpness: Floats

    @cached_property
    def transposed(self) -> Matrix:
        return self.values.T

    @cached_property
    def squares(self) -> Matrix:
        return type(self.values)((self.values.data**2, self.values.indices, self.values.indptr), self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.block), int(self.values.shape[1])


@dataclass(frozen=True)
class Basis:
    """places, weights: (entries, rows). Term t has the entries from starts[t] up to starts[t + 1]."""

    shapes: Shapes
    places: Ints
    weights: Floats
    starts: Ints

    def scores(self, coef: Floats) -> Floats:
        """(rows, outputs) from (shapes, outputs)."""
        return _gather(self.places, self.weights, self.shapes.transposed @ coef)

    def place_sums(self, values: Floats) -> Floats:
        """(places, outputs) from (rows, outputs)."""
        return _scatter(self.places, self.weights, np.ascontiguousarray(values), self.shapes.shape[1])

    def sums(self, values: Floats) -> Floats:
        """(shapes, outputs) the transposed design times the (rows, outputs) values."""
        return np.asarray(self.shapes.values @ self.place_sums(values))

    def diagonal(self, curvature: Floats) -> Floats:
        """(shapes, outputs) nearly the Hessian's diagonal, at the cost of one gradient."""
        return np.asarray(self.shapes.sharpness[:, None] * (self.shapes.squares @ self.place_sums(curvature)))

    def gram(self, chosen: Ints, rows: Ints, curvature: Floats) -> Floats:
        """The Hessian of some shapes, in rising order, over some rows with the given curvatures."""
        values = self.shapes.values
        columns = np.zeros((len(chosen), len(rows)))
        sparse = values.indptr, values.indices, values.data, values.shape[1]
        located = self.places, self.weights, self.starts
        _fill(columns, chosen, self.shapes.term, *sparse, *located, rows, np.sqrt(curvature))
        return np.asarray(columns @ columns.T)


@kernel
def _gather(places: Ints, weights: Floats, effects: Floats) -> Floats:
    n_rows, outputs = places.shape[1], effects.shape[1]
    scores = np.zeros((n_rows, outputs))
    flat_scores, flat_effects = scores.reshape(-1), effects.reshape(-1)
    for entry in range(len(places)):
        place, weight = places[entry], weights[entry]
        if outputs == 1:
            for row in range(n_rows):
                flat_scores[row] += weight[row] * flat_effects[place[row]]
        else:
            for row in range(n_rows):
                at, share = place[row], weight[row]
                for output in range(outputs):
                    scores[row, output] += share * effects[at, output]
    return scores


@kernel
def _scatter(places: Ints, weights: Floats, values: Floats, n_places: int) -> Floats:
    n_rows, outputs = values.shape
    sums = np.zeros((n_places, outputs))
    flat_sums, flat_values = sums.reshape(-1), values.reshape(-1)
    for entry in range(len(places)):
        place, weight = places[entry], weights[entry]
        if outputs == 1:
            for row in range(n_rows):
                flat_sums[place[row]] += weight[row] * flat_values[row]
        else:
            for row in range(n_rows):
                at, share = place[row], weight[row]
                for output in range(outputs):
                    sums[at, output] += share * values[row, output]
    return sums


@kernel
def _fill(
    columns: Array,
    chosen: Ints,
    terms: Ints,
    pointers: Ints,
    indices: Ints,
    data: Floats,
    n_places: int,
    places: Ints,
    weights: Floats,
    starts: Ints,
    rows: Ints,
    scales: Floats,
) -> None:
    """Add each chosen shape's value at each row, times the row's scale."""
    effects = np.zeros(n_places)
    place, weight = np.empty(len(rows), np.uint32), np.empty(len(rows))
    first = 0
    while first < len(chosen):
        term, last = terms[chosen[first]], first
        while last < len(chosen) and terms[chosen[last]] == term:
            last += 1
        for entry in range(starts[term], starts[term + 1]):
            for at in range(len(rows)):
                place[at], weight[at] = places[entry, rows[at]], weights[entry, rows[at]] * scales[at]
            for column in range(first, last):
                shape, out = chosen[column], columns[column]
                for stored in range(pointers[shape], pointers[shape + 1]):
                    effects[indices[stored]] = data[stored]
                for at in range(len(rows)):
                    out[at] += weight[at] * effects[place[at]]
                for stored in range(pointers[shape], pointers[shape + 1]):
                    effects[indices[stored]] = 0.0
        first = last
