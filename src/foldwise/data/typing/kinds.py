"""What kind of column the evidence points to.

What a file declares is believed, and what has one sensible reading is read so. Any other choice is a guess,
and comes with a notice that names the flag which overrides it.
"""

import math
import re

from foldwise.core.columns import Column
from foldwise.core.messages import Message
from foldwise.data.typing.evidence import CellEvidence
from foldwise.data.typing.numbers import CLOCK, SPAN, TIME_OF_DAY, is_unit

# With fewer spellings, cells such as 3G and 4G may well be names, and lose little as categories.
_FEWEST_AMOUNTS, _FEWEST_AMOUNTS_IN_A_ROLE = 5, 20
# A few times of day name slots or shifts.
_FEWEST_TIMES = 20
_MOST_GAP_WORDS = 3
_FEWEST_SERIALS = 20
_DATE_NAME = re.compile(r"(?<![a-z])(date|datum|timestamp)(?![a-z])|^day$|날짜|일자")


def has_few_strays(evidence: CellEvidence, values: int) -> bool:
    """Whether the cells that are not among a column's `values` are slips, and not what it is made of."""
    return evidence.n_filled - values <= max(values / 19, min(2, values / 4))


def _has_few_words(evidence: CellEvidence) -> bool:
    return evidence.words is not None and len(evidence.words) <= _MOST_GAP_WORDS


def _count_fractions(evidence: CellEvidence) -> int:
    return sum(evidence.tally[tag] for tag in ("point", "comma", "point?", "comma?"))


def holds_numbers(evidence: CellEvidence) -> bool:
    tally = evidence.tally
    # Measurements with a recurring remark, such as "refused", are still measurements.
    is_measured = (
        _count_fractions(evidence) > max(20, tally["number"] / 2) and tally["date"] < tally["number"]
    )
    return has_few_strays(evidence, tally["number"]) or (is_measured and _has_few_words(evidence))


def holds_dates(evidence: CellEvidence) -> bool:
    tally = evidence.tally
    only_numbers = has_few_strays(evidence, tally["number"])
    return (
        not only_numbers
        and tally["date"] > 0
        and has_few_strays(evidence, tally["date"] + tally["numeric-date"])
    )


def commonest_unit(evidence: CellEvidence) -> str | None:
    if evidence.tally["compound"] and 2 * evidence.tally["span"] > evidence.tally["word"]:
        return SPAN
    return min(evidence.units, key=lambda unit: (-evidence.units[unit], unit), default=None)


def guess_kind(name: str, evidence: CellEvidence, has_role: bool) -> tuple[Column, Message | None]:
    """The column with its kind and unit, and the notice if that is a guess."""
    tally = evidence.tally
    if tally["declared"] or tally["coded"] or tally["nested"]:
        return Column(name, "category"), None
    if tally["long"] and not tally["point"] + tally["comma"]:
        return Column(name, "category"), Message(
            "long-numbers",
            "In {names:list3}, whole numbers too long to compute with were kept as labels. "
            "To round them, use --numbers.",
            names=[name],
        )
    if holds_dates(evidence):
        return Column(name, "date"), None
    if holds_numbers(evidence):
        return _among_numbers(name, evidence, has_role)
    return _among_units(name, evidence, has_role) or _among_words(name, evidence)


def _among_numbers(name: str, evidence: CellEvidence, has_role: bool) -> tuple[Column, Message | None]:
    """Numbers may be dates or codes."""
    tally, example = evidence.tally, evidence.example
    # Only its name can tell a column of serials, such as 45376, from a column of prices.
    named_as_date = not has_role and _DATE_NAME.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    tag = "numeric-date" if named_as_date else "compact"
    if tally[tag] and has_few_strays(evidence, tally[tag] + tally["date"]):
        return Column(name, "date"), Message(
            "numbers-as-dates",
            "In {names:list3}, numbers such as {cell} were read as dates. If that is wrong, use --numbers "
            "or --categories.",
            names=[name],
            cell=example.get(tag) or example.get("number", ""),
        )
    if not has_role and tally["recent"] == tally["number"] >= _FEWEST_SERIALS:
        return Column(name, "number"), Message(
            "may-be-serials",
            "In {names:list3}, numbers such as {cell} may be a spreadsheet's dates, but were read as "
            "numbers. If they are dates, use --dates.",
            names=[name],
            cell=example["number"],
        )
    if has_role or not tally["padded"] or tally["whole"] < tally["number"]:
        return Column(name, "number"), None
    if tally["padded"] > tally["number"] / 20:
        return Column(name, "category"), Message(
            "leading-zeros",
            "In {names:list3}, leading zeros as in {cell!r} mark codes, which were read as categories. "
            "If they are quantities, use --numbers.",
            names=[name],
            cell=example["padded"],
        )
    return Column(name, "number"), Message(
        "few-leading-zeros",
        "In {names:list3}, a few cells such as {cell!r} have leading zeros, but all were read as numbers. "
        "If they are codes, use --categories.",
        names=[name],
        cell=example["padded"],
    )


def _among_units(name: str, evidence: CellEvidence, has_role: bool) -> tuple[Column, Message | None] | None:
    """Numbers that share one real unit are numbers."""
    tally, unit = evidence.tally, commonest_unit(evidence)
    if unit is None:
        return None
    spellings = math.inf if evidence.words is None or tally["duration"] else len(evidence.words)
    amounts = evidence.without_unit(unit)
    count = amounts.tally["number"] - tally["number"]
    is_shared = count >= 0.95 * (max(count, tally["unit"]) + tally["number"] - tally["zero"])
    is_measured = is_shared and holds_numbers(amounts)
    if unit == CLOCK and not tally["overlong"] + tally["duration"]:
        if not is_measured or spellings < _FEWEST_TIMES:
            return None
        return Column(name, "number", unit=TIME_OF_DAY), Message(
            "times-of-day",
            "In {names:list3}, cells such as {cell!r} were read as times of day, in hours since midnight. "
            "If they are durations, use --numbers.",
            names=[name],
            cell=evidence.example["unit"],
        )
    if unit == SPAN:
        if not is_measured:
            return None
        return Column(name, "number", unit=unit), Message(
            "spans",
            "In {names:list3}, durations such as {cell!r} were turned into seconds. "
            "If they are labels, use --categories.",
            names=[name],
            cell=evidence.example["compound"],
        )
    is_varied = spellings >= (_FEWEST_AMOUNTS_IN_A_ROLE if has_role else _FEWEST_AMOUNTS)
    # No label has a fraction, so 12.5 proves a unit that is not in the list.
    if is_measured and is_varied and (is_unit(unit) or _count_fractions(amounts)):
        if unit == CLOCK:
            return Column(name, "number", unit=unit), Message(
                "durations",
                "In {names:list3}, durations such as {cell!r} were read as hours and minutes, and turned "
                "into seconds. If they are labels, use --categories.",
                names=[name],
                cell=evidence.example["unit"],
            )
        return Column(name, "number", unit=unit), Message(
            "unit-dropped",
            "In {names:list3}, cells such as {cell!r} were read as numbers without their unit. "
            "If they are labels, use --categories.",
            names=[name],
            cell=evidence.example["unit"],
        )
    if spellings < 3 or 2 * tally["unit"] < tally["word"] or len(evidence.units) > spellings / 3:
        return None
    return Column(name, "category"), Message(
        "units-kept",
        "In {names:list3}, cells such as {cell!r}, with the units {units:list3}, were read as categories. "
        "If they are quantities, write them in one unit and use --numbers.",
        names=[name],
        cell=evidence.example["unit"],
        units=sorted(evidence.units),
    )


def _among_words(name: str, evidence: CellEvidence) -> tuple[Column, Message | None]:
    """A category, with a notice if it may be numbers or dates with gaps."""
    tally, column = evidence.tally, Column(name, "category")
    values = max(tally["number"], tally["date"])
    others = evidence.n_filled - values
    if values <= others and not (values >= 5 and _has_few_words(evidence)):
        return column, None
    if tally["date"] > tally["number"] or not tally["word"]:
        return column, Message(
            "dates-among-others",
            "In {names:list3}, dates are mixed with cells such as {cell!r}, so all were read as categories. "
            "To keep only the dates or only the numbers, use --dates or --numbers.",
            names=[name],
            cell=(evidence.example.get("word") or evidence.example.get("number", ""))[:40],
        )
    return column, Message(
        "numbers-among-words",
        "In {names:list3}, numbers are mixed with words such as {cell!r}, so all were read as categories. "
        "If the words mean no value, use --missing or --numbers.",
        names=[name],
        cell=evidence.example["word"][:40],
    )
