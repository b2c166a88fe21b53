"""Fit streamed rows in few passes: the full fit at every strength at once, and then every split from it."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.engines.newton import jobs
from foldwise.engines.newton.anchors import anchors
from foldwise.engines.newton.design import Design, Evaluation
from foldwise.engines.newton.passes import cuts
from foldwise.engines.newton.search import Outcome, Search
from foldwise.solvers.newton.proximal_newton import judge, propose

# The Hessians and factors of the models that share a pass take about this much.
WINDOW_BYTES = 2**28
# A model whose last step was shorter than this, for each unit of its length, keeps its Hessian.
SHORT_STEP = 0.03
LARGEST_BUDGET = 4.0


class StreamSearch(Search):
    """Sums Hessians in the same pass as the gradients, wherever that is likely to save a pass."""

    # What exact Hessians may cost, in passes for every model. It grows while the search drags on.
    budget = 0.25

    def advance(self, pending: Ints) -> tuple[Evaluation, Floats]:
        design, models, costs = self.design, self.models, self.costs
        trial, splits = models.trial[pending], self.splits[pending]
        self.budget = min(2 * self.budget, LARGEST_BUDGET)
        if len(pending) * costs.hessian <= self.budget * len(self.every) * costs.step or len(pending) == 1:
            renewed = self.every[: len(pending)]
            chosen: Ints = renewed
            blend = np.eye(len(pending))
        elif (splits == design.every[-1]).all():
            steps = np.linalg.norm(trial - models.point[pending], axis=1)
            renewed = np.flatnonzero(steps > SHORT_STEP * np.sqrt(1 + np.linalg.norm(trial, axis=1)))
            chosen, blend = anchors(design, trial[renewed])
        else:
            return super().advance(pending)
        if not len(chosen):
            return super().advance(pending)
        at = renewed[chosen]
        sums, parts = design.passes.run(
            design.gradient_job(trial, splits), design.hessian_job(trial[at], splits[at])
        )
        found = design.evaluation_from(sums, splits)
        objective = judge(models, pending, found.loss, found.gradient)
        moved = ~np.isnan(objective[renewed])
        hessians = np.tensordot(blend[moved], design.hessians_from(parts, splits[at]), 1)
        self.set_hessians(pending[renewed[moved]], hessians)
        self.stale_cost = 0.0
        return found, objective


def stream_full(design: Design, strengths: Floats, l1_ratio: float, enough: float) -> Outcome:
    """The full fit's outcome at each strength, up to the first whose loss is below `enough`."""
    outcomes: list[Outcome] = []
    for window in _windows(design, strengths, 1):
        splits = design.full(len(strengths[window]))
        start = outcomes[-1].coef[-1] if outcomes else design.null[-1]
        search = StreamSearch(design, splits, np.tile(start, (len(splits), 1)), l1_ratio)
        if outcomes:
            search.set_hessians(search.every, design.hessians(start[None], splits[:1]))
            search.penalise(strengths[window, None])
        else:
            search.start_at_null()
            search.penalise(strengths[window, None])
            propose(search.models, search.every, search.models.point, search.models.gradient)
        outcomes.append(search.run())
        if outcomes[-1].loss[-1] < enough:
            break
    whole = Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))
    count = int(np.append(whole.loss < enough, True).argmax()) + 1
    return Outcome(*(part[:count] for part in whole))  # type: ignore[arg-type]


def stream_splits(design: Design, strengths: Floats, l1_ratio: float, full: Outcome) -> Outcome:
    """An outcome with first axes (strengths, splits), of which the last split is `full`."""
    others, outcomes = design.every[:-1], []
    for window in _windows(design, strengths, len(others)) if len(others) else ():
        search = _branch(design, full.coef[window], strengths[window], l1_ratio)
        outcomes.append([part.reshape(-1, len(others), *part.shape[1:]) for part in search.run()])
    by_split = [[np.concatenate(parts)] for parts in zip(*outcomes, strict=True)] or [[]] * len(full)
    return Outcome(*(np.hstack([*parts, own[:, None]]) for parts, own in zip(by_split, full, strict=True)))


def _branch(design: Design, coef: Floats, strengths: Floats, l1_ratio: float) -> Search:
    """Each split's first Newton step from the full fit, for the cost of that fit alone: blocks' sums add."""
    others, counts = design.every[:-1], design.counts[:-1]
    splits = np.tile(others, len(coef))
    chosen, blend = anchors(design, coef)
    on_columns = design.on_columns(coef, design.full(len(coef)))
    gradients, hessians = design.passes.run(
        jobs.block_gradients(on_columns, counts.shape[1]),
        jobs.block_hessians(on_columns[chosen], counts.shape[1]),
    )
    rescaled = design.free[:-1] / design.to_full[:-1]
    search = StreamSearch(design, splits, (coef[:, None] * rescaled).reshape(len(splits), -1), l1_ratio)
    for i, weights in enumerate(blend):
        parts = np.tensordot(counts, np.tensordot(weights, hessians, (0, 1)), 1)
        search.set_hessians(i * len(others) + others, design.hessians_from(parts, others))
    search.penalise(np.repeat(strengths, len(others))[:, None])
    gradients = np.einsum("sb,bmoc->msoc", counts, gradients).reshape(len(splits), design.outputs, -1)
    slopes = design.maps.to_terms(gradients, splits).reshape(len(splits), -1)
    models = search.models
    # No loss is known yet against which a wild step could fail, so none may go far.
    models.radius.fill(0.1)
    propose(models, search.every, models.point, slopes)
    return search


def _windows(design: Design, strengths: Floats, n_splits: int) -> list[slice]:
    """The strengths that share their passes. No penalty has its own way to stop, and so goes alone."""
    finite = int(np.isfinite(strengths).sum())
    size = max(WINDOW_BYTES // (16 * n_splits * design.free.shape[1] ** 2), 1)
    return [*cuts(range(finite), size), *cuts(range(finite, len(strengths)), 1)]
