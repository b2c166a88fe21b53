"""Drift as a model sees it: each column's effect on the predictions, and the score now."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.columns import Column
from foldwise.core.errors import user_error
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.data.variables import DAYS_A_YEAR, UNKNOWN, Inputs, Values, Variable
from foldwise.metrics.definitions import decide, metric_named
from foldwise.metrics.sample import Predictions
from foldwise.model.drift.comparison import COLUMN_LEVEL, Drift, compare
from foldwise.model.drift.performance import observed_expected, score, score_allowance
from foldwise.model.drift.reference import (
    CategorySummary,
    CellCounts,
    ExpectedScore,
    NumberSummary,
    Reference,
)
from foldwise.model.event import Event
from foldwise.model.members import Foreign, Predictor
from foldwise.model.outcomes import Number, Outcome
from foldwise.model.prediction import Prediction
from foldwise.objectives.losses import NumberLoss
from foldwise.objectives.survival import negative_duration

# Effects cost a prediction a column, so they are measured on evenly spaced rows, for the likeliest columns.
EFFECT_ROWS, EFFECT_COLUMNS = 2_000, 100


@dataclass(frozen=True)
class Labelled:
    """Every new row's prediction beside its truth.

    known, scored: (rows,) whether it has a known target, and whether it has a weight and an exposure too.
    """

    target: str
    rows: Predictions
    known: Bools
    scored: Bools

    @property
    def unscorable(self) -> Message | None:
        """The reason, if no row can be scored."""
        if not self.known.any():
            return Message("reason-no-known-target", "no row has a known {target!r}", target=self.target)
        if not self.scored.any():
            return Message("reason-no-weighted-row", "no row has a weight above zero")
        return None

    @property
    def notices(self) -> list[Message]:
        if self.known.all():
            return []
        return [
            Message(
                "drift-unscored",
                "{rows:row|rows} with a missing or unknown {target!r} went unscored.",
                rows=int((~self.known).sum()),
                target=self.target,
            )
        ]


@dataclass(frozen=True, kw_only=True)
class Monitor:
    """The parts of a model that new rows are judged by.

    score_sd: the spread of the training rows' scores, in which the columns' effects are measured.
    loss: the one whose deviance the expected score is in, if any.
    """

    target: Outcome
    inputs: Inputs
    predictor: Predictor
    reference: Reference
    expected: ExpectedScore
    score_sd: float
    loss: NumberLoss | None
    exposure: Column | None
    forward_in_time: bool

    @property
    def outcome_columns(self) -> list[Column]:
        """The columns that are read beside the inputs, if the new rows have them."""
        columns = (*self.target.observed_columns, self.expected.weight, self.expected.group)
        return [column for column in columns if column]

    def measure(self, prediction: Prediction) -> tuple[Drift, list[str]]:
        """The drift, and notices on how the rows were read."""
        spaced, labelled = self.read(prediction)
        tally = prediction.tally
        notices: list[str] = [notice.message for notice in prediction.table.notices]
        suspects = [column.name for column in compare(self.reference, tally, {}).columns]
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            effects = self._effects(spaced, suspects[:EFFECT_COLUMNS])
        if labelled is None:
            return compare(self.reference, tally, effects), notices
        expected = self.expected
        drift = compare(self.reference, tally, effects, level=COLUMN_LEVEL)
        drift = replace(drift, metric=expected.metric, promised=expected.score)
        notices += labelled.notices
        if labelled.unscorable:
            return replace(drift, now=Estimate.undefined(labelled.unscorable)), notices
        rows = labelled.rows.take(labelled.scored).counted()
        # Older models do not remember how far they miss by design, or from one stretch of time to the next.
        may_miss = expected.metric == "mae" or (isinstance(self.target, Number) and self.target.log)
        testable = expected.errors is not None or not (may_miss or self.forward_in_time)
        with np.errstate(over="ignore", invalid="ignore"):
            outcomes = observed_expected(rows, expected.errors, self.reference.n_rows, testable)
        if isinstance(self.target, Event):
            outcomes = tuple(replace(each, label=self.target.label) for each in outcomes)
        now = score(rows, metric_named(expected.metric, self.loss)).estimate
        allowance = score_allowance(expected.errors)
        return replace(drift, now=now, outcomes=outcomes, score_allowance=allowance), notices

    def read(self, prediction: Prediction) -> tuple[pl.DataFrame, Labelled | None]:
        """One pass gives some evenly spaced rows and, if the target is there, every row's prediction."""
        wanted = {column.name for column in (*self.outcome_columns, self.exposure) if column}
        names = [
            name
            for name in prediction.names
            if name in wanted or name == self.reference.time or name in self.reference.worth_by_date
        ]
        step = -(-prediction.table.n_rows // EFFECT_ROWS)
        start, spaced, outcomes, scores = 0, [], [], []
        for batch in prediction.batches():
            spaced.append(batch.frame.gather_every(step, offset=-start % step))
            start += batch.frame.height
            if all(column.name in names for column in self.target.observed_columns):
                outcomes.append(batch.frame[names])
                scores.append(batch.scores)
        labelled = self._labelled(pl.concat(outcomes), np.concatenate(scores), prediction) if scores else None
        return pl.concat(spaced), labelled

    def _effects(self, frame: pl.DataFrame, names: list[str]) -> dict[str, float]:
        """How far each column moves the mean score, in SDs of the training scores.

        A number is moved back to its training mean, and a category made neutral. An estimator that does its
        own encoding has no neutral category, so it gets the training mix.
        """
        inputs, values = self.inputs, self.inputs.values(frame)
        mean, effects = self.predictor.scores(values).mean(axis=0), {}
        members = self.predictor.members
        takes_raw = any(isinstance(member, Foreign) and member.feed.recipe is None for member in members)
        for name in (each for each in names if self.reference.columns[each].kind != "text"):
            numbers, codes, summary = values.numbers.copy(), values.codes.copy(), self.reference.columns[name]
            own_numbers, own_categories = inputs.places.get(name, ([], []))
            for at in own_categories:
                if not takes_raw:
                    codes[:, at] = UNKNOWN
                elif isinstance(summary, CategorySummary):
                    codes[:, at] = _as_in_training(summary, inputs.categories[at], len(codes))
            for at in own_numbers:
                if isinstance(summary, NumberSummary):
                    column, variable = numbers[:, at], inputs.numbers[at]
                    usual = summary.mean if variable.part is None else 1970 + summary.mean / DAYS_A_YEAR
                    present = ~np.isnan(column)
                    column += usual - (column[present].mean() if present.any() else 0.0)
            shift = mean - self.predictor.scores(Values(numbers, codes, values.texts)).mean(axis=0)
            if self.exposure and name == self.exposure.name and isinstance(summary, NumberSummary):
                shift += np.log(frame[name].to_numpy().mean() / summary.mean)
            effects[name] = float(shift[np.abs(shift).argmax()] / (self.score_sd or np.inf))
        return effects

    def _labelled(self, outcomes: pl.DataFrame, scores: Floats, prediction: Prediction) -> Labelled:
        target, expected = self.target, self.expected
        metric, source = metric_named(expected.metric, self.loss), prediction.table.name
        y = target.observed(outcomes)
        known = target.is_known(y)
        scored = known.copy()
        weight, group, exposure = (
            outcomes[column.name] if column and column.name in outcomes.columns else None
            for column in (expected.weight, expected.group, self.exposure)
        )
        weights = None if weight is None else weight.fill_null(0.0).to_numpy()
        exposures = None if exposure is None else exposure.to_numpy()
        if weight is not None and weights is not None:
            rule = Message("drift-weights-negative", "Weights cannot be negative: mend it.")
            _refuse(weight, weights < 0, source, rule)
            scored &= weights > 0
        if target.grid:
            _refuse(outcomes[target.name], outcomes[target.name].to_numpy() < 0, source, negative_duration())
        if metric.needs_loss and self.loss:
            _refuse(outcomes[target.name], known & self.loss.invalid(y), source, self.loss.requirement())
        if exposures is not None:
            rule = Message(
                "drift-count-without-exposure", "A row with no exposure can only have a target of 0."
            )
            _refuse(outcomes[target.name], known & (exposures == 0) & (y != 0), source, rule)
            # Such a row is always predicted exactly, so it says nothing about the model.
            scored &= exposures > 0
        rows = Predictions(
            y,
            scores if target.classes else target.means(scores, exposures),
            target.class_names,
            decide(scores, target.cut) if target.classes else None,
            weight=weights,
            groups=None if group is None else group.rank("dense").fill_null(0).to_numpy(),
            times=self._order_in_time(outcomes, prediction.tally),
            betas=(metric.beta or 1.0,),
            loss=self.loss if metric.needs_loss else None,
            exposure=exposures,
            grid=target.grid,
        )
        return Labelled(target.name, rows, known, scored)

    def _order_in_time(self, rows: pl.DataFrame, tally: CellCounts) -> Ints | None:
        """Each row's place, where the rows are a stretch of time. Without their times, they come in order."""
        for name in (self.reference.time, *self.reference.later_dates(tally)):
            if name is not None and name in rows.columns:
                return rows[name].rank("ordinal").fill_null(0).to_numpy()
        return np.arange(rows.height) if self.forward_in_time else None


def _as_in_training(summary: CategorySummary, variable: Variable, n_rows: int) -> Ints:
    """Codes in the training rows' proportions, in a fixed random order."""
    counts = [
        summary.missing if level is None else summary.counts.get(level, 0) for level in variable.levels or ()
    ]
    places = (np.random.default_rng(0).permutation(n_rows) + 0.5) / n_rows
    return np.searchsorted(np.cumsum(counts), places * sum(counts))


def _refuse(column: pl.Series, wrong: Bools, source: str, rule: Message) -> None:
    for row in np.flatnonzero(wrong)[:1].tolist():
        raise user_error(
            "drift-bad-value",
            "Column {column!r} of {table} holds {value:g} in data row {row:,}. {rule}",
            column=column.name,
            table=source,
            value=column[row],
            row=row + 1,
            rule=rule,
        )
