"""A scorecard in everyday words: how far the predictions are from the truth, in counts and in units."""

from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics.curves import Risks
from foldwise.metrics.definitions import metric_label
from foldwise.metrics.scorecard import Scorecard
from foldwise.report.words import (
    Tone,
    brief,
    number,
    of_hundred,
    sentences,
    series,
    shorten,
    shorten_all,
    with_range,
)

# On many rows even a row counter can rank beyond chance. Below this AUC, a ranking is of little use.
WEAK_AUC = 0.6


def how_far_off(card: Scorecard) -> str:
    if card.risks:
        return _order_and_risk(card.metrics["concordance"], card.risks)
    if card.classes and not card.confusion:
        return _ranking(card)
    if len(card.classes) == 2:
        return _flagged_counts(card)
    if card.classes:
        accuracy = Message(
            "everyday-accuracy",
            "Of 100 rows, {right} get the right class. Always naming the commonest class "
            "gets {constant} right.",
            right=_of_hundred(card.metrics["accuracy"]),
            constant=of_hundred(card.baseline["accuracy"].value),
        )
        return sentences(accuracy, never_found(card) or _least_found(card))
    error, constant = card.metrics["mae"], card.baseline["mae"]
    average = Message(
        "everyday-error",
        "On average a prediction is wrong by {error}, and without a model by {constant}.",
        error=with_range(error),
        constant=number(constant.value),
    )
    # Of a skewed target, a low guess is near to most rows, though it misses the total.
    judged, on_average = (card.lead(name).value or 0.0 for name in (card.metric, "mae"))
    if judged < 0 < on_average:
        return sentences(
            average, Message("everyday-worse-large-errors", "But its large errors outweigh that gain.")
        )
    if on_average <= 0 and card.beats_baseline(card.metric):
        return sentences(
            average, Message("everyday-large-errors", "The model's gain lies in making fewer large errors.")
        )
    return average


def _order_and_risk(concordance: Estimate, risks: Risks) -> str:
    order = Message(
        "everyday-concordance",
        "Of 100 pairs of rows, it tells whose event comes first in {n}.",
        n=_of_hundred(concordance),
    )
    risk = Message(
        "everyday-risk",
        "By {horizon} it expects the event in {predicted} of 100 rows, and {observed} had it.",
        horizon=brief(risks.horizon, 7),
        predicted=of_hundred(risks.overall.predicted),
        observed=_of_hundred(risks.overall.observed),
    )
    has_risk = risks.overall.predicted is not None and risks.overall.observed.value is not None
    return sentences(None if concordance.value is None else order, risk if has_risk else None)


def never_found(card: Scorecard) -> Message | None:
    if not card.never_found:
        return None
    labels = series(map(repr, shorten_all(card.never_found, 24)))
    if any(card.per_class[label]["precision"].value is not None for label in card.never_found):
        return Message("everyday-never-right", "It never predicts {labels} correctly.", labels=labels)
    return Message("everyday-never-predicted", "It never predicts {labels}.", labels=labels)


def _least_found(card: Scorecard) -> Message | None:
    """The class that is found least, if that is clearly less often than by a blind guess."""
    label = min(card.per_class, key=lambda each: card.per_class[each]["recall"].high or 1.0)
    recall = card.per_class[label]["recall"]
    if (recall.high or 1.0) >= 1 / len(card.classes):
        return None
    return Message(
        "everyday-least-found",
        "Of 100 rows that are {label!r}, only {n} get that class.",
        label=shorten(label, 24),
        n=_of_hundred(recall),
    )


def subgroups(card: Scorecard) -> str:
    """What was found of each column that the scores were split by."""
    worse = [
        f"{shorten(column, 24)} = {shorten(level, 24)!r}"
        for column, faults in card.faults.items()
        for level in dict.fromkeys(fault.level for fault in faults)
    ]
    sound = shorten_all((column for column, faults in card.faults.items() if not faults), 24)
    unjudged = shorten_all((column for column in card.by if column not in card.faults), 24)
    said = (
        (worse, Message("everyday-served-worse", "Served worse: {levels}.", levels=series(worse))),
        (
            sound,
            Message(
                "everyday-sound",
                "Found sound, with no level shown to be served worse: {columns}.",
                columns=series(sound, 8),
            ),
        ),
        (
            unjudged,
            Message("everyday-unjudged", "Too few rows to judge: {columns}.", columns=series(unjudged)),
        ),
    )
    return sentences(*(sentence for names, sentence in said if names))


def only_ranks(card: Scorecard) -> Message | None:
    """For predictions that are not shown to beat a constant, yet clearly put the rows in order."""
    if card.is_clearly_ahead("concordance"):
        return Message(
            "everyday-ranks-events",
            "The risks rank the rows better than guessing: concordance is {score}, and guessing gives 0.5.",
            score=with_range(card.metrics["concordance"]),
        )
    if not card.is_clearly_ahead("auc"):
        return None
    auc = card.metrics["auc"]
    if (auc.value or 0.0) < WEAK_AUC:
        return Message(
            "everyday-ranks-barely",
            "The scores rank the rows barely better than guessing: AUC is {auc}, and guessing gives 0.5.",
            auc=with_range(auc),
        )
    return Message(
        "everyday-ranks",
        "The scores rank the rows clearly better than guessing: AUC is {auc}.",
        auc=with_range(auc),
    )


def _flagged_counts(card: Scorecard) -> str:
    """Precision and recall, without their names."""
    precision, recall, label = card.metrics["precision"], card.metrics["recall"], shorten(card.classes[1], 24)
    if precision.value is None:
        return Message("everyday-none-flagged", "No row was flagged as {label!r}.", label=label)
    right = Message(
        "everyday-precision", "Of 100 rows flagged, {n} are {label!r}.", n=_of_hundred(precision), label=label
    )
    found = Message(
        "everyday-recall",
        "Of 100 rows that are {label!r}, {n} are flagged.",
        n=_of_hundred(recall),
        label=label,
    )
    return sentences(right, None if recall.value is None else found)


def share_flagged(card: Scorecard) -> Message | None:
    if card.share_flagged is None:
        return None
    return Message(
        "everyday-share-flagged",
        "Of 100 rows in all, {flagged} are flagged and {positive} are {label!r}.",
        flagged=of_hundred(card.share_flagged.value),
        positive=of_hundred(card.baseline["precision"].value),
        label=shorten(card.classes[1], 24),
    )


def cost(card: Scorecard) -> Message | None:
    if card.costs is None:
        return None
    return Message(
        "everyday-cost",
        "If a false alarm costs 1 and a miss {ratio}, a row costs {model} on average. Flagging all costs "
        "{all}, and flagging none {none}.",
        ratio=brief(card.costs.ratio),
        model=number(card.costs.model.value),
        all=number(card.costs.flag_all.value),
        none=number(card.costs.flag_none.value),
    )


def standing(card: Scorecard) -> tuple[str, Tone]:
    """The headline of a scorecard that comes without a study."""
    if backwards := _reversed_ranking(card):
        return backwards, "bad"
    scores = {
        "metric": metric_label(card.metric),
        "score": with_range(card.metrics[card.metric]),
        "constant": number(card.baseline[card.metric].value),
    }
    ranks = only_ranks(card)
    if ranks and (card.metrics["concordance" if card.risks else "auc"].value or 0.0) < WEAK_AUC:
        return ranks, "caution"
    if card.beats_baseline(card.metric):
        better = Message(
            "standing-better",
            "The predictions are clearly better than a constant: {metric} is {score}, against {constant}.",
            **scores,
        )
        return better, "caution" if card.never_found else "good"
    if ranks:
        return sentences(ranks, wrong_size(card)), "caution"
    not_shown = Message(
        "standing-not-shown",
        "The predictions are not shown to beat a constant: {metric} is {score}, against {constant}.",
        **scores,
    )
    return not_shown, "caution" if (card.lead(card.metric).value or 0.0) > 0 else "bad"


def wrong_size(card: Scorecard) -> Message | None:
    line = card.calibration_line
    if line is None or not line.miscalibrated:
        return None
    if card.classes and line.slope.high is not None and line.slope.high < 1:
        return Message("caution-too-sure", "The probabilities are too sure.")
    return Message("caution-miscalibrated", "The size of its predictions is not reliable.")


def _reversed_ranking(card: Scorecard) -> Message | None:
    auc = card.metrics.get("auc")
    if auc is None or auc.value is None or auc.value >= 0.5:
        return None
    return Message(
        "everyday-reversed",
        "These scores rank the rows worse than guessing: AUC is {auc}, and guessing gives 0.5. "
        "Check that each score is for the class that you meant.",
        auc=with_range(auc),
    )


def _ranking(card: Scorecard) -> Message:
    """For scores that rank the rows and name no class."""
    return Message(
        "everyday-ranking",
        "Of 100 pairs of rows from different classes, {n} are ranked in the right order. "
        "Guessing gets 50 right.",
        n=_of_hundred(card.metrics["auc"]),
    )


def _of_hundred(share: Estimate) -> str:
    return of_hundred(share.value) if share.low is None else with_range(share, of_hundred)
