"""Fit streamed rows in few passes: the full fit at every strength at once, and then every split from it."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.linear.newton import jobs
from foldwise.learners.linear.newton.anchors import anchors
from foldwise.learners.linear.newton.descent import Descent, Solutions, Start
from foldwise.learners.linear.newton.passes import cuts
from foldwise.learners.linear.newton.training_sets import Evaluation, TrainingSets

# The Hessians and factors of the models that share a pass take about this much.
WINDOW_BYTES = 2**28
# A model whose last step was shorter than this, for each unit of its length, keeps its Hessian.
SHORT_STEP = 0.03
LARGEST_BUDGET = 4.0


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


def _branch(sets: TrainingSets, coef: Floats, strengths: Floats) -> Descent:
    """Each split's first Newton step from the full fit, for the cost of that fit alone: blocks' sums add."""
    others, counts = sets.every[:-1], sets.counts[:-1]
    splits = np.tile(others, len(coef))
    chosen, blend = anchors(sets, coef)
    on_columns = sets.on_columns(coef, sets.full(len(coef)))
    gradients, hessians = sets.passes.run(
        jobs.block_gradients(on_columns, counts.shape[1]),
        jobs.block_hessians(on_columns[chosen], counts.shape[1]),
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
