"""The general solver, for any smooth loss and penalty on dense or sparse terms.

On a working set of terms, a sweep of coordinate descent finds which coefficients are zero, and a Newton
step settles the others. The certificate is the KKT residual, each term's taken as a cosine: relative to
the size of that term and of the residuals. A *face* is the set of coefficients that are
not zero, on which the penalty is smooth.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
from scipy.linalg.lapack import dposv, dtrtri

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.learners.linear.coordinates import coordinate_moves
from foldwise.learners.linear.wide.objective import (
    LossExpansion,
    MeanLoss,
    ScaledPenalty,
    sweep,
)
from foldwise.learners.linear.wide.sparse_terms import SparseTerms
from foldwise.objectives.links import IDENTITY
from foldwise.objectives.losses import ClassLoss

TOLERANCE = 1e-10
# Without direct solves each digit costs as much as the last, so for sparse terms the tolerance
# grows with the number of non-zero coefficients, up to this.
LOOSEST = 1e-6
# Sparse terms of more values than this are large. They are solved to a gap of about 1e-6, and no further.
MANY_VALUES, LOOSER = 10_000, 50
# The residuals' size counts for at most this many times the penalty's gradient, so a faint one is resolved.
FAINT = 100
MOST_STEPS = 200
FEWEST_NEWCOMERS = 50

# A factorisation is taken while it costs at most this many operations for each stored value of the terms.
DIRECT_BUDGET = 1_000
# Added to the diagonal, in proportion, so that duplicate terms and oversized faces can be factorised.
DAMPING = 1e-12
FEW_ENTRIES = 500


@dataclass(frozen=True)
class Iterate:
    """coef: (terms, outputs). intercept: (outputs,). scores: (rows, outputs).

    separable: the optimum lies at infinity.
    """

    coef: Floats
    intercept: Floats
    scores: Floats
    loss: LossExpansion
    converged: bool = False
    separable: bool = False


class Solution(NamedTuple):
    """used: the terms that it holds, or None for all. coef: (outputs, used). intercept: (outputs,)."""

    used: Ints | None
    coef: Floats
    intercept: Floats


class ColumnSolver:
    """terms: (terms, rows), C-ordered or CSR. centre: fit intercepts."""

    def __init__(self, terms: Matrix, loss: MeanLoss, centre: bool) -> None:
        self.terms, self.by_row, self.loss, self.centre = terms, terms.T, loss, centre
        self.is_large = not isinstance(terms, np.ndarray) and terms.nnz > MANY_VALUES

    @cached_property
    def squares(self) -> Floats:
        """(terms,) mean squares, about the mean if there is an intercept."""
        terms, share = self.terms, self.loss.share
        if isinstance(terms, np.ndarray):
            squares = np.einsum("tr,tr,r->t", terms, terms, share)
        else:
            squares = _squared(terms) @ share
        return np.asarray(squares - self.centre * (terms @ share) ** 2)

    @cached_property
    def by_length(self) -> tuple[SparseTerms, Ints]:
        return SparseTerms.by_length(self.terms)

    @cached_property
    def _largest_square(self) -> float:
        return float(self.squares.max(initial=0.0)) or 1.0

    def at(self, coef: Floats, intercept: Floats) -> Iterate:
        scores = self.by_row @ coef + intercept
        return Iterate(coef, intercept, scores, self.loss.at(scores))

    def at_solution(self, solution: Solution) -> Iterate:
        coef = np.zeros((self.terms.shape[0], len(solution.intercept)))
        coef[slice(None) if solution.used is None else solution.used] = solution.coef.T
        return self.at(coef, solution.intercept)

    def on(self, some: Ints) -> "ColumnSolver":
        return ColumnSolver(self.terms[some], self.loss, self.centre)

    def constant(self) -> Iterate:
        """The best model with no terms."""
        intercept = self.centre * self.loss.best_constant
        return self.at(np.zeros((self.terms.shape[0], len(intercept))), intercept)

    def start(self, penalty: ScaledPenalty) -> Iterate:
        """The best model with none but the forced terms."""
        forced = np.flatnonzero(penalty.weights[:, 0] == 0)
        return self._widened(self.on(forced).unpenalised(), forced) if len(forced) else self.constant()

    def path(self, start: Iterate, penalties: Sequence[ScaledPenalty]) -> Iterator[Iterate]:
        """The fit for each penalty, from the strongest; each starts on the line through the last two."""
        older = point = start
        for number, penalty in enumerate(penalties):
            begin = point
            if number > 1 and penalty.q >= 1:
                coef = 2 * point.coef - older.coef
                if penalty.has_kink:
                    coef[coef * point.coef <= 0] = 0.0
                guess = self.at(coef, 2 * point.intercept - older.intercept)
                begin = min(point, guess, key=lambda each: each.loss.value + penalty(each.coef))
            older, point = point, self.solve(begin, penalty)
            yield point

    def solve(self, point: Iterate, penalty: ScaledPenalty) -> Iterate:
        if not penalty.has_kink:
            return self._settle(point, penalty)
        for _ in range(MOST_STEPS):
            misses = self._misses(point, penalty)
            if self._excess(point, penalty, misses) <= 1:
                return replace(point, converged=True)
            working = self._working_set(point, misses)
            settled = self.on(working)._settle(replace(point, coef=point.coef[working]), penalty.on(working))
            point = self._widened(settled, working)
            if not point.converged:
                break
        return replace(point, converged=False)

    def unpenalised(self) -> Iterate:
        point = self.constant()
        free = ScaledPenalty(0.0, 0.0, 1.0, np.zeros_like(point.coef))
        for _ in range(MOST_STEPS):
            excess = self._excess(point, free, self._misses(point, free))
            older, point = point, self._newton(point, free, 1e-3)
            if excess <= 1:
                break
        # Near a finite optimum the steps vanish. Where some rows' means tend to a bound, they stay near 1.
        runs_off = self.loss.loss.link != IDENTITY and bool(np.abs(point.scores - older.scores).max() > 0.1)
        if isinstance(self.loss.loss, ClassLoss):
            # The steps can stall once every row is so far on its own side that no gradient is left.
            runs_off |= bool((np.abs(point.loss.gradient).max(axis=1) < self.loss.share / 2).all())
        return replace(point, converged=excess <= 1 and not runs_off, separable=runs_off)

    def freedom(self, point: Iterate, penalty: ScaledPenalty) -> float:
        """The effective degrees of freedom, not counting intercepts."""
        entries, outputs = point.coef != 0, point.coef.shape[1]
        most = (len(point.scores) - self.centre) * max(outputs - 1, 1)
        curvature = np.maximum(penalty.on(entries).curvature(point.coef[entries]), 0.0)
        if not entries.any() or (penalty.power and not curvature.any() and penalty.weights.all()):
            return float(min(entries.sum(), most))
        return self._face(point, entries).freedom(curvature, most)

    def _widened(self, point: Iterate, some: Ints) -> Iterate:
        """A point of `self.on(some)`, with zeros for the other terms."""
        coef = np.zeros((len(self.squares), point.coef.shape[1]))
        coef[some] = point.coef
        return replace(point, coef=coef)

    def _face(self, point: Iterate, entries: Bools) -> "Face":
        some = entries.any(axis=1)
        return Face(self.terms if some.all() else self.terms[some], entries[some], point.loss, self.centre)

    def _working_set(self, point: Iterate, misses: Floats) -> Ints:
        """The non-zero terms, and the worst of those that should not be zero."""
        chosen, worst = np.asarray(point.coef.any(axis=1)), misses.max(axis=1)
        newcomers = np.flatnonzero(~chosen & (worst > 0))
        most = max(FEWEST_NEWCOMERS, int(chosen.sum()))
        chosen[newcomers[np.argsort(-worst[newcomers])[:most]]] = True
        return np.flatnonzero(chosen)

    def _misses(self, point: Iterate, penalty: ScaledPenalty) -> Floats:
        """(terms, outputs) the KKT residuals, for terms of unit size."""
        gradient, coef = self.terms @ point.loss.gradient, point.coef
        if penalty.q == 1:
            held = penalty.power * penalty.weights * (coef == 0)
            misses = np.maximum(np.abs(gradient + penalty.gradient(coef)) - held, 0.0)
        else:
            misses, on = np.zeros_like(coef), coef != 0
            misses[on] = np.abs(gradient[on] + penalty.on(on).gradient(coef[on]))
            # Being stationary is not enough where the penalty is concave, nor defined at its cusp.
            some = ~on[:, 0] | (penalty.q < 1)
            squares = self.squares[some]
            moves = coordinate_moves(gradient[some, 0], squares, coef[some, 0], penalty.power, penalty.q)
            misses[some, 0] = np.maximum(misses[some, 0], np.abs(squares * moves))
        return np.asarray(misses / np.sqrt(np.where(self.squares > 0, self.squares, np.inf))[:, None])

    def _allowed(self, coef: Floats, size: float, penalty: ScaledPenalty) -> float:
        """The largest KKT residual that the certificate allows, beside residuals of this root mean square."""
        growth = 1 if isinstance(self.terms, np.ndarray) else 1 + np.count_nonzero(coef != 0) // 2
        tolerance = min(TOLERANCE * growth, LOOSEST) * (LOOSER if self.is_large and penalty.has_kink else 1)
        if penalty.power or penalty.ridge:
            largest = max(np.abs(coef).max(initial=0.0), 1e-100)
            of_penalty = penalty.power * largest ** (penalty.q - 1) + penalty.ridge * largest
            size = min(max(FAINT * of_penalty / np.sqrt(self._largest_square), 1e-3 * size), size)
        return float(tolerance * size + self.loss.rounding + 1e-300)

    def _excess(self, point: Iterate, penalty: ScaledPenalty, misses: Floats) -> float:
        gradient = point.loss.gradient
        on_intercept = self.centre * np.abs(gradient.sum(axis=0)).max()
        size = np.sqrt(np.vdot(gradient, gradient / self.loss.share[:, None]))
        return float(max(misses.max(initial=0.0), on_intercept)) / self._allowed(point.coef, size, penalty)

    def _settle(self, point: Iterate, penalty: ScaledPenalty) -> Iterate:
        for _ in range(MOST_STEPS):
            excess = self._excess(point, penalty, self._misses(point, penalty))
            if excess <= 1:
                return replace(point, converged=True)
            if penalty.power:
                for output in range(len(point.intercept)):
                    point = self._sweep(point, penalty, output)
            point = self._newton(point, penalty, min(max(0.3 / excess, 1e-2), 0.1))
        return replace(point, converged=False)

    def _sweep(self, point: Iterate, penalty: ScaledPenalty, output: int) -> Iterate:
        weight, gradient = point.loss.diagonal[:, output], point.loss.gradient[:, output]
        coef, intercept = point.coef.copy(), point.intercept.copy()
        coef[:, output], shift = sweep(self.terms, weight, gradient, coef[:, output], penalty, self.centre)
        intercept[output] += shift
        return self._towards(point, coef, intercept, penalty)

    def _newton(self, point: Iterate, penalty: ScaledPenalty, accuracy: float) -> Iterate:
        # A coefficient at zero stays there if its penalty has a corner or a cusp.
        is_smooth = (penalty.power * penalty.weights == 0) & (self.squares[:, None] > 0)
        entries = (point.coef != 0) | is_smooth
        face, coef = self._face(point, entries), point.coef.copy()
        move = (
            newton_move(face, coef[entries], penalty.on(entries), accuracy) if entries.any() else np.zeros(0)
        )
        coef[entries] += move
        shift = face.intercept_move(point.loss.gradient + point.loss.times(face.scores(move)))
        return self._towards(point, coef, point.intercept + shift, penalty)

    def _towards(self, point: Iterate, coef: Floats, intercept: Floats, penalty: ScaledPenalty) -> Iterate:
        """The proposed point, or the first on the way back from it that is no worse than the present one."""
        before = penalty(point.coef)
        for _ in range(60):
            trial = self.at(coef, intercept)
            # By convexity the gradient bounds the loss's rise, which counts where rounding hides a fall.
            bound = float(np.vdot(trial.loss.gradient, trial.scores - point.scores))
            rise = min(trial.loss.value - point.loss.value, bound) + penalty(coef) - before
            if rise <= 1e-12 * (point.loss.value + before):
                return trial
            coef, intercept = (coef + point.coef) / 2, (intercept + point.intercept) / 2
        return point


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
        return np.asarray((_squared(self.terms) @ self.loss.diagonal)[self.entries])

    def _iterate(self, free: Bools, ridge: Floats, descent: Floats, accuracy: float) -> Floats:
        scale = free / np.sqrt(self._diagonal + ridge + 1e-300)
        ridge = ridge + DAMPING * self._diagonal
        system = scipy.sparse.linalg.LinearOperator(
            (len(free), len(free)), lambda v: scale * (self.times(scale * v) + ridge * scale * v), dtype=float
        )
        return np.asarray(
            scale * scipy.sparse.linalg.cg(system, scale * descent, rtol=accuracy, maxiter=250)[0]
        )


def _squared(terms: Matrix) -> Matrix:
    if isinstance(terms, np.ndarray):
        return terms**2
    return scipy.sparse.csr_array((terms.data**2, terms.indices, terms.indptr), terms.shape)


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
