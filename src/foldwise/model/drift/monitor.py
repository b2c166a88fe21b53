"""Drift as a model sees it: each column's effect on the predictions, and the score now."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseError
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.data.variables import DAYS_A_YEAR, UNKNOWN, Inputs, Values, Variable
from foldwise.metrics.definitions import decide, metric_named
from foldwise.metrics.scorecard import scorecard
from foldwise.model.drift import Drift, compare
from foldwise.model.drift.reference import CategorySummary, ExpectedScore, NumberSummary, Reference
from foldwise.model.members import Foreign, Predictor
from foldwise.model.outcomes import Outcome
from foldwise.model.prediction import Prediction
from foldwise.objectives.losses import NumberLoss

# Effects cost a prediction a column, so they are measured on evenly spaced rows, for the likeliest columns.
EFFECT_ROWS, EFFECT_COLUMNS = 2_000, 100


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
        columns = (self.target.typed_column, self.expected.weight, self.expected.group)
        return [column for column in columns if column]

    def measure(self, prediction: Prediction) -> tuple[Drift, list[str]]:
        """The drift, and notices on how the rows were read."""
        expected, target = self.expected, self.target
        wanted = {column.name for column in (*self.outcome_columns, self.exposure) if column}
        outcome_names = [name for name in prediction.names if name in wanted]
        step = -(-prediction.table.n_rows // EFFECT_ROWS)
        start, spaced, outcomes, scores = 0, [], [], []
        for batch in prediction.batches():
            spaced.append(batch.frame.gather_every(step, offset=-start % step))
            start += batch.frame.height
            if target.name in outcome_names:
                outcomes.append(batch.frame[outcome_names])
                scores.append(batch.scores)
        suspects = [column.name for column in compare(self.reference, prediction.tally, {}).columns]
        with np.errstate(over="ignore", invalid="ignore"):
            effects = self._effects(pl.concat(spaced), suspects[:EFFECT_COLUMNS])
        drift = compare(self.reference, prediction.tally, effects)
        notices: list[str] = [notice.message for notice in prediction.table.notices]
        if outcomes:
            now, unscored = self._score_now(
                pl.concat(outcomes), np.concatenate(scores), prediction.table.name
            )
            drift = replace(drift, metric=expected.metric, promised=expected.score, now=now)
            if unscored:
                notices.append(
                    Message(
                        "drift-unscored",
                        "{rows:row|rows} with a missing or unknown {target!r} went unscored.",
                        rows=unscored,
                        target=target.name,
                    )
                )
        return drift, notices

    def _effects(self, frame: pl.DataFrame, names: list[str]) -> dict[str, float]:
        """How far each column moves the mean score, in SDs of the training scores.

        A number is moved back to its training mean, and a category made neutral. An estimator that does its
        own encoding has no neutral category, so it gets the training mix.
        """
        inputs, values = self.inputs, self.inputs.values(frame)
        mean, effects = self.predictor.scores(values).mean(axis=0), {}
        members = self.predictor.members
        takes_raw = any(isinstance(member, Foreign) and member.feed.recipe is None for member in members)
        for name in names:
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
            shift = mean - self.predictor.scores(Values(numbers, codes)).mean(axis=0)
            effects[name] = float(shift[np.abs(shift).argmax()] / (self.score_sd or np.inf))
        return effects

    def _score_now(self, outcomes: pl.DataFrame, scores: Floats, source: str) -> tuple[Estimate, int]:
        """The score, and how many rows have no target to be scored against."""
        target, expected = self.target, self.expected
        metric = metric_named(expected.metric, self.loss)
        y = target.encode(outcomes[target.name])
        known = target.is_known(y)
        unscored = int((~known).sum())
        weight, group, exposure = (
            outcomes[column.name] if column and column.name in outcomes.columns else None
            for column in (expected.weight, expected.group, self.exposure)
        )
        if not known.any():
            reason = Message("reason-no-known-target", "no row has a known {target!r}", target=target.name)
            return Estimate.undefined(reason), unscored
        if weight is not None:
            rule = Message("drift-weights-negative", "Weights cannot be negative: mend it.")
            _refuse(weight, weight.to_numpy() < 0, source, rule)
        if metric.needs_loss and self.loss:
            _refuse(outcomes[target.name], known & self.loss.invalid(y), source, self.loss.requirement())
        if exposure is not None:
            rule = Message(
                "drift-count-without-exposure", "A row with no exposure can only have a target of 0."
            )
            _refuse(outcomes[target.name], known & (exposure.to_numpy() == 0) & (y != 0), source, rule)
            # Such a row is always predicted exactly, so it says nothing about the model.
            known &= exposure.to_numpy() > 0
        weights = None if weight is None else weight.fill_null(0.0).to_numpy()[known]
        if not known.any() or (weights is not None and not weights.any()):
            return Estimate.undefined(
                Message("reason-no-weighted-row", "no row has a weight above zero")
            ), unscored
        scores, exposures = scores[known], None if exposure is None else exposure.to_numpy()[known]
        card = scorecard(
            y[known],
            scores if target.classes else target.means(scores, exposures),
            classes=target.class_names,
            decided=decide(scores, target.cut),
            weight=weights,
            groups=None if group is None else group.filter(known).rank("dense").fill_null(0).to_numpy(),
            # A model of a series is given its new rows in order, though without their times.
            times=np.flatnonzero(known) if self.forward_in_time else None,
            betas=(metric.beta or 1.0,),
            loss=self.loss if metric.needs_loss else None,
            exposure=exposures,
        )
        return card.metrics[metric.name], unscored


def _as_in_training(summary: CategorySummary, variable: Variable, n_rows: int) -> Ints:
    """Codes in the training rows' proportions, in a fixed random order."""
    counts = [
        summary.missing if level is None else summary.counts.get(level, 0) for level in variable.levels or ()
    ]
    places = (np.random.default_rng(0).permutation(n_rows) + 0.5) / n_rows
    return np.searchsorted(np.cumsum(counts), places * sum(counts))


def _refuse(column: pl.Series, wrong: Bools, source: str, rule: Message) -> None:
    for row in np.flatnonzero(wrong)[:1].tolist():
        raise FoldwiseError(
            Message(
                "drift-bad-value",
                "Column {column!r} of {table} holds {value:g} in data row {row:,}. {rule}",
                column=column.name,
                table=source,
                value=column[row],
                row=row + 1,
                rule=rule,
            )
        )
