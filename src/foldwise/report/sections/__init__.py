"""The evidence, in the order in which a reader asks for it. A section that does not apply is left out."""

from collections.abc import Sequence
from dataclasses import replace

from foldwise.core.messages import Message
from foldwise.metrics.scorecard import Scorecard
from foldwise.report.conclusion import live_findings
from foldwise.report.layout import Section
from foldwise.report.naming import finding_label
from foldwise.report.results import Finding, Results
from foldwise.report.sections import choice, diagnosis, drivers, scores, table


def of_study(results: Results) -> list[Section]:
    return _filled(
        _findings(live_findings(results)),
        table.section(results),
        drivers.section(results),
        scores.test(results),
        scores.decisions_of_study(results),
        scores.subgroups(results.test, results.metric.name),
        choice.section(results),
        diagnosis.section(results),
    )


def of_scorecard(card: Scorecard, findings: Sequence[Finding], notices: Sequence[str]) -> list[Section]:
    return _filled(
        replace(_findings(findings), notes=notices),
        scores.accuracy(card),
        scores.decisions(card),
        scores.subgroups(card),
    )


def _findings(findings: Sequence[Finding]) -> Section:
    points = [(finding_label(finding), finding.message) for finding in findings]
    return Section("findings", Message("section-findings", "What to check"), points=points)


def _filled(*sections: Section) -> list[Section]:
    return [
        each
        for each in sections
        if each.points or each.exhibits or each.notes or any(grid.rows for grid in each.grids)
    ]
