"""How well the predictions score: overall, as decisions, and in each subgroup."""

from dataclasses import replace

from foldwise.core.messages import Message
from foldwise.metrics.scorecard import Scorecard
from foldwise.report import answers, score_grids
from foldwise.report.charts import scores
from foldwise.report.grid import Grid
from foldwise.report.layout import Section
from foldwise.report.results import Results
from foldwise.report.slider import threshold_slider
from foldwise.report.words import percent, percent_with_range, sentences


def accuracy(card: Scorecard, leading: str | None = None) -> Section:
    return Section(
        "test",
        Message("section-test", "How well it predicts"),
        exhibits=list(scores.exhibits(card)),
        grids=[
            score_grids.metric_grid(card, leading),
            score_grids.class_grid(card),
            score_grids.calibration_grid(card),
        ],
    )


def test(results: Results) -> Section:
    said = [Message("test-source", "These scores come from {rows}.", rows=results.test_description)]
    if results.test_method == "nested-cv":
        said.append(
            Message(
                "test-nested",
                "Each row was predicted by a model that was prepared, tuned and chosen without it.",
            )
        )
    else:
        said.append(Message("test-sealed", "Nothing was learned or chosen from them."))
        if results.refit_all:
            said.append(
                Message(
                    "test-before-refit",
                    "The saved model was then refitted on every row, so the scores are of "
                    "the model before that.",
                )
            )
    paragraphs = list(filter(None, [sentences(*said), answers.required(results)]))
    section = accuracy(results.test, results.metric.name)
    return replace(section, paragraphs=paragraphs, grids=[*section.grids, _coverage(results)])


def _coverage(results: Results) -> Grid:
    rows = [(percent(level), percent_with_range(held)) for level, held in results.interval_coverage.items()]
    header = (
        Message("header-promised", "Share asked for"),
        Message("header-covered", "Share of test rows inside"),
    )
    note = Message(
        "grid-coverage-note", "`predict --interval` gives each row a range that should hold its true value."
    )
    in_time = Message("grid-coverage-in-time", "If the data changes, later rows may fall inside less often.")
    title = Message("grid-coverage", "Do the ranges of single predictions hold?")
    return Grid(title, header, rows, sentences(note, in_time if "time" in results.columns.values() else None))


def decisions(card: Scorecard, threshold: float | None = None) -> Section:
    return Section(
        "decisions",
        Message("section-decisions", "Which rows to act on"),
        slider=threshold_slider(card, threshold),
        exhibits=list(scores.decision_exhibits(card, threshold)),
        grids=[score_grids.gains_grid(card), score_grids.cost_grid(card)],
    )


def decisions_of_study(results: Results) -> Section:
    if results.threshold is None:
        origin = Message(
            "threshold-not-set",
            "To set the threshold for your purpose, use --cost-ratio, --flag-share, "
            "--min-recall or --min-precision.",
        )
    else:
        origin = Message("threshold-set", "The threshold was set for {aim}.", aim=results.threshold.aim)
    section = decisions(results.test, scores.threshold_of(results))
    return replace(section, paragraphs=[sentences(answers.threshold(results), origin)])


def subgroups(card: Scorecard, leading: str | None = None) -> Section:
    said = [
        Message(
            "subgroups-reading",
            "A small subgroup has a wide interval, so compare the intervals and not only the scores.",
        )
    ]
    if card.worse_subgroup is None:
        said.append(Message("subgroups-alike", "No subgroup is shown to do clearly worse than the rest."))
    return Section(
        "subgroups",
        Message("section-subgroups", "Does it hold for every subgroup?"),
        [sentences(*said)],
        grids=list(score_grids.subgroup_grids(card, leading)),
    )
