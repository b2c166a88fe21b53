"""Dates and times in their usual spellings."""

import polars as pl

_ENGLISH = "january february march april may june july august september october november december"
_GERMAN = "januar februar märz april mai juni juli august september oktober november dezember"
_MONTHS = {"sept": "9", "mrz": "3"} | {
    spelling: str(number)
    for names in (_ENGLISH, _GERMAN)
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3])
}
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DAY, _YEAR, _NAME = r"([0-9]{1,2})(?:st|nd|rd|th)?", r"([0-9]{4}|[0-9]{2})", r"([a-zä]{3,9})\.?"
_TIME = (
    r"(?:(?:t|,? +)(?<korean>오전 |오후 )?(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?\s?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?"
)
_PARTS = rf"^(?<year>[0-9]{{4}}|[0-9]{{2}})\|(?<month>[^|]+)\|(?<day>[0-9]{{1,2}}){_TIME}$"
# A cheap test that spares most words the full parse.
MAYBE_DATE = r"^(?:[0-9]{1,4}(?:st|nd|rd|th)?[-/. 년]|\p{L}{3,9}[-., ]).*[0-9]"
SHORT_YEAR = r"^[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}(?: |$)"


def _year_month_day(text: pl.Expr, day_first: bool) -> pl.Expr:
    """Rewrite the date at the start of each cell as year|month|day."""
    in_order = "${3}|${2}|${1}" if day_first else "${3}|${1}|${2}"
    text = text.str.to_lowercase().str.replace(_WEEKDAY, "")
    for pattern, replacement in (
        (r"^([0-9]{4})[-/.년] ?([0-9]{1,2})[-/.월] ?([0-9]{1,2})[.일]?", "${1}|${2}|${3}"),
        (r"^((?:19|20)[0-9]{2})(?:[-/]([0-9]{2})|년 ?([0-9]{1,2})월)$", "${1}|${2}${3}|1"),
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


def parse_dates(text: pl.Series, day_first: bool) -> pl.Series:
    """Datetime from stripped text, with null for what is no date. A time with an offset becomes UTC."""

    def whole(part: str) -> pl.Expr:
        return pl.col(part).cast(pl.Int64).fill_null(0)

    century = pl.when(pl.col("year").str.len_bytes() == 4).then(0).when(whole("year") < 69).then(2000)
    year = (whole("year") + century.otherwise(1900)).cast(pl.String)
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
    return (
        pl.LazyFrame({"cell": text})
        .select(_year_month_day(pl.col("cell"), day_first).str.extract_groups(_PARTS))
        .unnest("cell")
        .select(pl.when((whole("hour") <= 24) & (year.str.len_bytes() == 4)).then(moment))
        .collect()
        .to_series()
    )
