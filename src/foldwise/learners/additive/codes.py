"""Is a whole number a quantity or a code? Values that stray from their curve get effects of their own."""

import numpy as np
from scipy.special import chdtrc

from foldwise.core.arrays import Floats
from foldwise.data.variables import Values
from foldwise.learners.additive.smoothing import Smooth
from foldwise.learners.additive.solver import Objective
from foldwise.learners.additive.terms import ShapedTerm, TermChoices
from foldwise.learners.directions import Directions
from foldwise.model.terms.indicators import Codes

SIGNIFICANCE = 0.01
# Whole numbers beyond this cannot all be told apart.
LARGEST_CODE = 2.0**53


def code_terms(
    choices: TermChoices, objective: Objective, fit: Smooth, directions: Directions
) -> list[ShapedTerm]:
    """For each number whose repeated values explain the fit's residuals, by a score test."""
    gradient, variance = objective.score_test(fit.point.coef, fit.dispersion)
    found = []
    for position, variable in enumerate(choices.declared.inputs.numbers):
        if (
            variable.part
            or variable.period
            or variable.column in choices.declared.forced
            or directions.sign(variable)
        ):
            continue
        if (term := _repeated_values(position, choices.values, objective.weights)) is None:
            continue
        (places,), (is_listed,) = term.located(choices.values)
        sums, spreads = (
            np.array([np.bincount(places, is_listed * own, term.width) for own in each.T])
            for each in (gradient, variance)
        )
        if chdtrc(sums.size, (np.square(sums) / (spreads + 1e-300)).sum()) < SIGNIFICANCE:
            found.append(ShapedTerm(term, (term.width,)))
    return found


def _repeated_values(position: int, values: Values, weights: Floats) -> Codes | None:
    """The values that several rows share. The rest are too rare to say anything, and share one effect."""
    numbers = values.numbers[:, position]
    present = ~np.isnan(numbers)
    if (numbers[present] % 1).any() or np.abs(numbers[present]).max(initial=0.0) > LARGEST_CODE:
        return None
    distinct, at, counts = np.unique(numbers[present], return_inverse=True, return_counts=True)
    # A curve has no trouble with two or three values.
    if (repeats := counts > 1).sum() <= 3:
        return None
    shares = np.bincount(at, weights[present])[repeats] / weights.sum()
    return Codes(position, tuple(distinct[repeats].astype(int).tolist()), tuple(shares.tolist()))
