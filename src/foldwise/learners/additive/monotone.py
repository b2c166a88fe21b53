"""Hold an additive model to its directions, by linear inequalities on its coefficients (Wood, 1994).

A curve is straight between its knots and flat beyond them. So it never falls if it falls from no knot to the
next. The shapes and their penalties are those of the free model, which is the answer wherever it obeys.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import block_diag

from foldwise.core.arrays import Floats, Matrix
from foldwise.data.variables import Inputs
from foldwise.learners.additive.terms import ShapedTerm, ShapedTerms
from foldwise.learners.directions import Directions
from foldwise.model.terms.curve import Curve

# A smooth curve's rises are nearly collinear, so the diagonal of their covariance grows by this share.
JITTER = 1e-11
# A rise under this share of the target's spread is what the jitter left of a zero.
FLAT = 1e-6


def sign_of(part: ShapedTerm, inputs: Inputs, directions: Directions) -> int:
    """The direction of a number's curve or line. The terms of its gap and its codes have none."""
    variable = part.term.variables(inputs)[0]
    return directions.sign(variable) if variable.levels is None and part.shapes is not None else 0


@dataclass(frozen=True)
class Cone:
    """The coefficients at which no rise is negative. signs: the direction of each of the first parts."""

    parts: ShapedTerms
    signs: tuple[int, ...]

    @cached_property
    def rises(self) -> Matrix:
        """(rises, shapes) from each knot to the next, or along a line, in its column's direction."""
        blocks = [np.zeros((0, 1)), *(np.zeros((0, part.n_shapes)) for part in self.parts.parts)]
        for at, part, sign in self._directed():
            assert part.shapes is not None
            own = np.diff(part.shapes[:, : _ordered(part)]).T if _ordered(part) else np.ones((1, 1))
            blocks[1 + at] = sign * own
        return block_diag(blocks, "csr")

    def projected(self, coef: Floats, inverse: Callable[[Floats], Floats]) -> Floats:
        """The nearest point of the cone, as a Hessian measures distance. inverse: multiplies by its inverse.

        The dual problem is one of non-negative least squares. A rise joins it once it is seen to be negative.
        """
        from scipy.optimize import nnls  # Slow to import, and only directions need it.

        rises, nearest = self.rises, coef
        held, moves = np.zeros(0, int), np.zeros((0, len(coef)))
        while len(broken := np.setdiff1d(np.flatnonzero(rises @ nearest < 0), held)):
            held = np.append(held, broken)
            moves = np.vstack([moves, inverse(rises[broken].toarray()[:, :, None])[:, :, 0]])
            covariance = rises[held] @ moves.T
            sds = np.sqrt(covariance.diagonal())
            root = cholesky(covariance / np.outer(sds, sds) + JITTER * np.eye(len(held)))
            shortfall = solve_triangular(root, -(rises[held] @ coef)[:, 0] / sds, trans="T")
            multipliers, _ = nnls(root, shortfall, maxiter=30 * len(held))
            nearest = coef + ((multipliers / sds) @ moves)[:, None]
        return nearest

    def exact(self, coef: Floats, spread: float) -> Floats:
        """The recipe's (width, ...) coefficients, with what is flat but for rounding made truly flat."""
        coef, least = coef.copy(), FLAT * spread
        for at, part, sign in self._directed():
            assert part.shapes is not None
            start = self.parts.offsets[at] - 1
            own = coef[start : start + (_ordered(part) or 1)]
            if _ordered(part):
                steps = np.diff(own, axis=0, prepend=0.0)
                steps[0, np.abs(steps[0]) < least] = 0.0
                steps[1:][sign * steps[1:] < least] = 0.0
                own[:] = steps.cumsum(axis=0)
            else:
                own[sign * own < least * part.shapes[0, 0]] = 0.0
        return coef

    def _directed(self) -> Iterator[tuple[int, ShapedTerm, int]]:
        return ((at, self.parts.parts[at], sign) for at, sign in enumerate(self.signs) if sign)


def _ordered(part: ShapedTerm) -> int:
    """How many places a curve has before its gap's. A line has none."""
    return part.term.width - part.term.axis.has_gap if isinstance(part.term, Curve) else 0
