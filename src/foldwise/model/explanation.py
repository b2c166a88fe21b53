"""Why a row gets its prediction: its score, split exactly among the input columns."""

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.model.members.predictor import PIECE_ROWS, Predictor
from foldwise.model.names import BASELINE, free_name
from foldwise.model.prediction import ScoredRows


def explanation(predictor: Predictor, rows: ScoredRows) -> pl.DataFrame:
    """The baseline and each column's effect, which add up to the score before any floor or ceiling."""
    baseline, by_column = effects(predictor, rows)
    parts = dict(zip((column.name for column in predictor.columns), by_column.T, strict=True))
    if predictor.outcome.exposure and rows.exposure is not None:
        with np.errstate(divide="ignore"):
            parts[predictor.outcome.exposure.name] = parts.get(predictor.outcome.exposure.name, 0.0) + np.log(
                rows.exposure
            )
    renamed = {BASELINE: free_name(BASELINE, parts)}
    return pl.DataFrame(
        {BASELINE: baseline} | {renamed.get(name, name): part for name, part in parts.items()}
    )


def reasons(predictor: Predictor, rows: ScoredRows, most: int) -> dict[str, pl.Series]:
    """reason_1, effect_1, ...: the columns that move each row most. One that has no effect is no reason."""
    by_column, names = effects(predictor, rows)[1], pl.Series([column.name for column in predictor.columns])
    size, every_row = np.abs(by_column, order="C"), np.arange(len(by_column))
    found = {}
    for rank in range(1, min(most, len(names)) + 1):
        largest = size.argmax(axis=1)
        idle = np.flatnonzero(size[every_row, largest] <= 0)
        found[f"reason_{rank}"] = names.gather(largest).scatter(idle, None)
        found[f"effect_{rank}"] = pl.Series(by_column[every_row, largest]).scatter(idle, None)
        size[every_row, largest] = -1.0
    return found


def effects(predictor: Predictor, rows: ScoredRows) -> tuple[Floats, Floats]:
    """The (rows,) baseline and the (rows, input columns) effects, as means over the members.

    Above two classes, the score is the predicted class's logit less the mean of all the logits.
    """
    members, chosen = predictor.linear_members(), rows.scores.argmax(axis=1)
    place = {column.name: at for at, column in enumerate(predictor.columns)}
    terms = [(term, _centred(coef) / len(members)) for member in members for term, coef in member.weighted()]
    by_column = np.zeros((len(chosen), len(place)), order="F")
    for piece in (slice(at, at + PIECE_ROWS) for at in range(0, len(chosen), PIECE_ROWS)):
        values = rows.values.take(piece)
        for term, coef in terms:
            for column, share in term.shares(values, coef, predictor.inputs):
                by_column[piece, place[column]] += _of_class(share, chosen[piece])
    return _centred(np.mean([member.intercept for member in members], axis=0))[chosen], by_column


def _centred(by_output: Floats) -> Floats:
    return by_output if by_output.shape[-1] == 1 else by_output - by_output.mean(axis=-1, keepdims=True)


def _of_class(scores: Floats, chosen: Ints) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores[np.arange(len(scores)), chosen]
