"""What an estimator warns of once it is fitted."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from foldwise.core.arrays import Bools, Floats
from foldwise.core.errors import FoldwiseWarning
from foldwise.core.messages import Message
from foldwise.learners.linear.fits import Fits
from foldwise.learners.linear.problem import Path
from foldwise.objectives.losses import ClassLoss

Notice = tuple[Message, type[Warning]]


def edge_notices(path: Path, strengths: Floats, coef: Floats, losses: Floats, votes: Floats) -> list[Notice]:
    """One, if an end of the grid beats every other strength and something lies beyond it.

    coef: (strengths, outputs, columns). losses: (strengths, splits). votes: (splits,).
    """
    total = np.nan_to_num(losses[:, votes > 0] @ votes[votes > 0], nan=np.inf)
    best = int(total.argmin())
    if len(total) < 2 or (total <= total[best] * (1 + 1e-12)).sum() > 1:
        return []
    value, name = float(strengths[best]), path.strength.name
    can_shrink = best == 0 and (coef[0] * path.penalty.term_weights(coef.shape[2])).any()
    can_grow = best == len(total) - 1 and value != path.strength.unpenalised
    if not (can_shrink or can_grow):
        return []
    if value == strengths.max():
        message = Message(
            "grid-edge-larger",
            "The best {name}, {value:g}, is on the edge of the grid. "
            "A larger one may do better: extend the grid.",
            name=name,
            value=value,
        )
    else:
        message = Message(
            "grid-edge-smaller",
            "The best {name}, {value:g}, is on the edge of the grid. "
            "A smaller one may do better: extend the grid.",
            name=name,
            value=value,
        )
    return [(message, FoldwiseWarning)]


def convergence_notices(estimator: str, path: Path, fits: Fits, converged: Bools) -> list[Notice]:
    messages = []
    unpenalised = fits.strengths == path.strength.unpenalised
    endless = fits.separable & (unpenalised | (path.penalty.n_forced > 0) & ~converged)
    if (endless & ~unpenalised).any():
        messages.append(
            Message(
                "forced-columns-diverge",
                "The unpenalised columns fit some rows perfectly, so there is no finite optimum: "
                "their coefficients grow without end. Give them penalty_weights above 0.",
            )
        )
    elif endless.any() and isinstance(path.loss, ClassLoss):
        messages.append(
            Message(
                "estimator-separable-classes",
                "The classes are separable, so with no penalty there is no finite optimum: "
                "the coefficients grow without end. Give a finite C.",
            )
        )
    elif endless.any():
        messages.append(
            Message(
                "estimator-separable-zeros",
                "The columns single out rows where y is always 0, so with no penalty there is no finite "
                "optimum: the coefficients grow without end. Give an alpha above 0.",
            )
        )
    if (missed := fits.strengths[~converged & ~endless]).size:
        messages.append(
            Message(
                "estimator-not-converged",
                "{estimator} did not converge at {name} = {values:list}: the optimality certificate was not "
                "met. Use a stronger penalty, or standardize=True.",
                estimator=estimator,
                name=path.strength.name,
                values=[f"{each:g}" for each in missed],
            )
        )
    return [(message, ConvergenceWarning) for message in messages]
