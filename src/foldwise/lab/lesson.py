"""What an experiment gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from foldwise.lab.playground import Playground
from foldwise.report.layout import Exhibit, Grid


@dataclass(frozen=True)
class Lesson:
    """numbers: what was measured, ready for JSON. result: the chief of them, in a sentence."""

    title: str
    paragraphs: Sequence[str]
    result: str
    numbers: Mapping[str, Any]
    playground: Playground
    exhibits: Sequence[Exhibit]
    grids: Sequence[Grid] = ()
