"""One pass of a model over new rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.columns import Column
from foldwise.core.errors import suggestion, user_error
from foldwise.core.messages import Message
from foldwise.core.options import Options
from foldwise.data import Table, open_table
from foldwise.data.variables import Values
from foldwise.model.drift.novelty import Novelty
from foldwise.model.drift.reference import CellCounts, Reference
from foldwise.model.members.predictor import Predictor


def require_columns(table: Table, names: Sequence[str]) -> None:
    if absent := [name for name in names if name not in table.columns]:
        hint = suggestion(absent[0], [name for name in table.columns if name not in names])
        if hint.code != "did-you-mean":
            hint = Message("add-or-drop-columns", "Add what is missing, or fit again with --drop.")
        raise user_error(
            "lacks-model-columns",
            "{table} lacks {count:column|columns} that the model needs: {names:list}. {hint}",
            table=table.name,
            count=len(absent),
            names=absent,
            hint=hint,
        )


@dataclass(frozen=True)
class ScoredRows:
    """A typed batch and its (rows, outputs) scores, which do not include the (rows,) exposure.

    free: the scores before any limit.
    """

    frame: pl.DataFrame
    values: Values
    scores: Floats
    exposure: Floats | None
    free: Floats


class Prediction:
    def __init__(
        self,
        predictor: Predictor,
        reference: Reference,
        training_ranges: Mapping[str, tuple[float, float]],
        rows: Any,
        options: Options,
        also: Sequence[Column] = (),
        keep: Sequence[str] = (),
    ) -> None:
        """also: columns to read if they are there. keep: columns whose untouched text is wanted."""
        like = [*predictor.needed, *also]
        self.predictor, exposure = predictor, predictor.outcome.exposure
        self.table = open_table(
            rows, options.reading, memory_limit=options.memory_bytes, like=like, as_text=keep
        )
        require_columns(self.table, [column.name for column in predictor.columns])
        if exposure and exposure.name not in self.table.columns:
            raise user_error(
                "predict-lacks-exposure",
                "{table} lacks the exposure column {column!r}, which multiplies each prediction. "
                "Add it; a value of 1 in every row gives rates.",
                table=self.table.name,
                column=exposure.name,
            )
        self.names = list(dict.fromkeys(column.name for column in like if column.name in self.table.columns))
        exposure_name = exposure.name if exposure else None
        self._watch = partial(
            Novelty, reference, predictor.inputs, training_ranges, predictor.used, exposure_name
        )
        self._novelty, self._n_limited = self._watch(), 0

    @property
    def tally(self) -> CellCounts:
        return self._novelty.tally

    def batches(self) -> Iterator[ScoredRows]:
        """Each pass starts the tally and the notices afresh."""
        self._novelty, self._n_limited = self._watch(), 0
        for frame in self.table.batches(self.names):
            values, exposure = self.predictor.inputs.values(frame), self._exposure(frame)
            self._novelty.add(frame, values)
            with np.errstate(over="ignore", invalid="ignore"):
                scores, free = self.predictor.limited_and_free(values)
            self._n_limited += int((scores != free).any(axis=1).sum())
            yield ScoredRows(frame, values, scores, exposure, free)

    def finite_batches(self) -> Iterator[ScoredRows]:
        """A score that overflowed would pass for a number or a class, so it is refused."""
        for batch in self.batches():
            finite = np.isfinite(batch.scores).all(axis=1)
            if batch.exposure is not None:
                with np.errstate(over="ignore", invalid="ignore"):
                    finite &= np.isfinite(self.predictor.outcome.predictions(batch.scores, batch.exposure))
            for row in np.flatnonzero(~finite)[:1].tolist():
                raise user_error(
                    "prediction-too-large",
                    "The prediction for data row {row:,} of {table} is too large to hold. {hint}",
                    row=self.tally.n_rows - len(batch.scores) + row + 1,
                    table=self.table.name,
                    hint=" ".join(self.gross_shifts()) or Message("check-row", "Check that row's values."),
                )
            yield batch

    def gross_shifts(self) -> list[Message]:
        return self._novelty.gross_shifts()

    def notices(self) -> list[str]:
        """Complete once the batches have been read."""
        reading = [notice.message for notice in self.table.notices]
        limited = Message(
            "predictions-limited",
            "The model's limits changed {count:prediction|predictions}: a floor at 0, a ceiling, or an input "
            "held at the edge of its training range.",
            count=self._n_limited,
        )
        return [*reading, *self._novelty.notices(), *([limited] if self._n_limited else [])]

    def _exposure(self, frame: pl.DataFrame) -> Floats | None:
        if self.predictor.outcome.exposure is None:
            return None
        name = self.predictor.outcome.exposure.name
        exposure: Floats = frame[name].to_numpy()
        for row in np.flatnonzero(~(exposure >= 0))[:1].tolist():
            place = {"column": name, "table": self.table.name, "row": self.tally.n_rows + row + 1}
            if np.isnan(exposure[row]):
                raise user_error(
                    "predict-exposure-missing",
                    "The exposure {column!r} of {table} is missing in data row {row:,}. "
                    "Every row needs one, since it multiplies the prediction.",
                    **place,
                )
            raise user_error(
                "predict-exposure-negative",
                "The exposure {column!r} of {table} is {value:g} in data row {row:,}. "
                "An exposure cannot be negative: mend it.",
                value=float(exposure[row]),
                **place,
            )
        return exposure
