"""How a missing value is written: its spellings in folded form, and codes such as -200 and 9999."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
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

# Surveys count down from a row of nines, or repeat a digit, to say why a value is missing.
_HIGH_CODE = r"9+[6-9]|9{2,}[0-5]|77+|88+|9{2,}\.9+"
# Not -100, which is as often the loss of a whole stake or a fall by 100%.
_LOW_CODE = rf"-(?:{_HIGH_CODE}|[6-9]|9\.99+|[2-9]00|[1-9]000+)"
_FIRM_CODE = r"-[7-9]|-?9+[7-9](?:\.9+)?|-9\.99+|-[1-9]00+"
# With fewer distinct values, and room between them, a column may be a list of prices that ends at 99.
_FEWEST_ON_A_SCALE = 10


def fold(text: pl.Expr) -> pl.Expr:
    """`folded`, for cells that are already stripped."""
    return text.str.replace_many({**USUAL_WIDTH, "\xa0": " "}).str.normalize("NFC").str.to_lowercase()


def code_text(code: float) -> str:
    """Seven digits undo single precision, in which -999.9 is -999.900024."""
    return str(int(code)) if code.is_integer() else f"{code:.7g}"


def code_names(values: pl.Series, codes: Sequence[float]) -> pl.Series:
    """The code that each value is, as text, with null for other values."""
    names = {stored: code_text(code) for code in codes for stored in (code, float(np.float32(code)))}
    return values.replace_strict(names, default=None, return_dtype=pl.String)


def as_gaps(values: pl.Series, codes: Sequence[float]) -> pl.Series:
    return values.set(code_names(values, codes).is_not_null(), None) if codes else values


def find_codes(columns: Mapping[str, Floats]) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """Each column's evident codes, and the values that only may be codes.

    A code that is evident in one column settles the doubt about it in the others.
    """
    found = {name: dict(_candidates(values)) for name, values in columns.items()}
    proven = {code for own in found.values() for code, is_evident in own.items() if is_evident}
    evident = {name: sorted(own.keys() & proven) for name, own in found.items()}
    doubtful = {name: sorted(own.keys() - proven) for name, own in found.items()}
    return evident, doubtful


def _candidates(values: Floats) -> Iterator[tuple[float, bool]]:
    """The values at either end that look like codes and lie outside the rest, and whether that is evident."""
    values = values[np.isfinite(values)]
    # Most columns are spared the sort.
    if not len(values) or not _run([values.min()], _LOW_CODE) + _run([values.max()], _HIGH_CODE):
        return
    distinct, counts = np.unique(values, return_counts=True)
    n_low, n_high = _run(distinct, _LOW_CODE), _run(distinct[::-1], _HIGH_CODE)
    for sign, n_codes, n_opposite in ((1, n_low, n_high), (-1, n_high, n_low)):
        # From this end inwards. The innermost may be real, as ages of 97 and 98 are below a 999.
        inwards = distinct[::sign][: len(distinct) - n_opposite]
        for count in range(min(n_codes, len(inwards) - 2), 0, -1):
            if found := _judged(inwards[:count], inwards[count:], counts[::sign][:count].sum()):
                yield from found
                break


def _judged(codes: Floats, others: Floats, n_rows: int) -> list[tuple[float, bool]]:
    """Both arrays run from the outermost value inwards. `n_rows` hold the codes."""
    texts, width = [code_text(code) for code in codes.tolist()], abs(others[-1] - others[0])
    is_low, is_apart = codes[0] < others[0], abs(others[0] - codes[-1]) > width
    if not (is_apart or codes[-1] < 0 <= others[0]) or not any(
        re.fullmatch(_FIRM_CODE, text) for text in texts
    ):
        return []
    # One 99 may end a long tail, and a round -500 may be a refund.
    recurs = n_rows > 1 or (is_apart and abs(codes[0]) > 100)
    is_round = texts[0].endswith("00")
    is_scale = len(others) >= min(_FEWEST_ON_A_SCALE, width / 2) and np.mean(others % 10 >= 9) < 0.5
    is_evident = recurs and (is_apart or not is_round) and (is_low or is_scale)
    return [(float(text), bool(is_evident)) for text in texts]


def _run(values: Iterable[float], pattern: str) -> int:
    """How many of the first values are spelled so."""
    return sum(1 for _ in takewhile(lambda value: re.fullmatch(pattern, code_text(float(value))), values))
