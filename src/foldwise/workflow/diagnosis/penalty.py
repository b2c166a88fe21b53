"""What the penalty does: which terms it keeps, and the prior that it equals."""

import numpy as np

from foldwise.assess.findings.fit import SURVIVAL_ROUNDS
from foldwise.assess.prior import prior_of
from foldwise.assess.resampling import resampling
from foldwise.assess.results import Prior
from foldwise.workflow.diagnosis.case import Case, NotApplicable
from foldwise.workflow.search.bench import Bench
from foldwise.workflow.search.families import LinearFamily


def survival(case: Case) -> dict[str, float]:
    sparse = [
        each for each in case.found.entries if isinstance(each.family, LinearFamily) and each.family.is_sparse
    ]
    if not sparse:
        raise NotApplicable("No model with an L1 penalty was tried.")
    is_sparse = any(case.choice.entry is each for each in sparse)
    pick = case.choice if is_sparse else case.found.pick(sparse, case.found.procedure.plan.rule)
    family, layout = pick.only, case.sample.layout
    assert isinstance(family, LinearFamily) and family.path is not None and family.path.strengths is not None
    # The penalty for each row stays as it was, though each resample has fewer rows.
    share = layout.n_rows / 2 / case.found.bench.data.n_rows
    family = family.at(
        family.path.strengths * {"logistic": 1 / share, "bridge": share}.get(family.path.model, 1.0)
    )
    bench = Bench(case.sample, resampling(layout.n_rows, layout.groups, case.seed, SURVIVAL_ROUNDS, "halves"))
    fits = bench.run(family, pick.entry.design, case.scoring).trials.fits
    assert fits is not None
    preparation = bench.prepared(pick.entry.design)[0]
    kept = np.mean([fit.all_coef(preparation.n_terms)[0].any(axis=0) for fit in fits.folds], axis=0)
    recipe, positions = preparation.recipe(bench.splits.full, keep=kept > 0)
    order = np.argsort(-kept[positions], kind="stable")
    return {recipe.term_key(int(term), bench.inputs): float(kept[positions[term]]) for term in order}


def prior(case: Case) -> Prior:
    family, trials = case.choice.only, case.choice.entry.trials
    if isinstance(family, LinearFamily) and family.path is not None and family.path.strengths is not None:
        noise, weight = float(case.refitted.entry.trials.mean[0]), case.found.bench.total_weight
        if trials.fits is not None and (
            prior := prior_of(family.path, float(family.path.strengths[0]), noise, weight)
        ):
            return prior
    raise NotApplicable("The choice has no penalty that equals a Gaussian or Laplace prior.")
