"""A Newton step on a *face*: the coefficients that are not zero, where the penalty is smooth."""

from functools import cached_property

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
from scipy.linalg.lapack import dposv, dtrtri

from foldwise.core.arrays import Bools, Floats, Matrix
from foldwise.learners.linear.wide.objective import LossExpansion, ScaledPenalty

# A factorisation is taken while it costs at most this many operations for each stored value of the terms.
DIRECT_BUDGET = 1_000
# Added to the diagonal, in proportion, so that duplicate terms and oversized faces can be factorised.
DAMPING = 1e-12
FEW_ENTRIES = 500


class Face:
    """The quadratic model over some entries of the coefficients, with the intercepts minimised out.

    terms: (terms, rows). entries: (terms, outputs) marks the face; vectors hold one value for each mark.
    """

    def __init__(self, terms: Matrix, entries: Bools, loss: LossExpansion, centre: bool) -> None:
        self.terms, self.by_row, self.entries, self.loss = terms, terms.T, entries, loss
        size, n_scores = int(entries.sum()), loss.gradient.size
        self.is_direct = size * n_scores * min(size, n_scores) <= DIRECT_BUDGET * (terms.size + 20_000)
        self.intercept_inverse = np.zeros((entries.shape[1],) * 2)
        if centre and loss.coupling is None:
            self.intercept_inverse += 1 / loss.weight.sum()
        elif centre and loss.coupling is not None:
            coupled = loss.weight.T @ loss.coupling
            np.fill_diagonal(coupled, 0.0)
            # Moving every class alike changes nothing; the added constant pins that direction.
            hessian = np.diag(coupled.sum(axis=1)) - coupled + coupled.mean()
            self.intercept_inverse = np.linalg.pinv(hessian, hermitian=True)

    def scores(self, move: Floats) -> Floats:
        spread = np.zeros(self.entries.shape)
        spread[self.entries] = move
        return np.asarray(self.by_row @ spread)

    def intercept_move(self, gradient: Floats) -> Floats:
        return np.asarray(-self.intercept_inverse @ gradient.sum(axis=0))

    def gradient(self, by_score: Floats) -> Floats:
        by_score = by_score + self.loss.times(np.broadcast_to(self.intercept_move(by_score), by_score.shape))
        return np.asarray((self.terms @ by_score)[self.entries])

    def times(self, move: Floats) -> Floats:
        return self.gradient(self.loss.times(self.scores(move)))

    def solve(self, free: Bools, ridge: Floats, descent: Floats, accuracy: float) -> Floats:
        """The free entries' step, given the penalty's curvature `ridge` and minus the gradient."""
        if not self.is_direct:
            return self._iterate(free, np.maximum(ridge, 0.0), descent, accuracy)
        move, ridge, descent = np.zeros(len(free)), ridge[free], descent[free]
        # Solving for the scores divides by the penalty's curvature, which costs digits if that is slight.
        if len(descent) > self.loss.gradient.size and (
            len(descent) > FEW_ENTRIES or self._is_firm(free, ridge)
        ):
            root = self._root if free.all() else self._root[free]
            inverse = 1 / (
                np.maximum(ridge, 0.0) + DAMPING * len(descent) * np.einsum("er,er->e", root, root) + 1e-300
            )
            half = root * np.sqrt(inverse)[:, None]
            dual = _solve_positive(half.T @ half, np.ones(root.shape[1]), (inverse * descent) @ root)
            move[free] = inverse * (descent - root @ dual)
        else:
            whole = len(free) <= self.loss.gradient.size
            gram = self._gram[free][:, free] if whole else (root := self._root[free]) @ root.T
            move[free] = _solve_positive(gram, ridge + DAMPING * gram.diagonal() + 1e-300, descent)
        return move

    def _is_firm(self, free: Bools, ridge: Floats) -> bool:
        return bool((ridge > 1e-6 * self._diagonal[free]).all())

    def freedom(self, ridge: Floats, most: int) -> float:
        """The trace of the hat matrix, which cannot exceed `most`; an estimate unless the face is direct."""
        if not self.is_direct:
            return estimated_freedom(self._diagonal, ridge, most)
        root = self._root / np.sqrt(ridge + 1e3 * DAMPING * self._diagonal + 1e-300)[:, None]
        gram = root @ root.T if len(root) < root.shape[1] else root.T @ root
        factor = scipy.linalg.cholesky(gram + np.eye(len(gram)), check_finite=False)
        return max(len(gram) - float(np.square(dtrtri(factor)[0]).sum()), 0.0)

    @cached_property
    def _root(self) -> Floats:
        """(entries, scores), whose product with its transpose is the Hessian."""
        term, output = np.nonzero(self.entries)
        terms = self.terms if isinstance(self.terms, np.ndarray) else self.terms.toarray()
        of_rows = self.loss.root()
        if len(of_rows) == 1:
            root = terms * of_rows[0, :, 0]
        else:
            root = (terms[term][:, :, None] * of_rows[output]).reshape(len(term), -1)
        of_intercepts = of_rows.reshape(len(of_rows), -1)
        root -= np.dot(root @ of_intercepts.T @ self.intercept_inverse, of_intercepts)
        return np.asarray(root)

    @cached_property
    def _gram(self) -> Floats:
        return self._root @ self._root.T

    @cached_property
    def _diagonal(self) -> Floats:
        squared = self.terms**2 if isinstance(self.terms, np.ndarray) else self.terms.power(2)
        return np.asarray((squared @ self.loss.diagonal)[self.entries])

    def _iterate(self, free: Bools, ridge: Floats, descent: Floats, accuracy: float) -> Floats:
        scale = free / np.sqrt(self._diagonal + ridge + 1e-300)
        ridge = ridge + DAMPING * self._diagonal
        system = scipy.sparse.linalg.LinearOperator(
            (len(free), len(free)), lambda v: scale * (self.times(scale * v) + ridge * scale * v), dtype=float
        )
        return np.asarray(
            scale * scipy.sparse.linalg.cg(system, scale * descent, rtol=accuracy, maxiter=250)[0]
        )


def estimated_freedom(squares: Floats, ridge: Floats | float, n_rows: int) -> float:
    """The trace of the hat matrix that uncorrelated terms with these sums of squares would have."""

    def surplus(freedom: float) -> float:
        left = squares * (1 - freedom / (n_rows + 1e-9))
        return float((left / (left + ridge + 1e-300)).sum() - freedom)

    return float(n_rows if surplus(n_rows) >= 0 else scipy.optimize.brentq(surplus, 0, n_rows, rtol=1e-6))


def _solve_positive(gram: Floats, diagonal: Floats, descent: Floats) -> Floats:
    """Solve (gram + diag(diagonal)) x = descent, raising the diagonal if that is not positive definite."""
    raised = np.maximum(diagonal, 0.0)
    for added in (diagonal, raised + 1e-9 * gram.diagonal(), raised + gram.diagonal()):
        system = gram.copy()
        system.flat[:: len(gram) + 1] += added
        _, solution, failed = dposv(system.T, descent, lower=True, overwrite_a=True)
        if not failed:
            return np.asarray(solution)
    return np.zeros(len(descent))


def newton_move(face: Face, coef: Floats, penalty: ScaledPenalty, accuracy: float) -> Floats:
    """Descend the face's model from `coef` (entries,). Under a kink, an entry stops at zero."""
    ridge, move, free = penalty.curvature(coef), np.zeros(len(coef)), np.ones(len(coef), bool)
    descent = -face.gradient(face.loss.gradient) - penalty.gradient(coef)
    for _ in range(len(coef) if face.is_direct else 2):
        step, here = face.solve(free, ridge, descent, accuracy), coef + move
        crossing = free & (penalty.weights > 0) & (here * (here + step) <= 0)
        if not penalty.has_kink or not crossing.any():
            return move + step
        reach = np.full(len(coef), np.inf)
        reach[crossing] = -here[crossing] / step[crossing]
        # Stopping many entries at once usually descends; going only as far as the first always does.
        first = reach.min()
        for length in (*(each for each in (1.0, 0.5, 0.2, 0.05) if each > first), first):
            stopped = reach <= length
            trial = np.where(stopped, -here, length * step)
            response = face.times(trial) + np.maximum(ridge, 0.0) * trial
            if trial @ (response / 2 - descent) < 0:
                break
        move, descent, free = np.where(stopped, -coef, move + trial), descent - response, free & ~stopped
        if not free.any():
            break
    return move
