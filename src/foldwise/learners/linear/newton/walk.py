"""Take all the splits down a path together.

In memory, each fit starts where the last ones point. Streamed rows allow few passes, so the full fit is
solved at every strength at once, and then every split from it.
"""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.linear.grids import has_turned_up
from foldwise.learners.linear.newton import passes
from foldwise.learners.linear.newton.complexity import anchors
from foldwise.learners.linear.newton.descent import (
    OVERHEAD,
    Descent,
    Solutions,
    Start,
    penalty_suits_single,
    rows_suit_single,
)
from foldwise.learners.linear.newton.many_classes import ManyClassDescent, WorkingSetDescent, has_many_classes
from foldwise.learners.linear.newton.passes import cuts
from foldwise.learners.linear.newton.training_sets import Evaluation, TrainingSets

HIGHEST_ORDER = 5
HESSIAN_OVERHEAD = 4 * OVERHEAD
# Curvature follows the loss. Hessians that cost only a few steps are renewed once it falls by this share.
DRIFT, DRIFT_WORTH = 0.08, 4

# The Hessians and factors of the models that share a pass take about this much.
WINDOW_BYTES = 2**28
# A model whose last step was shorter than this, for each unit of its length, keeps its Hessian.
SHORT_STEP = 0.03
LARGEST_BUDGET = 4.0


class Trail:
    """Extrapolates the solutions and their gradients along the path, by Newton's divided differences.

    A step from the two together, unlike the extrapolated solution alone, finds the terms that come and go.
    """

    def __init__(self) -> None:
        self._places: list[float] = []
        self._differences: list[Floats] = []

    def add(self, place: float, state: Floats) -> None:
        """state: (2, splits, coefficients), the solutions and their gradients."""
        differences = [state]
        for earlier, difference in zip(self._places[:HIGHEST_ORDER], self._differences, strict=False):
            differences.append((differences[-1] - difference) / (place - earlier))
        self._places, self._differences = [place, *self._places], differences

    def ahead(self, place: float) -> Floats:
        """The series is cut where its terms stop shrinking."""
        state, factor, last = self._differences[0].copy(), 1.0, np.inf
        for earlier, difference in zip(self._places, self._differences[1:], strict=False):
            factor *= place - earlier
            size = factor**2 * float(np.vdot(difference[0], difference[0]))
            if not size < last:
                break
            state += factor * difference
            last = size
        return state


def walk(
    sets: TrainingSets,
    start: Start,
    strengths: Floats,
    enough: float = -np.inf,
    judges: int = 0,
    guide: Floats | None = None,
) -> Solutions:
    """Solutions with first axes (strengths, splits), which end once the full fit's loss is below `enough`.

    judges: the path also ends once the held-out losses of this many splits have turned up.
    guide: (strengths, 2, coefficients) the full fit's solutions and gradients, where they are known. Only the
    splits' differences from them then need extrapolating.
    """
    descent = _kind_of_descent(sets).from_start(sets, sets.every, start)
    trail, solutions, fresh_loss = Trail(), [], start.evaluation.loss[-1]
    held_out = np.zeros((len(strengths), judges))
    multiples = sets.path.strength.multiple(strengths, 1.0)
    with np.errstate(divide="ignore"):
        logs = -np.log(multiples)
    # Between its kinks, a pure L1 path is nearly straight in the penalty's multiple.
    places = (multiples / (multiples[0] or 1.0) if sets.path.penalty.l1_ratio == 1 else logs).tolist()
    descent.penalise(strengths[:1])
    is_single = rows_suit_single(sets) and penalty_suits_single(
        sets, descent.iterates.l1, descent.iterates.l2
    )
    sets.passes.keep_copy(np.float32 if is_single else np.float64)
    if isinstance(descent, WorkingSetDescent):
        descent.approach(strengths[:1])
    for i, place in enumerate(places):
        descent = descent.successor()
        descent.penalise(strengths[i : i + 1])
        iterates = descent.iterates
        # After a long leap, the last solution is a safer start than where the trail points.
        if i > 1 and logs[i] - logs[i - 1] < 3 * (logs[i - 1] - logs[i - 2]):
            state = trail.ahead(place)
            if guide is not None:
                state += guide[i, :, None] - state[:, -1:]
        else:
            state = np.array([iterates.point, iterates.gradient])
        if _are_stale(descent, fresh_loss):
            descent.share_hessians(state[0, -1])
            descent.wasted, fresh_loss = 0.0, iterates.loss[-1]
        descent.propose_from(descent.every, state[0], state[1])
        # A start that is the solution already needs no pass, whose rounding might let a first term in.
        solutions.append(descent.run(descent.unsolved() if i == 0 else None))
        if iterates.loss[-1] < enough or logs[i] == np.inf:
            break
        if judges:
            held_out[i] = sets.held_out_losses(solutions[-1].coef[None, :judges])[0]
            if has_turned_up(held_out[: i + 1]):
                break
        trail.add(place, descent.solution_and_gradient())
    if sets.passes.precision == np.float32:
        sets.passes.drop_copy()
    return Solutions(*map(np.array, zip(*solutions, strict=True)))


def _kind_of_descent(sets: TrainingSets) -> type[Descent]:
    if not has_many_classes(sets.path, sets.maps.n_terms):
        return Descent
    return WorkingSetDescent if sets.path.penalty.is_sparse else ManyClassDescent


def _are_stale(descent: Descent, fresh_loss: float) -> bool:
    """Whether new Hessians will pay. `fresh_loss` is the full fit's loss when the last ones were made."""
    costs, count = descent.costs, len(descent.every)
    price = HESSIAN_OVERHEAD + costs.hessian + count * costs.factorisation
    has_drifted = descent.iterates.loss[-1] < (1 - DRIFT) * fresh_loss
    return bool(descent.wasted > price or (has_drifted and price < DRIFT_WORTH * count * costs.step))


class StreamDescent(Descent):
    """Sums Hessians in the same pass as the gradients, wherever that is likely to save a pass."""

    # What exact Hessians may cost, in passes for every model. It grows while the descent drags on.
    budget = 0.25

    def advance(self, pending: Ints) -> tuple[Evaluation, Floats]:
        sets, iterates, costs = self.sets, self.iterates, self.costs
        trial, splits = iterates.trial[pending], self.splits[pending]
        self.budget = min(2 * self.budget, LARGEST_BUDGET)
        if len(pending) * costs.hessian <= self.budget * len(self.every) * costs.step or len(pending) == 1:
            renewed = self.every[: len(pending)]
            chosen: Ints = renewed
            blend = np.eye(len(pending))
        elif (splits == sets.every[-1]).all():
            steps = np.linalg.norm(trial - iterates.point[pending], axis=1)
            renewed = np.flatnonzero(steps > SHORT_STEP * np.sqrt(1 + np.linalg.norm(trial, axis=1)))
            chosen, blend = anchors(sets, trial[renewed])
        else:
            return super().advance(pending)
        if not len(chosen):
            return super().advance(pending)
        at = renewed[chosen]
        sums, parts = sets.passes.run(
            sets.gradient_job(trial, splits), sets.hessian_job(trial[at], splits[at])
        )
        found = sets.evaluation_from(sums, splits)
        objective = self.judge(pending, found)
        moved = ~np.isnan(objective[renewed])
        hessians = np.tensordot(blend[moved], sets.hessians_from(parts, splits[at]), 1)
        self.set_hessians(pending[renewed[moved]], hessians)
        self.stale_cost = 0.0
        return found, objective


def stream_full(sets: TrainingSets, start: Start, strengths: Floats, enough: float) -> Solutions:
    """The full fit's solutions at each strength, up to the first whose loss is below `enough`."""
    solutions: list[Solutions] = []
    for window in _windows(sets, strengths, 1):
        splits = sets.full(len(strengths[window]))
        if solutions:
            last = solutions[-1].coef[-1:]
            descent = StreamDescent(sets, splits, last.repeat(len(splits), axis=0))
            descent.set_hessians(descent.every, sets.hessians(last, splits[:1]))
            descent.penalise(strengths[window])
        else:
            descent = StreamDescent.from_start(sets, splits, start)
            descent.penalise(strengths[window])
            descent.propose(descent.every)
        solutions.append(descent.run())
        if solutions[-1].loss[-1] < enough:
            break
    whole = Solutions(*map(np.concatenate, zip(*solutions, strict=True)))
    return whole.at(slice(int(np.append(whole.loss < enough, True).argmax()) + 1))


def stream_splits(sets: TrainingSets, strengths: Floats, full: Solutions) -> Solutions:
    """Solutions with first axes (strengths, splits), of which the last split is `full`."""
    others, solutions = sets.every[:-1], []
    for window in _windows(sets, strengths, len(others)) if len(others) else ():
        descent = _branch(sets, full.coef[window], strengths[window])
        solutions.append([part.reshape(-1, len(others), *part.shape[1:]) for part in descent.run()])
    by_split = [[np.concatenate(parts)] for parts in zip(*solutions, strict=True)] or [[]] * len(full)
    return Solutions(*(np.hstack([*parts, own[:, None]]) for parts, own in zip(by_split, full, strict=True)))


def until_turned_up(sets: TrainingSets, solutions: Solutions, judges: int) -> Solutions:
    """End a streamed path where `walk` would have, so that the candidates do not depend on the memory."""
    held_out = sets.held_out_losses(solutions.coef[:, :judges])
    ends = (end for end in range(1, len(held_out)) if has_turned_up(held_out[:end]))
    return solutions.at(slice(next(ends, None)))


def _branch(sets: TrainingSets, coef: Floats, strengths: Floats) -> Descent:
    """Each split's first Newton step from the full fit, for the cost of that fit alone: blocks' sums add."""
    others, counts = sets.every[:-1], sets.counts[:-1]
    splits = np.tile(others, len(coef))
    chosen, blend = anchors(sets, coef)
    on_columns = sets.on_columns(coef, sets.full(len(coef)))
    gradients, hessians = sets.passes.run(
        passes.block_gradients(on_columns, counts.shape[1]),
        passes.block_hessians(on_columns[chosen], counts.shape[1]),
    )
    rescaled = sets.free[:-1] / sets.to_full[:-1]
    descent = StreamDescent(sets, splits, (coef[:, None] * rescaled).reshape(len(splits), -1))
    for i, weights in enumerate(blend):
        parts = np.tensordot(counts, np.tensordot(weights, hessians, (0, 1)), 1)
        descent.set_hessians(i * len(others) + others, sets.hessians_from(parts, others))
    descent.penalise(np.repeat(strengths, len(others)))
    gradients = sets.gradients_from(np.einsum("sb,bmoc->msoc", counts, gradients), splits)
    iterates = descent.iterates
    # No loss is known yet against which a wild step could fail, so none may go far.
    iterates.radius.fill(0.1)
    descent.propose_from(descent.every, iterates.point, gradients)
    return descent


def _windows(sets: TrainingSets, strengths: Floats, n_splits: int) -> list[slice]:
    """The strengths that share their passes. No penalty has its own way to stop, and so goes alone."""
    penalised = int((strengths != sets.path.strength.unpenalised).sum())
    size = max(WINDOW_BYTES // (16 * n_splits * sets.free.shape[1] ** 2), 1)
    return [*cuts(range(penalised), size), *cuts(range(penalised, len(strengths)), 1)]
