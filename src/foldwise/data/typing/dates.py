"""Dates and times in their usual spellings."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from foldwise.core.arrays import Bools, Floats
from foldwise.core.columns import FIRST_YEAR, USUAL_WIDTH

ENGLISH_MONTHS = "january february march april may june july august september october november december"
_GERMAN = "januar februar märz april mai juni juli august september oktober november dezember"
_MONTHS = {"sept": "9", "mrz": "3"} | {
    spelling: str(number)
    for names in (ENGLISH_MONTHS, _GERMAN)
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3])
}
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DAY, _YEAR, _NAME = r"([0-9]{1,2})(?:st|nd|rd|th)?", r"([0-9]{4}|[0-9]{2})", r"([a-zä]{3,9})\.?"
_TIME = (
    r"(?:(?:t|,? +)(?<korean>오전 |오후 )?(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?\s?(?<half>[ap]m)?"
    r" ?(?<utc>z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?"
)
_PARTS = rf"^(?<year>[0-9]{{4}}|[0-9]{{2}})\|(?<month>[^|]+)\|(?<day>[0-9]{{1,2}}){_TIME}$"
# A cheap test that spares most words the full parse.
MAYBE_DATE = r"^(?:[0-9]{1,4}(?:st|nd|rd|th)?[-/. 년年]|[0-9]{8}[tT]|\p{L}{3,9}[-., ]).*[0-9]"
SHORT_YEAR = r"^[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}(?: |$)"
ZONE = r"(?i):[0-9.,]+\s?(?:[ap]m)? ?((?:utc|gmt)?[+-][0-9:]{2,5}|z|utc|gmt)$"
# Two-digit years cannot tell their century. The middle one of a column is put in 1940 to 2039.
_EARLIEST_MIDDLE = 1940
# Years that go round the whole century start near 1930.
_LIKELIEST_START = 30
# Spreadsheets count days from the end of 1899. These are the years 1954 to 2064.
SERIALS = 20_000, 60_000
# The years 2000 to 2034. Few quantities keep within so narrow a range.
_RECENT_SERIALS = 36_526, 49_309
# Counts of time, each as its range, its value at the start of 1970, and its step in milliseconds:
# serials, Unix seconds and Unix milliseconds. No two ranges meet, nor does one meet the compact dates.
COUNTS = ((SERIALS, 25_569, 86_400_000), ((3e8, 4e9), 0, 1000), ((3e11, 4e12), 0, 1))


def _year_month_day(text: pl.Expr, day_first: bool) -> pl.Expr:
    """Rewrite the date at the start of each cell as year|month|day."""
    in_order = "${3}|${2}|${1}" if day_first else "${3}|${1}|${2}"
    text = text.str.replace_many(USUAL_WIDTH).str.to_lowercase().str.replace(_WEEKDAY, "")
    for pattern, replacement in (
        (r"^([0-9]{4})[-/.년年] ?([0-9]{1,2})[-/.월月] ?([0-9]{1,2})[.일日]?", "${1}|${2}|${3}"),
        (r"^([0-9]{4})([0-9]{2})([0-9]{2})t([0-9]{2})([0-9]{2})([0-9]{2})$", "${1}|${2}|${3}t${4}:${5}:${6}"),
        (r"^((?:19|20)[0-9]{2})(?:[-/]([0-9]{2})|[년年] ?([0-9]{1,2})[월月])$", "${1}|${2}${3}|1"),
        (rf"^([0-9]{{1,2}})[-/]([0-9]{{1,2}})[-/]{_YEAR}", in_order),
        # Not 1.2.10, which is a version.
        (r"^([0-9]{1,2})\. ?([0-9]{1,2})\. ?([0-9]{4})", in_order),
        (r"^([0-9]{2})\.([0-9]{2})\.([0-9]{2})", in_order),
        (rf"^{_DAY}\.?[-/ ]{_NAME}[-/, ]+{_YEAR}", "${3}|${2}|${1}"),
        (rf"^{_NAME}[- ]{_DAY}[-, ]+{_YEAR}", "${3}|${1}|${2}"),
        (rf"^{_NAME}[- ]([0-9]{{4}})$", "${2}|${1}|1"),
    ):
        text = text.str.replace(pattern, replacement)
    return text


def short_year(text: pl.Expr) -> pl.Expr:
    """The year of each date that writes it with two digits."""
    return _year_month_day(text, True).str.extract(r"^([0-9]{2})\|").cast(pl.Int64)


def century_of(short_years: Collection[int]) -> int:
    """The start of the hundred years that hold these years closest together, with them in its middle."""
    years = sorted(short_years)
    runs = [(start, (before - start) % 100) for before, start in zip(years[-1:] + years, years, strict=False)]
    start, length = min(runs, key=lambda run: (run[1], abs(run[0] - _LIKELIEST_START)))
    middle = _EARLIEST_MIDDLE + (start + (length + 1) // 2 - _EARLIEST_MIDDLE) % 100
    return middle - 50


def parse_dates(
    text: pl.Series, day_first: bool, zone: str | None = None, first_year: int = FIRST_YEAR
) -> pl.Series:
    """Datetime from stripped text, with null for what is no date. A time with an offset moves to `zone`.

    A year of two digits lies in the hundred years from `first_year`.
    """

    def whole(part: str) -> pl.Expr:
        return pl.col(part).cast(pl.Int64).fill_null(0)

    in_full = first_year + (whole("year") - first_year) % 100
    year = pl.when(pl.col("year").str.len_bytes() == 4).then(whole("year")).otherwise(in_full).cast(pl.String)
    day = pl.concat_str(year, pl.col("month").replace(_MONTHS), "day", separator="-")
    half = pl.coalesce("half", "korean")
    by_halves = whole("hour") % 12 + 12 * half.is_in(["pm", "오후 "]).cast(pl.Int64)
    hour = pl.when(half.is_null()).then(whole("hour")).otherwise(by_halves)
    offset = (60 * whole("zone_hour") + whole("zone_minute")) * pl.when(sign="-").then(-1).otherwise(1)
    since_midnight = pl.duration(
        minutes=60 * hour + whole("minute") - offset,
        seconds=whole("second"),
        microseconds=pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0),
    )
    moment = day.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us")) + since_midnight
    is_zoned = pl.coalesce("utc", "sign").is_not_null()
    moment = pl.when(is_zoned).then(on_clock(moment, zone)).otherwise(moment)
    return (
        pl.LazyFrame({"cell": text})
        .select(_year_month_day(pl.col("cell"), day_first).str.extract_groups(_PARTS))
        .unnest("cell")
        .select(pl.when((whole("hour") <= 24) & (year.str.len_bytes() == 4)).then(moment))
        .collect()
        .to_series()
    )


def offset_minutes(zone: str) -> int | None:
    """How far ahead of UTC a zone such as +05:30, -08 or Z is. None for a name such as Asia/Seoul."""
    if parts := re.fullmatch(r"(?:z|utc|gmt)?(?:([+-])([0-9]{2}):?([0-9]{2})?)?", zone.lower()):
        return (-1 if parts[1] == "-" else 1) * (60 * int(parts[2] or 0) + int(parts[3] or 0))
    return None


def on_clock(utc: pl.Expr, zone: str | None) -> pl.Expr:
    """What the zone's clocks showed. Neither the times given nor those returned carry a zone."""
    if zone is None:
        return utc
    if (minutes := offset_minutes(zone)) is not None:
        return utc + pl.duration(minutes=minutes)
    return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)


def _compact(number: pl.Expr) -> pl.Expr:
    """20240325, with or without hours, minutes and seconds after it."""
    digits = pl.when(number == number.floor()).then(number).cast(pl.Int64, strict=False).cast(pl.String)
    digits = digits.str.extract(r"^((?:19|20)[0-9]{6}(?:[0-9]{4}|[0-9]{6})?)$").str.pad_end(14, "0")
    return digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)


def from_numbers(values: pl.Series, zone: str | None) -> pl.Series:
    """Datetime from compact dates, spreadsheet serials and Unix times, with null for other numbers."""
    number = pl.col("number")
    moments = [_compact(number)]
    for limits, start, step in COUNTS:
        since_1970 = (pl.when(number.is_between(*limits)).then(number - start) * step).round()
        moment = (1000 * since_1970.cast(pl.Int64)).cast(pl.Datetime("us"))
        moments.append(moment if limits == SERIALS else on_clock(moment, zone))
    return values.to_frame("number").select(pl.coalesce(moments)).to_series()


def number_tags(values: Floats) -> dict[str, Bools]:
    """Which numbers `from_numbers` would read: `compact` dates, `recent` serials, and any `numeric-date`."""
    compact = (values >= 19e6) & (values < 21e12)
    if compact.any():
        compact[compact] = pl.select(_compact(pl.lit(pl.Series(values[compact]))).is_not_null()).to_series()
    counts = [(values >= low) & (values <= high) for (low, high), _, _ in COUNTS]
    recent = (values >= _RECENT_SERIALS[0]) & (values <= _RECENT_SERIALS[1])
    return {"compact": compact, "recent": recent, "numeric-date": np.logical_or.reduce([compact, *counts])}
