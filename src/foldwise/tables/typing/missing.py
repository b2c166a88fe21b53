"""The spellings of a missing value, in folded form."""

import polars as pl

# Missing in any column, unless a model knows them as categories.
ALWAYS = frozenset(
    {"", "n/a", "n.a.", "nan", "-nan", "null", "(null)", "<na>", "\\n", "?", "#na", "#n/a", "#n/a n/a", "#nv"}
    | {"#null!", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
)
# Missing among numbers and dates. Among words they may mean something: a region, or no garage.
AMONG_VALUES = frozenset(
    {"na", "none", "nil", "nat", "missing", "unknown", "n.a", "n/d", "k.a.", "k. a.", "없음"}
    | {".", "..", "...", "-", "--", "---", "–", "—"}
)
SPELLINGS = ALWAYS | AMONG_VALUES


def fold(text: pl.Expr) -> pl.Expr:
    """`folded`, for cells that are already stripped."""
    return text.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True).str.to_lowercase()
