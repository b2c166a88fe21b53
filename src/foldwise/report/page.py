"""A study or a scorecard as one offline HTML file: the answer first, then the evidence."""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from foldwise.core.messages import Message
from foldwise.core.version import __version__
from foldwise.metrics.scorecard import Scorecard
from foldwise.model.members import Predictor
from foldwise.model.model import Model
from foldwise.objectives.links import probabilities
from foldwise.report import opening, thresholds
from foldwise.report.conclusion import live_findings
from foldwise.report.layout import Exhibit, Section
from foldwise.report.naming import finding_label
from foldwise.report.results import Finding, Results
from foldwise.report.score_findings import findings
from foldwise.report.sections import choice, decisions, diagnosis, effects, forecast, scores, table, terms
from foldwise.report.words import printable, shorten


def study_page(results: Results, model: Model | None = None) -> str:
    """Without the model, the parts that show its predictions are left out."""
    target, source = shorten(results.target, 60), shorten(results.source, 80)
    title = Message("page-title", "Predicting {target} from {source}", target=target, source=source)
    evidence = study_sections(results, model.predictor if model else None)
    ranges = scores.range_grid(results, model.intervals if model else None)
    return render("report.html", title, evidence, opening=opening.of_study(results), ranges=ranges)


def score_page(
    card: Scorecard,
    *,
    title: str,
    notices: Sequence[str] = (),
    threshold: float | None = None,
    in_log_odds: bool = False,
) -> str:
    if in_log_odds and threshold is not None:
        threshold = float(probabilities(np.array([threshold]))[1])
    found = findings(card)
    evidence = _filled(
        replace(_findings(found), notes=notices),
        scores.accuracy(card),
        decisions.section(card, threshold),
        scores.subgroups(card),
    )
    return render("report.html", title, evidence, opening=opening.of_scorecard(card, found), ranges=None)


def study_sections(results: Results, predictor: Predictor | None = None) -> list[Section]:
    """In the order in which a reader asks for them. One that does not apply is left out."""
    return _filled(
        _findings(live_findings(results)),
        forecast.section(results),
        table.section(results),
        effects.section(results, predictor),
        scores.test(results),
        decisions.of_study(results),
        scores.subgroups(results.test),
        choice.section(results),
        diagnosis.section(results),
    )


def _findings(found: Sequence[Finding]) -> Section:
    points = [(finding_label(finding), finding.message) for finding in found]
    return Section("findings", Message("section-findings", "What to check"), points=points)


def _filled(*sections: Section) -> list[Section]:
    return [
        each
        for each in sections
        if each.points or each.exhibits or each.notes or any(grid.rows for grid in each.grids)
    ]


def exhibits(results: Results, predictor: Predictor | None = None) -> tuple[Exhibit, ...]:
    """Every chart of the study, with those that its report leaves out."""
    return (
        *scores.exhibits(results.test),
        *forecast.exhibits(results),
        *decisions.exhibits(results.test, thresholds.of_study(results)),
        *effects.exhibits(results, predictor),
        *terms.exhibits(results),
        *choice.exhibits(results),
        *diagnosis.exhibits(results),
    )


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("foldwise.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.filters.update(quiet_range=_quiet_range, flags=_flags)
    return environment


def _flags(text: str) -> Markup:
    """Set flags and `commands` as code, which a browser does not break at the hyphens."""
    pieces = re.split(r"(`[a-z0-9. -]{1,30}`|(?<!\S)--[a-z][a-z0-9-]{0,20})", printable(text))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(each.strip("`")) if at % 2 else each for at, each in enumerate(pieces))


def _quiet_range(cell: str) -> str:
    """Set an interval in brackets smaller than its value, and keep it on one line."""
    if isinstance(cell, Message) and cell.code == "value-with-interval":
        return Markup("{value} <small>({interval})</small>").format(**cell.values)
    return cell


def _script(name: str) -> tuple[Markup, str]:
    """An inline script, and the hash by which the page's security policy allows it and no other."""
    source = (files("foldwise.report") / "templates" / name).read_text("utf-8")
    return Markup(source), base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def render(
    template: str, title: str, sections: Sequence[Section], script_file: str = "", **values: Any
) -> str:
    page = _templates().get_template(template)
    if any(each.slider for each in sections):
        script_file = "slider.js"
    script, script_hash = _script(script_file) if script_file else ("", "")
    return page.render(
        title=title,
        sections=sections,
        script=script,
        script_hash=script_hash,
        language=Message("page-language", "en"),
        made_with=Message("page-made-with", "Made with foldwise {version}.", version=__version__),
        **values,
    )
