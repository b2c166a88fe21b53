"""A study or a scorecard as one offline HTML file: the answer first, then the evidence."""

from collections.abc import Sequence

from foldwise.core.messages import Message
from foldwise.metrics.scorecard import Scorecard
from foldwise.report import opening, sections
from foldwise.report.layout import render
from foldwise.report.results import Results
from foldwise.report.score_findings import findings
from foldwise.report.words import shorten


def study_page(results: Results) -> str:
    target, source = shorten(results.target, 60), shorten(results.source, 80)
    title = Message("page-title", "Predicting {target} from {source}", target=target, source=source)
    return render("report.html", title, sections.of_study(results), opening=opening.of_study(results))


def score_page(card: Scorecard, *, title: str, notices: Sequence[str] = ()) -> str:
    found = findings(card)
    evidence = sections.of_scorecard(card, found, notices)
    return render("report.html", title, evidence, opening=opening.of_scorecard(card, found))
