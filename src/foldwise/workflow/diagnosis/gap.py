"""Each row's loss under the fit that saw it, against one that did not."""

from dataclasses import replace

import numpy as np

from foldwise.assess.gap import generalisation_gap, predicted_optimism
from foldwise.assess.results import Gap
from foldwise.workflow.diagnosis.case import Case


def gap(case: Case) -> tuple[Gap, float]:
    """The gap, and the sampling error of the training loss.

    The fits are the search's own, so the gap is that of the delivered model even where the rows are a sample.
    """
    held, pick = case.held.scored, case.held.pick
    own = held.response.with_offset(case.held.full.scores(case.rows.values.take(held.rows)))
    own_losses, held_losses = case.row_losses(replace(held, scores=own[:, None])), case.row_losses(held)
    optimism = None
    if np.isfinite(degrees := float(pick.entry.trials.complexity[pick.candidate])):
        e_in = float(np.average(own_losses, weights=held.weights))
        intercepts = max(len(case.target.classes) - 1, 1)
        optimism = predicted_optimism(
            e_in, degrees + intercepts, pick.entry.bench.data.n_rows, case.metric.for_classes
        )
    groups = case.sample.layout.take(held.rows).groups
    return generalisation_gap(case.loss, own_losses, held_losses, held.weights, groups, optimism, case.seed)
