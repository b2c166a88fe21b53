"""Solve a path for a stack of training sets, each by the cheapest method that is accurate."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.engines.problem import Path
from foldwise.solvers.gram.active_terms import hat_traces
from foldwise.solvers.gram.bridge import bridge_path
from foldwise.solvers.gram.lasso import lasso_path
from foldwise.solvers.gram.normal_equations import CONDITION_LIMIT, Equations
from foldwise.solvers.gram.ridge import ridge_path
from foldwise.solvers.gram.root_bridge import bridge_from_root
from foldwise.solvers.gram.root_lasso import lasso_from_root
from foldwise.solvers.gram.root_ridge import Reduced
from foldwise.solvers.gram.sweeps import SWEEP_TERMS, sweep_while_quick


@dataclass(frozen=True)
class Solved:
    """coef: (sets, strengths, terms). intercept, certified: (sets, strengths).

    complexity: (strengths,) of the first set, if it was asked for.
    """

    coef: Floats
    intercept: Floats
    certified: Bools
    complexity: Floats


def is_ridge(path: Path) -> bool:
    if path.model == "elasticnet":
        return path.l1_ratio == 0
    return path.model == "ridge" or path.q == 2


def solve(equations: Equations, path: Path, strengths: Floats, measure: bool = False) -> Solved:
    """What plain moments leave uncertified should be solved again from rooted ones."""
    n_sets, n_terms = equations.to_coef.shape
    solution = np.zeros((n_sets, len(strengths), n_terms))
    certified = np.zeros((n_sets, len(strengths)), bool)
    complexity = np.zeros(len(strengths))
    # Strengths fall, so only the last can be zero; every model is then least squares.
    first_ridge = 0 if is_ridge(path) else int(np.count_nonzero(strengths))
    if first_ridge:
        head = slice(first_ridge)
        method = _elastic_net if path.model == "elasticnet" or path.q == 1 else _bridge
        curvature = method(equations, path, strengths[head], solution, certified)
        if measure and curvature.any():
            complexity[head] = hat_traces(equations.gram[0], curvature, solution[0, head])
        elif measure:
            complexity[head] = np.count_nonzero(solution[0, head], axis=1)
    if first_ridge < len(strengths):
        tail = slice(first_ridge, None)
        for which, alphas in enumerate(ridge_alphas(equations, path, strengths[tail])):
            traces = complexity[tail] if measure and which == 0 else None
            certified[which, tail] = _ridge(equations, which, alphas, solution[which, tail], traces)
    if equations.root is None:
        certified &= (equations.reach.max(axis=1) ** 2 < CONDITION_LIMIT)[:, None]
    return Solved(*equations.in_units(solution), certified, complexity)


def ridge_alphas(equations: Equations, path: Path, strengths: Floats) -> Floats:
    """(sets, strengths) the multiples of |to_penalised * u|^2 that are added to the scaled RSS."""
    per_row = equations.weight if path.model == "elasticnet" else 1.0
    return np.asarray((per_row / equations.total)[:, None] * strengths)


def reduced(equations: Equations, which: int) -> tuple[Ints, Reduced | None]:
    """A set's terms that are not all zeros, and their problem; None if there is none or it needs a root."""
    live = np.flatnonzero(equations.to_coef[which])
    if not len(live):
        return live, None
    unit, with_y = equations.to_penalised[which, live], np.append(live, -1)
    if equations.root is None:
        gram = equations.gram[which][with_y][:, with_y]
        return live, Reduced.from_gram(gram, unit, equations.reach[which, live])
    return live, Reduced.from_root(equations.root[which][:, with_y], unit, equations.noise(which)[live])


def _ridge(equations: Equations, which: int, alphas: Floats, out: Floats, traces: Floats | None) -> bool:
    gram, unit, reach = equations.gram[which], equations.to_penalised[which], equations.reach[which, :-1]
    live: Ints | slice = slice(None)
    if not unit.any():
        return True
    if not unit.all():
        live = np.flatnonzero(unit)
        gram = gram.take(np.append(live, -1), axis=0).take(np.append(live, -1), axis=1)
    solution = None
    if equations.root is None and alphas[0] > 0:
        solution = ridge_path(gram, unit[live], reach[live], alphas, traces)
    if solution is None:
        problem = reduced(equations, which)[1]
        if problem is None:
            return False
        solution, freedom = problem.path(alphas)
        if traces is not None:
            traces[:] = freedom
    out[:, live] = solution
    return True


def _elastic_net(equations: Equations, path: Path, alphas: Floats, out: Floats, certified: Bools) -> Floats:
    """Fill in the first strengths, and return the penalty's curvature (strengths, terms) in the first set."""
    unit, head = equations.to_penalised, slice(len(alphas))
    ratio, per_row = (path.l1_ratio, equations.weight) if path.model == "elasticnet" else (1.0, 0.5)
    size = (per_row / equations.total)[:, None] * unit
    l1, l2 = ratio * size, (1 - ratio) * size * unit
    for i, gram in enumerate(equations.gram):
        arguments = gram, l1[i], l2[i], alphas, out[i], certified[i]
        if ratio < 1 and unit.shape[1] >= SWEEP_TERMS:
            sweep_while_quick(*arguments)
        lasso_path(*arguments)
    if equations.root is not None:
        for i, s in np.argwhere(~certified[:, head]):
            again = lasso_from_root(equations.root[i], alphas[s] * l1[i], alphas[s] * l2[i], out[i, s])
            if again is not None:
                out[i, s], certified[i, s] = again, True
    return np.asarray(alphas[:, None] * l2[0])


def _bridge(equations: Equations, path: Path, alphas: Floats, out: Floats, certified: Bools) -> Floats:
    """The same for the bridge."""
    weights = alphas[:, None] * (equations.to_penalised**path.q / (2 * equations.total[:, None]))[:, None]
    curvature = np.zeros_like(weights)
    for i, gram in enumerate(equations.gram):
        bridge_path(gram, weights[i], float(path.q), out[i], certified[i], curvature[i])
    if equations.root is not None:
        for i, s in np.argwhere(~certified[:, : len(alphas)]):
            out[i, s], certified[i, s] = bridge_from_root(equations.root[i], weights[i, s], path.q, out[i, s])
    return np.asarray(curvature[0])
