"""heavy-tails, autocorrelation, subgroup, miscalibrated and overdispersion: checks on a scorecard.

They need no model, so they serve `score` as well as `fit`.
"""

from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label
from foldwise.metrics.scorecard import Scorecard
from foldwise.report.finding_words import figure, span
from foldwise.report.results import Finding


def findings(card: Scorecard, metric: str | None = None) -> list[Finding]:
    """The gravest first. metric: the one that is relied on, where there is one."""
    found = (
        heavy_tails(card, metric),
        autocorrelation(card),
        subgroup(card),
        miscalibrated(card),
        overdispersion(card),
    )
    return [finding for finding in found if finding]


def heavy_tails(card: Scorecard, metric: str | None) -> Finding | None:
    tails = card.heavy_tails
    if tails is None or (metric is not None and metric not in tails.metrics):
        return None
    evidence = Message(
        "finding-heavy-tails",
        "A few very large errors decide the score: the worst 1% of the rows hold {share:.0%} of the error. "
        "So the interval of {metric} is unreliable, and new rows may score worse.",
        share=tails.top_share,
        metric=metric_label(metric or tails.metrics[0]),
    )
    if tails.steadier is None or tails.steadier == metric:
        next_step = Message(
            "step-heavy-tails-rows", "Check the largest errors for mistakes, and test on more rows."
        )
    else:
        next_step = Message(
            "step-heavy-tails-metric",
            "Judge the predictions by {metric} too, which depends less on a few rows.",
            metric=metric_label(tails.steadier),
        )
    return Finding("heavy-tails", evidence, next_step)


def autocorrelation(card: Scorecard) -> Finding | None:
    found = card.autocorrelation
    if found is None or not found.is_clear:
        return None
    return Finding(
        "autocorrelation",
        Message(
            "finding-autocorrelation",
            "Errors that are close in time are alike, so the {rows:,} rows tell only as much as about "
            "{effective:,.0f} independent rows.",
            rows=card.n_rows,
            effective=found.effective_rows,
        ),
        Message(
            "step-autocorrelation", "Test on a longer period, or add the target's earlier values as columns."
        ),
    )


def subgroup(card: Scorecard) -> Finding | None:
    worse = card.worse_subgroup
    if worse is None:
        return None
    return Finding(
        "subgroup",
        Message(
            "finding-subgroup",
            "Where {column!r} is {level!r}, {metric} is {own}, against {others} on the other rows. "
            "That is worse beyond chance, allowing for the {compared:subgroup|subgroups} compared.",
            column=worse.column,
            level=worse.level,
            metric=metric_label(worse.metric),
            own=span(worse.own),
            others=span(worse.others),
            compared=worse.compared,
        ),
        Message(
            "step-subgroup",
            "For that subgroup, rely on its own score. More rows or columns about it may help.",
        ),
        (worse.column,),
    )


def miscalibrated(card: Scorecard) -> Finding | None:
    line = card.calibration_line
    if line is None or not line.miscalibrated:
        return None
    slope, ratio = line.slope, line.observed_over_expected
    said = []
    if ratio.low is not None and ratio.high is not None and not ratio.low <= 1 <= ratio.high:
        said.append(
            Message(
                "finding-total-off", "The true total is {ratio} times the predicted total.", ratio=span(ratio)
            )
        )
    if slope.high is not None and slope.high < 1:
        said.append(
            Message(
                "finding-too-extreme",
                "The predictions are too extreme: the calibration slope is {slope}, and should be 1.",
                slope=span(slope),
            )
        )
    elif slope.low is not None and slope.low > 1:
        said.append(
            Message(
                "finding-too-timid",
                "The predictions are too near their average: the calibration slope is "
                "{slope}, and should be 1.",
                slope=span(slope),
            )
        )
    next_step = Message(
        "step-miscalibrated",
        "Use the predictions to rank rows. Before you rely on their size, fit again on rows like these.",
    )
    return Finding("miscalibrated", " ".join(said), next_step)


def overdispersion(card: Scorecard) -> Finding | None:
    if not card.overdispersed or card.dispersion is None:
        return None
    return Finding(
        "overdispersion",
        Message(
            "finding-overdispersion",
            "The counts vary more than the {loss} loss expects: their variance is {times} times their mean.",
            loss=card.loss,
            times=figure(card.dispersion.value),
        ),
        Message(
            "step-overdispersion",
            "The predicted means and the intervals here allow for that. Do not work out the chance of a "
            "count from its mean alone.",
        ),
    )
