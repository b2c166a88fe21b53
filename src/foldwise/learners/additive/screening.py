"""Find the pairs whose products explain a fit's residuals, by an approximate score test."""

import numpy as np
from scipy.special import chdtrc

from foldwise.learners.additive.objective import Objective
from foldwise.learners.additive.smoothing import Smooth
from foldwise.learners.additive.term_choices import TermChoices

# Only the variables with the strongest effects of their own are paired.
MOST_VARIABLES = 40
SIGNIFICANCE = 0.01


class PairScreen:
    def __init__(self, choices: TermChoices, objective: Objective, fit: Smooth) -> None:
        shapes, weights = objective.basis.shapes, objective.weights
        effects = shapes.effects(fit.point.coef)
        sizes = objective.basis.place_sums(weights[:, None])[:, 0] * np.square(effects).sum(axis=1)
        starts = np.cumsum([1, *(part.term.width for part in choices.mains)])[:-1]
        strength = np.add.reduceat(sizes, starts)
        self.mains = sorted(sorted(choices.sides, key=lambda main: -strength[main])[:MOST_VARIABLES])
        sides = [choices.margin(main).probes for main in self.mains]
        self.widths = np.array([len(side) for side in sides])
        self.columns = np.vstack(sides)

    def ranked(self, objective: Objective, fit: Smooth) -> list[tuple[int, int]]:
        """The pairs that pass, the strongest first."""
        response, columns, weights = objective.response, self.columns, objective.weights
        gradient = objective.loss.gradient(response.y, objective.scores(fit.point.coef))
        # Half from the model and half from the residuals, the variance trusts neither alone.
        variance = fit.dispersion * objective.curvature(fit.point.coef) + weights[:, None] * gradient**2
        squared, outputs = np.zeros((len(columns), len(columns))), gradient.shape[1]
        for residual, spread in zip(gradient.T, variance.T / 2, strict=True):
            rooted = np.square(columns) * np.sqrt(spread)
            squared += np.square(columns * (weights * residual) @ columns.T) / (rooted @ rooted.T + 1e-300)
        starts = np.cumsum(self.widths) - self.widths
        statistic = np.add.reduceat(np.add.reduceat(squared, starts), starts, axis=1)
        freedom = np.outer(self.widths, self.widths) * outputs
        first, second = np.nonzero(np.triu(chdtrc(freedom, statistic) < SIGNIFICANCE, 1))
        excess = ((statistic - freedom) / np.sqrt(freedom))[first, second]
        return [(self.mains[first[at]], self.mains[second[at]]) for at in np.argsort(-excess, kind="stable")]
