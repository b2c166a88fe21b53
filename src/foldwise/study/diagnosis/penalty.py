"""What the penalty does: which terms it keeps, and the prior that it equals."""

from collections.abc import Mapping

import numpy as np

from foldwise.core.messages import Message
from foldwise.learners.linear.prior import Prior
from foldwise.learners.resampling import resampling
from foldwise.study.diagnosis.case import Case, NotApplicable
from foldwise.study.findings.fit import SURVIVAL_ROUNDS
from foldwise.study.search.bench import Bench

MOST_SURVIVAL_CLASSES = 12


def survival(case: Case) -> Mapping[str, float]:
    sparse = [each for each in case.found.entries if each.family.is_sparse]
    if not sparse:
        raise NotApplicable(Message("skip-no-sparse-model", "No model with an L1 penalty was tried."))
    if (classes := case.bench.loss.outputs) > MOST_SURVIVAL_CLASSES:
        raise NotApplicable(
            Message(
                "skip-too-many-classes",
                "The refits would take too long with {classes} classes.",
                classes=classes,
            )
        )
    pick = (
        case.choice
        if case.choice.family.is_sparse
        else case.found.pick(sparse, case.found.procedure.plan.rule)
    )
    layout = case.sample.layout
    bench = Bench(case.sample, resampling(layout.n_rows, layout.groups, case.seed, SURVIVAL_ROUNDS, "halves"))
    # The penalty for each row stays as it was, though each resample has fewer rows.
    family = pick.only.for_rows(layout.n_rows / 2 / case.found.bench.data.n_rows)
    return family.run(bench, case.scoring).survival()


def prior(case: Case) -> Prior:
    held = case.scored
    noise_variance = float(np.average(case.row_losses(held), weights=held.weights))
    if prior := case.choice.entry.prior(case.choice.candidate, noise_variance):
        return prior
    raise NotApplicable(
        Message("skip-no-prior", "The choice has no penalty that equals a Gaussian or Laplace prior.")
    )
