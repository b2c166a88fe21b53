"""Why a row gets its prediction: its score, split exactly among the input columns."""

from typing import Literal

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import suggestion, user_error
from foldwise.core.labels import find_label
from foldwise.metrics.definitions import decide
from foldwise.model.members.predictor import PIECE_ROWS, Predictor
from foldwise.model.names import BASELINE, free_name
from foldwise.model.outcomes import Outcome
from foldwise.model.prediction import ScoredRows
from foldwise.model.terms.words import token_coefficients

# What reasons push toward: the number of a class, the predicted class, or a way that the score can move.
Toward = int | Literal["predicted", "high", "low", "any"]
MOST_WORDS = 3


def explanation(predictor: Predictor, rows: ScoredRows) -> pl.DataFrame:
    """The baseline and each column's effect, which add up to the score before any floor or ceiling."""
    baseline, by_column = effects(predictor, rows, rows.scores.argmax(axis=1))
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


def toward_named(outcome: Outcome, name: str | None) -> Toward:
    """A class's own name comes first, since a class may be called `high`."""
    if name is None:
        return "predicted" if outcome.classes else "any"
    if (at := find_label(outcome.classes, name)) is not None:
        return at
    # Above two classes no one score is high or low.
    ways: list[Toward] = ["any"] if len(outcome.classes) > 2 else ["high", "low", "any"]
    for way in ways:
        if way == name.strip().lower():
            return way
    hint = suggestion(name, [*outcome.class_names, *map(str, ways)])
    raise user_error(
        "no-such-toward", "--toward cannot be {name!r} for this model. {hint}", name=name, hint=hint
    )


def reasons(predictor: Predictor, rows: ScoredRows, most: int, toward: Toward) -> dict[str, pl.Series]:
    """reason_1, effect_1, ...: the columns that push each row most that way. The rest are left blank.

    A model that reads text also gives words_1, ...: the strongest words, where the reason is a text.
    """
    chosen = decide(rows.scores, predictor.outcome.cut)
    if isinstance(toward, int):
        chosen = np.full(len(chosen), toward)
    by_column = effects(predictor, rows, chosen)[1]
    if toward == "any":
        push = np.abs(by_column, order="C")
    elif toward in ("high", "low") or rows.scores.shape[1] > 1:
        push = np.multiply(by_column, -1.0 if toward == "low" else 1.0, order="C")
    else:  # The score of two classes is the second's log-odds.
        push = np.multiply(by_column, 2.0 * chosen[:, None] - 1, order="C")
    names, every_row = pl.Series([column.name for column in predictor.columns]), np.arange(len(push))
    found, words = {}, _strongest_words(predictor, rows, chosen, by_column)
    for rank in range(1, min(most, len(names)) + 1):
        largest = push.argmax(axis=1)
        idle = np.flatnonzero(push[every_row, largest] <= 0)
        found[f"reason_{rank}"] = names.gather(largest).scatter(idle, None)
        found[f"effect_{rank}"] = pl.Series(by_column[every_row, largest]).scatter(idle, None)
        if words:
            shown = pl.Series([None] * len(push), dtype=pl.String)
            for name, own in words.items():
                shown = own.zip_with(found[f"reason_{rank}"].eq_missing(name), shown)
            found[f"words_{rank}"] = shown
        push[every_row, largest] = 0.0
    return found


def _strongest_words(
    predictor: Predictor, rows: ScoredRows, chosen: Ints, by_column: Floats
) -> dict[str, pl.Series]:
    """For each text that is read, every row's few words that push most the way of the column's effect."""
    weighted = (each for member in predictor.linear_members() for each in member.weighted())
    names, found = [column.name for column in predictor.columns], {}
    for variable, coef in token_coefficients(weighted).items():
        name, texts = predictor.inputs.texts[variable].column, rows.values.texts[variable]
        row, word = texts.weights.nonzero()
        push = _of_class((texts.corpus.spelling @ _centred(coef))[word], chosen[row])
        push *= np.sign(by_column[row, names.index(name)])
        held = pl.DataFrame({"row": row, "word": texts.corpus.shown_words.gather(word), "push": push})
        ranked = held.drop_nulls().filter(pl.col("push") > 0).sort("push", "word", descending=True)
        best = ranked.group_by("row").agg(pl.col("word").head(MOST_WORDS).str.join(", "))
        found[name] = pl.Series([None] * len(chosen), dtype=pl.String).scatter(best["row"], best["word"])
    return found


def effects(predictor: Predictor, rows: ScoredRows, chosen: Ints) -> tuple[Floats, Floats]:
    """The (rows,) baseline and the (rows, input columns) effects, as means over the members.

    Above two classes, the score is the logit of each row's chosen class, less the mean of all the logits.
    """
    members = predictor.linear_members()
    place = {column.name: at for at, column in enumerate(predictor.columns)}
    terms = [(term, _centred(coef) / len(members)) for member in members for term, coef in member.weighted()]
    by_column = np.zeros((len(chosen), len(place)), order="F")
    for piece in (slice(at, at + PIECE_ROWS) for at in range(0, len(chosen), PIECE_ROWS)):
        values = rows.values.take(piece)
        for term, coef in terms:
            for column, share in term.shares(values, coef, predictor.inputs):
                by_column[piece, place[column]] += _of_class(share, chosen[piece])
    intercept = _centred(np.mean([member.intercept for member in members], axis=0))
    return _of_class(np.tile(intercept, (len(chosen), 1)), chosen), by_column


def _centred(by_output: Floats) -> Floats:
    return by_output if by_output.shape[-1] == 1 else by_output - by_output.mean(axis=-1, keepdims=True)


def _of_class(scores: Floats, chosen: Ints) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores[np.arange(len(scores)), chosen]
