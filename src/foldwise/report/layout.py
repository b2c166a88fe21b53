"""What a page is made of, and the one template that turns it into an offline HTML file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from foldwise import __version__
from foldwise.report.canvas import HEIGHT, Chart, Draw, chart
from foldwise.report.grid import Grid
from foldwise.report.words import printable


@dataclass(frozen=True)
class Exhibit:
    """A chart, drawn only when it is asked for. `reading` is the sentence on how to read it."""

    name: str
    title: str
    reading: str
    draw: Draw
    height: float = HEIGHT

    def figure(self) -> Chart:
        return chart(self.draw, self.height, self.title)

    def svg(self) -> Markup:
        return Markup(chart(self.draw, self.height).svg(self.name))


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    paragraphs: Sequence[str] = ()
    points: Sequence[tuple[str, str]] = ()
    exhibits: Sequence[Exhibit] = ()
    grids: Sequence[Grid] = ()
    notes: Sequence[str] = ()


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("foldwise.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )


def render(template: str, title: str, sections: Sequence[Section], **values: Any) -> str:
    page = _templates().get_template(template)
    return page.render(title=title, sections=sections, version=__version__, **values)
