"""The designs that linear models try. They follow from the table's shape, never memory or the clock."""

from dataclasses import dataclass, replace
from typing import Self

from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.data.variables import Inputs
from foldwise.learners.linear.design.encoding import rare_levels
from foldwise.learners.linear.design.preparation import Design, count_products
from foldwise.learners.linear.problem import Path
from foldwise.objectives.links import IDENTITY, LOG
from foldwise.study.search.bench import Bench
from foldwise.study.search.families.family import Request

MOST_TERMS = 5_000
MOST_WIDE_TERMS = 200_000
# Degree 2 is tried unasked up to this many coefficients, and this much of rows x coefficients^2. Squared
# loss needs one pass over the rows, and so affords more than a loss that needs Newton steps.
AFFORDABLE_BY_MOMENTS, AFFORDABLE_BY_STEPS = (1_100, 2e10), (500, 2e9)


@dataclass(frozen=True)
class Designs:
    """plain: the design of degree 1. tames: no degree was asked for, so the designs may differ from it."""

    plain: Design
    degrees: tuple[int, ...]
    tames: bool

    @classmethod
    def of(cls, request: Request, path: Path) -> Self:
        plan = request.plan
        is_logarithmic = request.loss.link == LOG or plan.log_target
        # Without a penalty, only least squares has a least-norm answer for a dummy for every level.
        references = path.strengths is not None and path.loss.link != IDENTITY
        plain = Design(
            holds="all" if is_logarithmic else "none",
            forced=request.forced,
            references=references,
            capped=plan.log_target and request.allows_ceiling,
        )
        # Such a fit is asked for to be read, so it keeps to the columns as they are unless a degree is given.
        if references and plan.degree is None:
            _refuse_too_many_terms(request.inputs, request.n_rows, 1)
            return cls(plain, (1,), tames=False)
        return cls(plain, _degrees(request), plan.degree is None)

    def on(self, bench: Bench) -> list[Design]:
        """Plain degree 1 is always among them, since its coefficients are the easiest to read."""
        design = self.plain
        if self.tames and not bench.needs_whole_rows(len(bench.inputs.numbers)):
            roots = bool(bench.learned.skewed[-1].any())
            pools_rare = bool(rare_levels(bench.learned, bench.inputs.level_counts)[-1].any())
            design = replace(design, roots=roots, pools_rare=pools_rare)
        designs = [replace(design, degree=degree) for degree in self.degrees]
        if self.tames and design.holds == "none":
            designs[1:] = [replace(each, holds="products") for each in designs[1:]]
        return list(dict.fromkeys([self.plain, *designs]))


def count_terms(inputs: Inputs, degree: int) -> int:
    levels = sum(count if (count := len(each.levels or ())) > 2 else 1 for each in inputs.categories)
    return len(inputs.numbers) + levels + count_products(len(inputs.numbers), degree)


def most_terms(request: Request) -> int:
    """Of the richest linear design."""
    return count_terms(request.inputs, max(_degrees(replace(request, notices=[]))))


def _degrees(request: Request) -> tuple[int, ...]:
    inputs, n_rows, asked = request.inputs, request.n_rows, request.plan.degree
    _refuse_too_many_terms(inputs, n_rows, asked or 1)
    if not inputs.numbers:
        return (1,)
    if asked:
        return tuple(range(1, asked + 1))
    n_terms = count_terms(inputs, 2)
    coefficients = n_terms * max(request.loss.outputs - 1, 1)
    most, work = AFFORDABLE_BY_MOMENTS if request.loss.link == IDENTITY else AFFORDABLE_BY_STEPS
    if coefficients <= most and n_rows * coefficients**2 <= work:
        return (1, 2)
    request.notices.append(
        Message(
            "degree-2-not-tried",
            "Degree 2 was not tried: {terms:,} terms on {rows:,} rows would take too long. {remedy}",
            terms=n_terms,
            rows=n_rows,
            remedy=Message("ask-for-degree-2", "Ask for it with --degree 2.")
            if n_terms <= MOST_TERMS
            else Message("fewer-columns-for-degree-2", "Use fewer columns to try it."),
        )
    )
    return (1,)


def _refuse_too_many_terms(inputs: Inputs, n_rows: int, degree: int) -> None:
    n_terms = count_terms(inputs, degree)
    # Far more columns than rows need no terms x terms matrix, but products of them are still bounded.
    limit = MOST_WIDE_TERMS if degree == 1 and n_terms > 2 * n_rows else MOST_TERMS
    if n_terms > limit:
        raise FoldwiseError(
            Message(
                "too-many-terms",
                "Degree {degree} of {numbers:,} numeric columns, with the categories, makes {terms:,} terms; "
                "the limit is {limit:,}. {remedy}",
                degree=degree,
                numbers=len(inputs.numbers),
                terms=n_terms,
                limit=limit,
                remedy=Message(
                    "lower-degree", "Lower --degree, or use fewer columns with --features or --drop."
                )
                if degree > 1
                else Message("use-fewer-columns", "Use fewer columns with --features or --drop."),
            )
        )
