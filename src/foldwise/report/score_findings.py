"""heavy-tails, autocorrelation, subgroup, miscalibrated and overdispersion: checks on a scorecard.

They need no model, so they serve `score` as well as `fit`.
"""

from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label
from foldwise.metrics.scorecard import Scorecard
from foldwise.metrics.subgroups import Fault
from foldwise.report.results import Finding
from foldwise.report.words import number, of_hundred, sentences, shorten, with_range


def findings(card: Scorecard) -> list[Finding]:
    """The gravest first."""
    found = (
        heavy_tails(card),
        autocorrelation(card),
        subgroup(card),
        miscalibrated(card),
        overdispersion(card),
    )
    return [finding for finding in found if finding]


def heavy_tails(card: Scorecard) -> Finding | None:
    tails = card.heavy_tails
    if tails is None or card.metric not in tails.metrics:
        return None
    evidence = Message(
        "finding-heavy-tails",
        "A few very large errors weigh on the score: the worst 1% of the rows hold {share:.0%} of the error. "
        "So the interval of {metric} is unreliable, and new rows may score worse.",
        share=tails.top_share,
        metric=metric_label(card.metric),
    )
    next_step = Message(
        "step-heavy-tails-rows", "Check the largest errors for mistakes, and test on more rows."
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
    """It tells the first level at fault in full. `everyday.subgroups` names them all."""
    columns = tuple(column for column, faults in card.faults.items() if faults)
    if not columns:
        return None
    faults = card.faults[columns[0]]
    where = Message(
        "finding-subgroup-where",
        "Where {column!r} is {level!r}",
        column=shorten(columns[0]),
        level=shorten(faults[0].level),
    )
    there = Message("finding-subgroup-there", "There too")
    own = [fault for fault in faults if fault.level == faults[0].level]
    evidence = sentences(*map(_fault, own, (where, there)))
    if faults[0].kind == "never-caught":
        next_step = Message(
            "step-subgroup-flags",
            "Do not rely on the flags in that subgroup. Give it a lower threshold of its own.",
        )
    else:
        next_step = Message(
            "step-subgroup",
            "For that subgroup, rely on its own score. More rows or columns about it may help.",
        )
    return Finding("subgroup", evidence, next_step, columns)


def _fault(fault: Fault, where: Message) -> Message:
    about = {"where": where, "own": with_range(fault.own), "others": number(fault.others.value)}
    rates = {
        "where": where,
        "own": with_range(fault.own, of_hundred),
        "others": of_hundred(fault.others.value),
        "label": shorten(fault.label or "", 24),
    }
    match fault.kind:
        case "never-caught" | "misses":
            return Message(
                "finding-subgroup-recall",
                "{where}, recall is low: of 100 rows that are {label!r}, {own} are found, "
                "against {others} elsewhere.",
                **rates,
            )
        case "false-alarms":
            return Message(
                "finding-subgroup-false-alarms",
                "{where}, false alarms are common: of 100 rows that are not {label!r}, {own} are flagged, "
                "against {others} elsewhere.",
                **rates,
            )
        case "total":
            return Message(
                "finding-subgroup-total",
                "{where}, the true total is {own} times the predicted total, against {others} elsewhere.",
                **about,
            )
        case "bias":
            return Message(
                "finding-subgroup-bias",
                "{where}, the truth less the prediction is {own} on average, against {others} elsewhere.",
                **about,
            )
        case "slope":
            return Message(
                "finding-subgroup-slope",
                "{where}, the calibration slope is {own} and should be 1. It is {others} elsewhere.",
                **about,
            )
        case "ranking":
            return Message(
                "finding-subgroup-auc", "{where}, AUC is {own}, against {others} elsewhere.", **about
            )
        case "errors":
            return Message(
                "finding-subgroup-errors",
                "{where}, {metric} is {own}, against {others} elsewhere. "
                "Its own spread does not account for that.",
                metric=metric_label(fault.label or ""),
                **about,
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
                "finding-total-off",
                "The true total is {ratio} times the predicted total.",
                ratio=with_range(ratio),
            )
        )
    if slope.high is not None and slope.high < 1:
        said.append(
            Message(
                "finding-too-extreme",
                "The predictions are too extreme: the calibration slope is {slope}, and should be 1.",
                slope=with_range(slope),
            )
        )
    elif slope.low is not None and slope.low > 1:
        said.append(
            Message(
                "finding-too-timid",
                "The predictions are too near their average: the calibration slope is "
                "{slope}, and should be 1.",
                slope=with_range(slope),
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
            times=number(card.dispersion.value),
        ),
        Message(
            "step-overdispersion",
            "The predicted means and the intervals here allow for that. Do not work out the chance of a "
            "count from its mean alone.",
        ),
    )
