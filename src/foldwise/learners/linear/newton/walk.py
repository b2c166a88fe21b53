"""Walk down the path with all splits together, starting each fit where the last ones point."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.linear.newton.descent import OVERHEAD, Descent, Solutions, Start
from foldwise.learners.linear.newton.many_classes import ManyClassDescent, has_many_classes
from foldwise.learners.linear.newton.precision import penalty_suits_single, rows_suit_single
from foldwise.learners.linear.newton.training_sets import TrainingSets
from foldwise.learners.linear.newton.working_set import WorkingSetDescent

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
    sets: TrainingSets, start: Start, strengths: Floats, enough: float = -np.inf, guide: Floats | None = None
) -> Solutions:
    """Solutions with first axes (strengths, splits), which end once the full fit's loss is below `enough`.

    guide: (strengths, 2, coefficients) the full fit's solutions and gradients, where they are known. Only the
    splits' differences from them then need extrapolating.
    """
    descent = _kind_of_descent(sets).from_start(sets, sets.every, start)
    trail, solutions, fresh_loss = Trail(), [], start.evaluation.loss[-1]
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
