"""The rows of an additive model, which are never held as a dense matrix.

A row touches only a few of a term's *places*: two knots of a curve, one level, four corners of a pair. The
coefficients belong to *shapes*, each of which gives a value to the places of one term. So the design is
(rows x places) times (places x shapes), and both factors are sparse.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from foldwise.core.arrays import Floats, Ints, Matrix
from foldwise.learners.additive.text import TextColumns
from foldwise.learners.kernel import kernel


@dataclass(frozen=True)
class Shapes:
    """Shape s gives the values `data[pointers[s]:pointers[s + 1]]` to a run of places from `first[s]`.

    block: (shapes,) those of a block share a ridge penalty. Block 0 has none, and begins with the intercept.
    term: (shapes,) the term to whose places the shape belongs.
    sharpness: (shapes,) a shape's sum of squares over the rows, over that with each row moved to its places.
    """

    data: Floats
    pointers: Ints
    first: Ints
    n_places: int
    block: Ints
    term: Ints
    sharpness: Floats

    def effects(self, coef: Floats) -> Floats:
        """(places, outputs) from (shapes, outputs)."""
        by_output = np.zeros((coef.shape[1], self.n_places))
        _spread(self.data, self.pointers, self.first, np.ascontiguousarray(coef.T), by_output)
        return np.ascontiguousarray(by_output.T)

    def sums(self, at_places: Floats) -> Floats:
        """(shapes, outputs) from (places, outputs): the transpose of `effects`."""
        sums = np.empty((len(self.first), at_places.shape[1]))
        _collect(self.data, self.pointers, self.first, np.ascontiguousarray(at_places.T), sums)
        return sums

    @cached_property
    def squared(self) -> "Shapes":
        return replace(self, data=np.square(self.data))

    def as_sparse(self) -> Matrix:
        """(shapes, places)."""
        places = np.arange(len(self.data)) + np.repeat(
            self.first - self.pointers[:-1], np.diff(self.pointers)
        )
        return csr_array((self.data, places, self.pointers), (len(self.first), self.n_places))


@dataclass(frozen=True)
class SparseBasis:
    """places, weights: (entries, rows). Term t has the entries from starts[t] up to starts[t + 1].

    texts: they have no entries. Each comes with the run of its places, and that of its shapes.
    """

    shapes: Shapes
    places: Ints
    weights: Floats
    starts: Ints
    texts: Sequence[tuple[TextColumns, slice, slice]] = ()

    def scores(self, coef: Floats) -> Floats:
        """(rows, outputs) from (shapes, outputs)."""
        effects = self.shapes.effects(coef)
        scores = np.zeros((self.places.shape[1], effects.shape[1]))
        if effects.shape[1] == 1:
            _gather_one(self.places, self.weights, effects.ravel(), scores.ravel())
        else:
            _gather(self.places, self.weights, effects, scores)
        for text, places, _ in self.texts:
            scores += text.scores(effects[places])
        return scores

    def place_sums(self, values: Floats) -> Floats:
        """(places, outputs) from (rows, outputs)."""
        if values.shape[1] == 1:
            lanes = np.zeros((self.shapes.n_places, 4))
            _scatter_one(self.places, self.weights, values.ravel(), lanes)
            return lanes @ np.ones((4, 1))
        sums = np.zeros((self.shapes.n_places, values.shape[1]))
        _scatter(self.places, self.weights, np.ascontiguousarray(values), sums)
        return sums

    def sums(self, values: Floats) -> Floats:
        """(shapes, outputs) the transposed design times the (rows, outputs) values."""
        sums = self.place_sums(values)
        for text, places, _ in self.texts:
            sums[places] = text.sums(values)
        return self.shapes.sums(sums)

    def diagonal(self, curvature: Floats) -> Floats:
        """(shapes, outputs) nearly the Hessian's diagonal, at the cost of one gradient."""
        # A line's weights are its centred values, whose signs would cancel.
        at_places = replace(self, weights=np.abs(self.weights)).place_sums(curvature)
        for text, places, _ in self.texts:
            at_places[places] = text.diagonal(curvature)
        return self.shapes.sharpness[:, None] * self.shapes.squared.sums(at_places)

    def gram(self, chosen: Ints, rows: Ints, curvature: Floats) -> Floats:
        """The Hessian of some shapes, in rising order, over some rows with the given curvatures."""
        shapes, columns = self.shapes, np.zeros((len(chosen), len(rows)))
        runs = shapes.data, shapes.pointers, shapes.first, np.zeros(shapes.n_places)
        located = self.places, self.weights, self.starts
        room = np.empty(len(rows), np.uint32), np.empty(len(rows))
        _fill(columns, chosen, shapes.term, *runs, *located, rows, np.sqrt(curvature), *room)
        return np.asarray(columns @ columns.T)


@kernel
def _spread(data: Floats, pointers: Ints, first: Ints, coef: Floats, effects: Floats) -> None:
    for output in range(len(coef)):
        for shape in range(len(first)):
            values, size = data[pointers[shape] : pointers[shape + 1]], coef[output, shape]
            run = effects[output, first[shape] :]
            for at in range(len(values)):
                run[at] += size * values[at]


@kernel
def _collect(data: Floats, pointers: Ints, first: Ints, at_places: Floats, sums: Floats) -> None:
    for output in range(len(at_places)):
        for shape in range(len(first)):
            values, run = data[pointers[shape] : pointers[shape + 1]], at_places[output, first[shape] :]
            total = 0.0
            for at in range(len(values)):
                total += values[at] * run[at]
            sums[shape, output] = total


@kernel
def _gather(places: Ints, weights: Floats, effects: Floats, scores: Floats) -> None:
    for entry in range(len(places)):
        for row in range(len(scores)):
            at, share = places[entry, row], weights[entry, row]
            for output in range(scores.shape[1]):
                scores[row, output] += share * effects[at, output]


@kernel
def _gather_one(places: Ints, weights: Floats, effects: Floats, scores: Floats) -> None:
    for entry in range(len(places)):
        for row in range(len(scores)):
            scores[row] += weights[entry, row] * effects[places[entry, row]]


@kernel
def _scatter(places: Ints, weights: Floats, values: Floats, sums: Floats) -> None:
    for entry in range(len(places)):
        for row in range(len(values)):
            at, share = places[entry, row], weights[entry, row]
            for output in range(values.shape[1]):
                sums[at, output] += share * values[row, output]


@kernel
def _scatter_one(places: Ints, weights: Floats, values: Floats, lanes: Floats) -> None:
    """Rows take turns among four sums, so that a run of rows at one place need not wait for each other."""
    whole = len(values) - len(values) % 4
    for entry in range(len(places)):
        place, weight = places[entry], weights[entry]
        for row in range(0, whole, 4):
            for lane in range(4):
                at = np.uint64(row + lane)
                lanes[place[at], lane] += weight[at] * values[at]
        for row in range(whole, len(values)):
            lanes[place[row], 0] += weight[row] * values[row]


@kernel
def _fill(
    columns: Floats,
    chosen: Ints,
    terms: Ints,
    data: Floats,
    pointers: Ints,
    first: Ints,
    effects: Floats,
    places: Ints,
    weights: Floats,
    starts: Ints,
    rows: Ints,
    scales: Floats,
    place: Ints,
    weight: Floats,
) -> None:
    """Add each chosen shape's value at each row, times the row's scale.

    effects (zeros), place, weight: room to work in.
    """
    begin = 0
    while begin < len(chosen):
        term, end = terms[chosen[begin]], begin
        while end < len(chosen) and terms[chosen[end]] == term:
            end += 1
        for entry in range(starts[term], starts[term + 1]):
            for at in range(len(rows)):
                place[at], weight[at] = places[entry, rows[at]], weights[entry, rows[at]] * scales[at]
            for column in range(begin, end):
                shape, out = chosen[column], columns[column]
                length = pointers[shape + 1] - pointers[shape]
                for at in range(length):
                    effects[first[shape] + at] = data[pointers[shape] + at]
                for at in range(len(rows)):
                    out[at] += weight[at] * effects[place[at]]
                for at in range(length):
                    effects[first[shape] + at] = 0.0
        begin = end
