"""Would a richer model help? The trees against the choice or, where they are the choice, against the rest."""

from collections.abc import Callable

import numpy as np

from foldwise.core.errors import NotApplicable
from foldwise.core.messages import Message
from foldwise.learners.cross_validation import Trial, cross_validate
from foldwise.learners.learner import Learner, ModelPath
from foldwise.metrics.definitions import Metric
from foldwise.metrics.intervals import paired_interval
from foldwise.report.results import Yardstick
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.search.procedure import Search, refitted


def against_trees(found: Search, held: OutOfFold, trees: Callable[[], Learner]) -> Yardstick:
    """trees: makes their learner, for a search that did not try them."""
    metric = found.data.outcome.loss_metric
    other, boosted = found.choice, [trial for trial in found.trials if not trial.path.is_readable]
    if other in boosted:
        readable = [each for each in found.trials if each.path.is_readable and np.isfinite(each.mean)]
        other, boosted = found.simplest(readable, "min"), [other]
    if not boosted:
        # They get the sample, and the folds that stand in for leave-one-out. So does the choice.
        if found.splits.leave_one_out or held.sample.n_rows < found.data.n_rows or found.data.whole is None:
            sample = held.sample.with_outcome(found.data.outcome)
            (other,) = cross_validate([refitted(other, sample, held.splits).path], found.metric)
        data, splits = other.path.data, other.path.splits
        learner = trees().after(found.trials if data is found.data and not found.plan.degree else ())
        boosted = cross_validate(learner.fit(data, splits), found.metric)
    best = _on(metric, found.simplest(boosted, "min"), found.metric)
    other = _on(metric, other, found.metric)
    if not other.mean > 0:
        raise NotApplicable(Message("skip-no-error", "No error is left."))
    # The delta method for a ratio of means.
    left = best.mean / other.mean
    errors = paired_interval((left * other.losses - best.losses) / other.mean, other.weights)
    gain = errors.map(lambda error: min(1 - left + error, 1.0))
    method = Message(
        "yardstick-method",
        "Both were scored on the same {k} folds of {rows:,} rows.",
        k=len(other.path.splits),
        rows=other.path.data.n_rows,
    )
    return Yardstick(metric.label, other.mean, best.mean, gain, method)


def _on(metric: Metric, trial: Trial[ModelPath], searched: Metric) -> Trial[ModelPath]:
    """The trial, scored on that metric."""
    if metric.row_losses == searched.row_losses:
        return trial
    return cross_validate([trial.path], metric)[trial.at]
