"""The answer in plain words, on one screen, ending in a next step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from foldwise.core.messages import Message
from foldwise.report import answers, drivers, everyday
from foldwise.report.conclusion import ANSWERED, conclusion, live_findings
from foldwise.report.naming import finding_label
from foldwise.report.results import Finding, Results
from foldwise.report.terminal import TONES, WIDTH, line_width, paragraph, show
from foldwise.report.words import Tone, sentences, series

MOST_LINES = 24
LABEL_WIDTH = 15
# As many of the drivers get a size as fit three lines.
DRIVER_CELLS = 240


class Line(NamedTuple):
    label: str
    text: str


@dataclass(frozen=True)
class Verdict:
    """findings: the gravest, as many as fit the screen, and then a line that names the others."""

    headline: str
    tone: Tone
    lines: tuple[Line, ...]
    findings: tuple[Line, ...]
    next_step: str

    def screen(self, width: int = WIDTH) -> list[Text]:
        last = Line(Message("line-next-step", "Next step"), self.next_step)
        indent = max(LABEL_WIDTH, *(cell_len(line.label) + 1 for line in (*self.lines, *self.findings, last)))

        def labelled(lines: tuple[Line, ...], style: str) -> Iterator[Text]:
            for label, text in lines:
                yield from paragraph(text, width, "", set_cell_size(label, indent), style)

        return [
            *paragraph(self.headline, width, TONES[self.tone]),
            Text(),
            *labelled(self.lines, "bold"),
            *labelled(self.findings, "yellow"),
            Text(),
            *labelled((last,), "bold cyan"),
        ]

    def __str__(self) -> str:
        return "\n".join(row.plain for row in self.screen())


def verdict(results: Results) -> Verdict:
    found = conclusion(results)
    headline = sentences(
        found.claim, answers.against_constant(results) if found.quotes_score else None, found.caution
    )
    bare = Verdict(headline, found.tone, _lines(results), (), found.next_step)
    findings = [
        finding for finding in live_findings(results) if finding.code not in (*ANSWERED, "identifier")
    ]
    for n_shown in range(min(len(findings), MOST_LINES), 1, -1):
        fuller = replace(bare, findings=_finding_lines(findings, n_shown))
        if len(fuller.screen()) <= MOST_LINES:
            return fuller
    return replace(bare, findings=_finding_lines(findings, 1))


def _lines(results: Results) -> tuple[Line, ...]:
    texts = {
        Message("line-predicting", "Predicting"): sentences(
            answers.predicting(results), answers.set_aside(results)
        ),
        Message("line-test-score", "Test score"): answers.test_score(results),
        Message("line-units", "Known or new?"): answers.units(results),
        Message("line-in-practice", "In practice"): answers.in_practice(results),
        Message("line-ranges", "Ranges"): answers.typical_range(results),
        Message("line-subgroups", "Subgroups"): everyday.subgroups(results.test),
        Message("line-drivers", "Drivers"): _drivers(results),
        Message("line-required", "Required"): answers.required(results),
        Message("line-model", "Model"): answers.model(results),
        Message("line-directions", "Directions"): answers.directions(results),
        Message("line-fit", "Fit"): answers.fit(results),
        Message("line-more-rows", "More rows?"): answers.more_rows(results),
        Message("line-richer-model", "Richer model?"): answers.richer_model(results),
    }
    return tuple(Line(label, text) for label, text in texts.items() if text)


def _drivers(results: Results) -> str:
    texts = [sentences(*drivers.directions(results, sized)) for sized in range(len(results.drivers), 0, -1)]
    return next(
        (text for text in texts if cell_len(text) <= DRIVER_CELLS), min(texts, key=cell_len, default="")
    )


def _finding_lines(findings: list[Finding], n_shown: int) -> tuple[Line, ...]:
    shown = [Line(finding_label(finding), finding.evidence) for finding in findings[:n_shown]]
    if others := [finding_label(finding) for finding in findings[n_shown:]]:
        text = Message(
            "line-other-findings", "The report has more findings: {findings}.", findings=series(others, 6)
        )
        shown.append(Line(Message("line-also", "Also"), text))
    return tuple(shown)


def show_verdict(verdict: Verdict, console: Console) -> None:
    show(verdict.screen(line_width(console)), console)
