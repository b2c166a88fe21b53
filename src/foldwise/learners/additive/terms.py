"""The terms that some training rows allow, with the shapes of their coefficients. None reads the target."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.data.variables import LAST_YEAR, Inputs, Located, Values
from foldwise.learners.additive import dates, margins
from foldwise.learners.additive.basis import Shapes, SparseBasis
from foldwise.learners.additive.margins import Distribution, Margin, curve_shapes
from foldwise.learners.additive.text import TextColumns
from foldwise.model.terms.axes import Knots, Levels
from foldwise.model.terms.curve import Curve
from foldwise.model.terms.indicators import MANY_LEVELS, Codes, Indicators
from foldwise.model.terms.pair import Pair
from foldwise.model.terms.product import Factor, Product
from foldwise.model.terms.recipe import Recipe
from foldwise.model.terms.term import Term
from foldwise.model.terms.words import Words


@dataclass(frozen=True)
class ShapedTerm:
    """shapes: (shapes, the term's width), or None where each of the term's columns is a shape.

    blocks: how many shapes each penalty covers, in turn; empty for a term with no penalty.
    sizes: (width,) of a text's shapes.
    is_pair: the screen took it. A season's change is a surface too, but always there.
    """

    term: Term
    blocks: tuple[int, ...]
    shapes: Floats | None = None
    sharpness: Floats | None = None
    sizes: Floats | None = None
    is_pair: bool = False

    @property
    def n_shapes(self) -> int:
        return self.term.width if self.shapes is None else len(self.shapes)

    def located(self, values: Values) -> Located:
        """The term's columns in sparse form. Those of `Indicators` are left uncentred, to stay sparse."""
        term = self.term
        if isinstance(term, Words):
            return np.zeros((0, len(values)), np.uint32), np.zeros((0, len(values)))
        if isinstance(term, Curve):
            return values.on(term.axis)
        if isinstance(term, Pair | Codes):
            return term.located(values)
        if isinstance(term, Indicators):
            return values.on(Levels(term.variable, term.levels))
        return np.zeros((1, len(values)), np.uint32), term.matrix(values).T


@dataclass(frozen=True)
class ShapedTerms:
    """The intercept, and then each part in turn."""

    parts: Sequence[ShapedTerm]

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(tuple(part.term for part in self.parts))

    @property
    def n_pairs(self) -> int:
        return sum(part.is_pair for part in self.parts)

    @cached_property
    def offsets(self) -> Ints:
        """(parts + 1,) where each one's places begin."""
        return np.cumsum([1, *(part.term.width for part in self.parts)])

    @cached_property
    def shapes(self) -> Shapes:
        data, sharpness, lengths, first, block, term = [np.ones(1)], [np.ones(1)], [1], [0], [0], [0]
        n_blocks = 1
        for part, offset in zip(self.parts, self.offsets.tolist(), strict=False):
            count, is_plain = part.n_shapes, part.shapes is None
            plain = np.ones(count) if part.sizes is None else part.sizes
            data.append(plain if part.shapes is None else part.shapes.ravel())
            sharpness.append(np.ones(count) if part.sharpness is None else part.sharpness)
            lengths += [1 if is_plain else part.term.width] * count
            first += range(offset, offset + count) if is_plain else [offset] * count
            term += [term[-1] + 1] * count
            for size in part.blocks:
                block, n_blocks = block + [n_blocks] * size, n_blocks + 1
            block += [] if part.blocks else [0] * count
        runs = np.concatenate(data), np.cumsum([0, *lengths]), np.array(first), int(self.offsets[-1])
        return Shapes(*runs, np.array(block), np.array(term), np.concatenate(sharpness))

    def basis(self, values: Values) -> SparseBasis:
        located = [part.located(values) for part in self.parts]
        starts = np.cumsum([0, 1, *(len(places) for places, _ in located)])
        places, weights = np.empty((starts[-1], len(values)), np.uint32), np.empty((starts[-1], len(values)))
        places[0], weights[0] = 0, 1.0
        for own, offset, start, stop in zip(located, self.offsets, starts[1:], starts[2:], strict=False):
            places[start:stop], weights[start:stop] = own[0] + np.uint32(offset), own[1]
        firsts = np.cumsum([1, *(part.n_shapes for part in self.parts)])
        texts = [
            (
                TextColumns(part.term, part.sizes, values.texts[part.term.variable]),
                slice(*self.offsets[at : at + 2]),
                slice(*firsts[at : at + 2]),
            )
            for at, part in enumerate(self.parts)
            if isinstance(part.term, Words) and part.sizes is not None
        ]
        return SparseBasis(self.shapes, places, weights, starts, texts)

    def of_terms(self, coef: Floats) -> tuple[Floats, Floats]:
        """The intercepts and the recipe's (width, ...) coefficients, from (shapes, ...) ones."""
        effects = self.shapes.effects(coef.reshape(len(coef), -1)).reshape(-1, *coef.shape[1:])
        centres = np.zeros(len(effects))
        for part, offset in zip(self.parts, self.offsets, strict=False):
            if isinstance(part.term, Indicators):
                centres[offset : offset + part.term.width] = part.term.centres
        return effects[0] + np.tensordot(centres, effects, 1), effects[1:]


@dataclass(frozen=True)
class AdditiveInputs:
    """forced: columns that enter only as plain unpenalised terms.
    directed: numbers with a direction. Each is one curve, and never a trend, whose line and bends lie apart.
    """

    inputs: Inputs
    forced: frozenset[str] = frozenset()
    directed: frozenset[str] = frozenset()


class TermChoices:
    """mains: the terms of single variables. sides: for each of them that may join a pair, its coarse axis."""

    def __init__(self, declared: AdditiveInputs, values: Values, weights: Floats) -> None:
        self.declared, self.values, self.weights = declared, values, weights
        self.mains: list[ShapedTerm] = []
        self.sides: dict[int, Knots | Levels] = {}
        self._margins: dict[int, Margin] = {}
        for position in range(len(declared.inputs.numbers)):
            self._add_number(Distribution.of(position, values, weights))
        for position in range(len(declared.inputs.categories)):
            self._add_category(position)

    def margin(self, main: int) -> Margin:
        if main not in self._margins:
            self._margins[main] = Margin.of(self.sides[main], self.values, self.weights)
        return self._margins[main]

    def pair(self, first: int, second: int) -> ShapedTerm:
        """The products of two sides' shapes."""
        left, right = (self.margin(main) for main in sorted((first, second)))
        axes = left.axis, right.axis
        term = Pair(
            tuple(axis for axis in axes if isinstance(axis, Knots)),
            tuple(axis for axis in axes if isinstance(axis, Levels)),
        )
        shapes = np.einsum("ap,bq->abpq", left.pair_shapes, right.pair_shapes).reshape(-1, term.width)
        places, shares = term.located(self.values)
        mass = np.bincount(places.ravel(), (shares * self.weights).ravel(), term.width)
        sharpness = np.outer(left.pair_sharpness, right.pair_sharpness).ravel()
        centred = shapes - (shapes @ mass / mass.sum())[:, None]
        return ShapedTerm(term, (len(shapes),), centred, sharpness, is_pair=True)

    def _add_number(self, number: Distribution) -> None:
        variable, varies = self.declared.inputs.numbers[number.variable], len(number.distinct) > 1
        is_forced = variable.column in self.declared.forced
        is_trend = variable.is_trend and variable.column not in self.declared.directed
        if not (varies or (number.has_gap and len(number.distinct))):
            return
        if varies and (is_forced or is_trend):
            # A year of 0 or 9999 is a code, which the line must not follow.
            is_held = variable.is_year and not (is_forced or variable.is_time)
            hold = (float(number.distinct[0]), LAST_YEAR) if is_held else None
            line = Product((Factor("value", number.variable, number.mean, hold),))
            sharpness = (
                number.sd**2 * number.mass.sum() / (np.abs(number.distinct - number.mean) @ number.mass)
            )
            self.mains.append(
                ShapedTerm(
                    line, () if is_forced else (1,), np.array([[1 / number.sd]]), np.array([sharpness])
                )
            )
        if not is_forced and varies and variable.period:
            self._add_cycle(number, variable.period)
        elif not is_forced and varies and is_trend:
            self._add_shapes(number, *dates.trend(number, self.values, self.weights))
            if variable.part:
                seasons = dates.seasons(number, self.declared.inputs, self.values, self.weights)
                self.mains += [
                    ShapedTerm(term, (len(shapes),), shapes, sharp) for term, shapes, sharp in seasons
                ]
        elif not is_forced:
            self._add_curve(number)
        elif number.has_gap:
            share = 1 - float(number.mass.sum() / self.weights.sum())
            self.mains.append(ShapedTerm(Product((Factor("missing", number.variable, share),)), ()))

    def _add_curve(self, number: Distribution) -> None:
        """The line, far values, curvature and gap have a penalty each, so a straight effect stays so."""
        axis = number.axis(margins.CURVE_KNOTS, number.bulk)
        margin, n_knots = Margin.of(axis, self.values, self.weights), len(axis.knots)
        blocks = []
        if n_knots > 1:
            knots = np.array([axis.knots])
            inner = knots.clip(*number.distinct[list(number.bulk)])
            blocks.append(margin.centred((inner - number.mean) / number.sd))
            if (knots != inner).any():
                blocks.append(margin.centred((knots - inner) / np.abs(knots - inner).max()))
        if n_knots > 2:
            blocks.append(margin.centred(curve_shapes(n_knots)))
        self._add_shapes(number, axis, margin, blocks)

    def _add_cycle(self, number: Distribution, period: float) -> None:
        """A curve that ends where it starts, as a day does at midnight."""
        axis = number.axis(margins.CURVE_KNOTS)
        knots = np.union1d(np.clip(axis.knots, 0, period), [0, period])
        axis = Knots(axis.variable, tuple(knots.tolist()), axis.has_gap)
        margin, shapes = Margin.of(axis, self.values, self.weights), curve_shapes(len(knots))
        joined = shapes - np.outer(shapes[:, -1] - shapes[:, 0], knots / period)
        self._add_shapes(number, axis, margin, [margin.centred(joined)])

    def _add_shapes(self, number: Distribution, axis: Knots, margin: Margin, blocks: list[Floats]) -> None:
        if blocks := [block for block in (*blocks, margin.gap()) if len(block)]:
            shapes = np.concatenate(blocks)
            self.sides[len(self.mains)] = number.axis(margins.PAIR_KNOTS)
            self.mains.append(
                ShapedTerm(Curve(axis), tuple(map(len, blocks)), shapes, margin.sharpness(shapes))
            )

    def _add_category(self, position: int) -> None:
        variable = self.declared.inputs.categories[position]
        mass = np.bincount(self.values.codes[:, position], self.weights, len(variable.levels or ()))
        seen, unseen = np.flatnonzero(mass), tuple(np.flatnonzero(mass == 0).tolist())
        is_forced = variable.column in self.declared.forced
        # A time of day has its curve, which steps at each hour would only break.
        if len(seen) < 2 or (variable.period and not is_forced):
            return
        # With no penalty, the first level is the reference.
        levels = seen[1:] if is_forced else seen
        if not is_forced and len(seen) > MANY_LEVELS:
            # The levels of a single row share one effect, unless they are all that there is.
            repeated = np.flatnonzero(np.bincount(self.values.codes[:, position]) > 1)
            levels = repeated if len(repeated) else seen
        term = Indicators(
            position, tuple(levels.tolist()), tuple((mass[levels] / mass.sum()).tolist()), unseen
        )
        if not is_forced:
            common = seen[np.argsort(-mass[seen], kind="stable")].tolist()
            most = margins.PAIR_LEVELS
            self.sides[len(self.mains)] = Levels(position, tuple(common[:most]), tuple(common[most:]))
        if variable.part == "hour" and not is_forced:
            smooth = dates.hours(
                variable, Margin.of(Levels(position, term.levels), self.values, self.weights)
            )
            self.mains.append(
                ShapedTerm(term, (len(smooth), len(levels)), np.vstack([smooth, np.eye(len(levels))]))
            )
        else:
            self.mains.append(ShapedTerm(term, () if is_forced else (len(levels),)))
