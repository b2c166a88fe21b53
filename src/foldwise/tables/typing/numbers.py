"""Numbers as people write them: decimal commas, thousands separators, signs of percent and currency."""

import polars as pl

# From here on float64 cannot tell neighbouring whole numbers apart.
EXACT_BELOW = 2**53
CURRENCY = r"(?:(?:US|R|A|C|HK|NZ)?\p{Sc}|USD|EUR|GBP|KRW|JPY|CHF|원)"
# 1.234 and 1,234 are each a fraction in one country and a thousand in another.
EITHER = {".": r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$", ",": r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$"}
_WIDE = dict(zip("０１２３４５６７８９．，＋－", "0123456789.,+-", strict=True))
OTHER_MARK = {".": ",", ",": "."}


def bare(text: pl.Expr) -> pl.Expr:
    """Without a unit, and with a plain minus in front: ($1,200) gives -1,200."""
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
