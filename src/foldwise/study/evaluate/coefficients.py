"""A linear or additive model's coefficients, in the user's own names and units."""

from collections.abc import Mapping

import numpy as np

from foldwise.data.variables import Inputs
from foldwise.learners.cox import CoxPath
from foldwise.learners.cross_validation import Trial
from foldwise.learners.dataset import Chunk
from foldwise.learners.learner import ModelPath
from foldwise.learners.linear.learner import LinearPath
from foldwise.model.members import Linear
from foldwise.model.outcomes import Outcome
from foldwise.report.results import Coefficient, CoefficientPaths

MOST_PATHS = 40


def coefficient_table(
    member: Linear, inputs: Inputs, outcome: Outcome, sample: Chunk, survival: Mapping[str, float]
) -> tuple[tuple[Coefficient, ...], tuple[float, ...]]:
    """The coefficients, and the intercepts that go with them when single factors are not centred."""
    rows, values = [], sample.values.afresh()
    labels = outcome.class_names if member.outputs > 1 else (None,)
    for term, coef in (each for each in member.weighted() if each[0].is_readable):
        columns = term.columns(inputs)
        each_column = term.names(inputs), term.keys(inputs), coef.tolist(), term.sds(values, sample.weight)
        for name, key, of_outputs, sd in zip(*each_column, strict=True):
            kept = survival.get(key, 0.0) if survival else None
            rows += [
                Coefficient(name, columns, value, float(value * sd), label, kept)
                for label, value in zip(labels, of_outputs, strict=True)
                if value
            ]
    intercepts = member.intercept - np.reshape(member.coef, (member.outputs, -1)) @ member.recipe.shifts()
    return tuple(sorted(rows, key=lambda each: -abs(each.per_sd))), tuple(intercepts.tolist())


def coefficient_paths(trial: Trial[ModelPath], sample: Chunk) -> CoefficientPaths | None:
    path = trial.path.inner if isinstance(trial.path, CoxPath) else trial.path
    if not isinstance(path, LinearPath) or len(path) < 2 or not (coef := path.coef(path.splits.full)).any():
        return None
    recipe, positions = path.preparation.recipe(path.splits.full, keep=np.asarray(coef.any(axis=(0, 1))))
    per_sd = (coef[:, :, positions] * recipe.sds(sample.values, sample.weight)).reshape(len(coef), -1)
    leading = np.lexsort((-np.abs(per_sd).max(axis=0), -np.abs(per_sd[trial.at])))[:MOST_PATHS]
    classes, terms = path.outcome.class_names, recipe.names(path.data.inputs)
    names = tuple(
        terms[term] + (f" → {classes[output]}" if coef.shape[1] > 1 else "")
        for output, term in (divmod(int(at), len(positions)) for at in leading)
    )
    return CoefficientPaths(names, per_sd[:, leading], per_sd.shape[1])
