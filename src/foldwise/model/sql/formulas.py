"""Arithmetic as sqlglot trees. Wherever an expression is wanted, a float will do."""

from collections.abc import Iterable, Sequence
from functools import reduce

from sqlglot import exp
from sqlglot.expressions import Expr

Formula = Expr | float
# Databases limit the depth of an expression, so a long sum is bracketed in runs of this many parts.
LONGEST_RUN = 50
# Below this, exp() is as good as 0, and PostgreSQL would soon refuse it as an underflow.
LEAST_EXPONENT = -700.0


def node(value: Formula) -> Expr:
    """A float gets digits that read back exactly, and an exponent so that it is no integer or decimal."""
    if isinstance(value, Expr):
        return value
    digits = repr(float(value))
    return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)


def binary(operator: type[Expr], left: Formula, right: Formula) -> Expr:
    return operator(this=_bracketed(left), expression=_bracketed(right))


def total(parts: Sequence[Formula]) -> Expr:
    if len(parts) > LONGEST_RUN:
        return total([total(parts[at : at + LONGEST_RUN]) for at in range(0, len(parts), LONGEST_RUN)])
    terms = [part if isinstance(part, exp.Mul) else _bracketed(part) for part in parts or [0.0]]
    return reduce(lambda left, right: exp.Add(this=left, expression=right), terms)


def product(parts: Sequence[Formula]) -> Expr:
    return reduce(lambda left, right: exp.Mul(this=left, expression=right), map(_bracketed, parts or [1.0]))


def difference(left: Formula, right: Formula) -> Expr:
    return binary(exp.Sub, left, right)


def quotient(left: Formula, right: Formula) -> Expr:
    """Of doubles, so no dialect needs to add a cast."""
    return exp.Div(this=_bracketed(left), expression=_bracketed(right), typed=True, safe=False)


def case(branches: Iterable[tuple[Formula, Formula]], otherwise: Formula, of: Expr | None = None) -> Expr:
    """The result of the first condition that holds or, given `of`, of the first value that equals it."""
    ifs = [exp.If(this=node(when), true=node(then)) for when, then in branches]
    if of is None and isinstance(otherwise, exp.Case) and otherwise.this is None:
        # One CASE can hold both, and databases limit how deeply they nest.
        ifs, otherwise = [*ifs, *otherwise.args["ifs"]], otherwise.args["default"]
    return exp.Case(this=of, ifs=ifs, default=node(otherwise)) if ifs else node(otherwise)


def either(condition: Expr, then: Formula, opposite: Expr, otherwise: Formula) -> Expr:
    """The larger branch goes last, where it needs no CASE of its own. So 32 leaves nest five deep at most."""
    sizes = [sum(1 for _ in node(branch).find_all(exp.If)) for branch in (then, otherwise)]
    return (
        case([(opposite, otherwise)], then) if sizes[0] > sizes[1] else case([(condition, then)], otherwise)
    )


def clip(value: Formula, low: float, high: float) -> Expr:
    ends = [(exp.LT, low), (exp.GT, high)]
    return case([(binary(beyond, value, end), end) for beyond, end in ends if abs(end) < float("inf")], value)


def exponential(value: Formula) -> Expr:
    return case([(binary(exp.LT, value, LEAST_EXPONENT), 0.0)], exp.Exp(this=node(value)))


def is_null(value: Expr) -> Expr:
    return exp.Is(this=value, expression=exp.Null())


def _bracketed(value: Formula) -> Expr:
    return exp.Paren(this=value) if isinstance(value, exp.Binary) else node(value)
