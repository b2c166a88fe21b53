"""Numbers and names as a reader should see them."""

import math
import re
from collections.abc import Iterable
from itertools import accumulate

from rich.cells import cell_len

from foldwise.core.estimate import Estimate

UNDEFINED = "undefined"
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

    def fitting(characters: str, room: int) -> int:
        return sum(used <= room for used in accumulate(map(cell_len, characters[: 2 * room])))

    tail = (cells - 1) * 2 // 5
    return f"{text[: fitting(text, cells - 1 - tail)]}…{text[len(text) - fitting(text[::-1], tail) :]}"


def series(items: Iterable[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def part_of(shown: int, total: int) -> str:
    """For the title of a chart or table that cannot hold everything."""
    return f" ({shown:,} of {total:,})" if shown < total else ""


def sentence(text: str) -> str:
    """For text that starts with the product's own words; a user's name must keep its case."""
    return capital(text) + ("" if text.endswith((".", "?")) else ".")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def number(value: float | None, digits: int = 3) -> str:
    """That many significant digits, and every digit before the point."""
    if value is None or math.isnan(value):
        return UNDEFINED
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
    """A share just above none or just below all is never rounded to either."""
    if share is None or math.isnan(share):
        return UNDEFINED
    if abs(share) >= 100:
        return brief(100 * share, 2) + "%"
    margin = min(abs(share), abs(1 - share))
    return _fixed(100 * share, min(_decimals(100 * margin, 1), 4) if 1e-9 < margin < 0.01 else 0) + "%"


def value_and_range(estimate: Estimate) -> tuple[str, str]:
    """The value, and its interval to the same decimal place or else the reason why there is none."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return number(value), estimate.reason or "no interval"
    size = max(abs(low), abs(high))
    if not 1e-4 <= size < 1e12:
        return number(value), f"{number(low)} to {number(high)}"
    decimals = _decimals(0.5 if size == 1 else value if abs(value) > size / 10 else size, 3)
    if high > low:
        decimals = int(min(max(decimals, _decimals(high - low, 1)), decimals + 3))
    return _fixed(value, decimals), f"{_fixed(low, decimals)} to {_fixed(high, decimals)}"


def with_range(estimate: Estimate) -> str:
    return "{} ({})".format(*value_and_range(estimate))


def percent_with_range(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return f"{percent(estimate.value)} ({estimate.reason or 'no interval'})"
    return f"{percent(estimate.value)} ({percent(estimate.low)} to {percent(estimate.high)})"


def _decimals(size: float, digits: int) -> int:
    return max(digits - 1 - math.floor(math.log10(abs(size))), 0)


def _fixed(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−")
