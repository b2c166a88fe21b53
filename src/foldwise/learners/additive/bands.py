"""From a smooth additive fit to the terms of a table: each curve is cut into a few bands at round values."""

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import count, pairwise

import numpy as np

from foldwise.core.arrays import Floats, Ints, weight_sums
from foldwise.data.variables import Variable
from foldwise.learners.additive.margins import Margin
from foldwise.learners.additive.smoothing import Smooth
from foldwise.learners.additive.solver import Objective
from foldwise.learners.additive.terms import ShapedTerm, ShapedTerms, TermChoices
from foldwise.model.terms.indicators import Indicators
from foldwise.model.terms.steps import Bands, Steps

# The least share of the rows in a band.
LEAST_SHARE = 0.03
# A cut is the roundest number between two neighbours among so many quantiles.
QUANTILES = 41
# What the noise in one more effect is expected to add to the deviance. A band must gain more than this.
COST = 1.0
# A curve blurs a jump, and the residuals are noisy. So the cuts follow the curve plus this share of them.
RESIDUAL_SHARE = 0.3


def banded(
    choices: TermChoices, smooth: ShapedTerms, objective: Objective, fit: Smooth, most: int
) -> ShapedTerms:
    """The categories that matter, and for each number the steps that lie nearest to its curve."""
    values, inputs = choices.values, choices.declared.inputs
    curvature = objective.curvature(fit.point.coef).mean(axis=1).clip(1e-300)
    gradient = objective.residuals(fit.point.coef)
    precision, residuals = curvature / fit.dispersion, -gradient * (objective.weights / curvature)[:, None]
    coef, effects, table = smooth.of_terms(fit.point.coef)[1], dict[Variable, Floats](), list[ShapedTerm]()
    for part, (term, span) in zip(smooth.parts, smooth.recipe.spans(), strict=True):
        (variable, *others), effect = term.variables(inputs), term.score(values, coef[span])
        if isinstance(term, Indicators) and _matters(effect, precision):
            table.append(part)
        elif variable in inputs.numbers and not others:
            effects[variable] = effects.get(variable, 0.0) + effect
    fewest = math.ceil(LEAST_SHARE * len(values))
    for variable, effect in effects.items():
        number = inputs.numbers.index(variable)
        present = ~np.isnan(numbers := values.numbers[:, number])
        cuts = _cuts(
            numbers[present], (effect + RESIDUAL_SHARE * residuals)[present], precision[present], most, fewest
        )
        if cuts or _matters(effect[~present], precision[~present]):
            table += _steps(Bands(number, cuts, not present.all()), choices)
    return ShapedTerms(table)


def _matters(effect: Floats, precision: Floats) -> bool:
    return bool(precision @ np.square(effect).sum(axis=1) > COST)


def _steps(axis: Bands, choices: TermChoices) -> Iterator[ShapedTerm]:
    """The penalty is on the steps, so that a thin band is drawn towards its neighbours."""
    margin, n_cuts = Margin.of(axis, choices.values, choices.weights), len(axis.knots)
    stairs = margin.centred(np.triu(np.ones((n_cuts, n_cuts + 1)), 1))
    if blocks := [block for block in (stairs, margin.gap()) if len(block)]:
        yield ShapedTerm(Steps(axis), tuple(map(len, blocks)), np.concatenate(blocks))


def _cuts(numbers: Floats, effect: Floats, precision: Floats, most: int, fewest: int) -> tuple[float, ...]:
    """For at most `most` bands of at least `fewest` rows. effect: (rows, outputs). precision: (rows,)."""
    quantiles = np.unique(np.quantile(numbers, np.linspace(0, 1, QUANTILES), method="inverted_cdf"))
    tops = np.array([roundest(low, high) for low, high in pairwise(quantiles.tolist())])
    cells = np.searchsorted(tops, numbers)

    def between(by_row: Floats | None) -> Floats:
        """[i, j] the sum over the cells from i up to j."""
        sums = np.append(0.0, weight_sums(cells, by_row, len(tops) + 1).cumsum())
        return np.asarray(sums - sums[:, None])

    explained = sum(np.square(between(precision * own)) for own in effect.T) / between(precision).clip(1e-300)
    gains = np.where(between(None) >= fewest, explained - COST, -np.inf)
    return tuple(tops[_best_partition(gains, most) - 1].tolist())


def _best_partition(gains: Floats, most: int) -> Ints:
    """The inner edges of the bands with the greatest total of gains[start, end] (Fisher, 1958)."""
    best, starts = [gains[0]], []
    for _ in range(min(most, len(gains)) - 1):
        totals = best[-1][:, None] + gains
        best.append(totals.max(axis=0))
        starts.append(totals.argmax(axis=0))
    edges = [len(gains) - 1]
    for start in reversed(starts[: np.argmax([each[-1] for each in best])]):
        edges.append(start[edges[-1]])
    return np.array(edges[:0:-1], int)


def roundest(low: float, high: float) -> float:
    """The number from `low` up to but without `high` that is a multiple of the largest 1, 5, 10, 50, ..."""
    start = Decimal(repr(low))
    powers = count(math.ceil(math.log10(max(abs(low), abs(high)))) + 1, -1)
    steps = (Decimal(digit).scaleb(power) for power in powers for digit in (5, 1))
    return next(cut for step in steps if (cut := float(math.ceil(start / step) * step)) < high)
