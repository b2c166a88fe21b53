"""What the penalty does: which terms it keeps, and the prior that it equals."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from foldwise.core.errors import NotApplicable
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.dataset import Dataset
from foldwise.learners.linear.learner import LinearLearner, LinearPath
from foldwise.learners.linear.prior import Prior
from foldwise.learners.resampling import resampling
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.findings.fit import SURVIVAL_ROUNDS
from foldwise.study.search.procedure import Search

MOST_SURVIVAL_CLASSES = 12


def begin_survival(found: Search, sample: Dataset) -> Callable[[], Mapping[str, float]]:
    """Term -> the share of refits to half the rows that keep it, highest first."""
    sparse = [each for each in found.trials if isinstance(each.path, LinearPath) and each.path.is_sparse]
    if not sparse:
        raise NotApplicable(Message("skip-no-sparse-model", "No model with an L1 penalty was tried."))
    if (classes := found.data.outcome.loss.outputs) > MOST_SURVIVAL_CLASSES:
        raise NotApplicable(
            Message(
                "skip-too-many-classes",
                "The refits would take too long with {classes} classes.",
                classes=classes,
            )
        )
    trial = found.choice if found.choice in sparse else found.simplest(sparse, found.plan.rule)
    assert isinstance(trial.path, LinearPath)
    layout = sample.layout
    splits = resampling(layout.n_rows, layout.groups, found.plan.seed, SURVIVAL_ROUNDS, "halves")
    # The penalty for each row stays as it was, though each resample has fewer rows.
    learner = trial.path.learner(np.array([trial.at])).for_rows(layout.n_rows / 2 / found.data.n_rows)
    runner = sample.runner
    shares = runner.begin(partial(_shares_kept, learner, sample.detached()), [splits], runner.jobs)
    return lambda: shares()[0]


def _shares_kept(learner: LinearLearner, sample: Dataset, splits: Splits) -> Mapping[str, float]:
    (path,) = learner.fit(sample, splits)
    kept = np.mean([path.coef(split)[0].any(axis=0) for split in range(len(splits))], axis=0)
    recipe, positions = path.preparation.recipe(splits.full, keep=kept > 0)
    shares = zip(recipe.keys(path.data.inputs), kept[positions].tolist(), strict=True)
    return dict(sorted(shares, key=lambda pair: -pair[1]))


def prior(found: Search, held: OutOfFold) -> Prior:
    path = found.choice.path
    noise_variance = float(np.average(held.fit_losses(held.scored), weights=held.scored.weights))
    if isinstance(path, LinearPath) and (prior := path.prior(found.choice.at, noise_variance)):
        return prior
    raise NotApplicable(
        Message("skip-no-prior", "The choice has no penalty that equals a Gaussian or Laplace prior.")
    )
