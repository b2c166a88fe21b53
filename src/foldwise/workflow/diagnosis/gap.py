"""Each row's loss under the fit that saw it, against one that did not."""

import numpy as np

from foldwise.assess.gap import generalisation_gap, predicted_optimism
from foldwise.assess.results import Gap
from foldwise.engines.held_out import Scored
from foldwise.workflow.diagnosis.case import Case
from foldwise.workflow.search.predictors import Tuning, member_of


def gap(case: Case, tuning: Tuning) -> tuple[Gap, float]:
    """The gap, and how far the training loss could be off by the luck of the rows."""
    pick, rows, layout = case.refitted, case.sample.whole, case.sample.layout
    assert rows is not None
    held = Scored.joined(pick.entry.held_out(np.zeros(1, int)))
    own = member_of(pick, case.bench.splits.full, tuning).scores(rows.values)[held.rows]
    own_losses, held_losses = (case.scoring.row_losses(held.y, scores) for scores in (own, held.scores[:, 0]))
    optimism = None
    if pick.entry.trials.fits is not None:
        degrees = float(pick.entry.trials.complexity[0]) + max(case.bench.n_classes - 1, 1)
        e_in = float(np.average(own_losses, weights=held.weights))
        optimism = predicted_optimism(e_in, degrees, layout.n_rows, case.metric.for_classes)
    groups = None if layout.groups is None else layout.groups[held.rows]
    return generalisation_gap(case.loss, own_losses, held_losses, held.weights, groups, optimism, case.seed)
