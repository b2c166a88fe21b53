"""An additive model's terms, each with the shapes that its coefficients are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.data.variables import Values
from foldwise.learners.additive.basis import Shapes, SparseBasis
from foldwise.model.terms.axes import Levels, Located
from foldwise.model.terms.curve import Curve
from foldwise.model.terms.indicators import Indicators
from foldwise.model.terms.pair import Pair
from foldwise.model.terms.recipe import Recipe
from foldwise.model.terms.term import Term


@dataclass(frozen=True)
class ShapedTerm:
    """shapes: (shapes, the term's width), or None where each of the term's columns is a shape.

    blocks: how many shapes each penalty covers, in turn; empty for a term with no penalty.
    """

    term: Term
    blocks: tuple[int, ...]
    shapes: Floats | None = None
    sharpness: Floats | None = None

    @property
    def n_shapes(self) -> int:
        return self.term.width if self.shapes is None else len(self.shapes)

    def located(self, values: Values) -> Located:
        """The term's columns in sparse form. Those of `Indicators` are left uncentred, to stay sparse."""
        term = self.term
        if isinstance(term, Curve):
            return values.shared(term.axis)
        if isinstance(term, Pair):
            return term.located(values)
        if isinstance(term, Indicators):
            return values.shared(Levels(term.variable, term.levels))
        return np.zeros((1, len(values)), np.uint32), term.matrix(values).T


@dataclass(frozen=True)
class ShapedTerms:
    """The intercept, and then each part in turn."""

    parts: Sequence[ShapedTerm]

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(tuple(part.term for part in self.parts))

    @property
    def n_pairs(self) -> int:
        return sum(isinstance(part.term, Pair) for part in self.parts)

    @cached_property
    def offsets(self) -> Ints:
        """(parts + 1,) where each one's places begin."""
        return np.cumsum([1, *(part.term.width for part in self.parts)])

    @cached_property
    def shapes(self) -> Shapes:
        data, sharpness, lengths, first, block, term = [np.ones(1)], [np.ones(1)], [1], [0], [0], [0]
        n_blocks = 1
        for part, offset in zip(self.parts, self.offsets.tolist(), strict=False):
            count, is_plain = part.n_shapes, part.shapes is None
            data.append(np.ones(count) if part.shapes is None else part.shapes.ravel())
            sharpness.append(np.ones(count) if part.sharpness is None else part.sharpness)
            lengths += [1 if is_plain else part.term.width] * count
            first += range(offset, offset + count) if is_plain else [offset] * count
            term += [term[-1] + 1] * count
            for size in part.blocks:
                block, n_blocks = block + [n_blocks] * size, n_blocks + 1
            block += [] if part.blocks else [0] * count
        runs = np.concatenate(data), np.cumsum([0, *lengths]), np.array(first), int(self.offsets[-1])
        return Shapes(*runs, np.array(block), np.array(term), np.concatenate(sharpness))

    def basis(self, values: Values) -> SparseBasis:
        located = [part.located(values) for part in self.parts]
        starts = np.cumsum([0, 1, *(len(places) for places, _ in located)])
        places, weights = np.empty((starts[-1], len(values)), np.uint32), np.empty((starts[-1], len(values)))
        places[0], weights[0] = 0, 1.0
        for own, offset, start, stop in zip(located, self.offsets, starts[1:], starts[2:], strict=False):
            places[start:stop], weights[start:stop] = own[0] + np.uint32(offset), own[1]
        return SparseBasis(self.shapes, places, weights, starts)

    def of_terms(self, coef: Floats) -> tuple[Floats, Floats]:
        """The intercepts and the recipe's (width, ...) coefficients, from (shapes, ...) ones."""
        effects = self.shapes.effects(coef.reshape(len(coef), -1)).reshape(-1, *coef.shape[1:])
        centres = np.zeros(len(effects))
        for part, offset in zip(self.parts, self.offsets, strict=False):
            if isinstance(part.term, Indicators):
                centres[offset : offset + part.term.width] = part.term.centres
        return effects[0] + np.tensordot(centres, effects, 1), effects[1:]
