"""A fitted model: predict for new rows, and tell whether they still resemble the training rows."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import FoldwiseWarning
from foldwise.core.folder import write_together
from foldwise.core.messages import Message
from foldwise.core.options import Options
from foldwise.model.contents import Contents
from foldwise.model.drift import Drift
from foldwise.model.explanation import explanation
from foldwise.model.format.files import model_files, model_path, read_contents
from foldwise.model.intervals import Intervals
from foldwise.model.prediction import Prediction, ScoredRows

Result = TypeVar("Result")


@dataclass(frozen=True, repr=False)
class Model:
    """New rows are a path or a table, and columns are matched by name.

    The methods take the reading options of `fit`, such as `sheet` or `encoding`, as keywords.
    """

    _contents: Contents

    @property
    def classes(self) -> list[Any] | None:
        """The labels in sorted order, which is that of `predict_proba`; None for regression."""
        return sorted(self._contents.target.classes) or None

    @property
    def columns(self) -> list[str]:
        """The columns that new rows must have."""
        return [column.name for column in self._contents.needed]

    @property
    def threshold(self) -> float | None:
        """Of two classes, the positive is predicted where its probability is above this."""
        return self._contents.threshold

    def predict(self, rows: Any, **reading: Any) -> Array:
        """(rows,) numbers or labels."""
        predictions = self._contents.predictions
        return np.concatenate(self._each(rows, reading, lambda own: predictions(own.scores, own.exposure)))

    def predict_proba(self, rows: Any, **reading: Any) -> Floats:
        """(rows, classes), in the order of `classes`."""
        probabilities = self._contents.sorted_probabilities
        return np.concatenate(self._each(rows, reading, lambda own: probabilities(own.scores)))

    def predict_interval(self, rows: Any, level: float = 0.9, **reading: Any) -> Floats:
        """(rows, 2) the low and high ends of ranges that should hold that share of the true numbers."""
        intervals = Intervals(self._contents, level)
        ends = np.concatenate(self._each(rows, reading, intervals))
        _warn(intervals.notices(), 3)
        return ends

    def explain(self, rows: Any, **reading: Any) -> pl.DataFrame:
        """Each row's score as a sum: `baseline`, and then the effect of each of `columns`.

        The score is the prediction before any floor or ceiling, its logarithm under a log link, the positive
        class's log-odds or, above two classes, the predicted class's centred logit. For an ensemble it is the
        members' mean score. The baseline is the score of a row whose every input is average.
        """
        return pl.concat(self._each(rows, reading, partial(explanation, self._contents)))

    def to_sql(self, table: str, dialect: str = "sqlite", *, keep: str | Sequence[str] = ()) -> str:
        """One SELECT that gives the columns of `foldwise predict` for the rows of a table or view.

        dialect: sqlite, duckdb, postgres, mysql, bigquery or snowflake.
        keep: the table's columns to copy through, such as an id.
        """
        from foldwise.model.sql.export import model_sql

        return model_sql(self._contents, table, dialect, [keep] if isinstance(keep, str) else keep)

    def drift(self, rows: Any, **reading: Any) -> Drift:
        """Compare new rows with the training rows and, given the target, their score with the promise."""
        drift, notices = self._drift(rows, Options.of(reading))
        _warn(notices, 3)
        return drift

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file, or model.json in a folder. A scikit-learn estimator goes beside it."""
        file = model_path(path)
        write_together(file.parent, model_files(self._contents, file.name))

    def _drift(self, rows: Any, options: Options) -> tuple[Drift, list[str]]:
        """The drift, and notices on how the rows were read."""
        from foldwise.model.drift.monitor import Monitor

        own = self._contents
        monitor = Monitor(
            target=own.target,
            inputs=own.inputs,
            predictor=own.predictor,
            reference=own.reference,
            expected=own.promise,
            score_sd=own.score_sd,
            loss=own.loss,
            exposure=own.exposure,
            forward_in_time=own.forward_in_time,
        )
        return monitor.measure(Prediction(own, rows, options, also=monitor.outcome_columns))

    def _each(
        self, rows: Any, reading: dict[str, Any], result: Callable[[ScoredRows], Result]
    ) -> list[Result]:
        prediction = Prediction(self._contents, rows, Options.of(reading))
        results = list(map(result, prediction.finite_batches()))
        _warn(prediction.notices(), 4)
        return results

    def __repr__(self) -> str:
        return Message(
            "model-repr",
            "<foldwise.Model: {name} for {target!r} from {count:column|columns}>",
            name=self._contents.name,
            target=self._contents.target.name,
            count=len(self.columns),
        )


def load(path: str | os.PathLike[str], *, trust: Iterable[str] = ()) -> Model:
    """Open a model.json, or the folder that holds one.

    trust: full names of further types, such as your own estimator's, that its .skops file may hold.
    """
    return Model(read_contents(model_path(path), trust))


def _warn(notices: Sequence[str], stacklevel: int) -> None:
    for notice in notices:
        warnings.warn(notice, FoldwiseWarning, stacklevel=stacklevel)
