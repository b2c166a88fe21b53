"""What to report of a regression: each slope, and each level against its column's first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.data.variables import Inputs
from foldwise.learners.dataset import Reader
from foldwise.learners.profile import Profile
from foldwise.model.terms.indicators import Indicators
from foldwise.study.explain.regression import Regression, Regressors


@dataclass(frozen=True)
class Contrast:
    """weights: on the coefficients. The rest is as in `Inference`."""

    term: str
    weights: Floats
    reference: str | None = None
    label: str | None = None
    reference_label: str | None = None


def contrasts_of(
    fit: Regression, reader: Reader, learned: Profile, only: frozenset[str] | None
) -> list[Contrast]:
    """Of the terms of the columns in `only`; or of every term, after the intercept."""
    found = list(_of_terms(fit.columns, reader.inputs, learned, only))
    if fit.loss.outputs == 1:
        return found
    # Only the differences between classes are settled, so each is set against the first.
    classes, identity = reader.outcome.class_names, np.eye(fit.loss.outputs)
    return [
        replace(
            each,
            weights=np.kron(identity[at] - identity[0], each.weights),
            label=label,
            reference_label=classes[0],
        )
        for each in found
        for at, label in enumerate(classes[1:], 1)
    ]


def _of_terms(
    columns: Regressors, inputs: Inputs, learned: Profile, only: frozenset[str] | None
) -> Iterator[Contrast]:
    recipe, kept = columns.recipe, np.append(columns.kept, -1)
    level_weights = np.split(learned.levels[-1], np.cumsum(inputs.level_counts))

    def weights(span: slice, own: Floats) -> Floats:
        every = np.zeros(recipe.width + 1)
        every[span] = own
        return np.asarray(every[kept])

    # The intercept is the score where every number is 0 and every category is at its reference.
    intercept, found = np.append(-recipe.shifts(), 1.0)[kept], []
    for term, span in recipe.spans():
        if only is not None and only.isdisjoint(term.columns(inputs)):
            continue
        if not isinstance(term, Indicators):
            named = zip(term.names(inputs), np.eye(term.width), strict=True)
            found += [Contrast(name, weights(span, unit)) for name, unit in named]
            continue
        variable, levels = inputs.categories[term.variable], np.array(term.levels)
        first, *others = np.flatnonzero(level_weights[term.variable]).tolist()
        reference = (variable.levels or ())[first] or Message("reference-missing", "missing")
        at_reference = (levels == first).astype(float)
        intercept += weights(span, at_reference)
        found += [
            Contrast(variable.level_name(code), weights(span, (levels == code) - at_reference), reference)
            for code in others
            if code in term.levels or first in term.levels
        ]
    if only is None:
        yield Contrast(Message("intercept-term", "(intercept)"), intercept)
    yield from found
