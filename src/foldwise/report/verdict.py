"""The answer in plain words, on one screen, ending in a next step."""

from dataclasses import dataclass, replace
from typing import Literal

from rich.text import Text

from foldwise.assess.results import Finding, Results
from foldwise.report import answers
from foldwise.report.answers import Line
from foldwise.report.screen import TONES, WIDTH, paragraph
from foldwise.report.words import brief, capital, series, shorten, value_and_range

Tone = Literal["good", "caution", "bad"]

MOST_LINES = 24
LABEL_WIDTH = 15
# The lines on fit, more rows and a richer model already give these.
_ANSWERED = ("overfit", "underfit", "more-data")
# What each of these means for the score, in a sentence for the headline.
_CAUTIONS = {
    "drift": "The data moves over time, so the score may not last.",
    "duplicates": "Repeated rows may flatter the score.",
    "not-converged": "Some fits did not converge.",
    "overfit": "The model overfits.",
    "underfit": "A richer model would do better.",
    "identifier": "It may not hold for new groups.",
}


@dataclass(frozen=True)
class Verdict:
    """findings: the gravest, as many as fit the screen, and then a line that names the others."""

    headline: str
    tone: Tone
    lines: tuple[Line, ...]
    findings: tuple[Line, ...]
    next_step: str

    def screen(self, width: int = WIDTH) -> list[Text]:
        def labelled(lines: tuple[Line, ...], style: str) -> list[Text]:
            paragraphs = (
                paragraph(text, width, "", label.ljust(LABEL_WIDTH), style) for label, text in lines
            )
            return [row for rows in paragraphs for row in rows]

        return [
            *paragraph(self.headline, width, TONES[self.tone]),
            Text(),
            *labelled(self.lines, "bold"),
            *labelled(self.findings, "yellow"),
            Text(),
            *labelled((Line("Next step", self.next_step),), "bold cyan"),
        ]

    def __str__(self) -> str:
        return "\n".join(row.plain for row in self.screen())


def verdict(results: Results) -> Verdict:
    headline, tone, next_step = _conclusion(results)
    bare = Verdict(headline, tone, tuple(answers.lines(results)), (), next_step)
    findings = [finding for finding in _live(results) if finding.code not in _ANSWERED]
    for n_shown in range(min(len(findings), MOST_LINES), 1, -1):
        fuller = replace(bare, findings=_finding_lines(findings, n_shown))
        if len(fuller.screen()) <= MOST_LINES:
            return fuller
    return replace(bare, findings=_finding_lines(findings, 1))


def finding_label(finding: Finding) -> str:
    return capital(finding.code.replace("-", " "))


def _live(results: Results) -> list[Finding]:
    """An id that was set aside is dealt with, and has its own line; one that should be a group is not."""
    return [each for each in results.findings if each.code != "identifier" or "--group" in each.next_step]


def _finding_lines(findings: list[Finding], n_shown: int) -> tuple[Line, ...]:
    shown = [Line(finding_label(finding), finding.evidence) for finding in findings[:n_shown]]
    if others := dict.fromkeys(finding_label(finding).lower() for finding in findings[n_shown:]):
        shown.append(Line("Also", f"{capital(series(others, 6))}: see the report."))
    return tuple(shown)


def _conclusion(results: Results) -> tuple[str, Tone, str]:
    """The headline, its tone, and the next step."""
    raised = {finding.code: finding for finding in reversed(results.findings)}
    target, label = shorten(results.target), results.metric.label
    score, _ = answers.score_of(results)
    scored = f"{label} {value_and_range(score)[0]} on unseen rows, {answers.against_constant(results)}"
    if leak := raised.get("leak"):
        names = series([shorten(name, 24) for name in leak.columns], 3) or "a column"
        return f"Do not trust this score yet: {names} may give {target} away.", "bad", leak.next_step
    if nothing := raised.get("no-signal"):
        return f"No model is shown to predict {target} better than a constant.", "bad", nothing.next_step
    if score.value is None:
        headline = (
            f"The test cannot say how well {target} is predicted: {label} is undefined ({score.reason})."
        )
        return headline, "bad", "Test on more rows, or use nested cross-validation: --test-size 0."

    remedy = next((raised[code].next_step for code in raised if code in _ANSWERED), None)
    if results.requirement is not None and not results.requirement.met:
        headline = f"The required {label} of {brief(results.requirement.level, 7)} is not assured: {scored}."
        return headline, "bad", remedy or "Add rows or more telling columns, or ask for less with --require."
    if results.threshold is not None and not results.threshold.met:
        headline = f"No threshold reaches {results.threshold.aim} for {target}."
        return headline, "bad", "Ask for less, or add columns that tell the classes apart."

    cautions = [finding for finding in _live(results) if finding.code in _CAUTIONS]
    doubt = _doubt(results)
    headline = f"{(doubt or '{} can be predicted').format(target)}: {scored}."
    if cautions:
        return f"{headline} {_CAUTIONS[cautions[0].code]}", "caution", cautions[0].next_step
    if doubt:
        return headline, "caution", "Test on more rows before you rely on the model."
    use = "Use it with foldwise predict, and check new rows for change with foldwise drift."
    return headline, "good", use


def _doubt(results: Results) -> str | None:
    """Why the test does not show the model to beat a constant, if it does not."""
    score, constant = answers.score_of(results)
    sign = 1 if results.metric.higher_is_better else -1
    if results.choice.model == "baseline":
        return "No model earned its place over a constant for {}"
    if score.value is not None and constant.value is not None and sign * (score.value - constant.value) <= 0:
        return "In the test, the model of {} did no better than a constant"
    if not results.classes and results.metric.is_squared:
        # R² compares the two on the same rows, so its interval is the fair one.
        score, constant, sign = results.test.metrics["r2"], results.test.baseline["r2"], 1
    worse_end = score.low if sign > 0 else score.high
    if worse_end is None or constant.value is None or sign * (worse_end - constant.value) <= 0:
        return "{} may be predictable, but the test leaves room for luck"
    return None
