"""A model as curves, levels, words and surfaces, in its columns' own units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.columns import Kind
from foldwise.data.text import FEWEST_CELLS
from foldwise.data.variables import NO_CODE, UNKNOWN, Inputs, Values, Variable
from foldwise.learners.dataset import Chunk
from foldwise.metrics.intervals import t_quantile
from foldwise.model.members import Linear
from foldwise.model.terms.indicators import MANY_LEVELS
from foldwise.model.terms.steps import Steps
from foldwise.model.terms.term import Term
from foldwise.model.terms.words import Words, token_coefficients
from foldwise.report.explanation import Effect, PairEffect, Points
from foldwise.study.explain.date_words import shown_levels, shown_name

CURVE_POINTS, PAIR_POINTS = 41, 16
# A chart may leave off what lies beyond these quantiles, so a curve has a point at each.
TAILS = (0.01, 0.99)
MOST_COLUMNS, MOST_PAIRS, MOST_WORDS_EACH_WAY = 200, 6, 10
# A model with trees is averaged over so many rows at each point, and its curves are checked on the second.
AVERAGED_ROWS, CHECKED_ROWS = 200, 2_000


@dataclass(frozen=True)
class _Axis:
    """Where a variable is evaluated.

    position: among the inputs' numbers or categories. at: the numbers or the codes, which `points` name.
    nearest: (rows,) each sample row's place on the axis.
    """

    variable: Variable
    position: int
    at: Array
    points: Points
    nearest: Ints

    @property
    def kind(self) -> Kind:
        if self.variable.levels is not None:
            return "category"
        return "date" if self.variable.part == "year" else "number"


class Effects:
    """With trees, a curve is the partial dependence of the whole model.

    covariance: (outputs, width, width) of the member's coefficients, where it gives valid bands.
    """

    def __init__(
        self, member: Linear, inputs: Inputs, sample: Chunk, classes: Sequence[str], covariance: Floats | None
    ) -> None:
        self.inputs, self.sample, self.covariance = inputs, sample, covariance
        self.member, self._dependence = member, dict[Variable, Floats]()
        self.labels = classes if member.outputs > 1 else [None]
        self.coef = np.reshape(member.coef, (member.outputs, -1)).T
        self.terms: dict[frozenset[Variable], list[tuple[Term, slice]]] = {}
        for term, span in member.recipe.spans():
            self.terms.setdefault(frozenset(term.variables(inputs)), []).append((term, span))
        # A season reads its date's number, of which only the fraction counts.
        seasons = [replace(each, part="season") if each.part else each for each in inputs.numbers]
        self.positions = {
            each: at for some in (inputs.numbers, seasons, inputs.categories) for at, each in enumerate(some)
        }

    def of_columns(self, columns: Sequence[str]) -> tuple[Effect, ...]:
        """In the columns' order. A variable that the model lacks has no effect to show."""
        curves = (effect for variable in self._variables(columns) for effect in self._curves(variable))
        words = word_effects(self.member, self.inputs, self.sample.values, self.labels)
        return tuple(sorted([*curves, *words], key=lambda each: columns.index(each.column)))

    def share_explained(self, columns: Sequence[str]) -> float | None:
        """Of the variance of the model's scores, by the sum of the curves."""
        rows = slice(None, None, len(self.sample.y) // CHECKED_ROWS + 1)
        left = scores = self.member.scores(self.sample.values.take(rows))
        for term, coef in self.member.weighted():
            if isinstance(term, Words):
                left = left - term.score(self.sample.values.take(rows), coef)
        for variable in self._variables(columns):
            axis = self._axis(variable, CURVE_POINTS, TAILS)
            left = left - self._whole_effect(axis)[axis.nearest[rows]]
        total = scores.var(axis=0).sum()
        return max(float(1 - left.var(axis=0).sum() / total), 0.0) if total else None

    def _variables(self, columns: Sequence[str]) -> list[Variable]:
        place = {name: at for at, name in enumerate(columns[:MOST_COLUMNS])}
        used = frozenset[Variable]().union(*self.terms)
        variables = [each for each in self.positions if each in used and each.column in place]
        return sorted(variables, key=lambda each: place[each.column])

    @cached_property
    def _averaged_rows(self) -> Values:
        return self.sample.values.take(np.linspace(0, len(self.sample.y) - 1, AVERAGED_ROWS).astype(int))

    def _whole_effect(self, axis: _Axis) -> Floats:
        """(points, outputs) the partial dependence, less its mean over the rows."""
        if axis.variable not in self._dependence:
            place, total = (
                (axis.kind == "category", axis.position),
                np.zeros((len(axis.at), len(self.labels))),
            )
            other = self._other_part(axis.variable)
            for points, matched in self._matched(axis, self._averaged_rows):
                for read, terms in self.terms.items():
                    for term, span in terms if axis.variable in read else ():
                        total[points] += term.dependence(matched, self.coef[span], place, axis.at[points])
                    for term, span in terms if other in read and axis.variable not in read else ():
                        total[points] += term.score(matched, self.coef[span]).mean(axis=0)
            self._dependence[axis.variable] = total - self._shares(axis.nearest, len(axis.at)) @ total
        return self._dependence[axis.variable]

    def _other_part(self, variable: Variable) -> Variable | None:
        """Of a number, the category of its missing codes, and the other way round."""
        parts = (each for each in self.positions if each.missing_codes and each.column == variable.column)
        return next((each for each in parts if each != variable), None)

    def _matched(self, axis: _Axis, rows: Values) -> Iterator[tuple[Bools, Values]]:
        """Groups of points, each with the rows changed to go with them: only a gap can have a code."""
        if (other := self._other_part(axis.variable)) is None:
            yield np.ones(len(axis.at), bool), rows
            return
        values, at, is_code = self.sample.values, self.positions[other], axis.kind == "category"
        absent = np.isnan(values.numbers[:, at if is_code else axis.position])
        gaps = np.array(axis.variable.levels)[axis.at] != NO_CODE if is_code else np.isnan(axis.at)
        for points, pool in ((gaps, absent), (~gaps, ~absent)):
            if points.any() and pool.any():
                matched = Values(rows.numbers.copy(), rows.codes.copy())
                given, taken = (values.numbers, matched.numbers) if is_code else (values.codes, matched.codes)
                # Even quantiles in a fixed random order, so that a few rows stand for all.
                ranks = (np.random.default_rng(0).permutation(len(rows)) + 0.5) / len(rows)
                taken[:, at] = np.quantile(given[pool, at], ranks, method="inverted_cdf")
                yield points, matched

    def of_pairs(self) -> tuple[PairEffect, ...]:
        """Those that move the scores most."""
        values = self.sample.values.afresh()

        def spread(pair: frozenset[Variable]) -> float:
            scores = sum(term.score(values, self.coef[span]) for term, span in self.terms[pair])
            return float(self.sample.sd_of(np.asarray(scores)).max())

        pairs = sorted((each for each in self.terms if len(each) == 2), key=spread, reverse=True)[:MOST_PAIRS]
        return tuple(effect for pair in pairs for effect in self._surfaces(pair))

    def _curves(self, variable: Variable) -> Iterator[Effect]:
        axis, terms = self._axis(variable, CURVE_POINTS, TAILS), self.terms.get(frozenset([variable]), [])
        matrix, places = self._matrix(terms, self._rows([(axis, axis.at)]))
        if other := self._other_part(variable):
            others = self.terms.get(frozenset([other]), [])
            means = np.zeros((len(axis.at), sum(term.width for term, _ in others)))
            for points, matched in self._matched(axis, self.sample.values):
                means[points] = self._matrix(others, matched)[0].mean(axis=0)
            matrix, places = self._matrix([*terms, *others], self._rows([(axis, axis.at)]))
            matrix[:, matrix.shape[1] - means.shape[1] :] = means
        shares = self._shares(axis.nearest, len(axis.at))
        for output, label in enumerate(self.labels):
            effect, low, high = matrix @ self.coef[places, output], None, None
            if not self.member.is_readable:
                effect = self._whole_effect(axis)[:, output]
            elif self.covariance is not None:
                variance = np.vecdot(matrix @ self.covariance[output][np.ix_(places, places)], matrix)
                half = t_quantile() * np.sqrt(np.maximum(variance, 0.0))
                low, high = effect - half, effect + half
            yield Effect(
                variable.column,
                shown_name(variable),
                axis.kind,
                axis.points,
                effect,
                low,
                high,
                shares,
                label,
                variable.part,
            )

    def _surfaces(self, pair: frozenset[Variable]) -> Iterator[PairEffect]:
        first, second = (self._axis(each, PAIR_POINTS) for each in self.positions if each in pair)
        shape = len(first.at), len(second.at)
        cells = self._rows([(first, first.at.repeat(shape[1])), (second, np.tile(second.at, shape[0]))])
        scores = np.asarray(sum(term.score(cells, self.coef[span]) for term, span in self.terms[pair]))
        shares = self._shares(first.nearest * shape[1] + second.nearest, len(cells)).reshape(shape)
        names, kinds = (shown_name(first.variable), shown_name(second.variable)), (first.kind, second.kind)
        for effect, label in zip(scores.T, self.labels, strict=True):
            yield PairEffect(names, kinds, first.points, second.points, effect.reshape(shape), shares, label)

    def _axis(self, variable: Variable, count: int, tails: Sequence[float] = ()) -> _Axis:
        position, values = self.positions[variable], self.sample.values
        if variable.levels is not None:
            levels = shown_levels(variable)
            counts = np.bincount(values.codes[:, position], minlength=len(levels))
            if len(levels) > MANY_LEVELS:
                levels = {
                    code: levels[code] for code in np.argsort(-counts, kind="stable")[:MANY_LEVELS].tolist()
                }
            # The levels that are not shown count with the rarest one that is.
            codes, place_of = np.array(list(levels), int), np.full(len(counts), len(levels) - 1)
            place_of[codes] = np.arange(len(codes))
            places = place_of[values.codes[:, position]]
            return _Axis(variable, position, codes, tuple(levels.values()), places)
        numbers = (
            values.numbers[:, position] % 1 if variable.part == "season" else values.numbers[:, position]
        )
        present = numbers[~np.isnan(numbers)]
        if len(at := np.unique(present)) > count:
            # Quantiles follow the rows, and even steps keep a long tail from being one straight line.
            quantiles = np.quantile(present, [*np.linspace(0, 1, count), *tails], method="nearest")
            steps = np.linspace(at[0], at[-1], count // 4)
            at = np.union1d(quantiles, steps.round() if (at == at.round()).all() else steps)
            for term, _ in self.terms.get(frozenset([variable]), []):
                # A step is drawn between the two values that lie on either side of its cut.
                for cut in term.knots if isinstance(term, Steps) else ():
                    sides = (
                        present[present <= cut].max(initial=at[0]),
                        present[present > cut].min(initial=at[-1]),
                    )
                    at = np.union1d(at, sides)
        nearest = np.where(np.isnan(numbers), len(at), np.searchsorted((at[1:] + at[:-1]) / 2, numbers))
        if len(present) < len(numbers):
            return _Axis(variable, position, np.append(at, np.nan), (*at.tolist(), None), nearest)
        return _Axis(variable, position, at, tuple(at.tolist()), nearest)

    def _rows(self, settings: Sequence[tuple[_Axis, Array]]) -> Values:
        """Rows that hold these values, and nothing else."""
        count = len(settings[0][1])
        numbers = np.full((count, len(self.inputs.numbers)), np.nan)
        codes = np.full((count, len(self.inputs.categories)), UNKNOWN)
        for axis, values in settings:
            (codes if axis.kind == "category" else numbers)[:, axis.position] = values
        return Values(numbers, codes)

    def _matrix(self, terms: Sequence[tuple[Term, slice]], rows: Values) -> tuple[Floats, Ints]:
        """The terms' columns, and their places among the coefficients."""
        matrix = np.hstack([np.zeros((len(rows), 0)), *(term.matrix(rows) for term, _ in terms)])
        return matrix, np.array([at for _, span in terms for at in range(span.start, span.stop)], int)

    def _shares(self, nearest: Ints, count: int) -> Floats:
        totals = np.bincount(nearest, self.sample.weight, count)
        return np.asarray(totals / totals.sum())


def word_effects(
    member: Linear, inputs: Inputs, sample: Values, labels: Sequence[str | None]
) -> Iterator[Effect]:
    """For each text and output, the words that matter most: those that raise, and then those that lower.

    A word's effect is what it adds in a row that holds it, on average. Words are ranked as coefficients are,
    by the effect times the root of their share of the rows. Only those in the vocabulary are shown.
    """
    for variable, coef in token_coefficients(member.weighted()).items():
        text, texts = inputs.texts[variable], sample.texts[variable]
        rows = texts.weights.sign().sum(axis=0)
        is_known = (" " + texts.corpus.words + " ").is_in(text.vocabulary.tokens).to_numpy()
        common = np.flatnonzero(is_known & (rows >= FEWEST_CELLS))
        shares = rows[common] / len(sample)
        for own, label in zip(coef.T, labels, strict=True):
            effect = texts.word_effects(own).sum(axis=0)[common] / rows[common]
            order = np.argsort(-effect * np.sqrt(shares), kind="stable")
            raising, lowering = order[effect[order] > 0], order[effect[order] < 0]
            shown = np.append(raising[:MOST_WORDS_EACH_WAY], lowering[-MOST_WORDS_EACH_WAY:])
            if words := tuple(texts.corpus.shown_words.gather(common[shown])):
                yield Effect(
                    text.column, text.name, "text", words, effect[shown], None, None, shares[shown], label
                )
