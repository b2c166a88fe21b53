"""Where to cut a two-class score, from the choice's out-of-fold scores."""

import numpy as np

from foldwise.core.messages import Message
from foldwise.learners.scores import Scored
from foldwise.metrics.decisions import best_f_cut, cost_cut, demanded_cut, share_cut
from foldwise.metrics.definitions import Metric, Sweep, ratio, sweep
from foldwise.objectives.links import probabilities
from foldwise.report.results import Threshold
from foldwise.study.plan import Plan

# JSON has no infinity, so the cut that flags every row is stored as this, and its negative flags none.
FLAG_EVERY_ROW = -1e300


def tuned_threshold(plan: Plan, metric: Metric, held: Scored, is_constant: bool) -> tuple[float, Threshold]:
    """The log-odds above which a row is flagged, and how that was set."""
    scores = held.scores[:, 0, 0]
    # A constant's scores differ only by fold, which is no ground to tell rows apart.
    if is_constant:
        scores = np.full(len(scores), np.average(scores, weights=held.weight))
    swept = sweep(held.y, scores, held.weight)
    cut, met, aim = _cut(swept, plan, metric)
    cut = float(np.clip(cut, FLAG_EVERY_ROW, -FLAG_EVERY_ROW))
    last = np.count_nonzero(swept.score > cut) - 1
    hits, flagged = (swept.hits[last], swept.flagged[last]) if last >= 0 else (0.0, 0.0)
    precision, recall = (float(ratio(hits, total)) for total in (flagged, swept.positives))
    return cut, Threshold(float(probabilities(np.array([[cut]]))[0, 1]), aim, met, precision, recall)


def _cut(swept: Sweep, plan: Plan, metric: Metric) -> tuple[float, bool, Message]:
    """The cut, whether it meets the aim, and the aim."""
    if plan.min_precision or plan.min_recall:
        return *demanded_cut(swept, plan.min_precision, plan.min_recall), _demands(plan)
    if plan.cost_ratio:
        aim = Message(
            "aim-cost", "the least cost, where a miss costs {ratio:g} false alarms", ratio=plan.cost_ratio
        )
        return cost_cut(plan.cost_ratio), True, aim
    if plan.flag_share:
        aim = Message("aim-share", "flagging the top {percent:g}% of the rows", percent=100 * plan.flag_share)
        return share_cut(swept, plan.flag_share), True, aim
    assert metric.beta is not None
    aim = Message("aim-best-f", "the best {metric} on out-of-fold predictions", metric=metric.label)
    return best_f_cut(swept, metric.beta), True, aim


def _demands(plan: Plan) -> Message:
    precision, recall = plan.min_precision, plan.min_recall
    if precision and recall:
        return Message(
            "aim-precision-and-recall",
            "precision of at least {precision:g} and recall of at least {recall:g}",
            precision=precision,
            recall=recall,
        )
    if precision:
        return Message("aim-precision", "precision of at least {precision:g}", precision=precision)
    return Message("aim-recall", "recall of at least {recall:g}", recall=recall)
