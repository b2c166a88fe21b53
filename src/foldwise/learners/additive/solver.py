"""Minimise a smooth loss plus a ridge penalty, by preconditioned L-BFGS.

The Hessian is dense among the shapes that the data determine, and diagonal among the rest.
Most shapes are held near zero by their penalty, which then dominates their part of the Hessian. So a few
hundred *strong* shapes are all that need a factorisation. The result only steers the steps and counts degrees
of freedom: gradients are exact, and so is the minimum. Outputs are taken one at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.additive.basis import SparseBasis
from foldwise.learners.additive.monotone import Cone
from foldwise.learners.additive.text import Spectrum
from foldwise.learners.linear.newton.row_losses import row_losses
from foldwise.objectives.losses import Loss, NumberLoss
from foldwise.objectives.response import Response

# The diagonal grows by this share, which keeps collinear shapes with no penalty positive definite.
JITTER = 1e-10
# A Hessian is made afresh once a weak shape is this many times as strong as is needed to be called strong.
STALE = 3.0
MOST_INVERTED_AT_ONCE = 64


@dataclass(frozen=True)
class Detail:
    """A shape is strong if its curvature is `least_ratio` of its penalty, and it is among the `most_shapes`
    strongest. The dense part is summed over at most `most_rows`. Several outputs share both limits."""

    least_ratio: float = 0.2
    most_shapes: int = 300
    most_rows: int = 2_000


@dataclass(frozen=True)
class Hessian:
    """Of the loss alone. diagonal: (shapes, outputs). strong, dense: one for each output.

    spectra: one for each text, whose shapes are never strong.
    """

    curvature: Floats
    diagonal: Floats
    strong: list[Ints]
    dense: list[Floats]
    spectra: list[Spectrum]

    @classmethod
    def of(cls, basis: SparseBasis, curvature: Floats, ridge: Floats, detail: Detail) -> Self:
        """curvature: (rows, outputs), weighted. ridge: (shapes,) each one's penalty."""
        diagonal, outputs = basis.diagonal(curvature), curvature.shape[1]
        free = basis.shapes.block == 0
        most_shapes = int(detail.most_shapes / outputs ** (1 / 3)) + int(free.sum())
        spectra = [text.spectrum(shapes, curvature) for text, _, shapes in basis.texts]
        strong: list[Ints] = []
        dense = []
        for own, by_row in zip(diagonal.T, curvature.T, strict=True):
            ratio = np.where(free, np.inf, own / ridge)
            for each in spectra:
                ratio[each.shapes] = 0.0
            chosen = np.flatnonzero(ratio > detail.least_ratio)
            if len(chosen) > most_shapes:
                chosen = np.sort(np.argsort(-ratio, kind="stable")[:most_shapes])
            rows, weights = _thinned(by_row, int(detail.most_rows / np.sqrt(outputs)))
            gram = basis.gram(chosen, rows, weights)
            if len(rows) < len(by_row):
                # A rare level may be missing from the rows that were kept.
                np.fill_diagonal(gram, np.maximum(gram.diagonal(), own[chosen] / 2))
            strong.append(chosen)
            dense.append(gram)
        return cls(curvature, diagonal, strong, dense, spectra)

    def serves(self, curvature: Floats, ridge: Floats, detail: Detail) -> bool:
        """The curvature is the same, as for the squared loss, and no weak shape has grown much stronger."""
        if not np.array_equal(curvature, self.curvature):
            return False
        ratio = self.diagonal[:, 0] / ridge
        ratio[self.strong[0]] = 0.0
        for each in self.spectra:
            ratio[each.shapes] = 0.0
        return bool(ratio.max() < STALE * detail.least_ratio)

    def inverse(self, ridge: Floats) -> "Inverse":
        roots = []
        for chosen, gram in zip(self.strong, self.dense, strict=True):
            penalised = gram.copy()
            penalised.flat[:: len(gram) + 1] += ridge[chosen] + JITTER * gram.diagonal()
            lower, _ = dpotrf(penalised.T, lower=True, overwrite_a=True)
            _invert_lower(lower)
            roots.append(lower)
        return Inverse(ridge, 1 / (self.diagonal + ridge[:, None]), self.strong, roots, self.spectra)


@dataclass(frozen=True)
class Inverse:
    """Of the penalised Hessian. Among an output's strong shapes it is `root.T @ root`."""

    ridge: Floats
    diagonal: Floats
    strong: list[Ints]
    roots: list[Floats]
    spectra: list[Spectrum]

    def __call__(self, gradient: Floats) -> Floats:
        """gradient: (shapes, outputs), or several of those."""
        step = self.diagonal * gradient
        for output, (chosen, root) in enumerate(zip(self.strong, self.roots, strict=True)):
            step[..., chosen, output] = gradient[..., chosen, output] @ root.T @ root
        # Adding the same to every class's score changes no probability.
        return step - step.mean(axis=-1, keepdims=True) if len(self.roots) > 1 else step

    @cached_property
    def freedom(self) -> Floats:
        """(shapes,) effective degrees of freedom, over all outputs."""
        variance = self.diagonal.copy()
        for output, (chosen, root) in enumerate(zip(self.strong, self.roots, strict=True)):
            variance[chosen, output] = np.einsum("ij,ij->j", root, root)
        freedom = np.maximum(1 - self.ridge[:, None] * variance, 0.0)
        for each in self.spectra:
            freedom[each.shapes] = each.freedom(self.ridge) / len(self.roots)
        if len(self.roots) > 1:
            # Of a shape that every class determines, one class's share is redundant.
            return np.asarray(freedom.sum(axis=1) - np.square(freedom).mean(axis=1))
        return np.asarray(freedom[:, 0])


def _invert_lower(lower: Floats) -> None:
    """In place and by halves, so that most of the work is matrix products, which are far quicker."""
    if len(lower) <= MOST_INVERTED_AT_ONCE:
        lower[:] = dtrtri(lower, lower=True)[0]
        return
    half = len(lower) // 2
    first, below, last = lower[:half, :half], lower[half:, :half], lower[half:, half:]
    _invert_lower(first)
    _invert_lower(last)
    below[:] = -last @ (below @ first)


def _thinned(curvature: Floats, most: int) -> tuple[Ints, Floats]:
    """At most so many rows, drawn systematically in proportion to their curvature, with new curvatures."""
    if len(curvature) <= most:
        return np.arange(len(curvature)), curvature
    step = curvature.sum() / most
    chance = np.minimum(curvature / step, 1.0) if step else curvature
    # The golden ratio's multiples are evenly spread, and fall in with no period of the rows.
    rows = np.flatnonzero(np.arange(len(chance)) * 0.6180339887498949 % 1 < chance)
    return rows, np.maximum(curvature[rows], step)


MEMORY = 12
SUFFICIENT_DECREASE = 1e-4


@dataclass(frozen=True)
class Point:
    """Coefficients (shapes, outputs), with the loss and its gradient there. Neither holds the penalty."""

    coef: Floats
    loss: float
    gradient: Floats


def minimise(
    evaluate: Callable[[Floats], Point],
    point: Point,
    inverse: Inverse,
    tolerance: float,
    most_calls: int,
    cone: Cone | None,
) -> tuple[Point, bool]:
    """The last point, and whether a further step promised to gain less than the tolerance.

    From a point in a cone, each step goes to the least of the quadratic model within the cone.
    """
    ridge = inverse.ridge[:, None]

    def penalised(at: Point) -> tuple[float, Floats]:
        shrinking = ridge * at.coef
        return at.loss + float(np.vdot(shrinking, at.coef)) / 2, at.gradient + shrinking

    value, gradient = penalised(point)
    history: list[tuple[Floats, Floats, float]] = []
    while True:
        solve = partial(_direction, history=history[-MEMORY:], inverse=inverse)
        step = -solve(gradient)
        if cone:
            step = cone.projected(point.coef + step, solve) - point.coef
        slope = float(np.vdot(step, gradient))
        if -slope / 2 <= tolerance:
            return point, True
        while True:
            if not most_calls:
                return point, False
            trial, most_calls = evaluate(point.coef + step), most_calls - 1
            new_value, new_gradient = penalised(trial)
            if new_value <= value + SUFFICIENT_DECREASE * slope:
                break
            # The minimum of the parabola through both values, kept within bounds.
            share = -slope / (2 * (new_value - value - slope))
            share = min(share, 0.5) if share > 0.1 else 0.1
            step, slope = share * step, share * slope
        change = new_gradient - gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, curvature))
        point, value, gradient = trial, new_value, new_gradient


def _direction(gradient: Floats, history: list[tuple[Floats, Floats, float]], inverse: Inverse) -> Floats:
    """The two-loop recursion, for one gradient or several."""

    def dot(each: Floats, other: Floats) -> Floats:
        return np.asarray(each.reshape(*each.shape[:-2], 1, -1) @ other.reshape(-1, 1))

    shares = []
    for step, change, curvature in reversed(history):
        shares.append(dot(gradient, step) / curvature)
        gradient = gradient - shares[-1] * change
    direction = inverse(gradient)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - dot(direction, change) / curvature) * step
    return direction


class Objective:
    def __init__(self, basis: SparseBasis, response: Response, loss: Loss, cone: Cone | None = None) -> None:
        self.basis, self.response, self.loss, self.cone = basis, response, loss, cone
        self.weights = np.array(response.weights, float)
        self._row_losses = row_losses(loss, response.y)
        self._last: tuple[Floats, Floats] | None = None

    def scores(self, coef: Floats) -> Floats:
        """(rows, outputs), offset included."""
        if self._last is None or self._last[0] is not coef:
            self._last = coef, self.response.with_offset(self.basis.scores(coef))
        return self._last[1]

    def __call__(self, coef: Floats) -> Point:
        # The scores are overwritten with the weighted gradients.
        by_output = self.scores(coef).T[None].copy()
        with np.errstate(over="ignore", invalid="ignore"):
            loss = self._row_losses.differentiate(by_output, self.weights[None])[0]
        return Point(coef, float(loss[0]), self.basis.sums(by_output[0].T))

    def minimise(
        self, point: Point, inverse: Inverse, tolerance: float, most_calls: int
    ) -> tuple[Point, bool]:
        return minimise(self, point, inverse, tolerance, most_calls, self.cone)

    def curvature(self, coef: Floats) -> Floats:
        """(rows, outputs), weighted."""
        return np.asarray(self.weights[:, None] * self.loss.curvature(self.response.y, self.scores(coef)))

    def residuals(self, coef: Floats) -> Floats:
        """(rows, outputs) the loss's gradient by the scores, unweighted."""
        return self.loss.gradient(self.response.y, self.scores(coef))

    def score_test(self, coef: Floats, dispersion: float) -> tuple[Floats, Floats]:
        """(rows, outputs) the weighted residuals, and their variances."""
        residuals, weights = self.residuals(coef), self.weights[:, None]
        # Half from the model and half from the residuals, the variance trusts neither alone.
        return weights * residuals, (dispersion * self.curvature(coef) + weights * residuals**2) / 2

    def dispersion(self, coef: Floats, curvature: Floats, freedom: float) -> float:
        """The variance of the gradient over its curvature. It is 1 for classes, and else the noise's scale.

        It is a ratio of sums, since Pearson's sum of ratios is swamped by any row whose mean is near zero.
        """
        if not isinstance(self.loss, NumberLoss):
            return 1.0
        gradient = self.residuals(coef)[:, 0]
        total = self.weights.sum()
        ratio = self.weights @ np.square(gradient) / max(curvature.sum(), 1e-300)
        return float(ratio * total / max(total - freedom, 0.05 * total))
