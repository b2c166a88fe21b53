"""The expressions that terms ask for, as `features.terms.sql.Sql` describes them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from sqlglot import exp

from foldwise.data.variables import Inputs
from foldwise.model.sql import formulas as f
from foldwise.model.sql.formulas import Expr, Formula
from foldwise.model.sql.reading import ColumnReader


class Builder:
    total, product, clip = staticmethod(f.total), staticmethod(f.product), staticmethod(f.clip)

    def __init__(self, reader: ColumnReader, inputs: Inputs) -> None:
        self._reader, self._inputs = reader, inputs

    def number(self, number: int) -> Expr:
        return self._reader.read(self._inputs.numbers[number])

    def root(self, value: Expr) -> Expr:
        size = exp.Sqrt(this=exp.Abs(this=value))
        return f.case([(f.binary(exp.LT, value, 0.0), exp.Neg(this=size))], size)

    def if_missing(self, number: int, missing: Formula, present: Formula) -> Expr:
        return f.case([(f.is_null(self.number(number)), missing)], present)

    def interpolate(self, number: int, knots: Sequence[float], values: Sequence[Formula]) -> Expr:
        x = self.number(number)
        pieces: list[tuple[Formula, Formula]] = [(f.binary(exp.LTE, x, knots[0]), values[0])]
        for (left, start), (right, end) in pairwise(zip(knots, values, strict=True)):
            past_left = f.total([x, -left])
            if isinstance(start, Expr) or isinstance(end, Expr):
                ends = [f.product([start, f.difference(right, x)]), f.product([end, past_left])]
                line = f.quotient(f.total(ends), right - left)
            else:
                line = f.total([start, f.product([(end - start) / (right - left), past_left])])
            pieces.append((f.binary(exp.LT, x, right), line))
        return f.case(pieces, values[-1])

    def by_level(self, category: int, values: Mapping[int, Formula], otherwise: Formula) -> Expr:
        code = self._reader.read(self._inputs.categories[category])
        return f.case([(exp.convert(int(level)), value) for level, value in values.items()], otherwise, code)
