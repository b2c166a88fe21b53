"""The experiments that were run, as numbers, as text and as one page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from foldwise.core.messages import Message
from foldwise.lab.embedding import UNITS_A_POINT, embed
from foldwise.lab.lesson import Lesson
from foldwise.report.layout import Section
from foldwise.report.page import render
from foldwise.report.terminal import WIDTH, paragraph
from foldwise.report.words import sentences, series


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
        return render(
            "lecture.html",
            Message("lab-title", "The foldwise lab"),
            [self._section(name) for name in self.lessons],
            script_file="playground.js",
            introduction=Message(
                "lab-introduction",
                "On real data nobody knows the truth. Here we choose it, so every error can be measured. The "
                "wave is f(x) = sin(2πx), with x uniform from 0 to 1. Every number on this page was measured "
                "in this run, at every position of the sliders.",
            ),
            without_scripts=Message(
                "lab-without-scripts", "Scripts are off, so each slider stays at its first position."
            ),
            new_sample=Message("lab-new-sample", "New sample"),
            playgrounds={name: embed(lesson.playground) for name, lesson in self.lessons.items()},
            units_a_point=UNITS_A_POINT,
        )

    def __str__(self) -> str:
        lines = []
        for name, lesson in self.lessons.items():
            flags = series((f"--{flag}" for flag in self.unused[name]), 5)
            unused = flags and Message("lab-unused-flags", "(It does not use {flags}.)", flags=flags)
            lines += paragraph(sentences(lesson.result, unused), WIDTH, label=name.ljust(12))
        return "\n".join(line.plain for line in lines)

    def _section(self, name: str) -> Section:
        lesson = self.lessons[name]
        command = " ".join(["foldwise lab", name, *(f"--{k} {v}" for k, v in self.settings[name].items())])
        return Section(
            name,
            lesson.title,
            lesson.paragraphs,
            points=[(Message("lab-measured", "Measured"), lesson.result)],
            exhibits=lesson.exhibits,
            grids=lesson.grids,
            notes=[Message("lab-repeat", "Repeat it with: {command}", command=command)],
        )
