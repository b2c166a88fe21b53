"""Numbers as people write them: decimal commas, thousands separators, percent, currency and units."""

from functools import lru_cache

import polars as pl

# From here on float64 cannot tell neighbouring whole numbers apart.
EXACT_BELOW = 2**53
CURRENCY = r"(?:(?:US|R|A|C|HK|NZ)?\p{Sc}|USD|EUR|GBP|KRW|JPY|CHF|원)"
# 1.234 and 1,234 are each a fraction in one country and a thousand in another.
EITHER = {".": r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$", ",": r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$"}
_WIDE = dict(zip("０１２３４５６７８９．，＋－", "0123456789.,+-", strict=True))
OTHER_MARK = {".": ",", ",": "."}
# The unit of durations such as 36:15, which are read as seconds.
CLOCK = "h:mm:ss"
_WITH_UNIT = (
    r"^(?<amount>[+\-−]?\d(?:[\d.,'’\p{Zs}]*\d)?)\s*(?<unit>[\p{L}°℃℉‰㎀-㏿][\p{L}°²³/·]{0,11}[23.]?)$"
)
_DURATION = (
    r"^(?<sign>-?)(?<hours>[0-9]{1,6}):(?<minutes>[0-5][0-9])(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?$"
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


def split_unit(text: pl.Series) -> pl.DataFrame:
    """The `amount` and the `unit` of cells such as 12.5 kg or 36:15, with nulls for other cells."""
    cell, seconds = pl.col("cell"), pl.lit(0.0)
    for part in ("hours", "minutes", "seconds"):
        seconds = 60 * seconds + pl.col(part).cast(pl.Float64).fill_null(0)
    # An exponent reads the same under either decimal mark.
    duration = pl.concat_str("sign", (1000 * seconds).round().cast(pl.Int64), pl.lit("e-3"))
    # Kg is kg, and years are year, but ms is not m.
    unit = pl.col("unit").str.to_lowercase().str.strip_suffix(".").str.replace("^(..+)s$", "${1}")
    return (
        pl.LazyFrame({"cell": text})
        .select(measure=cell.str.extract_groups(_WITH_UNIT), duration=cell.str.extract_groups(_DURATION))
        .unnest("measure", "duration")
        .select(
            pl.coalesce("amount", duration),
            unit=pl.when(pl.col("hours").is_null()).then(unit).otherwise(pl.lit(CLOCK)),
        )
        .collect()
    )


def without_unit(text: pl.Series, unit: str) -> pl.Series:
    parts = split_unit(text)
    return parts["amount"].zip_with(parts["unit"].eq_missing(unit), text).alias(text.name)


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
