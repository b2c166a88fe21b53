"""What a page is made of, and the one template that turns it into an offline HTML file."""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from foldwise.core.messages import Message
from foldwise.core.version import __version__
from foldwise.report.drawing.plot import Plot
from foldwise.report.drawing.svg import Sheet
from foldwise.report.grid import Grid
from foldwise.report.slider import Slider
from foldwise.report.words import printable


@dataclass(frozen=True)
class Exhibit:
    """A chart. `reading` is the sentence on how to read it."""

    name: str
    title: str
    reading: str
    plot: Plot

    def svg(self) -> Markup:
        return Markup(Sheet(self.plot).svg(self.name))


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    paragraphs: Sequence[str] = ()
    points: Sequence[tuple[str, str]] = ()
    exhibits: Sequence[Exhibit] = ()
    grids: Sequence[Grid] = ()
    notes: Sequence[str] = ()
    slider: Slider | None = None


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
