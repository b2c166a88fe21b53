"""Lasso and elastic net paths of any smooth loss on large sparse terms, by proximal Newton steps.

Each penalty starts on the line through the last two solutions. Coordinate descent then minimises the loss's
quadratic model on a working set, and a screen shows whether any other term should enter.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.linear.wide.descent import ColumnSolver, Iterate, Solution
from foldwise.learners.linear.wide.objective import LossExpansion, ScaledPenalty
from foldwise.learners.linear.wide.sparse_terms import Screen, SparseTerms, WeightedTerms, add_terms

MOST_STEPS = 300
# What further steps may still gain, as a share of the objective. Several outputs hold one another back, so
# their gains fall slowly: they divide the second share among them.
LAST_GAIN, LAST_GAIN_OF_CLASSES = 1.5e-7, 2e-9
# Terms whose slope is expected to reach this share of the penalty join the working set.
NEARLY = 0.96
# After so many sweeps, a slow descent is sped up. The squared loss's own method gives way after more.
SWEEPS, SLOW_SWEEPS = 6, 20
# A row's move is found by dividing by its curvature, so that counts as at least this share of the mean.
LEAST_CURVATURE = 1e-8


class Point(NamedTuple):
    """coef: of the working set. intercept: (outputs, 1). scores: (outputs, rows). Or a step in all three."""

    coef: Floats
    intercept: Floats
    scores: Floats

    def plus(self, step: "Point") -> "Point":
        return Point(self.coef + step.coef, self.intercept + step.intercept, self.scores + step.scores)

    def times(self, factor: float) -> "Point":
        return Point(factor * self.coef, factor * self.intercept, factor * self.scores)


class WorkingSet(NamedTuple):
    """entries: rising. penalty: on those."""

    terms: SparseTerms
    entries: Ints
    penalty: ScaledPenalty

    @classmethod
    def of(cls, terms: SparseTerms, lists: Sequence[Ints], penalty: ScaledPenalty) -> Self:
        is_listed = np.zeros(len(penalty.weights), bool)
        is_listed[np.concatenate(lists)] = True
        entries = np.flatnonzero(is_listed)
        return cls(terms, entries, penalty.on(entries))

    def has(self, entries: Ints) -> bool:
        return bool((self.entries.searchsorted(entries, "right") > self.entries.searchsorted(entries)).all())

    def put(self, step: Point, places: Ints, values: Floats) -> None:
        """Set some of the step's coefficients, and change its scores with them."""
        add_terms(self.terms, self.entries[places], values - step.coef[places], step.scores)
        step.coef[places] = values


def sparse_lasso_path(
    solver: ColumnSolver, start: Iterate, penalties: Sequence[ScaledPenalty]
) -> Iterator[Solution]:
    """The penalties' power q must be 1. It ends before the first that it cannot solve."""
    terms, order = solver.by_length
    weights, coef = penalties[0].weights[order].T.ravel(), start.coef[order].T.ravel()
    intercept, forced, active = start.intercept[:, None], np.flatnonzero(weights == 0), np.flatnonzero(coef)
    screen = Screen(terms, weights, start.loss.by_output)
    coming = [screen.steep(start.loss.by_output, NEARLY * penalties[0].power)]
    older, older_intercept = coef.copy(), intercept
    for each, ahead, floor in _schedule(penalties):
        penalty = ScaledPenalty(each.power, each.ridge, 1.0, weights)
        working, coming = WorkingSet.of(terms, [forced, active, *coming], penalty), []
        now = coef[working.entries]
        guess = now + ahead * (now - older[working.entries])
        older[working.entries], guess[guess * now <= 0] = now, 0.0
        intercept, older_intercept = intercept + ahead * (intercept - older_intercept), intercept
        # The scores are summed afresh, so that rounding never builds up along the path.
        point = Point(guess, intercept, np.repeat(intercept, len(start.scores), axis=1))
        add_terms(terms, working.entries, guess, point.scores)
        loss = solver.loss.at(point.scores.T)
        for _ in range(MOST_STEPS):
            if (stepped := _newton_step(solver, working, point, loss)) is None:
                return
            point, loss, is_solved = stepped
            if not is_solved:
                continue
            coef[working.entries], intercept = point.coef, point.intercept
            active = working.entries[point.coef != 0]
            screen.base[active] = -np.inf
            coming.append(screen.steep(loss.by_output, floor))
            screen.base[active], screen.last[active] = np.inf, penalty.power
            if working.has(coming[-1][screen.last[coming[-1]] > penalty.power]):
                break
            working = WorkingSet.of(terms, [working.entries, coming[-1]], penalty)
            point = point._replace(coef=coef[working.entries])
        else:
            return
        yield _solution(order, active, coef[active], intercept[:, 0])


def squared_lasso_path(
    solver: ColumnSolver, penalties: Sequence[ScaledPenalty]
) -> tuple[Ints, Floats, Floats]:
    """For the squared loss and penalty weights of 1. It stops short where the sweeps grow slow.

    This loss is its own model, so one residual serves the whole path, and a term is weighted only once.
    Returns the terms ever used, their coefficients (strengths, used), and the intercepts (strengths,).
    """
    (terms, order), root, start = solver.by_length, np.sqrt(solver.loss.share), solver.constant()
    ones, weighted = np.ones(len(order)), WeightedTerms(terms, root, solver.centre)
    screen = Screen(terms, ones, start.loss.by_output)
    coming, used = screen.steep(start.loss.by_output, NEARLY * penalties[0].power), np.empty_like(order)
    # Two rows of zeros come before the first solution. The terms lie in the order of their coming.
    path, intercepts = np.zeros((len(penalties) + 2, len(order))), []
    residual = older = start.loss.gradient[:, 0] / root
    objective = start.loss.value
    for at, (penalty, ahead, floor) in enumerate(_schedule(penalties, is_straight=True)):
        before, last, coef = path[at : at + 3, : weighted.size]
        np.add(last, ahead * (last - before), out=coef)
        residual, older = residual + ahead * (residual - older), residual
        crossed = np.flatnonzero((coef * last <= 0) & (coef != 0))
        add_terms(weighted.packed, crossed, -coef[crossed], residual[None])
        coef[crossed], goal = 0.0, LAST_GAIN * objective
        while True:
            used[weighted.size :][: len(coming)], screen.base[coming] = order[coming], -np.inf
            weighted.add(coming)
            coef, parts = path[at + 2, : weighted.size], (penalty.power, penalty.ridge)
            _, left, shift = weighted.sweep(ones, *parts, goal, SLOW_SWEEPS, coef, residual)
            centred = residual + shift * root
            coming = screen.steep((centred * root)[None], floor)
            if left > goal or not (screen.last[coming] > penalty.power).any():
                break
        if left > goal:
            break
        objective = centred @ centred / 2 + penalty.power * np.abs(coef).sum()
        intercepts.append(start.intercept[0] + shift)
    return used[: weighted.size], path[2 : len(intercepts) + 2, : weighted.size].copy(), np.array(intercepts)


def _schedule(
    penalties: Sequence[ScaledPenalty], is_straight: bool = False
) -> Iterator[tuple[ScaledPenalty, float, float]]:
    """Each penalty, the share of the last move that foretells its own, and the next working set's floor.

    is_straight: between its kinks, the path is straight in the penalty, and not in its logarithm.
    """
    powers = np.array([each.power for each in penalties])
    falls = -np.diff(powers if is_straight else np.log(powers))
    ahead = np.append([0.0, 0.0], np.minimum(falls[1:] / np.maximum(falls[:-1], 1e-300), 1.0))
    return zip(penalties, ahead, NEARLY * np.append(powers[1:], powers[-1]), strict=False)


def _solution(order: Ints, entries: Ints, coef: Floats, intercept: Floats) -> Solution:
    if len(intercept) == 1:
        return Solution(order[entries], coef[None], intercept)
    output, term = np.divmod(entries, len(order))
    used, place = np.unique(term, return_inverse=True)
    of_used = np.zeros((len(intercept), len(used)))
    of_used[output, place] = coef
    return Solution(order[used], of_used, intercept)


def _newton_step(
    solver: ColumnSolver, working: WorkingSet, point: Point, loss: LossExpansion
) -> tuple[Point, LossExpansion, bool] | None:
    """Where it leads, and whether the working set is solved there. None if it fails."""
    objective, outputs = loss.value + working.penalty(point.coef), len(point.intercept)
    share = LAST_GAIN if outputs == 1 else LAST_GAIN_OF_CLASSES / outputs
    model = Quadratic(solver, working, loss, share * objective)
    step, is_solved = model.minimum(point.coef)
    for halvings in range(30 if is_solved else 0):
        trial = point.plus(step)
        there = solver.loss.at(trial.scores.T)
        if there.value + working.penalty(trial.coef) <= objective * (1 + 1e-13):
            misses = (there.gradient.T - loss.after(step.scores)) / model.root
            # Even a free choice of every score would gain only half of this sum from the misses.
            return trial, there, not halvings and bool(np.vdot(misses, misses) <= model.goal / 2)
        step = step.times(0.5)
    return None


class Quadratic:
    """The loss's model, plus the penalty. goal: the gain that is too small to go on for."""

    def __init__(self, solver: ColumnSolver, working: WorkingSet, loss: LossExpansion, goal: float) -> None:
        self.working, self.loss, self.goal = working, loss, goal
        curvature = np.ascontiguousarray(loss.diagonal.T)
        least = LEAST_CURVATURE * curvature.sum(axis=1, keepdims=True) * solver.loss.share
        self.root, n_terms = np.sqrt(np.maximum(curvature, least)), solver.terms.shape[0]
        edges = working.entries.searchsorted(n_terms * np.arange(len(curvature) + 1))
        self.parts = [slice(*ends) for ends in pairwise(edges)]
        self.weighted = [WeightedTerms(working.terms, root, solver.centre) for root in self.root]
        for part, weighted in zip(self.parts, self.weighted, strict=True):
            weighted.add(working.entries[part] % n_terms)

    def minimum(self, start: Floats) -> tuple[Point, bool]:
        """The step to it, and whether it was reached."""
        coef = start.copy()
        last, _, left = self._sweeps(coef, self.loss.gradient.T)
        total = last
        for _ in range(MOST_STEPS if left > self.goal else 0):
            step, gain, _ = self._sweeps(coef, self.loss.after(total.scores))
            total = total.plus(step)
            further, more = self._along(coef, self.loss.after(total.scores), step, last)
            coef += further.coef
            total, last, left = total.plus(further), step.plus(further), gain + more
            if left <= self.goal:
                break
        return total._replace(coef=coef - start), left <= self.goal

    def _sweeps(self, coef: Floats, slope: Floats) -> tuple[Point, float, float]:
        """Sweep each output's coefficients in place. Returns the step, its gain, and what is left."""
        step = Point(-coef, np.empty((len(slope), 1)), np.empty(slope.shape))
        penalty, chance, mean_move, gains = self.working.penalty, self.loss.coupling, 0.0, 0.0
        for output, (part, weighted) in enumerate(zip(self.parts, self.weighted, strict=True)):
            own = slope[output] if chance is None else slope[output] - self.loss.weight[:, output] * mean_move
            start, parts = own / weighted.root, (penalty.weights[part], penalty.power, penalty.ridge)
            residual, most = start.copy(), SWEEPS if chance is None else SWEEPS // 2
            gain, left, step.intercept[output] = weighted.sweep(*parts, self.goal, most, coef[part], residual)
            step.scores[output] = (residual - start) / weighted.root + step.intercept[output]
            gains += gain
            if chance is not None:
                mean_move += chance[:, output] * step.scores[output]
        # One class's move unsettles the others, so only a whole round shows what is left.
        return step._replace(coef=step.coef + coef), gains, left if chance is None else gains

    def _along(self, coef: Floats, slope: Floats, *steps: Point) -> tuple[Point, float]:
        """The best step in the span of two others, and its gain. No coefficient leaves or passes zero."""
        working, steps = self.working, tuple(step.times(1.0) for step in steps)
        for step in steps:
            working.put(step, places := np.flatnonzero((coef == 0) & (step.coef != 0)), np.zeros(len(places)))
        of_penalty, ridge = working.penalty.gradient(coef), working.penalty.curvature(coef)

        def rise(step: Point) -> float:
            return float(np.vdot(step.scores, slope) + step.coef @ of_penalty)

        def curvatures(step: Point, *others: Point) -> list[float]:
            by_score, by_coef = self.loss.times(step.scores.T).T, ridge * step.coef
            return [float(np.vdot(by_score, each.scores) + by_coef @ each.coef) for each in others]

        hessian = np.array([curvatures(step, *steps) for step in steps])
        # Without the floor, a step that is all rounding could fake a gain.
        hessian += np.diag(1e-9 * hessian.diagonal() + 1e-6 * self.goal + 1e-300)
        mix = np.linalg.solve(hessian, [-rise(step) for step in steps])
        for length in (1.0, 0.3, 0.1, 0.0):
            step = steps[0].times(length * mix[0]).plus(steps[1].times(length * mix[1]))
            crossed = np.flatnonzero((coef * (coef + step.coef) < 0) & (working.penalty.weights > 0))
            working.put(step, crossed, -coef[crossed])
            if (gain := -rise(step) - curvatures(step, step)[0] / 2) >= 0:
                break
        return step, gain
