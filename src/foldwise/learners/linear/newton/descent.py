"""Drive a set of models to their optima, with one pass over the rows for each step of them all.

Where it is safe, each row's own arithmetic is in single precision. Sums, steps and the certificate stay
double. Rounding then moves a score by about 1e-7 of its size, and a Newton decrement by the square of that.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.linear.newton.proximal_newton import FIXED, Iterates, judge, propose
from foldwise.learners.linear.newton.row_losses import count_pairs
from foldwise.learners.linear.newton.training_sets import Evaluation, TrainingSets

MOST_STEPS = 200
# Bounds on the decrement over the objective. A held-out loss errs by the root of (decrement / rows), so the
# bound grows with the rows, up to a relative gap of 2.5e-8.
TOLERANCE_PER_ROW, TIGHTEST, LOOSEST = 1e-12, 1e-11, 5e-8
# Unless that bound is met amply, the last step must also change little: the loss, which has a slope of its
# own under a strong penalty, and (in tolerances) the scores of all rows, however sure the fit is of them.
AMPLY, LOSS_CHANGE, SCORE_CHANGE = 1e-4, 5e-6, 2.0
# A smaller objective is a perfect fit, and counts as this.
VANISHED = 1e-10
# With no penalty, the bound is on the decrement itself.
UNPENALISED_TOLERANCE = 1e-13
# A last Newton step that gains nothing, and yet moves the scores by this much (squared and summed), shows
# that no finite optimum exists.
STILL_MOVING = 1e-3
# Python's own time for one pass, in multiplications.
OVERHEAD = 1e6

# With fewer rows the certificate is too tight, and with less work there is too little to gain.
FEWEST_ROWS, LEAST_WORK = 1_000, 3e5
# A weaker penalty would let a fit follow what only rounding tells apart.
WEAKEST_PENALTY = 1e-7
# Values and weights within this factor of 1 leave their products in the range of single precision.
WIDEST_RANGE = 1e8
# Where the loss is this small beside its curvature, as with large counts, its own rounding hides the descent.
LEAST_LOSS = 1e-2
# The share of an objective that may be rounding.
ROUNDING: dict[type, float] = {np.float32: 2e-6, np.float64: 1e-13}


class Solutions(NamedTuple):
    """Of each model. `separable`: it makes no mistake on its training rows, or it has no finite optimum."""

    coef: Floats
    converged: Bools
    loss: Floats
    separable: Bools

    def at(self, *index: int | slice) -> "Solutions":
        return Solutions(self.coef[index], self.converged[index], self.loss[index], self.separable[index])


class Start(NamedTuple):
    """Where each split's path starts: the fit of its intercept and forced terms.

    unbounded: (splits,) that fit has no finite optimum, and so neither has any on the path.
    """

    coef: Floats
    evaluation: Evaluation
    unbounded: Bools

    @classmethod
    def of(cls, sets: TrainingSets) -> Self:
        null = cls(sets.null, sets.at_null, np.zeros(len(sets.every), bool))
        if sets.penalty_weights[sets.is_term].all():
            return null
        sets.passes.keep_copy(np.float64)
        descent = Descent.from_start(sets, sets.every, null)
        descent.fit_only(sets.free & (sets.penalty_weights == 0))
        forced = descent.run()
        return cls(forced.coef, sets.evaluate(forced.coef, sets.every), forced.separable)


@dataclass(frozen=True)
class StepCosts:
    """Rough multiplications for one model, which decide when a new Hessian pays."""

    step: float
    hessian: float
    factorisation: float

    @classmethod
    def of(cls, sets: TrainingSets, by_class: bool = False) -> Self:
        n_rows, columns, outputs = sets.passes.n_rows, sets.maps.n_columns, sets.outputs
        parts, blocks = (outputs, outputs) if by_class else (count_pairs(outputs), 1)
        width = sets.free.shape[1] // blocks
        return cls(
            n_rows * outputs * (4 * columns + 100) + 80 * width**2 * (1 if blocks == 1 else blocks / 4),
            n_rows * parts * columns * (columns + 40),
            blocks * width**2 * (width / 3 + 100),
        )

    @classmethod
    def of_working_set(cls, sets: TrainingSets, size: int) -> Self:
        n_rows, columns = sets.passes.n_rows, sets.maps.n_columns
        return cls(
            n_rows * sets.outputs * (4 * columns + 100) + 80 * size**2,
            n_rows * size * (size + 2 * columns) + 200 * sets.counts.shape[1] * size**2,
            size**2 * (size / 3 + 200),
        )


class Descent:
    """Models of the given splits, which keep their Hessians from one penalty to the next.

    wasted: the cost of the steps after each run's first, which better Hessians might have saved.
    stale_cost: the same for one of the pending models, since its last exact Hessian in this run.
    """

    has_whole_hessians, by_class = True, False
    # A run that takes more steps than this may be held up by rounding, and goes on in double precision.
    most_single_steps = 30

    def __init__(self, sets: TrainingSets, splits: Ints, coef: Floats) -> None:
        self.sets, self.splits = sets, splits
        self.iterates, self.costs = (
            Iterates.at(coef, self.has_whole_hessians),
            StepCosts.of(sets, self.by_class),
        )
        self.every = np.arange(len(splits))
        self.wasted = self.stale_cost = 0.0
        self._tolerance = min(max(TOLERANCE_PER_ROW * _effective_rows(sets), TIGHTEST), LOOSEST)
        self._unpenalised, self.rounding = False, ROUNDING[np.float64]
        self._fixed = np.where(sets.free[splits], 0.0, FIXED)

    @classmethod
    def from_start(cls, sets: TrainingSets, splits: Ints, start: Start) -> Self:
        """What is known of the start takes the place of a first pass."""
        self = cls(sets, splits, start.coef[splits])
        self.iterates.loss[:] = start.evaluation.loss[splits]
        self.iterates.gradient[:] = start.evaluation.gradient[splits]
        self.start_hessians()
        return self

    def successor(self) -> "Descent":
        """The descent that goes on from here to the next strength."""
        return self

    def penalise(self, strengths: Floats) -> None:
        """One strength, or one for each model. Either all of them mean no penalty, or none does."""
        iterates, path = self.iterates, self.sets.path
        l1, iterates.l2[:] = self.sets.penalties(strengths, self.splits)
        iterates.l1[:] = l1 + self._fixed
        self._unpenalised = not (l1.any() or iterates.l2.any())
        iterates.radius.fill(np.inf)
        if self.sets.passes.precision == np.float32 and not penalty_suits_single(
            self.sets, iterates.l1, iterates.l2
        ):
            self.sets.passes.keep_copy(np.float64)
        if path.penalty.l1_ratio < 1 or self._unpenalised:
            iterates.size.fill(-1)

    def fit_only(self, chosen: Bools) -> None:
        """Leave the chosen coefficients unpenalised, and hold the others at zero."""
        self.iterates.l1[:], self._unpenalised = np.where(chosen, 0.0, FIXED), True

    def start_hessians(self) -> None:
        self.set_hessians(self.every, self.sets.null_hessians(self.splits, self.by_class))

    def share_hessians(self, coef: Floats) -> None:
        """Give every split of the round its Hessian at one model of the full fit."""
        self.set_hessians(self.every, self.sets.shared_hessians(coef, self.by_class))

    def set_hessians(self, which: Ints, hessians: Floats) -> None:
        self.iterates.hessian[which], self.iterates.size[which] = hessians, -1

    def refresh(self, which: Ints) -> None:
        self.set_hessians(
            which, self.sets.hessians(self.iterates.point[which], self.splits[which], self.by_class)
        )

    def propose(self, which: Ints) -> Floats:
        return self.propose_from(which, self.iterates.point, self.iterates.gradient)

    def propose_from(self, which: Ints, point: Floats, gradient: Floats) -> Floats:
        """Set the next trials by a step from (models, coefficients), and return the Newton decrements."""
        return propose(self.iterates, which, point, gradient)

    def solution_and_gradient(self) -> Floats:
        """(2, models, coefficients) after the last step, which no pass has followed."""
        step = self.iterates.target - self.iterates.point
        return np.array(
            [self.iterates.target, self.iterates.gradient + np.matvec(self.iterates.hessian, step)]
        )

    def advance(self, pending: Ints) -> tuple[Evaluation, Floats]:
        """Evaluate the trials and move to those that are better. Also returns the objectives."""
        found = self.sets.evaluate(self.iterates.trial[pending], self.splits[pending])
        return found, self.judge(pending, found)

    def judge(self, pending: Ints, found: Evaluation) -> Floats:
        # A loss that was found in single precision may still be the one to beat.
        self.rounding = max(self.rounding, ROUNDING[self.sets.passes.precision])
        return judge(self.iterates, pending, found.loss, found.gradient, self.rounding)

    def unsolved(self) -> Ints:
        """Propose a step from the known gradients, and give the models that are not yet at their optima."""
        decrements = self.propose(self.every)
        is_solved = decrements <= AMPLY * TIGHTEST * self.iterates.loss
        return self.every if self._unpenalised else self.every[~is_solved]

    def run(self, pending: Ints | None = None) -> Solutions:
        """Step on from the trials until each model meets its certificate, and take that last step too."""
        iterates, pending = self.iterates, self.every if pending is None else pending
        mistakes, self.stale_cost = np.ones(len(self.every)), 0.0
        for step in range(MOST_STEPS if len(pending) else 0):
            if step == self.most_single_steps:
                self.sets.passes.keep_copy(np.float64)
            found, objective = self.advance(pending)
            mistakes[pending] = found.mistakes
            pending = pending[~self._is_certified(pending, objective)]
            if not len(pending):
                break
            costs, overhead = self.costs, OVERHEAD / len(pending)
            self.wasted += len(pending) * (overhead + costs.step)
            self.stale_cost += overhead + costs.step
            if self.stale_cost > 2 * costs.step + 3 * overhead + costs.hessian + costs.factorisation:
                self.refresh(pending)
                self.propose(pending)
                self.stale_cost = 0.0
        converged = np.ones(len(mistakes), bool)
        converged[pending] = False
        separable = (mistakes == 0) & self.sets.free[self.splits].any(axis=1)
        if self._unpenalised:
            separable |= converged & self._still_moving()
            converged &= ~separable
        if not converged.all():
            iterates.target[~converged], iterates.size[~converged] = iterates.point[~converged], -1
        return Solutions(self.symmetric(iterates.target), converged, iterates.loss.copy(), separable)

    def _is_certified(self, pending: Ints, objective: Floats) -> Bools:
        """The objective of a trial that failed is NaN, which passes no bound."""
        decrement = self.propose(pending)
        if self._unpenalised:
            allowed = np.where(
                objective < VANISHED, np.inf, UNPENALISED_TOLERANCE * np.maximum(objective, 0.5)
            )
            done = decrement <= allowed
            if done.any():
                # With no penalty to bound the curvature from below, only an exact Hessian certifies.
                self.refresh(pending[done])
                done[done] = self.propose(pending[done]) <= allowed[done]
            return done
        allowed = self._tolerance * np.maximum(objective, VANISHED)
        done = decrement <= allowed
        return done & (self.settled(pending) | (decrement <= AMPLY * allowed)) if done.any() else done

    def settled(self, pending: Ints) -> Bools:
        """Whether the last step leaves held-out losses alone too, of which the objective says little."""
        step = self.iterates.target[pending] - self.iterates.point[pending]
        moves = step * self.sets.to_full[self.splits[pending]]
        still = self.sets.squared_lengths(moves) < SCORE_CHANGE * self._tolerance
        return np.asarray(still & (np.abs(np.vecdot(self.iterates.gradient[pending], step)) < LOSS_CHANGE))

    def _still_moving(self) -> Bools:
        moved = self.sets.squared_lengths(self.iterates.target - self.iterates.point, self.splits)
        size = self.sets.squared_lengths(self.iterates.point - self.sets.null[self.splits], self.splits)
        # The score of a far outlier moves with the coefficients' last digits, which is no sign of anything.
        return np.asarray((moved * self.sets.passes.n_rows > STILL_MOVING) & (moved > TIGHTEST * size))

    def symmetric(self, coef: Floats) -> Floats:
        """The loss sees only the differences between classes, so a term with no L1 penalty sums to 0."""
        if self.sets.outputs == 1:
            return coef.copy()
        shape = (len(coef), self.sets.outputs, -1)
        loose = ((self.iterates.l1 == 0) & self.sets.is_term).reshape(shape)
        mean = coef.reshape(shape).sum(axis=1, keepdims=True) / np.maximum(
            loose.sum(axis=1, keepdims=True), 1
        )
        return np.asarray(coef - (mean * loose).reshape(coef.shape))


def _effective_rows(sets: TrainingSets) -> float:
    """Beside several common classes, a rare one barely shows in the objective, so its rows set the bound."""
    classes = sets.totals[-1][sets.totals[-1] > 0]
    is_multinomial = sets.has_classes and len(classes) > 2
    return float(sets.passes.n_rows * (len(classes) * classes.min() / classes.sum() if is_multinomial else 1))


def rows_suit_single(sets: TrainingSets) -> bool:
    n_rows = sets.passes.n_rows
    if n_rows < FEWEST_ROWS or n_rows * sets.outputs * (sets.maps.n_columns + 25) < LEAST_WORK:
        return False
    sizes = np.concatenate([sets.unit.ravel(), np.exp(sets.null[-1]), sets.moments.weight / n_rows])
    is_in_range = (sizes < WIDEST_RANGE).all() and (sizes > 1 / WIDEST_RANGE).all()
    return bool(is_in_range and sets.at_null.loss.min() > LEAST_LOSS)


def penalty_suits_single(sets: TrainingSets, l1: Floats, l2: Floats) -> bool:
    return bool(((l1 + l2)[:, sets.is_term] >= WEAKEST_PENALTY).all())
