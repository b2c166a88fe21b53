"""Walk down the path with all splits abreast, starting each fit where the last ones point."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.engines.logistic.design import Design
from foldwise.engines.logistic.search import Search
from foldwise.solvers.proximal_newton import judge, propose

REMEMBERED = 3


@dataclass(frozen=True)
class Solved:
    """coef: (splits, strengths, coefficients). converged: (splits, strengths).

    loss, mistakes: (strengths,) of the full fit on its own rows.
    """

    coef: Floats
    converged: Bools
    loss: Floats
    mistakes: Floats


def walk(design: Design, strengths: Floats, l1_ratio: float, n_rows: int) -> Solved:
    every = np.arange(len(design.counts))
    search = Search(design, every, design.null_models(), l1_ratio, n_rows)
    models = search.models
    loss, _, gradient = design.gradients(models.trial, every)
    judge(models, every, loss, gradient)
    search.set_hessians(every, design.shared_hessians(models.point[-1:])[0])
    found, trail, wasted = [], [], 0.0
    logs = np.log(strengths)
    for i, C in enumerate(strengths):
        search.penalise(C)
        if len(trail) > 1 and np.isfinite(C):
            ahead = np.tensordot(_extrapolation(logs[i - len(trail) : i], logs[i]), trail, 1)
            propose(models, every, ahead[0], ahead[1])
        else:
            propose(models, every, models.point, models.gradient)
        if wasted > search.hessian_cost:
            search.set_hessians(every, design.shared_hessians(models.trial[-1:])[0])
            wasted = 0.0
        before = search.steps
        converged = search.run()
        wasted += (search.steps - before) / len(every) - 1
        found.append((models.target.copy(), converged, models.loss[-1], search.mistakes[-1]))
        slope = models.gradient + np.matvec(models.hessian, models.target - models.point)
        trail = [*trail[1 - REMEMBERED :], np.array([models.target, slope])]
    coef, converged, loss, mistakes = (np.array(each) for each in zip(*found, strict=True))
    return Solved(coef.swapaxes(0, 1), converged.T, loss, mistakes)


def _extrapolation(known: Floats, at: float) -> Floats:
    """Lagrange weights; after too long a leap, those that stay at the last point."""
    weights = np.array([np.prod([(at - b) / (a - b) for b in known if b != a]) for a in known])
    return weights if np.abs(weights).sum() < 2.0 ** (len(known) + 1) else np.eye(len(known))[-1]
