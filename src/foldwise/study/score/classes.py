"""Read anyone's labels and scores into class numbers and the scores of `metrics.definitions`.

The name of a score column may stand for a class, as in `prob_fox`, `.pred_fox` or `P(fox)`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.columns import folded
from foldwise.core.errors import user_error
from foldwise.core.labels import find_label, label_key, label_text, merge_labels, positive_class
from foldwise.core.messages import Message
from foldwise.metrics.decisions import cost_cut
from foldwise.metrics.definitions import decide
from foldwise.objectives.links import scores_from_probabilities
from foldwise.study.score.columns import Coded

Scale = Literal["probability", "log-odds", "rank"]

MOST_CLASSES = 1_000
# Probabilities that were rounded for export may miss a sum of 1 by this much.
ROUNDING = 0.02
# When every row has one label, these name the class that is absent.
OPPOSITES = (("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"), ("negative", "positive"))

# A lone column has no others to show where its prefix ends, so only the usual prefixes count.
SURE_PREFIX = r"(?:prob(?:a|s|ability)?|\.pred)[_. :]+(.+)|p(?:r|rob)?\s*[(\[](?:.*=)?(.+)[)\]]"
# Before a number these may count models or folds, so they name only classes that are words.
LOOSE_PREFIX = r"(?:p|pr|pred|score)[_. :]+(.+)|(.+)[_. ](?:prob(?:a|ability)?|score)|(.+)"


@dataclass(frozen=True)
class Labels:
    """classes: in class-number order, so that of two the second is the positive.

    columns: the class number of each column of a score matrix.
    """

    classes: list[str]
    y: Ints
    decided: Ints | None
    columns: list[int]


def read_labels(
    truth: Coded, predicted: Coded | None, columns: Sequence[Any] | None, positive: Any, notices: list[str]
) -> Labels:
    """columns: the labels of a score matrix's columns, if they are known."""
    sources = [truth, predicted or ([], np.zeros(0, int)), (list(columns or ()), np.zeros(0, int))]
    values = [value for distinct, _ in sources for value in distinct]
    counts = np.bincount(truth[1], minlength=len(values))
    classes, number = merge_labels(values, counts)
    if len(classes) > MOST_CLASSES:
        raise user_error(
            "score-too-many-labels",
            "There are {count:,} different labels ({labels:list3}), too many for classes. "
            "For regression, give numbers, not text.",
            count=len(classes),
            labels=classes,
        )
    of_truth, of_predicted, of_columns = np.split(number, np.cumsum([len(each) for each, _ in sources])[:2])
    if len(set(of_truth)) < len(of_truth):
        notices.append(
            Message(
                "score-labels-merged",
                "Labels that differ only in case, outer spaces or number format count as one.",
            )
        )
    if strays := [classes[at] for at in np.setdiff1d(of_predicted, np.append(of_truth, of_columns))]:
        known = [classes[at] for at in np.unique(of_truth)]
        if len(strays) == len(set(of_predicted)) and len(classes) > 2:
            raise user_error(
                "score-labels-match-none",
                "The predicted labels ({strays:list}) match none of the true ones ({known:list}). "
                "Use the same labels in both; probabilities go in score.",
                strays=strays,
                known=known,
            )
        if len(classes) > 2:
            notices.append(
                Message(
                    "score-stray-labels",
                    "Some predicted labels never occur in the truth: {strays:list}.",
                    strays=strays,
                )
            )
    if len(classes) == 1:
        notices.append(
            Message(
                "score-one-class",
                "Every row is {label!r}, so the metrics that need both classes are undefined.",
                label=classes[0],
            )
        )
        named_is_absent = positive is not None and find_label(classes, positive) is None
        classes.append(label_text(positive) if named_is_absent else _opposite(classes[0]))
    order = np.arange(len(classes))
    if len(classes) == 2:
        order = order[:: 1 if positive_class(classes, np.bincount(number, counts, 2), positive) else -1]
        if positive is None:
            notices.append(
                Message(
                    "score-positive-guessed",
                    "The positive class is {label!r}. To choose the other, name it as positive.",
                    label=classes[order[1]],
                )
            )
    elif positive is not None:
        raise user_error(
            "score-positive-of-many",
            "A positive class needs two classes, and there are {count} ({classes:list}). "
            "Leave it out: every class is scored against the rest.",
            count=len(classes),
            classes=classes,
        )
    if columns is None:
        # As scikit-learn orders them: numbers by size, and text by its characters.
        as_text = any(isinstance(value, str) for value in truth[0])
        of_columns = np.argsort(classes) if as_text else np.arange(len(classes))
    decided = None if predicted is None else order[of_predicted][predicted[1]]
    return Labels(
        [classes[at] for at in order], order[of_truth][truth[1]], decided, order[of_columns].tolist()
    )


def read_scores(
    score: Floats, labels: Labels, scale: Scale | None, threshold: float | None, cost_ratio: float | None
) -> tuple[Floats, Scale, float | None, Ints | None]:
    """From (rows,) or (rows, classes): the scores, their scale, the threshold, and the classes decided.

    cost_ratio: sets the threshold of probabilities and log-odds, unless one is given.
    """
    n_classes = len(labels.classes)
    if score.ndim == 1 and n_classes > 2:
        raise user_error(
            "score-one-column-for-many",
            "There are {count} classes ({classes:list}) but one score a row. "
            "Give one column for each class, or give the predicted labels.",
            count=n_classes,
            classes=labels.classes,
        )
    if score.ndim == 2:
        if score.shape[1] != n_classes or sorted(labels.columns) != list(range(n_classes)):
            raise user_error(
                "score-columns-and-classes",
                "score has {columns} columns, but the classes are {classes:list}. "
                "Give one column for each class, and name them in order with classes.",
                columns=score.shape[1],
                classes=labels.classes,
            )
        score = score[:, np.argsort(labels.columns)]
    scale = _scale(score, scale)
    if n_classes > 2:
        if threshold is not None:
            raise user_error(
                "score-threshold-of-many",
                "A threshold needs two classes, and there are {count}. Leave it out.",
                count=n_classes,
            )
        return (
            scores_from_probabilities(score) if scale == "probability" else score,
            scale,
            None,
            decide(score),
        )
    are_pairs = score.ndim == 2
    if scale == "probability":
        scores = scores_from_probabilities(score if are_pairs else np.column_stack([1 - score, score]))
        own = score[:, 1] if are_pairs else score
        threshold = 1 / (1 + (cost_ratio or 1.0)) if threshold is None else threshold
        if not 0 <= threshold <= 1:
            raise user_error(
                "score-threshold-not-probability",
                "The threshold is {threshold:g}, but the scores are probabilities. Give 0 to 1.",
                threshold=threshold,
            )
    else:
        own = score[:, 1] - score[:, 0] if are_pairs else score
        scores = own[:, None]
        if threshold is None and scale == "log-odds":
            threshold = 0.0 if cost_ratio is None else cost_cut(cost_ratio)
        elif threshold is None and (are_pairs or own.min() < 0 < own.max()):
            threshold = 0.0
    return scores, scale, threshold, None if threshold is None else (own >= threshold).astype(np.int8)


def for_other_class(score: Floats, scale: Scale | None) -> Floats:
    """From (rows,) scores for one of two classes, those for the other."""
    return np.maximum(1 - score, 0.0) if _scale(score, scale) == "probability" else -score


def _scale(score: Array, asked: Scale | None) -> Scale:
    if asked is not None and asked not in get_args(Scale):
        raise user_error(
            "score-no-such-scale",
            "There is no scale {name!r}. Choose from {scales:list}.",
            name=asked,
            scales=list(get_args(Scale)),
        )
    possible = (score >= 0) & (score <= 1 + 1e-6)
    if score.ndim == 2:
        possible = possible.all(axis=1) & (np.abs(score.sum(axis=1) - 1) <= ROUNDING)
    if asked == "probability" and not possible.all():
        row = int(possible.argmin())
        raise user_error(
            "score-not-probability",
            "score is {value} in row {row:,} (counted from 1), but probabilities "
            "lie in 0 to 1, and sum to 1 over the classes. Correct it, or leave out the scale.",
            value=score[row].tolist(),
            row=row + 1,
        )
    return asked or ("probability" if possible.all() else "rank")


def _opposite(label: str) -> str:
    if folded(label) in ("true", "false"):
        return str(folded(label) == "false")
    for pair in OPPOSITES:
        if (at := find_label(pair, label)) is not None:
            return pair[1 - at]
    return Message("label-other-than", "other than {label}", label=label)


def column_labels(names: Sequence[str], true: Sequence[Any], notices: list[str]) -> list[str] | None:
    """Each column's label, if the names hold every true class once what they all share is taken off.

    Otherwise the columns go by position, unless a name contradicts that.
    """
    if not names:
        return None
    wanted = set(map(label_key, true))
    starts = range(_shared_start(names) + 1)
    ends = range(_shared_start([name[::-1] for name in names]) + 1)
    readings = [[name[start : len(name) - end] for name in names] for end in ends for start in starts]
    readings.append([class_named(name, true) or name for name in names])
    for labels in readings:
        labels = [_spelt_as(label, true) for label in labels]
        if wanted <= set(map(label_key, labels)):
            return labels
    words = sorted({label_text(value) for value in true if isinstance(label_key(value), str)})
    for labels in readings:
        for position, label in enumerate(labels):
            if find_label(words, label) not in (None, position):
                raise user_error(
                    "score-columns-half-named",
                    "Some of the score columns ({names:list}) name a class, but not every class "
                    "({classes:list}) has one. Name each column after its class.",
                    names=list(names),
                    classes=words,
                )
    notices.append(
        Message(
            "score-columns-by-position",
            "The score columns ({names:list}) do not name the classes, so they follow the sorted labels.",
            names=list(names),
        )
    )
    return None


def class_named(name: str, true: Sequence[Any]) -> str | None:
    """The true class that one column's name stands for, if it does."""
    for pattern in (SURE_PREFIX, LOOSE_PREFIX):
        if found := re.fullmatch(pattern, name.strip(), re.IGNORECASE):
            label = _spelt_as(found[found.lastindex or 0], true)
            if find_label(true, label) is not None and (pattern == SURE_PREFIX or _is_word(label)):
                return label
    return None


def _shared_start(names: Sequence[str]) -> int:
    """How many first characters all the names have in common."""
    agree = [len(set(characters)) == 1 for characters in zip(*names, strict=False)]
    return [*agree, False].index(False)


def _spelt_as(label: str, true: Sequence[Any]) -> str:
    """Programs that make names from labels change their spaces and dashes, as in `Iris.setosa`."""
    if find_label(true, label) is not None or not _is_word(label):
        return label
    alike = {label_text(value) for value in true if _parts(str(value)) == _parts(label)}
    return alike.pop() if len(alike) == 1 else label


def _parts(label: str) -> list[str]:
    return re.split(r"[-_. ]", label.casefold())


def _is_word(label: str) -> bool:
    return any(character.isalpha() for character in label)
