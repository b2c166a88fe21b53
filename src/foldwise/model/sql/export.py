"""The whole of `predict` as one SELECT."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from sqlglot import exp
from sqlglot.expressions import Expr

from foldwise.core.errors import user_error
from foldwise.core.messages import Message
from foldwise.data.variables import Inputs, Variable
from foldwise.model.event import Event
from foldwise.model.members import Linear
from foldwise.model.members.predictor import Predictor
from foldwise.model.names import free_name
from foldwise.model.sql import formulas as f
from foldwise.model.sql.dialects import dialect_named
from foldwise.model.sql.formulas import Formula
from foldwise.model.sql.query import Query
from foldwise.model.sql.reading import ColumnReader
from foldwise.objectives.links import LOG

# Where the log link caps a score.
LARGEST_LOG = float(np.log(LOG.mean(np.array(np.inf))))
# A mean probability of 0 counts as this, so that it has a logarithm.
LEAST_PROBABILITY = 1e-300


def model_sql(predictor: Predictor, table: str, dialect: str, keep: Sequence[str] = ()) -> str:
    """keep: the table's columns to copy through, ahead of those of `predict`."""
    members, query = predictor.linear_members(), Query(table, dialect_named(dialect))
    if not all(term.is_readable for member in members for term, _ in member.weighted()):
        query.remedy = Message(
            "sql-use-readable", "It holds trees. Fit it with --readable to leave them out."
        )
    kept = [(name, query.first_step("kept", query.stored(name))) for name in keep]
    reader = ColumnReader(query, predictor.needed)
    builder = Builder(query, reader, predictor.inputs)
    scores = [[query.step("score", score) for score in _scores(member, builder)] for member in members]
    if predictor.outcome.classes:
        results = _class_and_probabilities(predictor, query, scores)
    else:
        results = [_number(predictor, query, reader, [score for (score,) in scores])]
    outputs: dict[str, Expr] = {}
    for name, column in kept:
        outputs[free_name(name, {*outputs, *predictor.prediction_columns})] = column
    return query.text(outputs, dict(zip(predictor.prediction_columns, results, strict=True)))


def _scores(member: Linear, builder: "Builder") -> list[Expr]:
    scores: list[Expr] = []
    for output, intercept in enumerate(member.intercept):
        own = ((term, coef[:, output]) for term, coef in member.weighted())
        # PostgreSQL would keep a sum of constants as a decimal.
        start = exp.Cast(this=f.node(intercept), to=exp.DataType.build("double"))
        scores.append(f.total([start, *(term.sql(builder, coef) for term, coef in own if coef.any())]))
    return scores


def _number(predictor: Predictor, query: Query, reader: ColumnReader, scores: Sequence[Expr]) -> Expr:
    outcome = predictor.outcome
    score = scores[0] if len(scores) == 1 else query.step("mean", _mean(scores))
    low, high = outcome.limits
    if isinstance(outcome, Event):
        ratio = query.step("ratio", f.exponential(query.step("bounded", f.clip(score, low, LARGEST_LOG))))
        return f.difference(1.0, f.exponential(f.product([-outcome.hazard_by_horizon, ratio])))
    if outcome.link != LOG:
        return f.clip(score, low, high)
    mean = f.exponential(query.step("bounded", f.clip(score, low, min(high, LARGEST_LOG))))
    if outcome.exposure is None:
        return mean
    # A query cannot refuse a row, so a missing or negative exposure gives NULL.
    exposure = reader.read(Variable(outcome.exposure.name))
    return f.case([(f.binary(exp.GTE, exposure, 0.0), f.product([exposure, mean]))], exp.Null())


def _class_and_probabilities(predictor: Predictor, query: Query, scores: Sequence[list[Expr]]) -> list[Expr]:
    classes = predictor.outcome.classes
    by_member = [[f.node(0.0), *own] if len(own) == 1 else own for own in scores]
    logits = by_member[0]
    if len(by_member) > 1:
        by_class = zip(*(_softmax(query, own) for own in by_member), strict=True)
        logits = [
            query.step("logit", exp.Ln(this=_largest(query, [_mean(each), f.node(LEAST_PROBABILITY)])))
            for each in by_class
        ]
    labels = [_label(query, label) for label in classes]
    if len(classes) == 2:
        is_positive = f.binary(exp.GT, f.difference(logits[1], logits[0]), predictor.outcome.cut)
        prediction = f.case([(is_positive, labels[1])], labels[0])
    else:
        prediction = f.case(zip(logits[:-1], labels, strict=False), labels[-1], of=_largest(query, logits))
    probabilities = dict(zip(classes, _softmax(query, logits), strict=True))
    return [prediction, *(probabilities[label] for label in sorted(classes))]


def _label(query: Query, label: object) -> Expr:
    if isinstance(label, str):
        return exp.Var(this=query.dialect.literal(label))
    return f.node(label) if isinstance(label, float) else exp.convert(label)


def _softmax(query: Query, logits: Sequence[Expr]) -> list[Expr]:
    """The largest logit is subtracted first, so that nothing overflows."""
    largest = query.step("largest", _largest(query, logits))
    odds = [query.step("odds", f.exponential(f.difference(logit, largest))) for logit in logits]
    return [f.quotient(each, f.total(odds)) for each in odds]


def _largest(query: Query, values: Sequence[Expr]) -> Expr:
    return exp.Anonymous(this=query.dialect.greatest, expressions=list(values))


def _mean(values: Sequence[Expr]) -> Expr:
    return f.quotient(f.total(values), float(len(values)))


class Builder:
    """The expressions that terms ask for, as `terms.sql.Sql` describes them."""

    total, product, clip = staticmethod(f.total), staticmethod(f.product), staticmethod(f.clip)

    def __init__(self, query: Query, reader: ColumnReader, inputs: Inputs) -> None:
        self._query, self._reader, self._inputs = query, reader, inputs

    def number(self, number: int) -> Expr:
        return self._reader.read(self._inputs.numbers[number])

    def root(self, value: Expr) -> Expr:
        size = exp.Sqrt(this=exp.Abs(this=value))
        return f.case([(f.binary(exp.LT, value, 0.0), exp.Neg(this=size))], size)

    def exponential(self, value: Expr) -> Expr:
        bounded = f.clip(self._query.step("log", value), -np.inf, LARGEST_LOG)
        return f.exponential(self._query.step("bounded", bounded))

    def if_missing(self, number: int, missing: Formula, present: Formula) -> Expr:
        return f.case([(f.is_null(self.number(number)), missing)], present)

    def fraction(self, value: Expr) -> Expr:
        return f.difference(value, exp.Floor(this=value))

    def interpolate(self, x: Expr, knots: Sequence[float], values: Sequence[Formula]) -> Expr:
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

    def by_value(self, number: int, values: Mapping[int, Formula], otherwise: Formula) -> Expr:
        return f.case(
            [(float(each), value) for each, value in values.items()], otherwise, self.number(number)
        )

    def words(self, text: int) -> Expr:
        raise user_error(
            "sql-text",
            "SQL cannot read the words of column {name!r}. Use predict, or leave it out with --drop.",
            name=self._inputs.texts[text].column,
        )

    def if_at_most(
        self, number: int, threshold: float, gap_is: bool, then: Formula, otherwise: Formula
    ) -> Expr:
        x = self.number(number)
        at_most, above = (f.binary(operator, x, threshold) for operator in (exp.LTE, exp.GT))
        # A comparison with NULL fails, so a gap is named on the side that it takes.
        if gap_is:
            return f.either(exp.Or(this=at_most, expression=f.is_null(x)), then, above, otherwise)
        return f.either(at_most, then, exp.Or(this=above, expression=f.is_null(x)), otherwise)

    def if_among(self, category: int, codes: Sequence[int], then: Formula, otherwise: Formula) -> Expr:
        code = self._reader.read(self._inputs.categories[category])
        among = exp.In(this=code, expressions=list(map(exp.convert, codes)))
        return f.either(among, then, exp.Not(this=exp.Paren(this=among)), otherwise)
