"""How wide a chart's text is, and how to make it fit."""

import re

from rich.cells import cell_len

from foldwise.core.messages import Message
from foldwise.report.drawing.style import FONT_SIZE
from foldwise.report.words import brief, shorten

# The reader's font is not known, so these shares of the font's size are those of a wide one.
_WIDTHS = {
    **dict.fromkeys("abcdeghknopqsuvxyz0123456789_$?", 0.62),
    **dict.fromkeys(" ijlI.,:;'|!", 0.32),
    **dict.fromkeys("frt()[]-/²³°", 0.42),
    **dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZ", 0.74),
}


def text_width(text: str) -> float:
    """Of the longest line, in points."""
    return FONT_SIZE * max(sum(map(_character_width, line)) for line in text.split("\n"))


def _character_width(character: str) -> float:
    return _WIDTHS.get(character) or (0.0, 0.98, 1.1)[cell_len(character)]


def fitted(text: str, points: float) -> str:
    """A user's text, shortened to fit that width."""
    cells = int(points / 4)
    while (width := text_width(short := shorten(text, cells))) > points and cells > 3:
        cells = max(min(cells - 1, int(cells * points / width) + 1), 3)
    return short


def on_two_lines(text: str, points: float) -> str:
    """A user's text, broken where it is too wide, and shortened only where two lines cannot hold it."""
    if text_width(whole := shorten(text, 200)) <= points:
        return whole
    short = fitted(text, 1.8 * points)
    middle = len(short) // 2
    breaks = sorted((found.end() for found in re.finditer("[ _]", short)), key=lambda at: abs(at - middle))
    at = next((at for at in breaks[:2] if text_width(f"{short[:at]}\n{short[at:]}") <= points), middle)
    return f"{fitted(short[:at].rstrip(), points)}\n{fitted(short[at:], points)}"


def tick(value: float) -> str:
    if not 1e4 <= abs(value) < 1e12:
        return brief(value, 7)
    if abs(value) < 1e6:
        return Message("tick-thousands", "{number}k", number=brief(value / 1e3, 7))
    if abs(value) < 1e9:
        return Message("tick-millions", "{number}M", number=brief(value / 1e6, 7))
    return Message("tick-billions", "{number}bn", number=brief(value / 1e9, 7))
