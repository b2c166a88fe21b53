"""Dates and times, stored as any type or written as text, as seconds since 1970.

A layout such as DD/MM/YYYY has a capital letter for each digit, with N for minutes. Any other character
stands for itself, in text that is in lower case.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import product
from zoneinfo import ZoneInfo

from sqlglot.expressions import Expr

from foldwise.core.columns import Column, folded
from foldwise.data.typing.dates import COUNTS, ENGLISH_MONTHS, SERIALS
from foldwise.model.sql.query import Query

DAY, HOUR = 86_400, 3_600
WEEK, YEAR_2100 = 7 * DAY, 4_102_444_800
# Here D and M have one or two digits, y has two or four, and B is a month's name.
_YEAR_FIRST = ("YYYY/M/D", "YYYY.M.D", "YYYY-M-D", "YYYY. M. D.", "YYYY년 M월 D일", "YYYY년 M월", "YYYY/MM")
_DAY_FIRST = ("D/M/y", "D-M-y", "D.M.y")
_NAMED = ("D-B-y", "D B y", "B D, y", "B D y", "B YYYY", "B-YYYY")
_ALWAYS = ("YYYY-MM-DD", "YYYY-MM", "YYYYMMDD", "YYYYMMDDHHNN", "YYYYMMDDHHNNSS", "YYYYMMDDtHHNNSS")
_CLOCKS = ("", " H:NN", " HH:NN", "tHH:NN", " H:NN:SS", " HH:NN:SS", "tHH:NN:SS")
_ENDINGS = ("+HH:NN", "-HH:NN", "+HHNN", "-HHNN", "+HH", "-HH", "utc", "z", "am", "pm")


def seconds(query: Query, column: Column, text: Expr) -> str:
    """On the clock of the column's zone, or NULL for text that is no date."""
    dialect = query.dialect
    double = dialect.as_double.format
    number = query.step("number", f"CASE WHEN {dialect.is_number.format(x=text)} THEN {double(x=text)} END")
    body, ending = _split_ending(query, text)
    dated = _rewritten(query, body, _date_layouts(query, column, body))
    # The date is now eight digits, and after the next step the time is six more.
    clocks = {f"YYYYMMDD{each}": _rearranged(query, dated, f"YYYYMMDD{each}", "YMDHNS") for each in _CLOCKS}
    digits = _rewritten(query, dated, clocks)
    written = _from_digits(query, digits, ending)

    offset = f"({double(x=f'SUBSTR({ending}, 2, 2)')} * 60 + {double(x=f'SUBSTR({ending}, 4, 2)')}) * 60"
    counts = {
        limits: f"WHEN {number} BETWEEN {limits[0]:.0f} AND {limits[1]:.0f} "
        f"THEN FLOOR(({number} - {start}) * {step} + 0.5) / 1000"
        for limits, start, step in COUNTS
    }
    serial = counts.pop(SERIALS)
    utc = query.step(
        "utc",
        f"CASE {' '.join(counts.values())} WHEN {ending} LIKE '+%' THEN {written} - {offset} "
        f"WHEN {ending} LIKE '-%' THEN {written} + {offset} END",
    )
    is_compact = f"{number} = FLOOR({number}) AND SUBSTR({text}, 1, 2) IN ('19', '20')"
    return (
        f"CASE WHEN {utc} IS NOT NULL THEN {utc} + {_zone_offset(utc, column.zone)} {serial} "
        f"WHEN {number} IS NULL OR {is_compact} THEN {written} END"
    )


def _split_ending(query: Query, text: Expr) -> tuple[Expr, Expr]:
    """The text before what may follow a time, and that ending: am, pm, an offset such as +0900, or NULL."""
    shape, length = query.shape(text), query.dialect.length.format(x=text)
    bodies, endings = [], []
    for layout in _ENDINGS:
        when, size = f"WHEN {shape} LIKE '%:99%{_shape(layout)}' THEN", len(layout)
        bodies.append(f"{when} RTRIM(SUBSTR({text}, 1, {length} - {size}))")
        ending = f"REPLACE(SUBSTR({text}, {length} - {size - 1}), ':', '')"
        padded = query.dialect.joined([ending, "'00'"]) if "H" in layout else ending
        endings.append(f"""{when} {"'+0000'" if layout in ("utc", "z") else padded}""")
    return (
        query.step("text", f"CASE {' '.join(bodies)} ELSE {text} END"),
        query.step("ending", f"CASE {' '.join(endings)} END"),
    )


def _date_layouts(query: Query, column: Column, text: Expr) -> dict[str, list[str]]:
    """The standard layouts and those that training saw, each with the pieces that rewrite it as YYYYMMDD."""
    swapped = [each.translate(str.maketrans("DM", "MD")) for each in _DAY_FIRST]
    in_order = _DAY_FIRST if column.day_first else swapped
    if column.examples is None:
        families = [*_YEAR_FIRST, *(() if column.day_first is None else in_order)]
    else:
        shapes = tuple(re.sub("[0-9]", "9", folded(cell)) for cell in column.examples)
        families = [
            family
            for family in (*_YEAR_FIRST, *in_order, *_NAMED)
            if any(shape.startswith(_shape(each)) for each, _ in _layouts(family) for shape in shapes)
        ]
    layouts = {}
    for layout, month in (each for family in (*_ALWAYS, *families) for each in _layouts(family)):
        pieces = _rearranged(query, text, layout, "YMD")
        if month:
            pieces[1] = f"'{month:02}'"
        if layout.count("Y") == 2:
            pieces[0] = _with_century(query, column, pieces[0])
        for separator, field in zip(" ::", "HNS", strict=True):
            pieces += [f"'{separator}'", *_rearranged(query, text, layout, field)] if field in layout else []
        layouts[layout] = pieces
    return layouts


def _layouts(family: str) -> Iterator[tuple[str, int | None]]:
    """Each layout of the family, with its month if it names one."""
    months = enumerate(ENGLISH_MONTHS.split(), 1)
    names = {spelling: month for month, name in months for spelling in (name, name[:3])} | {"sept": 9}
    options = {"D": ["D", "DD"], "M": ["M", "MM"], "y": ["YY", "YYYY"], "B": list(names)}
    for parts in product(*(options.get(part, [part]) for part in re.findall("D+|M+|.", family))):
        yield "".join(parts), next((names[part] for part in parts if part in names), None)


def _shape(layout: str) -> str:
    return re.sub("[A-Z]", "9", layout)


def _rearranged(query: Query, text: Expr, layout: str, fields: str) -> list[str]:
    """SQL for each field's digits, of which there are at least two."""
    pieces = []
    for field in fields:
        digits = f"SUBSTR({text}, {layout.find(field) + 1}, {layout.count(field)})"
        if field not in layout:
            digits = "'01'" if field in "MD" else "'00'"
        pieces.append(query.dialect.joined(["'0'", digits]) if layout.count(field) == 1 else digits)
    return pieces


def _with_century(query: Query, column: Column, year: str) -> str:
    """A two-digit year, in the century that `predict` gives it."""
    first = column.first_year
    century = f"CASE WHEN {year} < '{first % 100:02}' THEN '{first // 100 + 1}' ELSE '{first // 100}' END"
    return query.dialect.joined([century, year])


def _rewritten(query: Query, text: Expr, layouts: Mapping[str, list[str]]) -> Expr:
    """The text with its start replaced by the pieces of the longest layout that fits. NULL if none does."""
    shape, dialect = query.shape(text), query.dialect
    branches = [
        f"WHEN {shape} LIKE {dialect.literal(_shape(layout) + '%')} "
        f"THEN {dialect.joined([*layouts[layout], f'SUBSTR({text}, {len(layout) + 1})'])}"
        for layout in sorted(layouts, key=len, reverse=True)
    ]
    return query.step("text", f"CASE {' '.join(branches)} END")


def _from_digits(query: Query, digits: Expr, ending: Expr) -> Expr:
    """Seconds from YYYYMMDDHHNNSS and perhaps a fraction. NULL if more follows, or there is no such time."""
    dialect = query.dialect

    def field(start: int, size: int = 2) -> str:
        return dialect.as_double.format(x=f"SUBSTR({digits}, {start}, {size})")

    month, hour, minute = field(5), field(9), field(11)
    # Years are counted from March, so that a leap day ends its year.
    year = f"({field(1, 4)} + FLOOR(({month} - 3) / 12))"
    since_march = f"{month} - 3 - 12 * FLOOR(({month} - 3) / 12)"
    days = query.step(
        "days",
        f"365 * {year} + FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400) "
        f"+ FLOOR((153 * ({since_march}) + 2) / 5) + {field(7)} - 719469",
    )
    rest = f"SUBSTR({digits}, 15)"
    is_whole = f"{rest} = '' OR {rest} LIKE '.%' AND {dialect.is_number.format(x=rest)}"
    second = query.step("second", f"CASE WHEN {is_whole} THEN {field(13, 9)} END")
    in_half = f"{hour} - 12 * FLOOR({hour} / 12)"
    hours = f"CASE {ending} WHEN 'am' THEN {in_half} WHEN 'pm' THEN {in_half} + 12 ELSE {hour} END"
    exists = f"{dialect.month.format(x=days)} = {month} AND {hour} <= 24 AND {minute} < 60 AND {second} < 60"
    total = f"{DAY} * {days} + {HOUR} * {hours} + 60 * {minute} + {second}"
    return query.step("seconds", f"CASE WHEN {exists} THEN {total} END")


def _zone_offset(utc: Expr, zone: str | None) -> str:
    """The zone's offsets from 1970 to 2100 are listed, since databases know different zones, or none."""
    if zone is None:
        return "0"
    clock = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)

    def offset(moment: int) -> int:
        return int((datetime.fromtimestamp(moment, clock).utcoffset() or timedelta()).total_seconds())

    def change_in(week: range) -> int:
        return week[bisect_left(week, True, key=lambda moment: offset(moment) != offset(week[0]))]

    weeks = (range(start, start + WEEK + 1) for start in range(0, YEAR_2100, WEEK))
    changes = [
        f"WHEN {utc} < {change_in(week)} THEN {offset(week[0])}"
        for week in weeks
        if offset(week[0]) != offset(week[-1])
    ]
    return f"CASE {' '.join(changes)} ELSE {offset(YEAR_2100)} END" if changes else f"({offset(YEAR_2100)})"
