"""A linear model's coefficients, in the user's own names and units."""

from collections.abc import Mapping

import numpy as np

from foldwise.assess.results import Coefficient, CoefficientPaths
from foldwise.core.arrays import Floats
from foldwise.features.recipe import Recipe
from foldwise.features.variables import Inputs
from foldwise.model.members import Linear
from foldwise.model.target import Target
from foldwise.workflow.prepare.dataset import Chunk
from foldwise.workflow.search.procedure import Pick

MOST_PATHS = 40


def _term_sd(recipe: Recipe, sample: Chunk) -> Floats:
    terms = recipe.matrix(sample.values)
    centred = terms - np.average(terms, axis=0, weights=sample.weight)
    return np.asarray(np.sqrt(np.average(np.square(centred), axis=0, weights=sample.weight)))


def coefficient_table(
    member: Linear, inputs: Inputs, target: Target, sample: Chunk, survival: Mapping[str, float]
) -> tuple[tuple[Coefficient, ...], tuple[float, ...]]:
    """The coefficients, and the intercepts that go with them when single factors are not centred."""
    recipe, coef = member.recipe, np.array(member.coef).reshape(len(member.intercept), -1)
    if not recipe.terms:
        return (), member.intercept
    sd, labels = _term_sd(recipe, sample), target.class_names if len(coef) > 1 else (None,)
    rows = []
    for term, values in enumerate(coef.T):
        name, columns = recipe.term_name(term, inputs), recipe.term_columns(term, inputs)
        kept = survival.get(recipe.term_key(term, inputs), 0.0) if survival else None
        rows += [
            Coefficient(name, columns, float(value), float(value * sd[term]), label, kept)
            for label, value in zip(labels, values, strict=True)
            if value
        ]
    centres = np.array([recipe.factors[term[0]].centre if len(term) == 1 else 0.0 for term in recipe.terms])
    return tuple(sorted(rows, key=lambda each: -abs(each.per_sd))), tuple(
        (member.intercept - coef @ centres).tolist()
    )


def coefficient_paths(pick: Pick, sample: Chunk) -> CoefficientPaths | None:
    entry, fits = pick.entry, pick.entry.trials.fits
    if fits is None or len(fits.strengths) < 2:
        return None
    bench, target = entry.bench, entry.bench.data.reader.target
    preparation = bench.prepared(entry.design)[0]
    coef = fits.full.all_coef(preparation.n_terms)
    recipe, positions = preparation.recipe(bench.splits.full, keep=np.asarray(coef.any(axis=(0, 1))))
    if not len(positions):
        return None
    per_sd = (coef[:, :, positions] * _term_sd(recipe, sample)).reshape(len(coef), -1)
    leading = np.lexsort((-np.abs(per_sd).max(axis=0), -np.abs(per_sd[pick.candidate])))[:MOST_PATHS]
    names = tuple(
        recipe.term_name(term, bench.inputs)
        + (f" → {target.class_names[output]}" if coef.shape[1] > 1 else "")
        for output, term in (divmod(int(at), len(positions)) for at in leading)
    )
    return CoefficientPaths(names, per_sd[:, leading], per_sd.shape[1])


def coefficient_unit(target: Target) -> str:
    if target.task == "regression":
        return f"log of {target.name}" if target.log else target.name
    return f"log-odds of {target.class_names[1]}" if target.task == "binary" else "each class's logit"
