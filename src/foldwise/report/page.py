"""A study or a scorecard as one offline HTML file: the answer first, then the evidence."""

from collections.abc import Iterable, Sequence

from foldwise.assess.results import Results
from foldwise.metrics.scorecard import Scorecard
from foldwise.report.charts import scores
from foldwise.report.layout import Section, render
from foldwise.report.score_grids import class_grid, metric_grid, metric_row, subject
from foldwise.report.sections import sections
from foldwise.report.verdict import Verdict, verdict
from foldwise.report.words import shorten

MOST_TILES = 4


def study_page(results: Results) -> str:
    title = f"Predicting {shorten(results.target, 60)} from {shorten(results.source, 80)}"
    decides = ["precision", "recall"] if results.threshold is not None else []
    tiles = _tiles(results.test, [results.metric.name, *decides])
    return render("report.html", title, list(sections(results)), verdict=verdict(results), tiles=tiles)


def score_page(card: Scorecard, *, title: str, notices: Sequence[str] = ()) -> str:
    evidence = Section(
        "test",
        "How good the predictions are",
        exhibits=list(scores.exhibits(card)),
        grids=[metric_grid(card), class_grid(card)],
        notes=notices,
    )
    opening = Verdict(f"Predictions scored on {subject(card)}.", "good", (), (), "")
    return render("report.html", title, [evidence], verdict=opening, tiles=_tiles(card))


def _tiles(card: Scorecard, leading: Iterable[str] = ()) -> list[tuple[str, str, str, str]]:
    """The few metrics that most readers look for."""
    usual = ("auc", "accuracy", "f1", "log-loss", "balanced-accuracy", "rmse", "r2", "mae")
    defined = [name for name in usual if name in card.metrics and card.metrics[name].value is not None]
    return [metric_row(card, name) for name in list(dict.fromkeys([*leading, *defined]))[:MOST_TILES]]
