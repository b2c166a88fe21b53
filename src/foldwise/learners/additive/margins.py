"""What the training rows' inputs say about one variable: its axis, and the shapes that it may take.

A shape's size is its prior standard deviation, so that one ridge penalty serves a whole block of them.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from foldwise.core.arrays import Floats, weight_sums
from foldwise.data.variables import Located, Values
from foldwise.model.terms.axes import Knots, Levels

CURVE_KNOTS, PAIR_KNOTS, PAIR_LEVELS = 32, 10, 12
# Pairs are screened on so many of each side's plainest shapes.
NUMBER_PROBES, LEVEL_PROBES = 3, 8
# Values this many standard deviations from the mean get a slope of their own, so they cannot tilt the rest.
FAR_OUT = 3.0
# The prior sizes of a slope over the knots' ranks, of a curve's second differences and of a pair's waves.
RANK_SLOPE, CURVATURE, WAVE = 1.5, 10.0, 1.5
# A pair's wave shrinks with this power of its frequency.
WAVE_DECAY = 1.3


@dataclass(frozen=True)
class Margin:
    """An axis with the training rows' places on it, and their weight in all at each place.

    between: (places - 1,) the weighted sum of f (1 - f), for rows a share f of the way to the next place.
    """

    axis: Knots | Levels
    located: Located
    mass: Floats
    between: Floats

    @classmethod
    def of(cls, axis: Knots | Levels, values: Values, weights: Floats) -> "Margin":
        places, shares = located = values.on(axis)
        weighted = shares * weights
        mass = weight_sums(places.ravel(), weighted.ravel(), axis.size)
        between = weight_sums(places[0], weighted[0] * (1 - shares[0]), axis.size)[:-1]
        return cls(axis, located, mass, between)

    def sharpness(self, shapes: Floats) -> Floats:
        """As in `Shapes`, for (shapes, places)."""
        lumped = np.square(shapes) @ self.mass
        lost = np.square(shapes[:, 1:] - shapes[:, :-1]) @ self.between
        return np.asarray(np.maximum(1 - lost / np.maximum(lumped, 1e-300), 0.0))

    def centred(self, shapes: Floats) -> Floats:
        """Shapes over the first few places, with mean zero there, and zero at the rest."""
        mass, centred = self.mass[: shapes.shape[1]], np.zeros((len(shapes), len(self.mass)))
        centred[:, : len(mass)] = shapes - (shapes @ mass / mass.sum())[:, None]
        return centred

    def gap(self) -> Floats:
        """(1, places) a missing number against the rest, or no shape where none was missing."""
        has_gap = isinstance(self.axis, Knots) and self.axis.has_gap
        flag = np.eye(int(has_gap), len(self.mass), len(self.mass) - 1)
        return self.centred(flag) if has_gap else flag

    @cached_property
    def pair_shapes(self) -> Floats:
        """As one side of a pair, the plainest first."""
        if isinstance(self.axis, Levels):
            return self.centred(_contrasts(self.axis.size))
        waves = self.centred(_waves(len(self.axis.knots)))
        return np.concatenate([waves[:2], self.gap(), waves[2:]])

    @cached_property
    def pair_sharpness(self) -> Floats:
        return self.sharpness(self.pair_shapes)

    @cached_property
    def probes(self) -> Floats:
        """(shapes, rows) the plainest of the pair shapes, made orthonormal over the weighted rows."""
        shapes = self.pair_shapes[: NUMBER_PROBES if isinstance(self.axis, Knots) else LEVEL_PROBES]
        steps = shapes[:, 1:] - shapes[:, :-1]
        gram = shapes * self.mass @ shapes.T - steps * self.between @ steps.T
        gram.flat[:: len(gram) + 1] += 1e-9 * gram.trace()
        shapes = dtrtri(dpotrf(gram, lower=True)[0], lower=True)[0] @ shapes
        places, shares = self.located
        return np.asarray((shapes.take(places, axis=1) * shares).sum(axis=1))


@dataclass(frozen=True)
class Distribution:
    """A number's distinct values in the training rows, and the weight at each."""

    variable: int
    distinct: Floats
    mass: Floats
    has_gap: bool

    @classmethod
    def of(cls, variable: int, values: Values, weights: Floats) -> "Distribution":
        numbers = values.numbers[:, variable]
        order = numbers.argsort()[: len(numbers) - np.count_nonzero(np.isnan(numbers))]
        ordered, is_new = numbers[order], np.ones(len(order), bool)
        is_new[1:] = ordered[1:] > ordered[:-1]
        firsts = is_new.nonzero()[0]
        return cls(
            variable, ordered[firsts], np.add.reduceat(weights[order], firsts), len(order) < len(numbers)
        )

    @cached_property
    def mean(self) -> float:
        return float(self.distinct @ self.mass / self.mass.sum())

    @cached_property
    def sd(self) -> float:
        width = self.distinct[-1] - self.distinct[0] or 1.0
        variance = np.square((self.distinct - self.mean) / width) @ self.mass / self.mass.sum()
        return float(width * np.sqrt(variance))

    @cached_property
    def bulk(self) -> tuple[int, int]:
        """The positions of the first and last values that are not far out."""
        reach = FAR_OUT * self.sd
        first, end = self.distinct.searchsorted([self.mean - reach, self.mean + reach]).tolist()
        return (first, end - 1) if end - first > 1 else (0, len(self.distinct) - 1)

    def axis(self, most: int, also: tuple[int, ...] = ()) -> Knots:
        """A knot at every value, or else at evenly spaced quantiles and at the positions `also`."""
        knots = self.distinct
        if len(knots) > most:
            below = self.mass.cumsum()
            inner = below.searchsorted(below[-1] * (np.arange(1, most - 1) / (most - 1) - 1e-12))
            knots = knots[sorted({0, *inner.tolist(), *also, len(knots) - 1})]
        return Knots(self.variable, tuple(knots.tolist()), self.has_gap)


@cache
def curve_shapes(n_knots: int) -> Floats:
    """(shapes, knots) the prior of a curve: a slope over the knots' ranks, and small second differences."""
    differences = np.diff(np.eye(n_knots), 2, axis=0) * (n_knots - 1) ** 1.5
    shapes, sizes, _ = np.linalg.svd(np.linalg.pinv(differences), full_matrices=False)
    return np.vstack([RANK_SLOPE * np.linspace(-0.5, 0.5, n_knots), CURVATURE * (shapes * sizes).T])


@cache
def _waves(n_knots: int) -> Floats:
    """(shapes, knots) cosines over the knots' ranks, the rougher ones smaller."""
    frequency = np.arange(1, n_knots)[:, None]
    cosines = np.cos(np.pi * frequency * (np.arange(n_knots) + 0.5) / n_knots)
    return np.asarray(WAVE * np.sqrt(2 / n_knots) * cosines / frequency**WAVE_DECAY)


@cache
def _contrasts(n_levels: int) -> Floats:
    """(levels - 1, levels) orthonormal: each level against all that follow it."""
    later = np.arange(n_levels - 1, 0, -1)[:, None]
    contrasts = np.eye(n_levels - 1, n_levels) * later - np.triu(np.ones((n_levels - 1, n_levels)), 1)
    return np.asarray(contrasts / np.sqrt(later * (later + 1)))
