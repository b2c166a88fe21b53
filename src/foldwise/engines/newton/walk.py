"""Walk down the path with all splits abreast, starting each fit where the last ones point."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.engines.newton import jobs
from foldwise.engines.newton.design import Design
from foldwise.engines.newton.search import OVERHEAD, Outcome, Search
from foldwise.solvers.newton.proximal_newton import propose

HIGHEST_ORDER = 5
HESSIAN_OVERHEAD = 4 * OVERHEAD
# Curvature follows the loss. Hessians that cost only a few steps are renewed once it falls by this share.
DRIFT, DRIFT_WORTH = 0.08, 4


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
    design: Design, strengths: Floats, l1_ratio: float, enough: float = 0.0, guide: Floats | None = None
) -> Outcome:
    """An outcome with first axes (strengths, splits), which ends once the full fit's loss is below `enough`.

    guide: (strengths, 2, coefficients) the full fit's solutions and gradients, where they are known. Only the
    splits' differences from them then need extrapolating.
    """
    search = Search(design, design.every, design.null, l1_ratio)
    search.start_at_null()
    models, costs, trail, outcomes = search.models, search.costs, Trail(), []
    price = HESSIAN_OVERHEAD + costs.hessian + len(design.every) * costs.install
    fresh_loss = models.loss[-1]
    logs = np.log(strengths)
    # Between its kinks, a pure L1 path is nearly straight in the penalty 1/C.
    places = (1 / strengths if l1_ratio == 1 else logs).tolist()
    for i, place in enumerate(places):
        search.penalise(strengths[i : i + 1])
        # After a long leap, the last solution is a safer start than where the trail points.
        if i > 1 and logs[i] - logs[i - 1] < 3 * (logs[i - 1] - logs[i - 2]):
            state = trail.ahead(place)
            if guide is not None:
                state += guide[i, :, None] - state[:, -1:]
        else:
            state = np.array([models.point, models.gradient])
        if search.wasted > price or (
            price < DRIFT_WORTH * len(design.every) * costs.step
            and models.loss[-1] < (1 - DRIFT) * fresh_loss
        ):
            search.set_hessians(search.every, _shared_hessians(design, state[0, -1:]))
            search.wasted, fresh_loss = 0.0, models.loss[-1]
        propose(models, search.every, state[0], state[1])
        outcomes.append(search.run())
        if models.loss[-1] < enough or logs[i] == np.inf:
            break
        slope = models.gradient + np.matvec(models.hessian, models.target - models.point)
        trail.add(place, np.array([models.target, slope]))
    return Outcome(*map(np.array, zip(*outcomes, strict=True)))


def _shared_hessians(design: Design, coef: Floats) -> Floats:
    """Every split's Hessian at one model of the full fit, from sums over blocks: all for the cost of one."""
    counts = design.counts
    (blocks,) = design.passes.run(
        jobs.block_hessians(design.on_columns(coef, design.full(1)), counts.shape[1])
    )
    parts = (counts @ blocks.reshape(len(blocks), -1)).reshape(len(counts), *blocks.shape[2:])
    return design.hessians_from(parts, design.every)
