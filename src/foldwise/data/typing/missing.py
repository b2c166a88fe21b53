"""The spellings of a missing value, in folded form."""

import polars as pl

from foldwise.core.columns import USUAL_WIDTH

# Missing in any column, unless a model knows them as categories.
ALWAYS = frozenset(
    {"", "n/a", "n.a.", "nan", "-nan", "null", "(null)", "<na>", "\\n", "?", "#na", "#n/a", "#n/a n/a", "#nv"}
    | {"#null!", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#spill!", "#calc!"}
)
# Missing among numbers and dates. Among words they may mean something: a region, or no garage.
AMONG_VALUES = frozenset(
    {"na", "none", "nil", "nat", "missing", "unknown", "n.a", "n/d", "n.d.", "k.a.", "k. a.", "없음"}
    | {".", "..", "...", "-", "--", "---", "–", "—"}
)
SPELLINGS = ALWAYS | AMONG_VALUES


def fold(text: pl.Expr) -> pl.Expr:
    """`folded`, for cells that are already stripped."""
    return text.str.replace_many({**USUAL_WIDTH, "\xa0": " "}).str.normalize("NFC").str.to_lowercase()
