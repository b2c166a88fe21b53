"""The experiments that were run, as numbers, as text and as one page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from foldwise.lab.lesson import Lesson
from foldwise.report.layout import Section, render
from foldwise.report.screen import WIDTH, paragraph
from foldwise.report.words import series

_INTRODUCTION = (
    "On real data nobody knows the truth. Here we choose it, so every error can be measured. The wave is "
    "f(x) = sin(2πx), with x uniform from 0 to 1. Every number on this page was measured in this run."
)


@dataclass(frozen=True)
class Lab:
    """By experiment: what it showed, the settings that it ran with, and the flags that it has no use for."""

    lessons: Mapping[str, Lesson]
    settings: Mapping[str, Mapping[str, float]]
    unused: Mapping[str, list[str]]

    def summary(self) -> dict[str, Any]:
        return {
            name: {"settings": dict(self.settings[name]), **lesson.numbers}
            for name, lesson in self.lessons.items()
        }

    def page(self) -> str:
        sections = [
            Section(
                name,
                lesson.title,
                lesson.paragraphs,
                [("Measured", lesson.result)],
                lesson.exhibits,
                lesson.grids,
                [f"Repeat it with: {self._command(name)}"],
            )
            for name, lesson in self.lessons.items()
        ]
        return render("lecture.html", "The foldwise lab", sections, introduction=_INTRODUCTION)

    def __str__(self) -> str:
        lines = []
        for name, lesson in self.lessons.items():
            unused = series((f"--{flag}" for flag in self.unused[name]), 5)
            text = lesson.result + f" (It does not use {unused}.)" * bool(unused)
            lines += paragraph(text, WIDTH, label=name.ljust(12))
        return "\n".join(line.plain for line in lines)

    def _command(self, name: str) -> str:
        return " ".join(["foldwise lab", name, *(f"--{k} {v}" for k, v in self.settings[name].items())])
