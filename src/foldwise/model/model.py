"""A fitted model: predict for new rows, and tell whether they still resemble the training rows."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Floats
from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseWarning
from foldwise.core.folder import write_together
from foldwise.core.messages import Message
from foldwise.core.options import Options
from foldwise.model.drift import Drift
from foldwise.model.drift.reference import ExpectedScore, Reference
from foldwise.model.explanation import explanation
from foldwise.model.format.conversion import stored_model
from foldwise.model.format.files import model_files, model_path, read_model
from foldwise.model.intervals import Intervals
from foldwise.model.members.predictor import Predictor
from foldwise.model.prediction import Prediction, ScoredRows
from foldwise.model.ranges import Ranges
from foldwise.model.records import RecordScorer, as_columns, as_records
from foldwise.objectives.losses import NumberLoss

if TYPE_CHECKING:
    from foldwise.model.drift.monitor import Monitor

Result = TypeVar("Result")


@dataclass(frozen=True, repr=False)
class Model:
    """New rows are a path, a table, one row as a dict, or a list of such dicts. Columns are matched by name.

    The methods take the reading options of `fit`, such as `sheet` or `encoding`, as keywords.

    The fields are not public.
    expected: the test score. loss: the one whose deviance that is in, if any.
    reference, training_ranges: summaries of the training rows, and each number's least and greatest value.
    score_sd: the spread of the training rows' scores, in which drift's effects are measured.
    intervals: the prediction intervals of a number, where they could be calibrated.
    forward_in_time: the model was validated on later rows than it was fitted to.
    """

    name: str
    predictor: Predictor
    expected: ExpectedScore
    reference: Reference
    score_sd: float
    training_ranges: Mapping[str, tuple[float, float]]
    loss: NumberLoss | None = None
    intervals: Ranges | None = None
    forward_in_time: bool = False

    @property
    def classes(self) -> list[Any] | None:
        """The labels in sorted order, which is that of `predict_proba`; None for regression."""
        return sorted(self.predictor.outcome.classes) or None

    @property
    def columns(self) -> list[str]:
        """The columns that new rows must have."""
        return [column.name for column in self.predictor.needed]

    @property
    def threshold(self) -> float | None:
        """Of two classes, the positive is predicted where its probability is above this."""
        return self.predictor.outcome.threshold

    def predict(self, rows: Any, *, horizon: float | None = None, **reading: Any) -> Array:
        """(rows,) numbers, labels, or the risks of an event by the `horizon`, which defaults to the fit's."""
        outcome = self.predictor.outcome
        predictions = (outcome if horizon is None else outcome.by_horizon(horizon)).predictions
        return np.concatenate(self._each(rows, reading, lambda own: predictions(own.scores, own.exposure)))

    def predict_proba(self, rows: Any, **reading: Any) -> Floats:
        """(rows, classes), in the order of `classes`."""
        probabilities = self.predictor.outcome.sorted_probabilities
        return np.concatenate(self._each(rows, reading, lambda own: probabilities(own.scores)))

    def predict_interval(self, rows: Any, level: float = 0.9, **reading: Any) -> Floats:
        """(rows, 2) the low and high ends of ranges that should hold that share of the true numbers."""
        intervals = self._intervals(level)
        ends = np.concatenate(self._each(rows, reading, intervals))
        _warn(intervals.notices(), 3)
        return ends

    def explain(self, rows: Any, **reading: Any) -> pl.DataFrame:
        """Each row's score as a sum: `baseline`, and then the effect of each of `columns`.

        The score is the prediction before any floor or ceiling, its logarithm under a log link, the positive
        class's log-odds or, above two classes, the predicted class's centred logit. For an ensemble it is the
        members' mean score. The baseline is the score of a row whose every input is average.
        """
        return pl.concat(self._each(rows, reading, partial(explanation, self.predictor)))

    def to_sql(self, table: str, dialect: str = "sqlite", *, keep: str | Sequence[str] = ()) -> str:
        """One SELECT that gives the columns of `foldwise predict` for the rows of a table or view.

        dialect: sqlite, duckdb, postgres, mysql, bigquery or snowflake.
        keep: the table's columns to copy through, such as an id.
        """
        from foldwise.model.sql.export import model_sql

        return model_sql(self.predictor, table, dialect, [keep] if isinstance(keep, str) else keep)

    def drift(self, rows: Any, **reading: Any) -> Drift:
        """Compare new rows with the training rows and, given the target, their score with the test's."""
        drift, notices = self._drift(rows, Options.of(reading))
        _warn(notices, 3)
        return drift

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file, or model.json in a folder. A scikit-learn estimator goes beside it."""
        file = model_path(path)
        write_together(file.parent, self._files(file.name))

    def _files(self, name: str) -> dict[str, bytes | None]:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return model_files(stored_model(**parts), self.predictor.members, name)

    def _prediction(
        self, rows: Any, options: Options, also: Sequence[Column] = (), keep: Sequence[str] = ()
    ) -> Prediction:
        if records := as_records(rows):
            rows = as_columns(records, self.predictor.needed)
        return Prediction(self.predictor, self.reference, self.training_ranges, rows, options, also, keep)

    def _intervals(self, level: float) -> Intervals:
        return Intervals(self.predictor, self.intervals, level, self.forward_in_time)

    def _drift(self, rows: Any, options: Options) -> tuple[Drift, list[str]]:
        """The drift, and notices on how the rows were read."""
        monitor, prediction = self._monitored(rows, options)
        return monitor.measure(prediction)

    def _monitored(self, rows: Any, options: Options) -> tuple["Monitor", Prediction]:
        from foldwise.model.drift.monitor import Monitor

        monitor = Monitor(
            target=self.predictor.outcome,
            inputs=self.predictor.inputs,
            predictor=self.predictor,
            reference=self.reference,
            expected=self.expected,
            score_sd=self.score_sd,
            loss=self.loss,
            exposure=self.predictor.outcome.exposure,
            forward_in_time=self.forward_in_time,
        )
        return monitor, self._prediction(rows, options, also=monitor.outcome_columns)

    def _each(
        self, rows: Any, reading: dict[str, Any], result: Callable[[ScoredRows], Result]
    ) -> list[Result]:
        if not reading and (records := as_records(rows)) and (scored := self._record_scorer.scored(records)):
            return [result(scored)]
        prediction = self._prediction(rows, Options.of(reading))
        results = list(map(result, prediction.finite_batches()))
        _warn(prediction.notices(), 4)
        return results

    @cached_property
    def _record_scorer(self) -> RecordScorer:
        return RecordScorer(self.predictor, self.reference, self.training_ranges)

    def __repr__(self) -> str:
        return Message(
            "model-repr",
            "<foldwise.Model: {name} for {target!r} from {count:column|columns}>",
            name=self.name,
            target=self.predictor.outcome.name,
            count=len(self.columns),
        )


def load(path: str | os.PathLike[str], *, trust: Iterable[str] = ()) -> Model:
    """Open a model.json, or the folder that holds one.

    trust: full names of further types, such as your own estimator's, that its .skops file may hold.
    """
    return Model(**read_model(model_path(path), trust))


def _warn(notices: Sequence[str], stacklevel: int) -> None:
    for notice in notices:
        warnings.warn(notice, FoldwiseWarning, stacklevel=stacklevel)
