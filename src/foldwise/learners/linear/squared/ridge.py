"""Ridge and least-squares paths.

One reduction of the inner products to tridiagonal form serves every strength. Terms that are collinear or of
unlike scales are solved from a triangular factor instead, which also gives the solution of least norm.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.kernel import kernel
from foldwise.learners.linear.squared.normal_equations import CONDITION_LIMIT

LAPACK_BLOCK = 32

# Beyond this ratio between column norms, only the Jacobi SVD keeps the small singular values.
GRADED = 1e3


def ridge_path(
    gram: Floats, unit: Floats, reach: Floats, alphas: Floats, traces: Floats | None = None
) -> Floats | None:
    """(strengths, terms) minimisers of u'Gu - 2c'u + alpha |unit * u|^2; None if too ill-conditioned.

    gram: (terms + 1, terms + 1); the last row holds c.
    unit: (terms,) above zero.
    reach: (terms,) how much each term magnifies the rounding in its inner products.
    traces: (strengths,) if given, filled with the traces of the hat matrices.
    """
    size = len(unit)
    # With y in front, the reduction also turns c into a multiple of the first axis.
    bordered, noise = np.zeros((size + 1, size + 1)), float((reach / unit).max() ** 2)
    bordered[0, 1:], bordered[1:, 1:] = gram[-1, :-1] / unit, gram[:-1, :-1] / unit / unit[:, None]
    reflectors, diagonal, beside, scalars, _ = lapack.dsytrd(
        bordered.T, lower=1, lwork=LAPACK_BLOCK * (size + 1), overwrite_a=1
    )
    turned = np.empty((size + 1, len(alphas)))
    if not _solve_tridiagonal(diagonal, beside, alphas, noise, CONDITION_LIMIT, turned):
        return None
    if traces is not None:
        values = lapack.dsterf(diagonal[1:], beside[1:])[0] if size > 1 else diagonal[1:]
        traces[:] = (values / (values + alphas[:, None])).sum(axis=1)
    work = LAPACK_BLOCK * (len(alphas) + 130)
    solution = lapack.dormqr("R", "T", reflectors[1:, :-1], scalars, turned[1:].T, work, overwrite_c=1)[0]
    return np.asarray(solution / unit)


@kernel
def _solve_tridiagonal(
    diagonal: Floats, beside: Floats, alphas: Floats, noise: float, limit: float, out: Floats
) -> bool:
    """Solve (T + alpha) x = beside[0] e_1 for every alpha, unless the smallest leaves T ill-conditioned."""
    size, count = len(diagonal) - 1, len(alphas)
    largest, weakest = noise, np.inf
    for i in range(1, size + 1):
        largest = max(largest, diagonal[i])
    for s in range(count):
        weakest = min(weakest, alphas[s])
    # Every pivot of T - floor is positive exactly when every eigenvalue of T is above the floor.
    floor, pivot = largest / limit - weakest, np.inf
    for i in range(1, size + 1):
        pivot = diagonal[i] - floor - beside[i - 1] * (beside[i - 1] / pivot)
        if not pivot > 0:
            return False
    # Eliminating from the last row up leaves each unknown a multiple of the one before.
    for s in range(count):
        out[size, s] = -beside[size - 1] / (diagonal[size] + alphas[s])
        out[0, s] = -1.0
    for i in range(size - 1, 0, -1):
        for s in range(count):
            out[i, s] = -beside[i - 1] / (diagonal[i] + alphas[s] + beside[i] * out[i + 1, s])
    for i in range(1, size + 1):
        for s in range(count):
            out[i, s] *= out[i - 1, s]
    return True


@dataclass(frozen=True)
class Reduced:
    """A least-squares problem cut down to independent terms.

    basic: (rank,) terms that span all the others.
    triangle, target: (rank, rank) and (rank,); the RSS is |triangle v - target|^2 plus a constant, where v
        holds the basic terms' coefficients once the others' are folded into them.
    unit: (terms,) the penalty is |unit * u|^2.
    shares, fold: (terms, rank) with orthonormal columns, and (rank, rank). Of all the u that give
        v = fold @ z, the least penalised is `shares @ z / unit`. `shares` is None at full rank.
    """

    basic: Ints
    triangle: Floats
    target: Floats
    unit: Floats
    shares: Floats | None
    fold: Floats

    @classmethod
    def from_gram(cls, gram: Floats, unit: Floats, reach: Floats) -> Self | None:
        """From (terms + 1, terms + 1) inner products with y last; None if they are ill-conditioned."""
        triangle, failed = lapack.dpotrf(gram[:-1, :-1])
        if failed or lapack.dpocon(triangle, reach.max() ** 2)[0] * CONDITION_LIMIT < 1:
            return None
        target = lapack.dtrtrs(triangle, gram[-1, :-1], trans=1)[0]
        return cls(np.arange(len(unit)), triangle, target, unit, None, np.diag(1 / unit))

    @classmethod
    def from_root(cls, root: Floats, unit: Floats, noise: Floats) -> Self:
        """From a (rows, terms + 1) factor with y last. Rank is judged against each term's own `noise`."""
        target, pivoted, order = linalg.qr_multiply(root[:, :-1] / noise, root[:, -1], pivoting=True)
        rank = max(1, int(np.count_nonzero(np.abs(pivoted.diagonal()) > 1)))
        basic, lead = order[:rank], pivoted[:rank, :rank]
        triangle = lead * noise[basic]
        if rank == len(unit):
            return cls(basic, triangle, target, unit, None, np.diag(1 / unit[basic]))
        inverse = lapack.dtrtri(lead)[0]
        recipe = inverse @ pivoted[:rank, rank:]
        # Rounding must not lend a large term a trace of a small one: the least norm would exploit it.
        cleaned = recipe * (np.abs(recipe) > np.linalg.norm(inverse, axis=1)[:, None])
        recipe = np.where(np.linalg.norm(lead @ (recipe - cleaned), axis=0) <= 1, cleaned, recipe)
        span = np.empty((len(unit), rank))
        span[order] = np.vstack([np.eye(rank), recipe.T])
        span *= (noise / unit)[:, None] / noise[basic]
        # Householder QR respects rows of unlike scales if the large ones come first and columns are pivoted.
        rows = np.argsort(-np.abs(span).max(axis=1), kind="stable")
        shares = np.empty_like(span)
        shares[rows], upper, columns = linalg.qr(span[rows], mode="economic", pivoting=True)
        return cls(basic, triangle, target[:rank], unit, shares, upper.T[np.argsort(columns)])

    def path(self, alphas: Floats) -> tuple[Floats, Floats]:
        """Solutions (strengths, terms), and the traces of their hat matrices (strengths,)."""
        solution, traces = (
            np.empty((len(alphas), len(self.unit))),
            np.full(len(alphas), float(len(self.basic))),
        )
        penalised = alphas > 0
        if not penalised.all():
            solution[~penalised] = self._least_norm(self.target)
        if penalised.any():
            left, values, right = self.svd
            damped = values / (values**2 + alphas[penalised, None])
            solution[penalised] = self._shared_out(right @ (damped * (self.target @ left)).T).T
            traces[penalised] = damped @ values
        return solution, traces

    def newton_step(self, slope: Floats) -> Floats:
        """(terms,) the least-squares correction, given each term's inner product with the residual."""
        return self._least_norm(lapack.dtrtrs(self.triangle, slope[self.basic], trans=1)[0])

    def whitened(self, rows: Floats) -> Floats:
        """(rows, rank) coordinates of (rows, terms) in which the terms' inner products are the identity."""
        return np.asarray(lapack.dtrtrs(self.triangle, rows[:, self.basic].T, trans=1)[0].T)

    @cached_property
    def svd(self) -> tuple[Floats, Floats, Floats]:
        """Left vectors, values and right vectors of the problem in the penalty's own coordinates."""
        design = self.triangle @ self.fold
        norms = np.linalg.norm(design, axis=0)
        if norms.max() < GRADED * norms.min():
            left, values, right = linalg.svd(design, check_finite=False)
            return left, values, right.T
        values, left, right, scaling, _, _ = lapack.dgejsv(design, joba=2, jobr=0, jobp=0)
        return left, values * (scaling[0] / scaling[1]), right

    def _least_norm(self, target: Floats) -> Floats:
        folded = lapack.dtrtrs(self.triangle, target)[0]
        if self.shares is None:
            return np.asarray(folded[np.argsort(self.basic)])
        # `fold` is a triangle with its rows shuffled; a row's last entry gives its place.
        rows = np.argsort((self.fold[:, ::-1] != 0).argmax(axis=1))[::-1]
        return self._shared_out(lapack.dtrtrs(self.fold[rows], folded[rows], lower=1)[0][:, None])[:, 0]

    def _shared_out(self, z: Floats) -> Floats:
        spread = z[np.argsort(self.basic)] if self.shares is None else self.shares @ z
        return np.asarray(spread / self.unit[:, None])
