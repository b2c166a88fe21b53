"""A scorecard as tables of text, for the page and the terminal alike."""

import math
from collections.abc import Callable, Iterator

from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label
from foldwise.metrics.scorecard import Scorecard
from foldwise.metrics.subgroups import Subgroup
from foldwise.report import thresholds
from foldwise.report.layout import Grid
from foldwise.report.naming import meaning, naive_names
from foldwise.report.words import (
    brief,
    capital,
    count,
    number,
    part_of,
    percent,
    percent_with_range,
    sentences,
    shorten,
    shorten_all,
    value_and_range,
    with_range,
)

MOST_CLASSES_LISTED = 100


def subject(card: Scorecard) -> Message:
    if len(card.classes) == 2:
        label = shorten(card.classes[1])
        return Message(
            "scored-binary", "{rows:row|rows}; the positive class is {label}.", rows=card.n_rows, label=label
        )
    if card.classes:
        return Message(
            "scored-classes", "{rows:row|rows} in {n:,} classes.", rows=card.n_rows, n=len(card.classes)
        )
    return Message("scored-numbers", "{rows:row|rows}.", rows=card.n_rows)


def metric_grid(card: Scorecard, leading: str | None = None) -> Grid:
    constants: dict[str, str] = {name: number(score.value) for name, score in card.baseline.items()}
    notes = [
        Message(
            "grid-constant-note",
            "The last column scores a prediction without a model: the mean, the classes' shares or the "
            "commonest class. It comes from the training rows where they are known, and else from these.",
        )
    ]
    if card.risks:
        notes = [
            Message(
                "grid-constant-curve-note",
                "The last column scores one curve for every row. It comes from the training rows where they "
                "are known, and else from these. The Brier score is of the risk by {horizon}.",
                horizon=brief(card.risks.horizon, 7),
            )
        ]
    if naive := naive_names().get(card.naive or ""):
        notes = [
            Message(
                "grid-naive-note", "The last column scores the best naive forecast: {naive}.", naive=naive
            )
        ]
    if len(card.classes) > 2:
        constants["precision"] = Message("value-not-comparable", "not comparable")
        notes.append(
            Message(
                "grid-macro-note",
                "Rates other than accuracy are means over the classes. A constant names only one class, "
                "so it has no mean precision.",
            )
        )
    notes += [
        Message("grid-metric-remark", "{metric}: {remark}.", metric=_heading(name), remark=score.reason)
        for name, score in card.metrics.items()
        if score.reason and score.low is not None
    ]
    rows = [
        (
            _heading(name),
            meaning(name, bool(card.risks)),
            *value_and_range(card.metrics[name]),
            constants[name],
        )
        for name in sorted(card.metrics, key=lambda name: name != leading)
    ]
    header = (
        Message("header-metric", "Metric"),
        _meaning_heading(),
        Message("header-score", "Score"),
        Message("header-interval", "95% interval"),
        Message("header-naive", "Naive") if naive else Message("header-constant", "Constant"),
    )
    title = Message("grid-metrics", "Every metric")
    marked = 0 if leading in card.metrics else None
    return Grid(title, header, rows, sentences(*notes), n_text=2, marked=marked)


def class_grid(card: Scorecard) -> Grid:
    """Empty unless there are more than two classes."""
    labels = card.classes[:MOST_CLASSES_LISTED] if len(card.per_class) > 2 else ()
    skipped = ("specificity", "average-precision")
    names = [name for name in card.per_class[labels[0]] if name not in skipped] if labels else []
    rows = [
        (label, count(sum(actual)), *(with_range(card.per_class[label][name]) for name in names))
        for label, actual in zip(labels, card.confusion, strict=False)
    ]
    title = part_of(Message("grid-classes", "Each class against the rest"), len(labels), len(card.classes))
    return Grid(title, (Message("header-class", "Class"), _rows_heading(), *map(_heading, names)), rows)


def confusion_grid(card: Scorecard) -> Grid:
    names = shorten_all(card.classes, 16)
    rows = [(name, *map(count, row)) for name, row in zip(names, card.confusion, strict=False)]
    corner = Message("header-actual-predicted", "Actual \\ predicted")
    return Grid(Message("chart-confusion", "Confusion matrix"), (corner, *names), rows)


def calibration_grid(card: Scorecard) -> Grid:
    rows: list[tuple[str, str, str]] = []
    if line := card.calibration_line:
        rows += [
            (
                Message("check-total", "Observed over expected"),
                Message("means-total", "the true total divided by the predicted total; 1 is right"),
                with_range(line.observed_over_expected),
            ),
            (
                Message("check-slope", "Calibration slope"),
                Message("means-slope", "1 is right; below 1, the predictions are too extreme"),
                with_range(line.slope),
            ),
        ]
    if line and card.dispersion:
        rows.append(
            (
                Message("check-dispersion", "Dispersion"),
                Message("means-dispersion", "the variance of the errors, over what the loss expects"),
                with_range(card.dispersion),
            )
        )
    header = (Message("header-check", "Check"), _meaning_heading(), Message("header-value", "Value"))
    return Grid(Message("grid-calibration", "Are the predictions the right size?"), header, rows, n_text=2)


def gains_grid(card: Scorecard) -> Grid:
    rows = [
        (
            Message("gains-top", "top {share}", share=percent(gain.share)),
            _threshold_for(card, gain.share),
            percent_with_range(gain.precision),
            percent_with_range(gain.recall),
            with_range(gain.lift),
        )
        for gain in card.gains
    ]
    header = (
        Message("header-flag", "Flag the"),
        Message("header-threshold", "Threshold"),
        _heading("precision"),
        _heading("recall"),
        Message("header-lift", "Lift"),
    )
    note = Message(
        "grid-gains-note",
        "Rows are ranked by their score. Lift is how many times more of the class they hold than "
        "rows picked at random. Each threshold comes as near to its share as these rows allow.",
    )
    return Grid(Message("grid-gains", "If you can act on only some rows"), header, rows, note)


def _threshold_for(card: Scorecard, share: float) -> str:
    if (curves := card.thresholds) is None:
        return ""
    stops = thresholds.stops(curves)
    at = min(stops, key=lambda at: abs(curves.share_flagged[at] - share))
    text = Message("gains-no-threshold", "none") if stops[at] == -math.inf else thresholds.in_full(stops[at])
    if math.isclose(flagged := curves.share_flagged[at], share, rel_tol=0.05):
        return text
    return Message(
        "gains-threshold-flags", "{threshold} (flags {share})", threshold=text, share=percent(flagged)
    )


def cost_grid(card: Scorecard) -> Grid:
    title, costs = Message("grid-costs", "What the mistakes cost"), card.costs
    if costs is None:
        return Grid(title, (), ())
    rows = [
        (Message("cost-model", "Flag by the model"), with_range(costs.model)),
        (Message("cost-all", "Flag every row"), number(costs.flag_all.value)),
        (Message("cost-none", "Flag no row"), number(costs.flag_none.value)),
    ]
    header = (Message("header-rule", "Rule"), Message("header-cost", "Cost for each row"))
    note = Message(
        "grid-costs-note", "A false alarm costs 1, and a miss costs {ratio}.", ratio=brief(costs.ratio)
    )
    return Grid(title, header, rows, note, marked=0)


def subgroup_grids(card: Scorecard) -> Iterator[Grid]:
    note = Message(
        "grid-subgroups-note",
        "Gain is the share of the error of the level's own constant that the predictions remove.",
    )
    for column, levels in card.by.items():
        cells = {level: _subgroup_cells(card, group) for level, group in levels.items()}
        headings = next(iter(cells.values()))
        rows = [(level, count(levels[level].rows), *each.values()) for level, each in cells.items()]
        faults = card.faults.get(column)
        marked = list(levels).index(faults[0].level) if faults else None
        title = Message("grid-subgroups", "Scores by {column}", column=shorten(column))
        yield Grid(
            title,
            (shorten(column), _rows_heading(), *headings),
            rows,
            "" if card.risks else note,
            marked=marked,
        )


def _subgroup_cells(card: Scorecard, group: Subgroup) -> dict[str, str]:
    """Heading -> text. Every level of a scorecard has the same headings."""
    cells: dict[str, str] = {}
    if group.rate:
        cells[Message("header-rate", "Rate")] = percent(group.rate.value)
    if group.share_flagged:
        false_alarms = group.metrics["specificity"].map(lambda end: 1 - end)
        cells[Message("header-flagged", "Flagged")] = percent(group.share_flagged.value)
        cells[_heading("recall")] = _cell(group.metrics["recall"], percent)
        cells[Message("header-false-alarms", "False alarms")] = percent(false_alarms.value)
    usual = ("auc",) if group.rate else (card.metric, "accuracy", "mae", "concordance")
    for name in usual:
        if name in card.metrics and card.metrics[name].value is not None:
            # Beside the rates, a terminal has no room for a second interval.
            score = group.metrics[name]
            cells[_heading(name)] = number(score.value) if group.share_flagged else _cell(score)
    if card.risks and group.calibration:
        cells[Message("check-total", "Observed over expected")] = _cell(
            group.calibration.observed_over_expected
        )
    elif card.confusion or not (card.classes or card.risks):
        cells[Message("header-own-gain", "Gain")] = percent(group.gain.value)
    return cells


def _cell(estimate: Estimate, form: Callable[[float | None], str] | None = None) -> str:
    """A narrow column has no room for the reason why there is no interval."""
    return (form or number)(estimate.value) if estimate.low is None else with_range(estimate, form)


def _heading(metric: str) -> str:
    return capital(metric_label(metric))


def _meaning_heading() -> Message:
    return Message("header-meaning", "What it is")


def _rows_heading() -> Message:
    return Message("header-rows", "Rows")
