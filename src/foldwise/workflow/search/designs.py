"""Which degrees to try. That follows from the table's shape alone, never from memory or the clock."""

from foldwise.core.errors import FoldwiseError
from foldwise.features.preparation import Design, count_products
from foldwise.features.variables import Inputs

MOST_TERMS = 5_000
MOST_WIDE_TERMS = 200_000
# Degree 2 is tried unasked up to this many coefficients, and this much of rows x coefficients^2.
AFFORDABLE_TERMS = {"regression": 1_100, "classes": 500}
AFFORDABLE_WORK = {"regression": 2e10, "classes": 2e9}


def count_terms(inputs: Inputs, degree: int) -> int:
    levels = sum(count if (count := len(each.levels or ())) > 2 else 1 for each in inputs.categories)
    return len(inputs.numbers) + levels + count_products(len(inputs.numbers), degree)


def degrees_for(
    inputs: Inputs, n_rows: int, n_classes: int, asked: int | None, notices: list[str]
) -> list[int]:
    top = asked or 1
    n_terms, n_numbers = count_terms(inputs, top), len(inputs.numbers)
    # Far more columns than rows need no terms x terms matrix, but products of them are still bounded.
    is_wide = top == 1 and n_terms > 2 * n_rows
    if n_terms > (limit := MOST_WIDE_TERMS if is_wide else MOST_TERMS):
        raise FoldwiseError(
            f"Degree {top} of {n_numbers:,} numeric columns, with the categories, makes {n_terms:,} terms; "
            "the limit "
            f"is {limit:,}. "
            f"{'Lower --degree, or use' if top > 1 else 'Use'} fewer columns with --features or --drop."
        )
    if not n_numbers:
        return [1]
    if asked:
        return list(range(1, asked + 1))
    kind, n_terms = "classes" if n_classes else "regression", count_terms(inputs, 2)
    coefficients = n_terms * max(n_classes - 1, 1)
    if coefficients <= AFFORDABLE_TERMS[kind] and n_rows * coefficients**2 <= AFFORDABLE_WORK[kind]:
        return [1, 2]
    remedy = "Ask for it with --degree 2." if n_terms <= MOST_TERMS else "Use fewer columns to try it."
    notices.append(
        f"Degree 2 was not tried: {n_terms:,} terms on {n_rows:,} rows would take too long. {remedy}"
    )
    return [1]


def designs_for(degrees: list[int], roots: bool, pools_rare: bool) -> list[Design]:
    """Plain degree 1 is always among them, since its coefficients are the easiest to read."""
    return list(dict.fromkeys([Design(), *(Design(degree, roots, pools_rare) for degree in degrees)]))
