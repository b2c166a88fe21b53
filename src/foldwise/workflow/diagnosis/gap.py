"""Each row's loss under the fit that saw it, against one that did not."""

from dataclasses import replace

import numpy as np

from foldwise.assess.gap import generalisation_gap, predicted_optimism
from foldwise.assess.results import Gap
from foldwise.engines.held_out import Scored
from foldwise.workflow.diagnosis.case import Case


def gap(case: Case) -> tuple[Gap, float]:
    """The gap, and the sampling error of the training loss.

    The fits are the search's own, so the gap is that of the delivered model even where the rows are a sample.
    """
    entry, candidate = case.choice.entry, case.choice.candidate
    if entry.has_members or case.sample.n_rows >= entry.bench.data.n_rows:
        data, held, model = case.sample, case.held.scored, case.held.full.scores
    else:
        data, held, model = entry.bench.data, _searched_rows(case), case.member.scores
    assert data.whole is not None
    own = held.response.with_offset(model(data.whole.values.take(held.rows)))
    own_losses, held_losses = case.row_losses(replace(held, scores=own[:, None])), case.row_losses(held)
    optimism = None
    if np.isfinite(degrees := float(entry.trials.complexity[candidate])):
        e_in = float(np.average(own_losses, weights=held.weights))
        intercepts = max(len(case.target.classes) - 1, 1)
        optimism = predicted_optimism(
            e_in, degrees + intercepts, entry.bench.data.n_rows, case.metric.for_classes
        )
    groups = data.layout.take(held.rows).groups
    return generalisation_gap(case.loss, own_losses, held_losses, held.weights, groups, optimism, case.seed)


def _searched_rows(case: Case) -> Scored:
    """Another estimator's fold models are not kept, but their scores are. Its rows are always in memory."""
    held = Scored.joined(case.choice.entry.held_out(np.array([case.choice.candidate])))
    return held.take(np.random.default_rng(case.seed).permutation(len(held.y))[: case.sample.n_rows])
