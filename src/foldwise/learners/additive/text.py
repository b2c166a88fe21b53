"""A text as one block of an additive model: ridge regression on its tokens.

Tokens are many and overlap heavily, so neither a dense nor a diagonal Hessian can count their degrees of
freedom. Those come from the block's eigenvalues instead.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh_tridiagonal

from foldwise.core.arrays import Floats
from foldwise.data.text import EMPTY, Texts
from foldwise.data.variables import Values
from foldwise.model.terms.words import Words

# A token's prior size is its inverse document frequency to this power.
RARITY_POWER = 1.5
# The size of a whole cell, at which a new block's first penalty is a usual one for text.
CELL_SIZE = 8.0
# Whether a cell is empty is one number, and is hardly shrunk, however little the words say.
EMPTY_SIZE = 30 * CELL_SIZE
# A word's tokens move together, so for the size of a step each one's curvature counts so many times.
OVERLAP = 30.0
LANCZOS_STEPS = 12
# A text joins if it explains the residuals better than their random sign flips do, by so many SDs.
FLIPS, LEAST_SDS = 30, 4.0


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues of the Hessian of some shapes, and how many there are of each."""

    shapes: slice
    values: Floats
    counts: Floats

    def freedom(self, ridge: Floats) -> float:
        """Of each of the shapes, on average. ridge: the penalty of every shape of the model."""
        own = ridge[self.shapes]
        return float(self.counts @ (self.values / (self.values + own[0]))) / len(own)


@dataclass(frozen=True)
class TextColumns:
    """The centred columns of a term on some rows. sizes: (tokens,) their prior standard deviations."""

    term: Words
    sizes: Floats
    texts: Texts

    @classmethod
    def of(cls, variable: int, values: Values, weights: Floats) -> Self | None:
        """None where the rows hold no known token."""
        texts, shares = values.texts[variable], weights / weights.sum()
        if not (centres := texts.sums(shares)).any():
            return None
        frequency = texts.corpus.spelling.T @ (texts.weights.sign().T @ shares)
        sizes = (1 - np.log(frequency.clip(1 / len(shares), 1))) ** RARITY_POWER
        sizes *= CELL_SIZE / np.sqrt(texts.squared_sums(shares) @ np.square(sizes))
        sizes[(texts.corpus.vocabulary.numbered["token"] == EMPTY).to_numpy()] = EMPTY_SIZE
        # Rounding keeps the model's file small.
        return cls(Words(variable, tuple(centres.round(7).tolist())), sizes, texts)

    def scores(self, effects: Floats) -> Floats:
        return np.asarray(self.texts.scores(effects) - self.term.shifts() @ effects)

    def sums(self, values: Floats) -> Floats:
        return np.asarray(self.texts.sums(values) - np.outer(self.term.shifts(), values.sum(axis=0)))

    def diagonal(self, curvature: Floats) -> Floats:
        """(tokens, outputs) it only steers the steps."""
        return np.asarray(OVERLAP * self.texts.squared_sums(curvature))

    def spectrum(self, shapes: slice, curvature: Floats) -> Spectrum:
        """By stochastic Lanczos quadrature (Ubaru, Chen and Saad, 2017), with one probe over the rows."""
        root, variances = np.sqrt(curvature), np.square(self.sizes)[:, None]
        vector = np.random.default_rng(0).choice([-1.0, 1.0], root.shape) / np.sqrt(root.size)
        diagonal, beside, before = [], [0.0], np.zeros_like(vector)
        for _ in range(LANCZOS_STEPS):
            image = root * self.scores(variances * self.sums(root * vector))
            diagonal.append(np.vdot(image, vector))
            image -= diagonal[-1] * vector + beside[-1] * before
            beside.append(float(np.linalg.norm(image)))
            if beside[-1] <= 1e-9 * max(diagonal):
                break
            before, vector = vector, image / beside[-1]
        values, vectors = eigh_tridiagonal(diagonal, beside[1:-1])
        return Spectrum(shapes, np.maximum(values, 0.0), root.size * np.square(vectors[0]))

    def explains(self, residuals: Floats) -> bool:
        """A score test of the weighted (rows, outputs) residuals, on all the tokens and on the best one."""
        variances = self.texts.squared_sums(np.square(residuals).sum(axis=1)) + 1e-300

        def statistics(signed: Floats) -> tuple[float, float]:
            squares = np.square(self.sums(signed)).sum(axis=1) / variances
            return squares.sum(), squares.max()

        flips = np.random.default_rng(0).choice([-1.0, 1.0], (FLIPS, len(residuals), 1))
        by_chance = np.array([statistics(signs * residuals) for signs in flips])
        return bool(
            (statistics(residuals) > by_chance.mean(axis=0) + LEAST_SDS * by_chance.std(axis=0)).any()
        )
