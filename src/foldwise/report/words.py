"""Numbers and names as a reader should see them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain
from os.path import commonprefix
from typing import Literal

from rich.cells import cell_len

from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message

Tone = Literal["good", "caution", "bad"]

# Control codes, line separators, direction overrides, and what UTF-8 or XML cannot carry.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """The text on one line, with whatever a terminal or a browser would act on spelled out."""
    spaced = re.sub(r"[\t\r\n]+", " ", str(text))
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], spaced)


def shorten(text: str, cells: int = 40) -> str:
    """At most that many terminal cells. The middle goes, since long names often differ only at the end."""
    text = printable(text)
    if cell_len(text) <= cells:
        return text

    def start(characters: str, room: int) -> str:
        """As much as fits, without the stump of a word."""
        count = sum(used <= room for used in accumulate(map(cell_len, characters[: 2 * room])))
        stump = re.search(r"(?<=\w\w[ _])[a-zA-Z0-9]{2,9}$", characters[: count + 1])
        return characters[: stump.start() if stump else count]

    tail = (cells - 1) * 2 // 5
    return f"{start(text, cells - 1 - tail)}…{start(text[::-1], tail)[::-1]}"


def _apart_by_words(names: Sequence[str], cut: Callable[[str], str]) -> list[str]:
    """Each name as `cut` shortens it. Names that would then look alike lose the start that they share."""
    shown = [cut(name) for name in names]
    for places in _look_alike(names, shown):
        shared = commonprefix([names[at] for at in places])  # noqa: RUF071
        # The cut falls between words where it can, and keeps the word in which the names part.
        start = len(re.sub(r"[^\W_]{0,8}$", "", shared)) or len(shared)
        if start > 1:
            rests = _apart_by_words([f"…{names[at][start:]}" for at in places], cut)
            for at, rest in zip(places, rests, strict=True):
                shown[at] = rest
    return shown


def cut_apart(names: Sequence[str], cut: Callable[[str], str]) -> list[str]:
    """As `_apart_by_words`, which keeps whole words. Names that it leaves alike start where they differ."""
    shown = _apart_by_words(names, cut)
    for places in _look_alike(names, shown):
        if (start := len(commonprefix([names[at] for at in places]))) > 1:  # noqa: RUF071
            rests = cut_apart([f"…{names[at][start:]}" for at in places], cut)
            for at, rest in zip(places, rests, strict=True):
                shown[at] = rest
    # Any that are left differ at their start, which each lost to be told from a third name.
    for at in chain.from_iterable(_look_alike(names, shown)):
        shown[at] = cut(names[at][:2] + shown[at])
    return shown


def _look_alike(names: Sequence[str], shown: Sequence[str]) -> list[list[int]]:
    """The places of each set of different names that are shown as one text."""
    places: dict[str, list[int]] = {}
    for at, text in enumerate(shown):
        places.setdefault(text, []).append(at)
    return [alike for alike in places.values() if len({names[at] for at in alike}) > 1]


def shorten_all(names: Iterable[str], cells: int = 40) -> list[str]:
    return cut_apart(list(names), lambda name: shorten(name, cells))


def series(items: Iterable[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    names = list(items)
    if len(names) > most:
        shown = ", ".join(names[: most - 1])
        return Message(
            "series-and-more", "{shown} and {rest:,} more", shown=shown, rest=len(names) - most + 1
        )
    if len(names) > 1:
        return Message("series-and", "{others} and {last}", others=", ".join(names[:-1]), last=names[-1])
    return "".join(names)


def part_of(title: str, shown: int, total: int) -> str:
    """The title of a chart or table, which may not hold everything."""
    if shown >= total:
        return title
    return Message("title-of-part", "{title} ({shown:,} of {total:,})", title=title, shown=shown, total=total)


def sentences(*parts: str | None) -> str:
    """Whole sentences in a row, without those that are empty."""
    return " ".join(filter(None, parts))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def number(value: float | None, digits: int = 3) -> str:
    """That many significant digits, and every digit before the point."""
    if value is None or math.isnan(value):
        return _undefined()
    if value == 0 or not 1e-4 <= abs(value) < 1e12:
        return brief(value, digits)
    return _fixed(value, _decimals(value, digits))


def brief(value: float, digits: int = 3) -> str:
    """With no trailing zeros: for settings and axis ticks."""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if 10**digits <= abs(value) < 1e7:
        return _fixed(value, 0)
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{value + 0.0:.{digits}g}").replace("-", "−")


def count(value: float) -> str:
    """Rows, or a sum of weights."""
    return f"{value:,.0f}" if float(value).is_integer() else number(value)


def percent(share: float | None) -> str:
    """A share is not rounded to none or to all, unless it is within a millionth of them."""
    if share is None or math.isnan(share):
        return _undefined()
    if abs(share) >= 100:
        return brief(100 * share, 2) + "%"
    margin = min(abs(share), abs(1 - share))
    return _fixed(100 * share, _decimals(100 * margin, 1) if 1e-6 <= margin < 0.01 else 0) + "%"


def of_hundred(share: float | None) -> str:
    """How many of 100 a share is."""
    return percent(share).removesuffix("%")


def value_and_range(estimate: Estimate) -> tuple[str, str]:
    """The value, and its interval to the same decimal place or else the reason why there is none."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return number(value), _why_no_interval(estimate)
    size = max(abs(low), abs(high))
    if not 1e-4 <= size < 1e12:
        return number(value), from_to(number(low), number(high))
    decimals = _decimals(0.5 if size == 1 else value if abs(value) > size / 10 else size, 3)
    if high > low:
        decimals = int(min(max(decimals, _decimals(high - low, 1)), decimals + 3))
    return _fixed(value, decimals), from_to(_fixed(low, decimals), _fixed(high, decimals))


def from_to(low: str, high: str) -> Message:
    return Message("from-to", "{low} to {high}", low=low, high=high)


def with_range(estimate: Estimate, form: Callable[[float | None], str] | None = None) -> Message:
    """As in "0.75 (0.72 to 0.78)". `form` writes each of the three numbers."""
    value, interval = value_and_range(estimate)
    if estimate.low is None or estimate.high is None:
        value = form(estimate.value) if form else value
        return Message("value-with-reason", "{value} ({reason})", value=value, reason=interval)
    if form:
        value, interval = form(estimate.value), from_to(form(estimate.low), form(estimate.high))
    return Message("value-with-interval", "{value} ({interval})", value=value, interval=interval)


def percent_with_range(estimate: Estimate) -> Message:
    return with_range(estimate, percent)


def _why_no_interval(estimate: Estimate) -> str:
    return estimate.reason or Message("no-interval-shown", "no interval")


def _undefined() -> Message:
    return Message("value-undefined", "undefined")


def _decimals(size: float, digits: int) -> int:
    return max(digits - 1 - math.floor(math.log10(abs(size))), 0)


def _fixed(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−")
