"""The classes that the names of score columns stand for, as in `prob_fox`, `.pred_fox` or `P(fox)`."""

import re
from collections.abc import Sequence
from typing import Any

from foldwise.core.errors import FoldwiseError
from foldwise.core.labels import find_label, label_key, label_text
from foldwise.core.messages import Message

# A lone column has no others to show where its prefix ends, so only the usual prefixes count.
SURE_PREFIX = r"(?:prob(?:a|s|ability)?|\.pred)[_. :]+(.+)|p(?:r|rob)?\s*[(\[](?:.*=)?(.+)[)\]]"
# Before a number these may count models or folds, so they name only classes that are words.
LOOSE_PREFIX = r"(?:p|pr|pred|score)[_. :]+(.+)|(.+)[_. ](?:prob(?:a|ability)?|score)|(.+)"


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
                raise FoldwiseError(
                    Message(
                        "score-columns-half-named",
                        "Some of the score columns ({names:list}) name a class, but not every class "
                        "({classes:list}) has one. Name each column after its class.",
                        names=list(names),
                        classes=words,
                    )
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
