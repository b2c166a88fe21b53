"""Numbers as people write them: decimal commas, thousands separators, percent, currency and units."""

from functools import lru_cache

import polars as pl

from foldwise.core.columns import USUAL_WIDTH

# From here on float64 cannot tell neighbouring whole numbers apart.
EXACT_BELOW = 2**53
CURRENCY = r"(?:(?:US|R|A|C|HK|NZ)?\p{Sc}|USD|EUR|GBP|KRW|JPY|CHF|원)"
# 1.234 and 1,234 are each a fraction in one country and a thousand in another.
EITHER = {".": r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$", ",": r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$"}
_WIDE = dict(zip("０１２３４５６７８９．，＋－", "0123456789.,+-", strict=True))
OTHER_MARK = {".": ",", ",": "."}
# Three spellings of time are treated as units. Durations such as 36:15 and 2h 50m are read as seconds, and
# times of day as hours since midnight.
CLOCK, SPAN, TIME_OF_DAY = "h:mm:ss", "h min s", "time of day"
# A cheap test that spares most words the full parse.
MAYBE_MEASURE = r"^[+\-−]?(?:오전|오후|[Pp][Tt]?)? ?\d"
_WITH_UNIT = (
    r"^(?<amount>[+\-−]?\d(?:[\d.,'’\p{Zs}]*\d)?)\s*(?<unit>[\p{L}°℃℉‰㎀-㏿][\p{L}°²³/·]{0,11}[23.]?)$"
)
_CLOCK = (
    r"(?i)^(?<sign>-?)(?<before>오전|오후)? ?(?<hours>[0-9]{1,6})"
    r"(?::(?<minutes>[0-5][0-9])(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?)?\s?(?:(?<after>[ap])\.?m\.?)?$"
)
_SPAN_PARTS = {
    "days": ("d|days?|일", 86_400),
    "hours": ("h|hrs?|hours?|std|시간", 3600),
    "minutes": ("m|mins?|minutes?|분", 60),
    "seconds": ("s|secs?|seconds?|초", 1),
}
# The P and the T are those of ISO 8601, as in PT2H50M.
_SPAN = "(?i)^p?{}$".format(
    "".join(
        rf"(?:t?(?<{part}>[0-9]{{1,9}}(?:\.[0-9]+)?) ?(?:{words})\.?,? ?)?"
        for part, (words, _) in _SPAN_PARTS.items()
    )
)
_SHORT_UNITS = (
    "m km cm mm nm um µm μm mi ft in yd ha ac sf sqm l ml cl dl cc gal "
    "g kg mg ug µg μg mcg t lb oz ct mol iu ppm ppb "
    "s ms ns us sec min h hr d day wk mo y yr yo "
    "w kw mw gw wh kwh mwh v kv mv ma mah ah hp ps cv bhp j kj mj cal n kn pa hpa kpa mpa bar psi atm "
    "hz khz mhz ghz rpm bpm fps mph kph kmh mpg kt db deg "
    "kb mb gb tb bit px dpi mp pc pt bp k bn mn x "
    "명 세 살 개 회 건 대 권 장 평 층 점 년 개월 주 일 시간 분 초 천 만 억 천원 만원 억원 "
    "人 歳 才 円 個 回 年 分 秒"
)


def bare(text: pl.Expr) -> pl.Expr:
    """Without percent or currency, and with a plain minus in front: ($1,200) gives -1,200."""
    return (
        text.str.replace_many(_WIDE)
        .str.replace(r"^[−–]", "-")
        .str.replace(rf"^([(+-]?)\s*{CURRENCY}\s*", "${1}")
        .str.replace(rf"\s*(?:{CURRENCY}|%)(\)?)$", "${1}")
        .str.replace(r"^(?:\((.+)\)|(.*[0-9])-|−(.+))$", "-${1}${2}${3}")
    )


def fits(digits: pl.Expr, decimal: str) -> pl.Expr:
    """Whether `bare` text is a number under this decimal mark. Groups hold three digits, or two in India."""
    group = rf"[{OTHER_MARK[decimal]}'’\p{{Zs}}]"
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    if decimal == ".":
        whole += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    mark = f"[{decimal}]"
    return digits.str.contains(rf"^[+-]?(?:(?:{whole})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][+-]?[0-9]+)?$")


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Float64 from stripped text, with null for words. `decimal` settles cells that fit either mark."""
    values = text.cast(pl.Float64, strict=False)
    unsettled = values.is_null() & text.is_not_null()
    if decimal == ",":
        unsettled |= text.str.contains(EITHER["."])
    if not unsettled.any():
        return values
    cell, digits = pl.col("cell"), pl.col("digits")

    def under(mark: str) -> pl.Expr:
        plain = digits.str.replace_all(rf"[^0-9eE+\-{mark}]", "").str.replace(",", ".", literal=True)
        return pl.when(fits(digits, mark)).then(plain)

    plain = pl.col("plain")
    # Moving the exponent, unlike dividing by 100, makes 12.3% the very number that 0.123 is.
    hundredth = pl.coalesce((plain + "e-2").cast(pl.Float64, strict=False), plain.cast(pl.Float64) / 100)
    parsed = (
        pl.LazyFrame({"cell": text.filter(unsettled)})
        .with_columns(digits=bare(cell))
        .with_columns(plain=pl.coalesce(under(decimal), under(OTHER_MARK[decimal])))
        .select(
            pl.when(cell.str.contains("%", literal=True)).then(hundredth).otherwise(plain.cast(pl.Float64))
        )
        .collect()
    )
    return values.scatter(unsettled.arg_true(), parsed.to_series())


def is_unit(letters: str) -> bool:
    """Whether what follows a number is a unit, a symbol or a word, and not part of a label such as 12A."""
    return letters in _SHORT_UNITS.split() or not letters.isalpha() or len(letters) > 3


def _written(number: pl.Expr) -> pl.Expr:
    """With an exponent, which reads the same under either decimal mark."""
    return (1000 * number).round().cast(pl.Int64).cast(pl.String) + "e-3"


def _clock_seconds(text: pl.Series) -> pl.Series:
    """Of cells such as 36:15, 8:30:05 and 3 PM, with null for others."""
    hours, minutes, seconds = (pl.col(part).cast(pl.Float64) for part in ("hours", "minutes", "seconds"))
    half = pl.coalesce("before", pl.col("after").str.to_lowercase())
    by_halves = pl.when(hours <= 12).then(hours % 12 + 12 * half.is_in(["p", "오후"]))
    hours = pl.when(half.is_not_null()).then(by_halves).when(minutes.is_not_null()).then(hours)
    total = 3600 * hours + 60 * minutes.fill_null(0) + seconds.fill_null(0)
    parts = text.str.replace_many(USUAL_WIDTH).str.extract_groups(_CLOCK).struct.unnest()
    return parts.select(pl.when(sign="-").then(-total).otherwise(total)).to_series()


def spans(text: pl.Series) -> pl.DataFrame:
    """The `seconds` of cells such as 2h 50m, with null for others, and how many `parts` they have."""
    amounts = [pl.col(part).cast(pl.Float64) * step for part, (_, step) in _SPAN_PARTS.items()]
    parts = pl.sum_horizontal(amount.is_not_null() for amount in amounts)
    seconds = pl.when(parts > 0).then(pl.sum_horizontal(amounts))
    return text.str.extract_groups(_SPAN).struct.unnest().select(seconds=seconds, parts=parts)


def split_unit(text: pl.Series) -> pl.DataFrame:
    """The `amount` and the `unit` of cells such as 12.5 kg or 36:15, with nulls for other cells."""
    # Kg is kg, and years are year, but ms is not m.
    unit = pl.col("unit").str.to_lowercase().str.strip_suffix(".").str.replace("^(..+)s$", "${1}")
    return (
        text.str.extract_groups(_WITH_UNIT)
        .struct.unnest()
        .with_columns(clock=_clock_seconds(text))
        .select(
            amount=pl.coalesce(_written(pl.col("clock")), "amount"),
            unit=pl.when(pl.col("clock").is_null()).then(unit).otherwise(pl.lit(CLOCK)),
        )
    )


def amounts_in(text: pl.Series, unit: str) -> pl.Series:
    """The number, as text, of each cell that carries the unit, with null for other cells."""
    if unit == SPAN:
        return spans(text).select(_written(pl.col("seconds"))).to_series()
    if unit == TIME_OF_DAY:
        # 24:00 is midnight.
        hours = _clock_seconds(text) % 86_400 / 3600
        return (1e6 * hours).round().cast(pl.Int64).cast(pl.String) + "e-6"
    return split_unit(text).select(pl.when(unit=unit).then("amount")).to_series()


@lru_cache(maxsize=16)
def _numbers_among(codes: tuple[str, ...], decimal: str, dtype: pl.DataType) -> list[float]:
    return parse_numbers(pl.Series(codes), decimal).cast(dtype).drop_nulls().to_list()


def without_codes(values: pl.Series, codes: tuple[str, ...], decimal: str = ".") -> pl.Series:
    """Float64, with null for NaN and for the user's codes, however spelled: -200, -200.0 or -200,0."""
    # A code such as -999.9 is another number in single precision.
    precision = values.dtype if values.dtype.is_float() else pl.Float64()
    values = as_floats(values)
    # A sum is the quickest way to learn that there is no NaN.
    if (total := values.sum()) != total:
        values = values.fill_nan(None)
    if codes:
        values = values.set(values.is_in(_numbers_among(codes, decimal, precision)).fill_null(False), None)
    return values


def as_floats(values: pl.Series) -> pl.Series:
    """Stored numbers as Float64, and durations as seconds."""
    if values.dtype == pl.Duration:
        return values.dt.total_microseconds() / 1e6
    return values if values.dtype == pl.Float64 else values.cast(pl.Float64)
