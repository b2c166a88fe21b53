"""A page's first screen: the questions that any reader has, answered in everyday words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label
from foldwise.metrics.scorecard import Scorecard
from foldwise.report import answers, drivers, everyday
from foldwise.report.conclusion import Conclusion, conclusion, doubt, raised
from foldwise.report.naming import meaning
from foldwise.report.results import Finding, Results
from foldwise.report.score_grids import subject
from foldwise.report.words import Tone, capital, number, sentences, value_and_range

MOST_TILES = 4

# Each question, with the paragraphs that may answer it.
Questions = dict[str, Sequence[str | None]]


class Tile(NamedTuple):
    name: str
    value: str
    interval: str
    constant: str
    meaning: str


@dataclass(frozen=True)
class Opening:
    """answers: each question, with its paragraphs. key: how to read the numbers of the whole page."""

    headline: str
    tone: Tone
    answers: Sequence[tuple[str, Sequence[str]]]
    tiles: Sequence[Tile]
    key: str


def of_study(results: Results) -> Opening:
    found, card = conclusion(results), results.test
    questions: Questions = {
        Message("question-rely", "Can I rely on it?"): [_reliance(results, found)],
        _how_far_off(): [
            sentences(answers.threshold(results), everyday.share_flagged(card)),
            sentences(everyday.how_far_off(card), everyday.cost(card)),
            answers.prediction_ranges(results),
        ],
        _for_everyone(): [everyday.subgroups(card)],
        Message("question-drivers", "What drives it?"): [*_drivers(results), answers.directions(results)],
        Message("question-next", "What should I do next?"): [found.next_step],
    }
    decisions = ["precision", "recall"] if results.task == "binary" else []
    tiles = _tiles(card, [results.metric.name, *decisions])
    return Opening(sentences(found.claim, found.caution), found.tone, _answered(questions), tiles, _key())


def of_scorecard(card: Scorecard, findings: Sequence[Finding]) -> Opening:
    questions: Questions = {
        Message("question-scored", "What was scored?"): [
            subject(card),
            Message(
                "opening-unknown-origin",
                "The scores hold for new rows only if the model was made without these rows. "
                "That cannot be checked from the predictions.",
            ),
        ],
        _how_far_off(): [
            everyday.share_flagged(card),
            sentences(everyday.how_far_off(card), everyday.cost(card)),
        ],
        _for_everyone(): [everyday.subgroups(card)],
    }
    headline, tone = everyday.standing(card)
    if findings and tone == "good":
        tone = "caution"
    return Opening(headline, tone, _answered(questions), _tiles(card), _key())


def _answered(questions: Questions) -> list[tuple[str, list[str]]]:
    return [
        (question, said) for question, answer in questions.items() if (said := list(filter(None, answer)))
    ]


def _how_far_off() -> Message:
    return Message("question-error", "How wrong is it?")


def _for_everyone() -> Message:
    return Message("section-subgroups", "Does it hold for every subgroup?")


def _drivers(results: Results) -> list[str]:
    said = drivers.directions(results)
    if not said and results.importance and not raised(results, "no-signal"):
        return [Message("drivers-none-alone", "No single column is shown to matter by itself.")]
    return said


def _reliance(results: Results, found: Conclusion) -> str:
    stances = {
        "good": Message("rely-yes", "Yes, for rows like these."),
        "caution": Message("rely-with-care", "Only with care."),
        "bad": Message("rely-no", "Not yet."),
    }
    tested = Message("rely-tested", "It was tested on rows that had no part in making it.")
    beats = Message("rely-beats-constant", "There it did clearly better than a guess without a model.")
    ties = Message("rely-ties", "It is about as accurate as boosted trees, a far more complex model.")
    if found.tone == "good":
        return sentences(
            stances["good"], tested, beats, ties if answers.ties_with_boosting(results) else None
        )
    if found.tone == "caution" and found.finding:
        reason = Message("rely-see-below", "The first section below gives the reason for care.")
        return sentences(stances["caution"], tested, None if doubt(results) else beats, reason)
    if found.tone == "caution" and found.caution:
        return sentences(stances["caution"], tested, beats, found.caution)
    evidence = found.finding and found.finding.evidence
    unmet = results.requirement is not None and not results.requirement.met
    return sentences(
        stances[found.tone],
        evidence or (answers.required(results) if unmet else answers.against_constant(results)),
    )


def _tiles(card: Scorecard, leading: Iterable[str] = ()) -> list[Tile]:
    """The few metrics that most readers look for."""
    usual = [
        "auc",
        "accuracy",
        "f1",
        "log-loss",
        *["concordance", "brier"] * bool(card.risks),
        "d2",
        "mae",
        "r2",
        "rmse",
    ]
    defined = [name for name in usual if name in card.metrics and card.metrics[name].value is not None]
    return [
        Tile(
            capital(metric_label(name)),
            *value_and_range(card.metrics[name]),
            _constant(card, name),
            capital(meaning(name, bool(card.risks))),
        )
        for name in list(dict.fromkeys([*leading, *defined]))[:MOST_TILES]
    ]


def _constant(card: Scorecard, metric: str) -> Message:
    score = number(card.baseline[metric].value)
    if len(card.classes) == 2 and metric in ("precision", "recall"):
        return Message("tile-flag-all", "Flagging every row: {score}", score=score)
    return Message("tile-constant", "Without a model: {score}", score=score)


def _key() -> Message:
    return Message(
        "opening-key",
        "The range beside a number is its 95% interval: the true value very probably lies inside it.",
    )
