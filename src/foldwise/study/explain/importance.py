"""Permutation importance on the out-of-fold rows. No test row has a part in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints, standardise
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.data.text import Texts
from foldwise.data.variables import Inputs, Place, Values
from foldwise.model.members import Linear
from foldwise.model.terms.term import Rescorer
from foldwise.report.explanation import Importance
from foldwise.study.evaluate.out_of_fold import Fold, OutOfFold
from foldwise.study.evaluate.paired import held_out_sample, mean_difference
from foldwise.study.explain.association import places_of

# Each column is shuffled over about this many rows in all, and so several times on a small table.
SHUFFLED_ROWS, MOST_REPEATS = 10_000, 10
SHUFFLED_TREE_ROWS = 2_500
MOST_COLUMNS = 100
# Another library's estimator is asked about this many shuffled cells at a time.
STACKED_CELLS = 2_000_000

Columns = tuple[str, ...]


def importance(held: OutOfFold, seed: int) -> tuple[tuple[Importance, ...], float]:
    """Every input column's, the greatest first; and the out-of-fold loss that they add to."""
    columns = list(held.sample.inputs.places)
    used = set().union(*(fold.predictor.used for fold in held.folds))
    measured = _likeliest(held, [name for name in columns if name in used])
    gains, loss = shuffled_gains(held, [(name,) for name in measured], seed)
    unmeasured = Estimate.undefined(
        Message("importance-unmeasured", "only the {most} likeliest columns were shuffled", most=MOST_COLUMNS)
    )
    found = (
        gains.get((name,), Importance(name, unmeasured if name in used else Estimate(0.0, 0.0, 0.0)))
        for name in columns
    )
    ranked = sorted(found, key=lambda each: np.inf if each.gain.value is None else -each.gain.value)
    return tuple(ranked), loss


def shuffled_gains(
    held: OutOfFold, sets: Sequence[Columns], seed: int
) -> tuple[dict[Columns, Importance], float]:
    """How far the loss rises when each set's columns are shuffled together; and the loss as it is."""
    inputs, rng = held.sample.inputs, np.random.default_rng(seed)
    metric = held.sample.outcome.loss_metric
    size = min(
        (SHUFFLED_ROWS if held.trial.path.is_readable else SHUFFLED_TREE_ROWS) / len(held.scored.rows),
        MOST_REPEATS,
    )
    losses, weights, rows = [], [], []
    for fold in (each for each in held.folds if each.rows.response.weights.any()):
        count = max(round(size * len(fold.positions)), 1)
        own = np.resize(rng.permutation(np.flatnonzero(fold.rows.response.weights)), count)
        shuffle = _Shuffle(
            inputs, fold, own, held.rows.values.take(rng.integers(len(held.rows.y), size=count))
        )
        response = fold.rows.response.take(own)
        row_losses = (
            fold.predictor.outcome.row_losses(metric, response.y, response.with_offset(each))
            for each in shuffle.scores(sets)
        )
        losses.append(np.array(list(row_losses)))
        weights.append(response.weights)
        rows.append(fold.positions[own])
    by_fold = (np.average(each[1:] - each[0], 1, own) for each, own in zip(losses, weights, strict=True))
    medians, (plain, *shuffled) = np.median(list(by_fold), axis=0), np.hstack(losses)
    layout = held.sample.layout.take(positions := np.concatenate(rows))
    if layout.groups is None:  # A row that was shuffled several times counts once.
        layout = replace(layout, groups=positions)
    sample = held_out_sample(layout, np.concatenate(weights))
    gains = {
        columns: Importance(columns[0], mean_difference(sample, each - plain), float(median))
        for columns, each, median in zip(sets, shuffled, medians, strict=True)
    }
    return gains, sample.mean(plain)


def _likeliest(held: OutOfFold, columns: list[str]) -> list[str]:
    """Of many columns, the categories and then the numbers that go most closely with the model's scores."""
    if len(columns) <= MOST_COLUMNS:
        return columns
    scored, numbers = held.scored, held.sample.inputs.numbers
    closeness = np.abs(
        standardise(held.rows.values.numbers[scored.rows]).T @ standardise(scored.scores[:, 0])
    )
    of_column = dict(zip((each.column for each in numbers), closeness.max(axis=1), strict=True))
    return sorted(columns, key=lambda name: -of_column.get(name, np.inf))[:MOST_COLUMNS]


@dataclass(frozen=True)
class _Shuffle:
    """Some of a fold's rows, and for each a donor row from which a shuffled column takes its value."""

    inputs: Inputs
    fold: Fold
    own: Ints
    donors: Values

    def scores(self, sets: Sequence[Columns]) -> Iterator[Floats]:
        """The rows' scores as they are, and then with each set of columns shuffled in turn."""
        predictor, values = self.fold.predictor, self.fold.rows.values.take(self.own)
        (member,) = predictor.members
        if isinstance(member, Linear):
            yield from (each.clip(*predictor.outcome.limits) for each in self._by_terms(member, values, sets))
            return
        yield predictor.scores(values)
        step = max(STACKED_CELLS // (values.numbers.size + values.codes.size or 1), 1)
        for start in range(0, len(sets), step):
            some = [
                replace(swapped(values, self._places(each), self.donors), texts=self._texts(values, each))
                for each in sets[start : start + step]
            ]
            texts = zip(self.inputs.texts, *(each.texts for each in some), strict=True)
            stacked = Values(
                np.vstack([each.numbers for each in some]),
                np.vstack([each.codes for each in some]),
                tuple(
                    Texts.of(pl.concat([each.cells for each in own]), text.vocabulary) for text, *own in texts
                ),
            )
            yield from np.split(predictor.scores(stacked), len(some))

    def _by_terms(self, member: Linear, values: Values, sets: Sequence[Columns]) -> Iterator[Floats]:
        """Only the terms that read a column need to be scored again."""
        plain = np.tile(member.intercept, (len(values), 1))
        set_of = {name: columns for columns in sets for name in columns}
        readers: dict[Columns, list[tuple[Rescorer, Floats]]] = {columns: [] for columns in sets}
        for term, coef in member.weighted():
            plain += (score := term.score(values, coef))
            rescore = term.rescorer(values, coef, score)
            for columns in {set_of[name] for name in term.columns(self.inputs) if name in set_of}:
                readers[columns].append((rescore, score))
        yield plain
        changed = replace(values, numbers=values.numbers.copy(order="F"), codes=values.codes.copy(order="F"))
        for columns, terms in readers.items():
            _copy(self._places(columns), self.donors, changed)
            shuffled = Values(changed.numbers, changed.codes, self._texts(values, columns))
            yield plain + sum(rescore(shuffled, self._places(columns)) - score for rescore, score in terms)
            _copy(self._places(columns), values, changed)

    def _texts(self, values: Values, columns: Columns) -> tuple[Texts, ...]:
        each = zip(self.inputs.texts, values.texts, self.donors.texts, strict=True)
        return tuple(given if text.column in columns else own for text, own, given in each)

    def _places(self, columns: Columns) -> list[Place]:
        """All of their variables, so that a date's parts stay together."""
        return [place for name in columns for place in places_of(self.inputs, name)]


def swapped(values: Values, places: Sequence[Place], donors: Values) -> Values:
    """The rows with some variables taken from as many donors."""
    changed = replace(values, numbers=values.numbers.copy(), codes=values.codes.copy())
    _copy(places, donors, changed)
    return changed


def _copy(places: Sequence[Place], source: Values, into: Values) -> None:
    for is_category, at in places:
        given, taken = (source.codes, into.codes) if is_category else (source.numbers, into.numbers)
        taken[:, at] = given[:, at]
