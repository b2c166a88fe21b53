"""What a model predicts at two values of a driver, with the rest held equal.

A driver is a column with those that are closely related to it. They take their values together from real
rows, and the plainest of them tells which rows. Rows at the two values are paired by what the other columns
expect of them, as in propensity matching (Rosenbaum and Rubin, 1983). So values that the other columns rule
out are not compared.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.data.variables import DAYS_A_YEAR, Place, Variable
from foldwise.learners.dataset import Chunk
from foldwise.model.members import Predictor
from foldwise.report.explanation import Change, Point
from foldwise.study.explain.association import Association, commonest, midranks, places_of
from foldwise.study.explain.date_words import shown_levels, shown_name
from foldwise.study.explain.importance import swapped
from foldwise.study.prepare.screening import is_named_as_id

# A driver's effects are measured on about this many rows, and so several times on a small table.
SHUFFLED_ROWS = 1_000
# A number is compared between the rows around these quantiles.
QUANTILES = np.array([0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99])
# A value is common with this share of the rows. A rarer one is quoted only if its effect is as much larger.
COMMON = 0.1
# A plainer variable tells a driver if it accounts for this much of what the best one does.
NEARLY_AS_WELL = 0.8
# Two values occur with the same other columns if they make this share of the pairs that chance would.
LEAST_OVERLAP, FEWEST_PAIRS = 0.2, 3
# The share of a driver's effects that a variable must account for, and that a difference of two must.
LEAST_TOLD, MOST_TOLD = 0.1, 0.5
# Two values are not quoted if they differ by less than this share of what the two likeliest ones do.
LEAST_DIFFERENCE = 0.2


@dataclass(frozen=True)
class _Gauge:
    """A variable in which a driver can be told. With `minus`, it is the difference between two numbers.

    values: (rows,) the numbers or the codes.
    """

    variable: Variable
    place: Place
    values: Array
    minus: Variable | None = None

    @property
    def plainness(self) -> tuple[bool, int, bool]:
        """The least is the plainest: a column before a difference, few values before many, and words."""
        return self.minus is not None, len(np.unique(self.values)), not self.place[0]

    @cached_property
    def cells(self) -> Bools:
        """(cells, rows) the rows at each value that might be quoted."""
        if self.place[0]:
            return np.asarray(commonest(self.values)[:, None] == self.values)
        absent = np.isnan(self.values)
        if absent.all():
            return np.asarray(absent[None])
        ranks = np.where(absent, np.nan, midranks(self.values) / (~absent).sum())
        centres = np.nanquantile(ranks, QUANTILES, method="inverted_cdf")
        reach = np.minimum(np.minimum(QUANTILES, 1 - QUANTILES), COMMON / 2)
        cells = np.abs(ranks - centres[:, None]) <= reach[:, None]
        return np.vstack([cells, absent]) if absent.any() else cells

    def share_of(self, effects: Floats) -> float:
        """Of the variance of (rows, n) effects, what its levels or tenths account for beyond chance."""
        if self.place[0]:
            cell_of = np.where(self.cells.any(axis=0), self.cells.argmax(axis=0), -1)
        else:
            tenths = np.floor(midranks(self.values) * 10 / len(self.values))
            cell_of = np.where(np.isnan(self.values), -1, tenths)
        members = np.unique(cell_of)[:, None] == cell_of
        left = effects - members.T @ (members @ effects / members.sum(axis=1, keepdims=True))
        total, freedom = effects.var(axis=0).sum(), len(effects) - len(members)
        return float(1 - np.square(left).sum() / freedom / total) if total and freedom else 0.0

    def middle_row(self, rows: Ints) -> int:
        return int(rows[np.argsort(self.values[rows], kind="stable")[len(rows) // 2]])

    def point(self, row: int) -> Point:
        value = self.values[row]
        if self.place[0]:
            return shown_levels(self.variable).get(value)
        return None if np.isnan(value) else float(value)


def _plainest(gauges: Sequence[_Gauge], effects: Floats) -> _Gauge | None:
    """Of those that tell the effects nearly as well as the best."""
    shares = [(gauge, gauge.share_of(effects)) for gauge in gauges]
    shares = [
        (gauge, share) for gauge, share in shares if share >= (MOST_TOLD if gauge.minus else LEAST_TOLD)
    ]
    enough = NEARLY_AS_WELL * max((share for _, share in shares), default=0.0)
    return min(
        (gauge for gauge, share in shares if share >= enough), key=lambda each: each.plainness, default=None
    )


class Changes:
    """association: of these same rows. held: the columns that matter to the model, the most first."""

    def __init__(
        self, predictor: Predictor, rows: Chunk, association: Association, held: Sequence[str], seed: int
    ) -> None:
        self.predictor, self.inputs, self.rows = predictor, predictor.inputs, rows
        self.association, self.held, self.rng = association, held, np.random.default_rng(seed)

    def of(self, columns: Sequence[str]) -> Change | None:
        """None where no one variable tells the driver, or the other columns leave it no room to vary."""
        # One patient's number against another's tells nobody anything.
        if is_named_as_id(columns[0].strip()):
            return None
        places = [place for name in columns for place in places_of(self.inputs, name)]
        effects = self._effects(places)
        gauges = [each for each in self._gauges(places) if not is_named_as_id(each.variable.column)]
        if (gauge := _plainest(gauges, effects)) is None:
            return None
        if len(columns) == 1 and any(self.inputs.at(place).part == "year" for place in places):
            # A date's trend is told with its season held, and the other way round.
            places = [gauge.place]
        for pairs, least in self._pairs(gauge, effects, [name for name in self.held if name not in columns]):
            own, quoted = pairs.ravel(), [gauge.middle_row(side) for side in pairs]
            # One column takes the quoted values. Several take those of the row's partner, or keep their own.
            donors = np.tile(pairs, 2) if len(columns) > 1 else np.repeat(quoted, len(own)).reshape(2, -1)
            weights = self.rows.response.weights[own]
            means = np.array([np.average(self._means(own, places, each), 0, weights) for each in donors])
            if least < np.ptp(means, axis=0).max() < np.inf:
                return self._change(gauge, quoted, means)
        return None

    def _means(self, own: Ints, places: Sequence[Place], donors: Ints) -> Floats:
        """(rows, 1) predictions, or the chances of each class but the first of two."""
        values = self.rows.values
        scores = self.predictor.scores(swapped(values.take(own), places, values.take(donors)))
        if not (outcome := self.predictor.outcome).classes:
            return outcome.predictions(scores)[:, None]
        return outcome.means(scores)[:, -scores.shape[1] :]

    def _effects(self, places: Sequence[Place]) -> Floats:
        """(rows, n) how far each row's values raise the prediction of others, and theirs lower its own."""
        every = np.arange(len(self.rows.y))
        effects = np.zeros_like(self._unchanged)
        for _ in range(repeats := max(SHUFFLED_ROWS // len(every), 1)):
            donors = self.rng.permutation(every)
            moves = self._means(every, places, donors) - self._unchanged
            effects[donors] += moves
            effects -= moves
        return effects / (2 * repeats)

    @cached_property
    def _unchanged(self) -> Floats:
        every = np.arange(len(self.rows.y))
        return self._means(every, (), every)

    def _gauges(self, places: Sequence[Place]) -> Iterator[_Gauge]:
        values = self.rows.values
        own = [
            _Gauge(self.inputs.at(place), place, (values.codes if place[0] else values.numbers)[:, place[1]])
            for place in places
        ]
        yield from own
        # A model that leans on a difference makes both of its columns important, so they come early.
        numbers = [each for each in own if not each.place[0]][:4]
        for first, second in combinations(numbers, 2):
            gap = first.values - second.values
            both = np.array([gap, first.values, second.values])[:, ~np.isnan(gap)]
            # Two numbers are taken to share a unit if their difference varies less than either does.
            if first.variable.part == second.variable.part and both.size and both.std(axis=1).argmin() == 0:
                gap = (gap * DAYS_A_YEAR).round(6) if first.variable.part else gap.round(12)
                if np.nansum(gap) < 0:
                    first, second, gap = second, first, -gap
                yield _Gauge(first.variable, first.place, gap, second.variable)

    def _pairs(self, gauge: _Gauge, effects: Floats, others: Sequence[str]) -> Iterator[tuple[Ints, float]]:
        """(2, pairs) like rows at two values, first those that differ most; and the least change to quote."""
        cells = gauge.cells
        sizes = cells.sum(axis=1)
        means, shares = cells @ effects / sizes[:, None], np.minimum(sizes / cells.shape[1], COMMON)
        differences = np.abs(means[:, None] - means).max(axis=2)
        worth = np.triu(differences * np.minimum.outer(shares, shares))
        *expected, expected_rank = self.association.explained_by(
            others, np.column_stack([cells.T, midranks(gauge.values.astype(float))])
        ).T
        is_number = np.array([not gauge.place[0] and not np.isnan(gauge.values[cell][0]) for cell in cells])
        for first, second in zip(*np.unravel_index(np.argsort(-worth, axis=None), worth.shape), strict=True):
            if worth[first, second] <= LEAST_DIFFERENCE * worth.max():
                break
            index = expected_rank if is_number[[first, second]].all() else expected[first] - expected[second]
            if (pairs := self._matched(cells[first], cells[second], index)) is not None:
                yield pairs, LEAST_DIFFERENCE * differences.flat[worth.argmax()]

    def _matched(self, first: Bools, second: Bools, index: Floats) -> Ints | None:
        """In the order of the index, each two neighbours of which one is in either cell."""
        rows = self.rng.permutation(np.flatnonzero(first ^ second))
        rows = rows[np.argsort(index[rows].round(8), kind="stable")]
        at = np.flatnonzero(np.diff(first[rows]))
        by_chance = 2 * first[rows].sum() * second[rows].sum() / max(len(rows), 1)
        if len(at) < max(LEAST_OVERLAP * by_chance, FEWEST_PAIRS):
            return None
        pairs = rows[[at, at + 1]]
        return np.where(first[pairs[0]], pairs, pairs[::-1])

    def _change(self, gauge: _Gauge, quoted: Sequence[int], means: Floats) -> Change:
        """means: (2, n) at the quoted rows' values. Of many classes, the one that moves most is told."""
        output = int(np.abs(means[1] - means[0]).argmax())
        low, high = np.argsort(means[:, output])
        classes, variable = self.predictor.outcome.class_names, gauge.variable
        is_date = variable.part == "year"
        return Change(
            column=variable.column,
            name=variable.column if is_date else shown_name(variable),
            kind="category" if gauge.place[0] else "date" if is_date else "number",
            values=(gauge.point(quoted[low]), gauge.point(quoted[high])),
            predictions=(float(means[low, output]), float(means[high, output])),
            label=classes[output - means.shape[1]] if classes else None,
            minus=gauge.minus.column if gauge.minus else None,
            part=variable.part,
        )
