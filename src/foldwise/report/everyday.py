"""A scorecard in everyday words: how far the predictions are from the truth, in counts and in units."""

from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics.scorecard import Scorecard
from foldwise.report.words import brief, number, of_hundred, sentences, shorten, with_range


def how_far_off(card: Scorecard) -> str:
    if card.classes and not card.confusion:
        return _ranking(card)
    if len(card.classes) == 2:
        return _flagged_counts(card)
    if card.classes:
        return Message(
            "everyday-accuracy",
            "Of 100 rows, {right} get the right class. Always naming the commonest class "
            "gets {constant} right.",
            right=_of_hundred(card.metrics["accuracy"]),
            constant=of_hundred(card.baseline["accuracy"].value),
        )
    error, constant = card.metrics["mae"], card.baseline["mae"]
    average = Message(
        "everyday-error",
        "On average a prediction is wrong by {error}, and without a model by {constant}.",
        error=with_range(error),
        constant=number(constant.value),
    )
    # Of a skewed target, the median alone can be nearer to most rows than a good model of the mean.
    explained = card.metrics.get("d2", card.metrics["r2"]).low or 0.0
    if explained > 0 and (error.value or 0.0) >= (constant.value or 0.0):
        return sentences(
            average, Message("everyday-large-errors", "The model's gain lies in making fewer large errors.")
        )
    return average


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


def reversed_ranking(card: Scorecard) -> Message | None:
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
