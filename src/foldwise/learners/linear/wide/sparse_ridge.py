"""Ridge paths of any smooth loss on large sparse terms, by Newton steps in the span of a few directions.

Each step adds one direction, the gradient. The span holds the last few steps, which makes this the method of
conjugate gradients on a quadratic. It also holds the last few moves along the path, which foretell most of
the next. Each direction is kept with its effect on the scores, so a Newton step reads no term.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
import scipy.linalg

from foldwise.core.arrays import Floats
from foldwise.learners.linear.wide.descent import ColumnSolver, Iterate, Solution
from foldwise.learners.linear.wide.objective import LossExpansion, ScaledPenalty
from foldwise.learners.linear.wide.sparse_terms import gradient_step

PATH_MOVES, RECENT_STEPS = 5, 3
MOST_STEPS = 300
# The gradient proves a bound on the gap. It must be within these shares of the objective, and of the penalty
# alone, so that even the tiny coefficients of a strong penalty are right.
GAP, GAP_OF_PENALTY = 1e-6, 1e-5
# Directions that are this nearly dependent count as one.
DAMPING = 1e-9
# A gradient step divides by the penalty's curvature and this share of each term's own. With all of it, the
# steps would leave the span of the rows, in which the solution lies (Hsia, Chiang and Lin, 2018).
OWN_CURVATURE = 0.05


class Subspace:
    """The solution so far, which is vector 0, and the directions in which it may move.

    The forced terms and the intercept are few, and always take Newton steps of their own. They are *free*.

    design: (free, rows) their values.
    coef, free, scores: (vectors, outputs, ...) of the penalised terms, the free ones, and the rows.
    products: (vectors, vectors) the inner products of `coef`, with the penalty's weights.
    """

    def __init__(self, solver: ColumnSolver, start: Iterate, weights: Floats) -> None:
        self.solver, self.loss, (self.terms, order) = solver, start.loss, solver.by_length
        self.weights, self.squares = np.ascontiguousarray(weights[order].T), solver.squares[order]
        self.forced, self.place = np.flatnonzero(weights[:, 0] == 0), np.argsort(order)
        ones = np.full(len(start.scores), float(solver.centre))
        self.design = np.vstack([solver.terms[self.forced].toarray(), ones])
        free, size = (
            np.column_stack([start.coef[self.forced].T, start.intercept]),
            1 + PATH_MOVES + RECENT_STEPS,
        )
        first = start.coef[order].T * (self.weights > 0), free, start.scores.T
        self.parts = self.coef, self.free, self.scores = [np.zeros((size, *part.shape)) for part in first]
        self.coef[0], self.free[0], self.scores[0] = first
        self.products, self.slots = np.zeros((size, size)), cycle(range(1 + PATH_MOVES, size))
        self._measure(0)

    def solution(self) -> Solution:
        coef = self.coef[0].take(self.place, axis=1)
        coef[:, self.forced] = self.free[0, :, :-1]
        return Solution(None, coef, self.free[0, :, -1].copy())

    def solve(self, ridge: float, path_slot: int) -> bool:
        """Move to the optimum, keep that move in a slot, and say whether it was reached."""
        before = [part[0].copy() for part in self.parts]
        self._newton(ridge, next(self.slots), np.zeros(self.free.shape[1:]))
        for _ in range(MOST_STEPS):
            slot, objective, of_penalty = (
                next(self.slots),
                self._objective(ridge),
                ridge * self.products[0, 0] / 2,
            )
            shift, gap = self._add_gradient(ridge, slot)
            is_lower = self._newton(ridge, slot, shift)
            gap -= objective - self._objective(ridge)
            is_proven = gap <= min(GAP * objective, GAP_OF_PENALTY * of_penalty + 1e-15 * objective)
            if is_proven or not is_lower:
                break
        for part, was in zip(self.parts, before, strict=True):
            np.subtract(part[0], was, out=part[path_slot])
        self._measure(path_slot)
        return is_proven

    def _objective(self, ridge: float) -> float:
        return float(self.loss.value + ridge * self.products[0, 0] / 2)

    def _measure(self, slot: int) -> None:
        self.products[slot] = self.products[:, slot] = (
            _flat(self.coef) @ (self.weights * self.coef[slot]).ravel()
        )

    def _add_gradient(self, ridge: float, slot: int) -> tuple[Floats, float]:
        """Put the gradient's direction in a slot. Returns the free terms' step, and a bound on the gap."""
        loss, design, step, move = self.loss, self.design, self.coef[slot], self.scores[slot]
        hessian = _hessian_of(design, loss)

        def free_step(by_score: Floats) -> Floats:
            return -np.linalg.solve(hessian, (design @ by_score).T.ravel()).reshape(-1, len(design))

        shift = free_step(loss.gradient)
        shifted = np.dot(shift, design)
        slopes, gap = np.ascontiguousarray(loss.after(shifted)), -np.vdot(loss.gradient.T, shifted)
        move.fill(0.0)
        for k, own in enumerate(OWN_CURVATURE * loss.weight.sum(axis=0)):
            of_terms = self.coef[0, k], self.weights[k], ridge, self.squares, own
            gap += gradient_step(self.terms, slopes[k], *of_terms, step[k], move[k])
        self.free[slot] = free_step(loss.times(move.T))
        move += np.dot(self.free[slot], design)
        self._measure(slot)
        return shift, float(gap / 2)

    def _newton(self, ridge: float, slot: int, shift: Floats) -> bool:
        """Shift the free terms, go on within the span, and keep that step in a slot. False if it fails."""
        moves, products, shifted = _flat(self.scores)[1:], self.products, np.dot(shift, self.design)
        hessian, bar = self.loss.between(self.scores[1:]) + ridge * products[1:, 1:], self._objective(ridge)
        # Without the floor, a direction that is all rounding could fake a gain.
        hessian += np.diag(DAMPING * hessian.diagonal() + 1e-15 * bar + 1e-300)
        mix = np.linalg.solve(hessian, -moves @ self.loss.after(shifted).ravel() - ridge * products[0, 1:])
        move = (mix @ moves).reshape(shifted.shape)
        for _ in range(30):
            scores, end = self.scores[0] + move + shifted, np.append(1.0, mix)
            there = self.solver.loss.at(scores.T)
            if there.value + ridge * (end @ products @ end) / 2 <= bar * (1 + 1e-13):
                for part in _flat(self.coef), _flat(self.free):
                    part[slot] = mix @ part[1:]
                    part[0] += part[slot]
                self.free[0] += shift
                self.loss, self.scores[0], self.scores[slot] = there, scores, move
                change = np.eye(len(end))
                change[0], change[slot] = end, np.append(0.0, mix)
                self.products = change @ products @ change.T
                return True
            mix, move, shift, shifted = mix / 2, move / 2, shift / 2, shifted / 2
        return False


def sparse_ridge_path(
    solver: ColumnSolver, start: Iterate, penalties: Sequence[ScaledPenalty]
) -> Iterator[Solution]:
    """It ends before the first penalty that it cannot solve."""
    span = Subspace(solver, start, penalties[0].weights)
    for number, penalty in enumerate(penalties):
        if not span.solve(penalty.ridge, 1 + number % PATH_MOVES):
            return
        yield span.solution()


def _hessian_of(design: Floats, loss: LossExpansion) -> Floats:
    """By the coefficients (outputs, terms) of some dense terms."""
    weighted = loss.weight.T[:, None] * design
    hessian = weighted[0] @ design.T
    if loss.coupling is not None:
        flat = weighted.reshape(-1, design.shape[1])
        hessian = scipy.linalg.block_diag(*(weighted @ design.T)) - flat / loss.weight.sum(axis=1) @ flat.T
    # Moving every class alike changes nothing, and nor does trading one term for its copy.
    return np.asarray(hessian + np.diag(DAMPING * hessian.diagonal() + 1e-300))


def _flat(vectors: Floats) -> Floats:
    return vectors.reshape(len(vectors), -1)
