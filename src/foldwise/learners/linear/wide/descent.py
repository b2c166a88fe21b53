"""The general solver, for any smooth loss and penalty on dense or sparse terms.

On a working set of terms, a sweep of coordinate descent finds which coefficients are zero, and a Newton
step settles the others. The certificate is the KKT residual, each term's taken as a cosine: relative to
the size of that term and of the residuals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.learners.linear.wide.newton import Face, newton_move
from foldwise.learners.linear.wide.objective import LossExpansion, MeanLoss, ScaledPenalty
from foldwise.learners.linear.wide.sweep import coordinate_moves, sweep
from foldwise.objectives.links import IDENTITY
from foldwise.objectives.losses import ClassLoss

TOLERANCE = 1e-10
# Without direct solves each digit costs as much as the last, so for sparse terms the tolerance
# grows with the number of non-zero coefficients, up to this.
LOOSEST = 1e-6
# The residuals' size counts for at most this many times the penalty's gradient, so a faint one is resolved.
FAINT = 100
MOST_STEPS = 200
FEWEST_NEWCOMERS = 50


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


class ColumnSolver:
    """terms: (terms, rows), C-ordered or CSR. centre: fit intercepts."""

    def __init__(self, terms: Matrix, loss: MeanLoss, centre: bool) -> None:
        self.terms, self.by_row, self.loss, self.centre = terms, terms.T, loss, centre

    @cached_property
    def squares(self) -> Floats:
        """(terms,) mean squares, about the mean if there is an intercept."""
        terms, share = self.terms, self.loss.share
        is_dense = isinstance(terms, np.ndarray)
        squares = np.einsum("tr,tr,r->t", terms, terms, share) if is_dense else terms.power(2) @ share
        return np.asarray(squares - self.centre * (terms @ share) ** 2)

    @cached_property
    def _largest_square(self) -> float:
        return float(self.squares.max(initial=0.0)) or 1.0

    def at(self, coef: Floats, intercept: Floats) -> Iterate:
        scores = self.by_row @ coef + intercept
        return Iterate(coef, intercept, scores, self.loss.at(scores))

    def on(self, some: Ints) -> "ColumnSolver":
        return ColumnSolver(self.terms[some], self.loss, self.centre)

    def constant(self) -> Iterate:
        """The best model with no terms."""
        intercept = self.centre * self.loss.best_constant
        return self.at(np.zeros((len(self.squares), len(intercept))), intercept)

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

    def _face(self, point: Iterate, entries: Bools) -> Face:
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

    def allowed(self, coef: Floats, size: float, penalty: ScaledPenalty) -> float:
        """The largest KKT residual that the certificate allows, beside residuals of this root mean square."""
        growth = 1 if isinstance(self.terms, np.ndarray) else 1 + np.count_nonzero(coef != 0) // 2
        tolerance = min(TOLERANCE * growth, LOOSEST)
        if penalty.power or penalty.ridge:
            largest = max(np.abs(coef).max(initial=0.0), 1e-100)
            of_penalty = penalty.power * largest ** (penalty.q - 1) + penalty.ridge * largest
            size = min(max(FAINT * of_penalty / np.sqrt(self._largest_square), 1e-3 * size), size)
        return float(tolerance * size + self.loss.rounding + 1e-300)

    def _excess(self, point: Iterate, penalty: ScaledPenalty, misses: Floats) -> float:
        gradient = point.loss.gradient
        on_intercept = self.centre * np.abs(gradient.sum(axis=0)).max()
        size = np.sqrt(np.vdot(gradient, gradient / self.loss.share[:, None]))
        return float(max(misses.max(initial=0.0), on_intercept)) / self.allowed(point.coef, size, penalty)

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
