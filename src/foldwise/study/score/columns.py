"""The columns given to `fw.score`: matched row by row, checked, and read as numbers or as classes."""

from collections.abc import Sequence
from decimal import Decimal
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.columns import Reading
from foldwise.core.errors import user_error
from foldwise.core.labels import infer_task, label_key
from foldwise.core.messages import Message
from foldwise.core.vectors import MISSING, aligned, as_array, as_codes, as_numbers, as_vector
from foldwise.data import Table, open_table
from foldwise.metrics.definitions import Deviances
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import NumberLoss, loss_named

FEW_VALUES = 20

# Distinct values, and each row's place among them.
Coded = tuple[list[Any], Ints]

LOSS_OF_EXPOSURE = "poisson"


class Given:
    """Columns by their argument's name. Rows with no truth are left out of whatever is read."""

    def __init__(self, notices: list[str], **given: Any) -> None:
        given = {name: values for name, values in given.items() if values is not None or name == "truth"}
        self.arrays = {
            name: as_array(name, values) for name, values in zip(given, aligned(**given), strict=True)
        }
        truth = as_vector("truth", self.arrays["truth"])
        for name, array in self.arrays.items():
            if len(array) != len(truth):
                raise user_error(
                    "score-lengths-differ",
                    "truth has {rows:row|rows} but {name} has {other:,}. Give one for each row.",
                    rows=len(truth),
                    name=name,
                    other=len(array),
                )
        self.known = (
            ~np.isnan(truth)
            if truth.dtype.kind == "f"
            else as_codes("truth", truth, allow_missing=True)[1] != MISSING
        )
        if not self.known.any():
            raise user_error(
                "score-no-truth", "truth holds no value, so there is nothing to score. Give at least one row."
            )
        if not self.known.all():
            notices.append(
                Message(
                    "score-left-out", "Left out {rows:row|rows} with no truth.", rows=int((~self.known).sum())
                )
            )

    @property
    def has_matrix(self) -> bool:
        return "score" in self.arrays and self.arrays["score"].ndim == 2

    def parse_numbers(self, *names: str) -> bool:
        """Turn text that spells a number into that number, and say whether there was any."""
        parsed = False
        for name in names:
            if (array := self.arrays.get(name)) is None or array.ndim > 1 or array.dtype.kind not in "OU":
                continue
            distinct, codes = as_codes(name, array, allow_missing=True)
            keys = [label_key(value) if isinstance(value, str) else None for value in distinct]
            values = [
                float(key) if isinstance(key, Decimal) else value
                for key, value in zip(keys, distinct, strict=True)
            ]
            self.arrays[name] = np.array([*values, None], object)[codes]
            parsed |= any(isinstance(key, Decimal) for key in keys)
        return parsed

    def values(self, name: str) -> Array:
        """Rows with no truth repeat the first that has one, so that errors keep the caller's row numbers."""
        array = self.arrays[name]
        return (
            array
            if self.known.all()
            else array[np.where(self.known, np.arange(len(array)), self.known.argmax())]
        )

    def numbers(self, name: str) -> Floats:
        array = self.values(name)
        if array.ndim == 1:
            return as_numbers(name, array)[self.known]
        return np.column_stack([as_numbers(name, column)[self.known] for column in array.T])

    def codes(self, name: str) -> Coded:
        distinct, codes = as_codes(name, self.values(name))
        return distinct, codes[self.known]

    def some_distinct(self, name: str) -> list[Any]:
        """Every distinct value, or where they are many floats, enough of them to tell so."""
        array = as_vector(name, self.values(name))
        if array.dtype.kind != "f":
            return as_codes(name, array)[0]
        return list(np.unique(as_numbers(name, array))[: FEW_VALUES + 1])

    def amounts(self, name: str) -> Floats | None:
        """Weights or exposures, which are never negative, if they were given."""
        if name not in self.arrays:
            return None
        amounts = as_numbers(name, self.values(name))
        if (negative := (amounts < 0) & self.known).any():
            raise user_error(
                "score-negative-amount",
                "{name} is {value:g} in row {row:,} (counted from 1). Give 0 or more.",
                name=name,
                value=float(amounts[negative][0]),
                row=int(negative.argmax()) + 1,
            )
        return amounts[self.known]


def labels_read_together(table: Table, names: Sequence[str], reading: Reading) -> list[pl.Series]:
    """A table's truth and predictions as labels, where typing each alone has lost a label such as "3+".

    A rare word among numbers is read as a gap. But a word that both columns hold, among few values, is a
    class. names: the two columns, opened as text, or none.
    """
    found = list(dict.fromkeys(map(table.find, names)))
    if len(found) < 2 or any(table.readings[name].stated for name in found):
        return []
    typed = table.frame(found)
    if not any(column.has_nulls() and column.dtype.is_numeric() for column in typed):
        return []
    text = pl.concat(table.text_batches(found))
    labels = open_table(text, Reading(missing=reading.missing, categories=tuple(found))).frame(found)
    lost = {
        label_key(word) for name in found for word in labels[name].filter(typed[name].is_null()).drop_nulls()
    }
    true, predicted = ({label_key(each) for each in labels[name].drop_nulls().unique()} for name in found)
    is_few = len(true) <= FEW_VALUES or not typed[found[0]].dtype.is_numeric()
    return labels.get_columns() if is_few and lost & true & predicted else []


def asked_loss(name: str | None, power: float | None, has_exposure: bool) -> NumberLoss | None:
    name = LOSS_OF_EXPOSURE if name is None and has_exposure else name
    loss = None if name is None else loss_named(name, power=power)
    if power is not None and not hasattr(loss, "power"):
        raise user_error(
            "score-power-unused", "Only the tweedie loss has a power. Name it, or leave the power out."
        )
    if loss is not None and has_exposure and loss.link is not LOG:
        raise user_error(
            "score-exposure-needs-log-link",
            "The {loss} loss takes no exposure. Name a loss with a log link, such as poisson.",
            loss=loss.name,
        )
    return loss


def is_regression(rows: Given, task: str | None, wants_classes: bool, notices: list[str]) -> bool:
    """Where it is, numbers that are held as text are read as numbers."""
    is_open = task is None and not wants_classes and not rows.has_matrix
    if task == "regression" or (is_open and _are_numbers_in_text(rows)):
        if rows.parse_numbers("truth", "predicted", "score"):
            notices.append(Message("score-text-as-numbers", "Numbers held as text were read as numbers."))
        return True
    true = rows.some_distinct("truth")
    if not is_open:
        return task is not None and infer_task(true, task, "truth") == "regression"
    are_numbers = all(map(_is_number, true))
    if are_numbers and len(true) > FEW_VALUES:
        return True
    if "predicted" not in rows.arrays:
        return len(true) > 2 and are_numbers
    both = {*true, *rows.some_distinct("predicted")}
    if not all(map(_is_number, both)):
        return are_numbers and len(true) > 2
    # One or two rows of a regression also hold few values, but seldom whole ones.
    if len(both) <= 2 and (len(true) == 2 or all(float(value).is_integer() for value in both)):
        return False
    if len(true) == 2 and len(both) > 2:
        notices.append(
            Message(
                "score-not-labels",
                "The predictions are not labels, so they are scored as numbers. Probabilities go in score.",
            )
        )
    elif len(true) == len(both) <= FEW_VALUES and all(float(value).is_integer() for value in both):
        notices.append(
            Message(
                "score-maybe-classes",
                'The values are scored as numbers. If they are classes, set the task to "multiclass".',
            )
        )
    return True


def check_under(loss: NumberLoss, rows: Given, predicted_name: str) -> None:
    """Refuse the first row that has no deviance."""
    y, predicted = (as_numbers(name, rows.values(name)) for name in ("truth", predicted_name))

    def refuse(bad: Bools, name: str, why: Message) -> None:
        if (bad := bad & rows.known).any():
            row = int(bad.argmax())
            raise user_error(
                "score-bad-value",
                "{name} is {value:g} in row {row:,} (counted from 1). {why}",
                name=name,
                value=float(rows.values(name)[row]),
                row=row + 1,
                why=why,
            )

    refuse(loss.invalid(y), "truth", loss.requirement())
    if "exposure" in rows.arrays:
        refuse(
            (as_numbers("exposure", rows.values("exposure")) == 0) & (y != 0),
            "exposure",
            Message("score-count-without-exposure", "A row with no exposure must have a truth of 0."),
        )
    if loss.link is LOG:
        why = Message(
            "score-prediction-not-positive",
            "The {loss} loss needs predictions above 0, or of 0 where the truth is 0.",
            loss=loss.name,
        )
        refuse((predicted <= 0) & np.isinf(Deviances(loss)(y, predicted[:, None])), predicted_name, why)


def _are_numbers_in_text(rows: Given) -> bool:
    """Text such as "1" and "2" names classes. Many fractions, or predictions between the labels, do not."""
    true = rows.some_distinct("truth")
    if len(true) <= 2 or all(map(_is_number, true)):
        return False
    predicted = rows.some_distinct("predicted" if "predicted" in rows.arrays else "score")
    true_keys, predicted_keys = ({label_key(value) for value in values} for values in (true, predicted))
    numbers = {key for key in true_keys | predicted_keys if isinstance(key, Decimal)}
    # A few stray words are then refused by their row, and do not turn every number into a class.
    if 2 * len(true_keys & numbers) <= len(true_keys) or 2 * len(predicted_keys & numbers) <= len(
        predicted_keys
    ):
        return False
    has_fractions = any(number != number.to_integral_value() for number in numbers)
    if len(true) > FEW_VALUES:
        return has_fractions or all(map(_is_number, predicted))
    return has_fractions and 2 * len(predicted_keys & true_keys) <= len(predicted_keys)


def _is_number(value: Any) -> bool:
    return isinstance(value, Number | np.bool_)
