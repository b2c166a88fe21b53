"""What a page is made of, and the one template that turns it into an offline HTML file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from foldwise.core.version import __version__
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
    pieces = re.split(r"(`[a-z -]{1,30}`|(?<!\S)--[a-z][a-z0-9-]{0,20})", printable(text))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(each.strip("`")) if at % 2 else each for at, each in enumerate(pieces))


def _quiet_range(cell: str) -> str:
    """Set an interval in brackets smaller than its value, and keep it on one line."""
    found = re.fullmatch(r"(\S+) (\(\S+ to \S+\))", cell)
    return Markup("{} <small>{}</small>").format(*found.groups()) if found else cell


def render(template: str, title: str, sections: Sequence[Section], **values: Any) -> str:
    page = _templates().get_template(template)
    return page.render(title=title, sections=sections, version=__version__, **values)
