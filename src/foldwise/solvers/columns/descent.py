"""Any loss and penalty of `column_losses`, on dense or sparse terms, without a terms x terms matrix.

On a working set of terms, a sweep of coordinate descent finds which coefficients are zero, and a Newton
step settles the others. The certificate is the KKT residual, each term's taken as a cosine: relative to
the size of that term and of the residuals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints, Matrix
from foldwise.solvers.columns.losses import Local, Loss, Penalty
from foldwise.solvers.columns.newton import Face, newton_move
from foldwise.solvers.columns.sweep import coordinate_moves, sweep

TOLERANCE = 1e-10
# Without direct solves each digit costs as much as the last, so for sparse terms the tolerance
# grows with the number of non-zero coefficients, up to this.
LOOSEST = 1e-6
# Residuals cannot be known to a smaller share of y than this.
ROUNDING = 1e-14
MOST_STEPS = 200
FEWEST_NEWCOMERS = 50


@dataclass(frozen=True)
class Point:
    """coef: (terms, outputs). intercept: (outputs,). scores: (rows, outputs)."""

    coef: Floats
    intercept: Floats
    scores: Floats
    local: Local
    converged: bool = False


class Descent:
    """terms: (terms, rows), C-ordered or CSR. centre: fit intercepts."""

    def __init__(self, terms: Matrix, loss: Loss, centre: bool) -> None:
        self.terms, self.by_row, self.loss, self.centre = terms, terms.T, loss, centre

    @cached_property
    def squares(self) -> Floats:
        """(terms,) mean squares, about the mean if there is an intercept."""
        terms, share = self.terms, self.loss.share
        is_dense = isinstance(terms, np.ndarray)
        squares = np.einsum("tr,tr,r->t", terms, terms, share) if is_dense else terms.power(2) @ share
        return np.asarray(squares - self.centre * (terms @ share) ** 2)

    def at(self, coef: Floats, intercept: Floats) -> Point:
        scores = self.by_row @ coef + intercept
        return Point(coef, intercept, scores, self.loss.at(scores))

    def start(self) -> Point:
        """The best model with no terms."""
        coef = np.zeros((len(self.squares), self.loss.outputs))
        return self.at(coef, self.centre * self.loss.best_constant())

    def path(self, penalties: Sequence[Penalty]) -> Iterator[Point]:
        """The fit for each penalty, from the strongest; each starts on the line through the last two."""
        older = point = self.start()
        for number, penalty in enumerate(penalties):
            begin = point
            if number > 1 and penalty.q >= 1:
                coef = 2 * point.coef - older.coef
                if penalty.kink:
                    coef[coef * point.coef <= 0] = 0.0
                guess = self.at(coef, 2 * point.intercept - older.intercept)
                begin = min(point, guess, key=lambda each: each.local.value + penalty(each.coef))
            older, point = point, self.solve(begin, penalty)
            yield point

    def solve(self, point: Point, penalty: Penalty) -> Point:
        if not penalty.kink:
            return self._settle(point, penalty)
        for _ in range(MOST_STEPS):
            misses = self._misses(point, penalty)
            if self._excess(point, misses) <= 1:
                return replace(point, converged=True)
            working = self._working_set(point, misses)
            some = Descent(self.terms[working], self.loss, self.centre)
            settled = some._settle(replace(point, coef=point.coef[working]), penalty)
            coef = np.zeros_like(point.coef)
            coef[working] = settled.coef
            point = replace(settled, coef=coef)
            if not point.converged:
                break
        return replace(point, converged=False)

    def unpenalised(self) -> tuple[Point, bool]:
        """The logistic fit with no penalty, and whether it runs off to infinity."""
        point, free = self.start(), Penalty(0.0, 0.0)
        for _ in range(MOST_STEPS):
            excess = self._excess(point, self._misses(point, free))
            older, point = point, self._newton(point, free, 1e-3)
            if point.local.value < 1e-3 and self.loss.separates(point.scores):
                return point, True
            if excess <= 1:
                # Near a finite optimum the steps vanish; where some rows are separable they stay near 1.
                runs_off = bool(np.abs(point.scores - older.scores).max() > 0.1)
                return replace(point, converged=not runs_off), runs_off
        return point, self.loss.separates(point.scores)

    def freedom(self, point: Point, penalty: Penalty) -> float:
        """The effective degrees of freedom, not counting intercepts."""
        entries = point.coef != 0
        most = (len(point.scores) - self.centre) * max(self.loss.outputs - 1, 1)
        bend = np.maximum(penalty.curvature(point.coef[entries]), 0.0)
        if not entries.any() or (penalty.power and not bend.any()):
            return float(min(entries.sum(), most))
        return self._face(point, entries).freedom(bend, most)

    def _face(self, point: Point, entries: Bools) -> Face:
        some = entries.any(axis=1)
        return Face(self.terms if some.all() else self.terms[some], entries[some], point.local, self.centre)

    def _working_set(self, point: Point, misses: Floats) -> Ints:
        """The non-zero terms, and the worst of those that should not be zero."""
        chosen, worst = np.asarray(point.coef.any(axis=1)), misses.max(axis=1)
        newcomers = np.flatnonzero(~chosen & (worst > 0))
        most = max(FEWEST_NEWCOMERS, int(chosen.sum()))
        chosen[newcomers[np.argsort(-worst[newcomers])[:most]]] = True
        return np.flatnonzero(chosen)

    def _misses(self, point: Point, penalty: Penalty) -> Floats:
        """(terms, outputs) the KKT residuals, for terms of unit size."""
        gradient, coef = self.terms @ point.local.gradient, point.coef
        if penalty.q == 1:
            gradient += penalty.ridge * coef + penalty.power * np.sign(coef)
            misses = np.maximum(np.abs(gradient) - penalty.power * (coef == 0), 0.0)
        else:
            misses, on = np.zeros_like(coef), coef != 0
            misses[on] = np.abs(gradient[on] + penalty.slope(coef[on]))
            # Being stationary is not enough where the penalty is concave, nor defined at its cusp.
            some = ~on[:, 0] | (penalty.q < 1)
            squares = self.squares[some]
            moves = coordinate_moves(gradient[some, 0], squares, coef[some, 0], penalty.power, penalty.q)
            misses[some, 0] = np.maximum(misses[some, 0], np.abs(squares * moves))
        return np.asarray(misses / np.sqrt(np.where(self.squares > 0, self.squares, np.inf))[:, None])

    def allowed(self, point: Point) -> float:
        """The largest KKT residual that the certificate allows."""
        gradient, share = point.local.gradient, self.loss.share
        growth = 1 if isinstance(self.terms, np.ndarray) else 1 + np.count_nonzero(point.coef != 0) // 2
        tolerance = min(TOLERANCE * growth, LOOSEST)
        rounding = 0.0 if self.loss.n_classes else ROUNDING * np.sqrt(share @ self.loss.y**2)
        return float(tolerance * np.sqrt(np.vdot(gradient, gradient / share[:, None])) + rounding + 1e-300)

    def _excess(self, point: Point, misses: Floats) -> float:
        on_intercept = self.centre * np.abs(point.local.gradient.sum(axis=0)).max()
        return float(max(misses.max(initial=0.0), on_intercept)) / self.allowed(point)

    def _settle(self, point: Point, penalty: Penalty) -> Point:
        for _ in range(MOST_STEPS):
            excess = self._excess(point, self._misses(point, penalty))
            if excess <= 1:
                return replace(point, converged=True)
            if penalty.power:
                for output in range(self.loss.outputs):
                    point = self._sweep(point, penalty, output)
            point = self._newton(point, penalty, min(max(0.3 / excess, 1e-2), 0.1))
        return replace(point, converged=False)

    def _sweep(self, point: Point, penalty: Penalty, output: int) -> Point:
        weight, gradient = point.local.diagonal[:, output], point.local.gradient[:, output]
        coef, intercept = point.coef.copy(), point.intercept.copy()
        coef[:, output], shift = sweep(self.terms, weight, gradient, coef[:, output], penalty, self.centre)
        intercept[output] += shift
        return self._towards(point, coef, intercept, penalty)

    def _newton(self, point: Point, penalty: Penalty, accuracy: float) -> Point:
        entries = (
            point.coef != 0 if penalty.power else np.repeat(self.squares[:, None] > 0, self.loss.outputs, 1)
        )
        face, coef = self._face(point, entries), point.coef.copy()
        move = newton_move(face, coef[entries], penalty, accuracy) if entries.any() else np.zeros(0)
        coef[entries] += move
        shift = face.intercept_move(point.local.gradient + point.local.times(face.scores(move)))
        return self._towards(point, coef, point.intercept + shift, penalty)

    def _towards(self, point: Point, coef: Floats, intercept: Floats, penalty: Penalty) -> Point:
        """The proposed point, or the first on the way back from it that is no worse than the present one."""
        bar = (point.local.value + penalty(point.coef)) * (1 + 1e-12)
        for _ in range(60):
            trial = self.at(coef, intercept)
            if trial.local.value + penalty(coef) <= bar:
                return trial
            coef, intercept = (coef + point.coef) / 2, (intercept + point.intercept) / 2
        return point
