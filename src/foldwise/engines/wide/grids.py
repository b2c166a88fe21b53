"""How a path's strengths become the solvers' penalties, and the default grids of strengths."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.engines.problem import Path
from foldwise.engines.split_terms import Design
from foldwise.solvers.columns.descent import Descent
from foldwise.solvers.columns.losses import Penalty


def penalty_of(path: Path, strength: float, total: float) -> Penalty:
    """The penalty beside the mean loss, for rows that weigh `total`."""
    if path.model == "ridge" or (path.model == "bridge" and path.q == 2):
        return Penalty(0.0, strength / total)
    if path.model == "bridge":
        return Penalty(strength / (2 * total), 0.0, path.q if strength else 1.0)
    size = strength if path.model == "elasticnet" else 1 / (strength * total)
    return Penalty(size * path.l1_ratio, size * (1 - path.l1_ratio))


def default_strengths(design: Design, path: Path) -> Floats:
    """A geometric grid from next to no fit down to next to no penalty."""
    descent = Descent(design.terms, design.loss, path.fit_intercept)
    count = path.n_strengths or (50 if design.loss.n_classes else 100)
    sizes = np.geomspace(*_ends(descent, path, design.total), count)
    unit = penalty_of(path, 1.0, design.total)
    strengths = sizes / (unit.power + unit.ridge)
    return 1 / strengths if path.model == "logistic" else strengths


def first_entry(descent: Descent, q: float) -> float:
    """The multiple of sum |w|^q, for q up to 1, under which a first term leaves zero."""
    live = descent.squares > 0
    pull = np.abs(descent.terms @ descent.start().local.gradient).max(axis=1)[live]
    jump = pull / descent.squares[live] * (2 - 2 * q) / (2 - q)
    return float((pull / (2 - q) * jump ** (1 - q)).max(initial=0.0))


def _ends(descent: Descent, path: Path, total: float) -> tuple[float, float]:
    """The largest and the smallest sum of the penalty's two multiples."""
    squares, unit = descent.squares[descent.squares > 0], penalty_of(path, 1.0, 1.0)
    if not len(squares) or descent.loss.n_classes == 1:
        return 1.0, 1e-3
    rank = min(len(squares), total)
    if not unit.power:
        # The trace bounds the degrees of freedom; over the rank it gives a typical eigenvalue.
        trace, typical = squares.sum(), np.median(squares) * len(squares) / max(rank, 1)
        return (25 * trace, 1e-4 * typical) if descent.loss.n_classes else (100 * trace, 1e-3 * typical)
    # With more terms than rows, the fit is saturated well before the penalty fades.
    q, depth = unit.q, 1e-3 if total > len(squares) else 1e-2
    largest = first_entry(descent, min(q, 1)) * (1 + 1e-9)
    if not largest:
        return 1.0, depth
    if q <= 1:
        ratio = unit.power / (unit.power + unit.ridge)
        return largest / ratio, largest / ratio * depth ** (2 - q) * min(1.0, 10 * ratio)
    # If the terms did not compete, they would explain all of y under this penalty.
    start = descent.start().local
    pulls = np.abs(descent.terms @ start.gradient) / largest
    full_fit = largest / q * (largest * (pulls ** (q / (q - 1))).sum() / (2 * start.value)) ** (q - 1)
    return full_fit * 1e3 ** min(q - 1, 3), full_fit * depth ** min(q, 2)
