"""What a target's values say: the task, which spellings are one label, and which class is positive."""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from numbers import Real
from typing import Any, Literal

import numpy as np

from foldwise.core.arrays import Array, Ints
from foldwise.core.columns import Column, folded, folded_label
from foldwise.core.errors import suggestion, user_error
from foldwise.core.messages import Message

Task = Literal["regression", "binary", "multiclass", "survival"]

AFFIRMATIVE = frozenset({"yes", "y", "true", "t", "positive", "pos", "예", "양성"})
NEGATIVE = frozenset({"no", "n", "false", "f", "negative", "neg", "아니오", "아니요", "음성"})
ENDED = frozenset({"event", "dead", "died", "death", "deceased", "failed", "failure", "사망"})
CENSORED = frozenset({"censored", "censor", "alive", "living", "생존", "중도절단"})
_MOST_CLASS_CODES = 10


def label_text(value: object) -> str:
    """A label as it is shown: without outer spaces, and a whole number without its ".0"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def label_key(value: object) -> Decimal | str:
    """Labels with equal keys are one label: "Yes", " yes" and "yes."; 1, 1.0, "1" and True."""
    text = folded_label(str(value))
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return text
    return number if number.is_finite() and "_" not in text else text


def merge_labels(values: Sequence[object], counts: Sequence[float] | Array) -> tuple[list[str], Ints]:
    """The sorted labels of distinct values, each in its commonest spelling, and each value's number."""
    keys = [label_key(value) for value in values]
    spelling: dict[Decimal | str, str] = {}
    for at in sorted(range(len(keys)), key=lambda at: (-counts[at], str(values[at]))):
        spelling.setdefault(keys[at], label_text(values[at]))
    all_numbers = all(isinstance(key, Decimal) for key in spelling)
    order = sorted(spelling) if all_numbers else sorted(spelling, key=spelling.__getitem__)
    number = {key: at for at, key in enumerate(order)}
    return [spelling[key] for key in order], np.array([number[key] for key in keys], np.int64)


def infer_task(values: Iterable[object], asked: str | None = None, name: str | None = None) -> Task:
    """From the distinct values (of numbers, any three will do), and the task if one was asked.

    Text makes classes, two distinct numbers are two classes, and other numbers are regression.
    `asked` may also be "classification".
    """
    values, name = list(values), name or Message("the-target", "The target")
    are_numbers = all(isinstance(value, Real | Decimal | np.bool_) for value in values)
    count = len(set(values) if are_numbers else {label_key(value) for value in values})
    if asked is None:
        return "regression" if are_numbers and count != 2 else "binary" if count <= 2 else "multiclass"
    if asked not in (tasks := ("regression", "binary", "multiclass", "classification")):
        raise user_error(
            "no-such-task", "There is no task {task!r}. {hint}", task=asked, hint=suggestion(asked, tasks)
        )
    if asked == "regression":
        if not are_numbers:
            text = [value for value in values if isinstance(label_key(value), str)] or values
            raise user_error(
                "text-in-regression",
                "{name} holds text ({values:list3}), but regression needs numbers. "
                "Correct those values, or leave out the task.",
                name=name,
                values=text,
            )
        return "regression"
    if asked == "binary" and count > 2:
        raise user_error(
            "not-binary",
            "{name} has more than two values ({values:list}), so the task cannot be binary. "
            "Use multiclass, or merge some classes.",
            name=name,
            values=values,
        )
    return "binary" if count <= 2 else "multiclass"


def find_label(labels: Sequence[object], named: object) -> int | None:
    """The position of the label that `named` spells, if there is one."""
    key = label_key(named)
    return next((at for at, label in enumerate(labels) if label_key(label) == key), None)


def positive_class(labels: Sequence[object], counts: Sequence[float] | Array, named: object = None) -> int:
    """The positive label's position: the named one, else one that says yes, else the rarer (or later)."""
    if named is not None:
        if (at := find_label(labels, named)) is None:
            known = suggestion(label_text(named), map(label_text, labels))
            raise user_error(
                "no-such-positive",
                "The positive class {label!r} is not among the labels. {hint}",
                label=label_text(named),
                hint=known,
            )
        return at
    keys = [label_key(label) for label in labels]
    # 1 says yes only against 0 or -1, and "t" or "y" only against a no: of 1 and 2, or X and Y, neither does.
    says_no = [key in NEGATIVE or key in (0, -1) for key in keys]
    for at, key in enumerate(keys):
        is_word = isinstance(key, str) and key in AFFIRMATIVE and len(key) > 1
        if is_word or ((key in AFFIRMATIVE or key == 1) and (any(says_no) or len(keys) == 1)):
            return at
    rarity = [
        math.inf if no and key != "f" else count for key, no, count in zip(keys, says_no, counts, strict=True)
    ]
    return min(reversed(range(len(labels))), key=rarity.__getitem__)


def event_label(labels: Sequence[object], named: object, column: str, where: str) -> int:
    """The position of the event's label. A wrong guess would turn the model round, so none is made."""
    about = {"column": where, "labels": [label_text(label) for label in labels]}
    if len(labels) > 2:
        raise user_error(
            "event-many-labels",
            "{column} holds {labels:list}, but it must have two values: one for the event, and one for a "
            "row that had not had it yet. Merge them. Competing risks are not modelled.",
            **about,
        )
    if named is not None:
        return positive_class(labels, [0] * len(labels), named)
    keys = [label_key(label) for label in labels]
    says_no = [key in NEGATIVE | CENSORED or key in (0, -1) for key in keys]
    # In a column that is called "censored", a 1 may mean either.
    is_plain = "cens" not in folded(column) or any(key in ENDED | CENSORED for key in keys)
    if is_plain and all(says_no):
        raise user_error(
            "no-events",
            "{column} holds only {labels:list}, so it marks no event. Give rows with events, or name the "
            "event's label with --positive.",
            **about,
        )
    for at, key in enumerate(keys):
        says_yes = key in AFFIRMATIVE | ENDED or (key == 1 and len(keys) == 1)
        if is_plain and (says_yes or (any(says_no) and not says_no[at])):
            return at
    raise user_error(
        "event-label-unclear",
        "{column} holds {labels:list}. Say which marks the event with --positive.",
        **about,
    )


def typed_label(column: Column, value: str | float) -> bool | int | float | str:
    """A target's value as its source held it, where reading made it text or a float."""
    if column.boolean:
        return value == "True"
    return int(value) if column.integer else value


def class_code_notice(name: str, counts: Mapping[Any, int]) -> Message | None:
    """For a regression target whose few whole values may be codes of classes. `counts` maps value to rows."""
    few = 2 < len(counts) <= _MOST_CLASS_CODES and sum(counts.values()) >= 3 * len(counts)
    if not few or not all(float(value).is_integer() for value in counts):
        return None
    return Message(
        "target-may-be-classes",
        "The target {name!r} holds only the whole numbers {values:list10}, and was fitted as a quantity. "
        "If they are codes of classes, use --task multiclass.",
        name=name,
        values=[label_text(value) for value in sorted(counts)],
    )
