"""Paths of any smooth loss on large sparse terms, by Newton steps in the span of a few earlier steps.

Each step adds one direction: the gradient under a ridge penalty, and under an L1 penalty a sweep of
coordinate descent, which also finds the zeros. The span holds the last few steps, which makes this the method
of conjugate gradients on a quadratic. It also holds the last few moves along the path, which foretell most of
the next. Each direction is kept with its effect on the scores, so its Hessian needs no pass over the terms.

Scores, and derivatives by them, have the shape (outputs, rows).
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.learners.kernel import exact_kernel
from foldwise.learners.linear.newton.row_losses import class_probabilities, row_losses
from foldwise.learners.linear.squared.normal_equations import inverse_or_zero
from foldwise.learners.linear.wide.descent import ColumnSolver, Iterate
from foldwise.learners.linear.wide.objective import LEAST_CURVATURE, ScaledPenalty

RECENT_STEPS = 3
# A second sweep reuses the first one's curvatures, and costs less than the step that it saves.
SWEEPS = 2
MOST_STEPS = 300
# Under a ridge penalty the gradient proves a bound on the gap. It must be within these shares of the
# objective, and of the penalty alone, so that even the tiny coefficients of a strong penalty are right.
RIDGE_GAP, RIDGE_GAP_OF_PENALTY = 5e-7, 1e-5
# Under an L1 penalty, the last step may gain this share of the objective, over the number of outputs.
LAST_GAIN = 1.5e-7
# Terms whose gradient is expected to reach this share of the penalty join the working set.
NEARLY = 0.9
# Directions that are this nearly dependent count as one.
DAMPING = 1e-9
# A gradient step divides by the penalty's curvature and this share of each term's own. With all of it, the
# steps would leave the span of the rows, in which the solution lies (Hsia, Chiang and Lin, 2018).
OWN_CURVATURE = 0.05


class Point(NamedTuple):
    """x: the working set's coefficients, and then the intercepts. gradient: the loss's, by the scores."""

    x: Floats
    scores: Floats
    loss: float
    penalty: float
    gradient: Floats


class Curvature(NamedTuple):
    """Row i's Hessian is diag(weight[:, i]) - outer(weight[:, i], chance[:, i]). One output has no chance."""

    weight: Floats
    chance: Floats

    def times(self, move: Floats) -> Floats:
        return self.weight * (move - (self.chance * move).sum(axis=0) if self.chance.size else move)

    def between(self, moves: Floats) -> Floats:
        """(moves, moves) the Hessian in the span of some moves of the scores."""
        weighted = moves * self.weight
        hessian = weighted.reshape(len(moves), -1) @ moves.reshape(len(moves), -1).T
        if self.chance.size:
            means = weighted.sum(axis=1)
            hessian -= means / self.weight.sum(axis=0) @ means.T
        return np.asarray(hessian)

    def intercept_step(self, gradient: Floats) -> Floats:
        """(outputs, 1) the Newton step of the intercepts alone."""
        totals, slopes = self.weight.sum(axis=1), gradient.sum(axis=1, keepdims=True)
        if not self.chance.size:
            return np.asarray(-slopes / totals)
        # Moving every class alike changes nothing; the added constant pins that direction.
        hessian = np.diag(totals * (1 + 1e-12)) - self.weight @ self.chance.T + totals.mean()
        return np.linalg.solve(hessian, -slopes)


class SubspaceDescent(ABC):
    """It goes from one penalty to the next. Their power q must be 1.

    entries: the working set, as rising places in the flattened (outputs, terms) coefficients.
    weights: (len(x),) of the penalty.
    slopes: (outputs x terms,) the loss's gradient by every coefficient, at the last solution.
    steps, moves: (directions, len(x)), and their effects on the scores, (directions, outputs, rows).
    sizes: (directions,) each move's mean square when it was new.
    """

    path_moves: int

    def __init__(self, solver: ColumnSolver, start: Iterate, penalty: ScaledPenalty, entries: Ints) -> None:
        self.solver, self.losses = solver, row_losses(solver.loss.loss, solver.loss.response.y)
        self.penalty, self.entries, self.outputs = penalty, entries, len(start.intercept)
        self.weights = np.append(penalty.weights.T.ravel()[entries], np.zeros(self.outputs))
        self.point = self._at(
            np.append(start.coef.T.ravel()[entries], start.intercept), start.scores.T.copy()
        )
        self.slopes = (solver.terms @ start.loss.gradient).T.ravel()
        self.steps = np.zeros((self.path_moves + RECENT_STEPS, len(self.weights)))
        self.moves = np.zeros((len(self.steps), *self.point.scores.shape))
        self.sizes = np.zeros(len(self.steps))
        self.n_solved = self.n_steps = 0

    @abstractmethod
    def solution(self) -> tuple[Ints | None, Floats, Floats]:
        """The terms in use (None for all), their coefficients (outputs, used), and the intercepts."""

    @abstractmethod
    def _descend(self) -> bool:
        """Step on until the certificate is met, and renew `slopes`. False if it is not met."""

    @abstractmethod
    def _scores(self, x: Floats) -> Floats: ...

    @abstractmethod
    def _step_products(self) -> Floats:
        """(directions, directions) the steps' inner products, with the penalty's weights."""

    def solve(self, penalty: ScaledPenalty) -> bool:
        """Move to the optimum, and say whether it was reached."""
        self.penalty = penalty
        before = self.point = self.point._replace(penalty=self._penalty_at(self.point.x))
        entries, slopes = self.entries, np.append(self.slopes[self.entries], np.zeros(self.outputs))
        self._newton(before.x, 0.0, slopes + self._penalty_slopes(before.x), self._curvature())
        converged, followed = self._descend(), self.point
        # The scores are summed afresh, so that rounding neither builds up along the path nor fakes a fit.
        point = self.point = self._at(followed.x, self._scores(followed.x))
        step = point.x - self._spread(before.x, entries)
        self._remember(self.n_solved % self.path_moves, step, point.scores - before.scores)
        self.n_solved += 1
        return converged and abs(point.loss - followed.loss) <= LAST_GAIN * (point.loss + point.penalty)

    def _newton(
        self, x: Floats, move: Floats | float, slopes: Floats, curvature: Curvature, gained: float = 0.0
    ) -> float:
        """Go to x, which changes the scores by `move`, and on from there within the span of the steps.

        slopes: the objective's gradient at x. gained: what going to x should gain.
        Returns what the second part should gain. The point stays as it is if no lower one is found.
        """
        point, along = self.point, self.steps @ slopes
        hessian = curvature.between(self.moves)
        if self.penalty.ridge:
            hessian += self.penalty.ridge * self._step_products()
        floor = (DAMPING * self.sizes + 1e-15) * curvature.weight.sum()
        mix = np.linalg.solve(hessian + np.diag(DAMPING * hessian.diagonal() + floor), -along)
        step, further = mix @ self.steps, (mix @ self.moves.reshape(len(mix), -1)).reshape(point.scores.shape)
        bar = (point.loss + point.penalty) * (1 + 1e-13)
        for length in (1.0, 0.3, 0.1, 0.01):
            trial = self._trial(x, x + length * step, point.scores + move + length * further)
            if trial.loss + trial.penalty <= bar - gained / 2:
                self.point = trial
                return float(-mix @ along / 2)
        for length in 0.5 ** np.arange(30 if gained else 0):
            trial = self._at(point.x + length * (x - point.x), point.scores + length * move)
            if trial.loss + trial.penalty <= bar:
                self.point = trial
                break
        return 0.0

    def _trial(self, start: Floats, x: Floats, scores: Floats) -> Point:
        return self._at(x, scores)

    def _at(self, x: Floats, scores: Floats) -> Point:
        gradient = self._with_offset(scores).copy()
        loss = self.losses.differentiate(gradient, self.solver.loss.share[None])[0]
        return Point(x, scores, float(loss[0]), self._penalty_at(x), gradient[0])

    def _with_offset(self, scores: Floats) -> Floats:
        return self.solver.loss.response.with_offset(scores.T).T[None]

    def _curvature(self) -> Curvature:
        scores, share = self._with_offset(self.point.scores), self.solver.loss.share
        if self.outputs == 1:
            return Curvature(
                share * np.maximum(self.losses.curvatures(scores)[0], LEAST_CURVATURE), np.zeros((0, 0))
            )
        chance = class_probabilities(scores)[0]
        return Curvature(share * chance, chance)

    def _penalty_at(self, x: Floats) -> float:
        weighted, penalty = self.weights * x, self.penalty
        of_l1 = penalty.power * np.abs(weighted).sum() if penalty.power else 0.0
        return float(of_l1 + penalty.ridge / 2 * (weighted @ x))

    def _penalty_slopes(self, x: Floats) -> Floats:
        slopes = self.penalty.ridge * x
        if self.penalty.power:
            slopes += self.penalty.power * np.sign(x)
        slopes *= self.weights
        return slopes

    def _spread(self, values: Floats, entries: Ints) -> Floats:
        """Values of an earlier working set, with zeros for the entries that have joined since."""
        if len(entries) == len(self.entries):
            return values
        spread = np.zeros((*values.shape[:-1], len(self.entries) + self.outputs))
        spread[..., np.append(np.searchsorted(self.entries, entries), np.arange(-self.outputs, 0))] = values
        return spread

    def _next_slot(self) -> int:
        self.n_steps += 1
        return self.path_moves + self.n_steps % RECENT_STEPS

    def _remember(self, slot: int, step: Floats, move: Floats) -> None:
        self.steps[slot], self.moves[slot], self.sizes[slot] = step, move, np.vdot(move, move) / move.size


class RidgeDescent(SubspaceDescent):
    """Every coefficient is in the working set."""

    path_moves = 5

    def __init__(self, solver: ColumnSolver, start: Iterate, penalty: ScaledPenalty) -> None:
        super().__init__(solver, start, penalty, np.arange(start.coef.size))
        # Rows hold more values than terms do, and so are quicker to read whole.
        self.by_row = solver.by_row.tocsr()
        self.by_term = self.by_row.T
        self.products = np.zeros((len(self.steps), len(self.steps)))

    def solution(self) -> tuple[None, Floats, Floats]:
        coef, intercept = np.split(self.point.x.copy(), [-self.outputs])
        return None, coef.reshape(self.outputs, -1), intercept

    def _descend(self) -> bool:
        outputs, centre = self.outputs, self.solver.centre
        own = OWN_CURVATURE * np.outer(self._curvature().weight.sum(axis=1), self.solver.squares)
        own, ridge = np.append(own, np.zeros(outputs)), self.penalty.ridge * self.weights
        # For a forced term, whose curvature no penalty bounds from below, the gap is an estimate.
        to_step, to_gap = inverse_or_zero(ridge + own), inverse_or_zero(np.where(ridge > 0, ridge, own))
        for _ in range(MOST_STEPS):
            # The intercepts move to their own optima, and follow the terms from there.
            point, curvature = self.point, self._curvature()
            shift = centre * curvature.intercept_step(point.gradient)
            self.slopes = (self.by_term @ (point.gradient + curvature.times(shift)).T).T.ravel()
            slopes = ridge * point.x
            slopes[:-outputs] += self.slopes
            gap = (slopes @ (slopes * to_gap) - (point.gradient * shift).sum()) / 2
            if gap <= min(
                RIDGE_GAP * (point.loss + point.penalty), RIDGE_GAP_OF_PENALTY * point.penalty + 1e-20
            ):
                return True
            step = slopes * to_step
            slot, x, move = self._next_slot(), point.x.copy(), self._scores(step)
            follow = centre * curvature.intercept_step(curvature.times(move))
            step[-outputs:] = follow[:, 0]
            x[-outputs:] += shift[:, 0]
            self._remember(slot, step, move + follow)
            self._newton(x, shift, slopes, curvature)
            if self.point is point:
                break
            self._remember(slot, self.point.x - point.x, self.point.scores - point.scores)
        return False

    def _scores(self, x: Floats) -> Floats:
        coef, intercept = x[: -self.outputs].reshape(self.outputs, -1), x[-self.outputs :, None]
        return np.asarray(np.add((self.by_row @ coef.T).T, intercept, order="C"))

    def _remember(self, slot: int, step: Floats, move: Floats) -> None:
        super()._remember(slot, step, move)
        self.products[slot] = self.products[:, slot] = self.steps @ (self.weights * step)

    def _step_products(self) -> Floats:
        return self.products


class LassoDescent(SubspaceDescent):
    """The span is held to the coefficients that are not zero, and one that would change its sign stops at 0.

    expected: (outputs x terms,) how steep each coefficient should be at the next penalty, over its weight.
    """

    # The path bends wherever a term comes or goes, so older moves say little.
    path_moves = 2

    def __init__(self, solver: ColumnSolver, start: Iterate, penalty: ScaledPenalty) -> None:
        self.all_weights, terms = penalty.weights.T.ravel(), solver.terms
        super().__init__(
            solver, start, penalty, np.flatnonzero((self.all_weights == 0) | (start.coef.T.ravel() != 0))
        )
        self.stored = terms.data, terms.indices.astype(np.uint32), terms.indptr.astype(np.uint64)
        self.inverse_weights = inverse_or_zero(self.all_weights)
        self.expected = self.steepness = np.abs(self.slopes) * self.inverse_weights

    def solution(self) -> tuple[Ints, Floats, Floats]:
        coef, intercept = np.split(self.point.x.copy(), [-self.outputs])
        output, term = np.divmod(self.entries[coef != 0], self.solver.terms.shape[0])
        used, place = np.unique(term, return_inverse=True)
        of_used = np.zeros((self.outputs, len(used)))
        of_used[output, place] = coef[coef != 0]
        return used, of_used, intercept

    def solve(self, penalty: ScaledPenalty) -> bool:
        self._admit(self.expected > NEARLY * penalty.power)
        self._hold_zeros(self.point.x)
        return super().solve(penalty)

    def _descend(self) -> bool:
        penalty = self.penalty
        for _ in range(MOST_STEPS):
            point, curvature, slot = self.point, self._curvature(), self._next_slot()
            x, move = point.x.copy(), np.zeros_like(point.scores)
            l1, l2, centre = penalty.power * self.weights, penalty.ridge * self.weights, self.solver.centre
            weight, chance = curvature
            gain = _sweep(*self.stored, self.entries, point.gradient, weight, chance, centre, l1, l2, x, move)
            self._remember(slot, x - point.x, move)
            self._hold_zeros(x)
            slopes, by_score = self._penalty_slopes(x), point.gradient + curvature.times(move)
            _add_slopes(*self.stored, self.entries, x, by_score, slopes)
            slopes[-self.outputs :] = self.solver.centre * by_score.sum(axis=1)
            gain += self._newton(x, move, slopes, curvature, gain)
            self._remember(slot, self.point.x - point.x, self.point.scores - point.scores)
            if gain > LAST_GAIN / self.outputs * (point.loss + point.penalty):
                if self.point is point:
                    break
            elif self._is_complete():
                return True
        return False

    def _is_complete(self) -> bool:
        """Whether no coefficient outside the working set should leave zero. If some should, it grows."""
        self.slopes = (self.solver.terms @ self.point.gradient.T).T.ravel()
        steepness = np.abs(self.slopes) * self.inverse_weights
        is_missing = steepness > self.penalty.power
        is_missing[self.entries] = False
        if is_missing.any():
            self._admit(steepness > NEARLY * self.penalty.power)
            return False
        self.steepness, self.expected = steepness, 2 * steepness - self.steepness
        return True

    def _admit(self, wanted: Bools) -> None:
        wanted[self.entries] = True
        entries, self.entries = self.entries, np.flatnonzero(wanted)
        self.steps = self._spread(self.steps, entries)
        self.point = self.point._replace(x=self._spread(self.point.x, entries))
        self.weights = np.append(self.all_weights[self.entries], np.zeros(self.outputs))

    def _hold_zeros(self, x: Floats) -> None:
        _clear(*self.stored, self.entries, (x == 0) & (self.weights > 0), self.steps, self.moves)

    def _trial(self, start: Floats, x: Floats, scores: Floats) -> Point:
        _clear(*self.stored, self.entries, (x * start < 0) & (self.weights > 0), x[None], scores[None])
        return self._at(x, scores)

    def _scores(self, x: Floats) -> Floats:
        scores = np.repeat(x[-self.outputs :, None], self.moves.shape[2], axis=1)
        _clear(*self.stored, self.entries, x != 0, -x[None], scores[None])
        return scores

    def _step_products(self) -> Floats:
        return np.asarray((self.steps * self.weights) @ self.steps.T)


# Short terms are read faster as written than vectorised.
@exact_kernel
def _add_slopes(
    values: Floats, rows: Array, starts: Array, entries: Ints, x: Floats, by_score: Floats, slopes: Floats
) -> None:
    """Add the loss's gradient by each entry that is not zero."""
    for at in range(len(entries)):
        if x[at] != 0:
            (output, term), total = divmod(entries[at], len(starts) - 1), 0.0
            for e in range(starts[term], starts[term + 1]):
                total += values[e] * by_score[output, rows[e]]
            slopes[at] += total


@exact_kernel
def _clear(
    values: Floats, rows: Array, starts: Array, entries: Ints, chosen: Bools, steps: Floats, moves: Floats
) -> None:
    """Set the chosen entries of each step to zero, and take their part out of its move of the scores."""
    for at in range(len(entries)):
        if chosen[at]:
            output, term = divmod(entries[at], len(starts) - 1)
            for s in range(len(steps)):
                size, steps[s, at] = steps[s, at], 0.0
                if size != 0:
                    for e in range(starts[term], starts[term + 1]):
                        moves[s, output, rows[e]] -= size * values[e]


@exact_kernel
def _sweep(
    values: Floats, rows: Array, starts: Array, entries: Ints, gradient: Floats, weight: Floats,
    chance: Floats, centre: bool, l1: Floats, l2: Floats, x: Floats, moves: Floats,
) -> float:  # fmt: skip
    """Minimise the quadratic model over each entry of x in turn. Fills in `moves`, and returns the gain.

    The intercept is held at its own minimum throughout, which centres each term without touching its zeros.
    """
    (outputs, n_rows), n_terms, gain = gradient.shape, len(starts) - 1, 0.0
    masses, curvatures, mean_move = np.empty(len(entries)), np.empty(len(entries)), np.zeros(n_rows)
    # A row's slope, curvature and move lie side by side, so that one read from memory serves them all.
    state = np.empty(4 * n_rows)
    slope, curve, move, four = state[0:], state[1:], state[2:], np.uint64(4)
    for sweep in range(SWEEPS):
        at = 0
        for output in range(outputs):
            total = level = 0.0
            for i in range(n_rows):
                rest = max(1 - chance[output, i], 1e-16) if outputs > 1 else 1.0
                slope[4 * i] = gradient[output, i] + weight[output, i] * (moves[output, i] - mean_move[i])
                curve[4 * i], move[4 * i] = weight[output, i] * rest, 0.0
                total += curve[4 * i]
                level += slope[4 * i]
            gain += centre * level * level / total / 2
            while at < len(entries) and entries[at] < (output + 1) * n_terms:
                term = entries[at] - output * n_terms
                of_term = mass = square = 0.0
                if sweep == 0:
                    for e in range(starts[term], starts[term + 1]):
                        of_term += values[e] * slope[four * rows[e]]
                        mass += values[e] * curve[four * rows[e]]
                        square += values[e] * values[e] * curve[four * rows[e]]
                    masses[at] = centre * mass
                    curvatures[at] = max(square - masses[at] * mass / total, 1e-12 * square) + 1e-300
                else:
                    for e in range(starts[term], starts[term + 1]):
                        of_term += values[e] * slope[four * rows[e]]
                free = curvatures[at] * x[at] - of_term + masses[at] * level / total
                best = (free - min(max(free, -l1[at]), l1[at])) / (curvatures[at] + l2[at])
                change, x[at] = best - x[at], best
                if change != 0:
                    gain += (curvatures[at] + l2[at]) * change * change / 2
                    level += change * masses[at]
                    for e in range(starts[term], starts[term + 1]):
                        row, shift = four * rows[e], change * values[e]
                        slope[row] += shift * curve[row]
                        move[row] += shift
                at += 1
            shift = -level / total * centre
            x[len(entries) + output] += shift
            for i in range(n_rows):
                moves[output, i] += move[4 * i] + shift
                if outputs > 1:
                    mean_move[i] += chance[output, i] * (move[4 * i] + shift)
    return gain
