"""A fitted model: predict for new rows, and tell whether they still resemble the training rows."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.errors import FoldwiseWarning, plural
from foldwise.core.folder import write_together
from foldwise.core.options import Options
from foldwise.model.contents import Contents
from foldwise.model.format.files import model_files, model_path, read_contents
from foldwise.model.prediction import Prediction

if TYPE_CHECKING:
    from foldwise.model.drift import Drift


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
        return [column.name for column in self._contents.columns]

    @property
    def threshold(self) -> float | None:
        """Of two classes, the positive is predicted where its probability is above this."""
        return self._contents.threshold

    def predict(self, rows: Any, **reading: Any) -> Array:
        """(rows,) numbers or labels."""
        return self._contents.predictions(self._scores(rows, reading))

    def predict_proba(self, rows: Any, **reading: Any) -> Floats:
        """(rows, classes), in the order of `classes`."""
        return self._contents.sorted_probabilities(self._scores(rows, reading))

    def drift(self, rows: Any, **reading: Any) -> "Drift":
        """Compare new rows with the training rows and, given the target, their score with the promise."""
        from foldwise.model.monitoring import measure_drift

        drift, notices = measure_drift(self._contents, rows, Options.of(reading))
        _warn(notices, 3)
        return drift

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file, or model.json in a folder. A scikit-learn estimator goes beside it."""
        file = model_path(path)
        write_together(file.parent, model_files(self._contents, file.name))

    def _scores(self, rows: Any, reading: dict[str, Any]) -> Floats:
        prediction = Prediction(self._contents, rows, Options.of(reading))
        scores = np.concatenate(list(prediction.finite_scores()))
        _warn(prediction.notices(), 4)
        return scores

    def __repr__(self) -> str:
        name, target = self._contents.name, self._contents.target.name
        return f"<foldwise.Model: {name} for {target!r} from {plural(len(self.columns), 'column')}>"


def load(path: str | os.PathLike[str], *, trust: Iterable[str] = ()) -> Model:
    """Open a model.json, or the folder that holds one.

    trust: full names of further types, such as your own estimator's, that its .skops file may hold.
    """
    return Model(read_contents(model_path(path), trust))


def _warn(notices: Sequence[str], stacklevel: int) -> None:
    for notice in notices:
        warnings.warn(notice, FoldwiseWarning, stacklevel=stacklevel)
