"""Settle what a cell cannot tell by itself: the decimal mark, the order of day and month, and `NA`."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from foldwise.core.columns import Column, Reading, folded
from foldwise.tables.typing.evidence import Evidence
from foldwise.tables.typing.numbers import OTHER_MARK

_MARKS = {"point": ".", "comma": ","}


class Unreadable(Exception):
    """Why a column cannot be read, in words that follow its name."""


def few_words(evidence: Evidence, values: int) -> bool:
    """Whether the cells that are not among a column's `values` are strays, and not what it is made of."""
    tally = evidence.tally
    strays = tally["number"] + tally["date"] + tally["word"] - values
    if strays <= max(values / 19, min(2, values / 4)):
        return True
    # Measurements with a recurring remark, such as "refused", are still measurements.
    measured = tally["point"] + tally["comma"] + tally["point?"] + tally["comma?"] > max(20, values / 2)
    return measured and strays < values and evidence.words is not None and len(evidence.words) <= 3


def holds(evidence: Evidence, kind: str) -> bool:
    return evidence.tally[kind] > 0 and few_words(evidence, evidence.tally[kind])


def _proven_marks(evidence: Evidence) -> set[str]:
    return {mark for tag, mark in _MARKS.items() if evidence.tally[tag]}


def _proven_orders(evidence: Evidence) -> set[str]:
    return {order for order in ("dmy", "mdy") if evidence.tally[order]}


def _has_na(evidence: Evidence) -> bool:
    return any(folded(mark) == "na" for mark in evidence.marks)


@dataclass(frozen=True)
class Conventions:
    """What the user, the format and the file's other columns say."""

    reading: Reading
    implied_mark: str | None
    marks: set[str]
    orders: set[str]
    na_among_numbers: bool
    na_beside_blanks: bool

    @classmethod
    def of(cls, columns: Collection[Evidence], reading: Reading, implied_mark: str | None) -> Self:
        numeric = [evidence for evidence in columns if holds(evidence, "number")]
        return cls(
            reading,
            implied_mark,
            {mark for evidence in numeric for mark in _proven_marks(evidence)},
            {order for evidence in columns if holds(evidence, "date") for order in _proven_orders(evidence)},
            any(map(_has_na, numeric)),
            any(_has_na(evidence) and evidence.tally["blank"] for evidence in columns),
        )

    def decimal(self, evidence: Evidence, like: Column | None) -> str | None:
        """The column's own proof comes first, then the flag, the other columns, the model and the format."""
        own, tally = _proven_marks(evidence), evidence.tally
        doubtful = {mark: evidence.example[f"{tag}?"] for tag, mark in _MARKS.items() if tally[f"{tag}?"]}
        if len(own) == 1:
            [mark] = own
            other = OTHER_MARK[mark]
            # In a file of decimal points, a lone 1,5 among 1.234 and 2.345 does not make them thousands.
            if other not in doubtful or other not in (self.implied_mark, *self.marks) or tally["grouped"]:
                return mark
        if self.reading.decimal:
            return self.reading.decimal
        votes = set() if own else self._votes(set(doubtful), like)
        if len(votes) == 1:
            return votes.pop()
        if not doubtful:
            return None
        raise Unreadable(
            f"holds {next(iter(doubtful.values()))!r}, which may be a fraction or a number of thousands. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )

    def _votes(self, seen: set[str], like: Column | None) -> set[str]:
        """The marks that speak for cells such as 1.234, written with the `seen` marks."""
        votes = set(self.marks)
        # The model's mark says nothing about a thousands separator that its file never showed.
        if not votes and like and like.decimal and (like.grouped or seen == {like.decimal}):
            votes = {like.decimal}
        if self.implied_mark and (not votes or self.implied_mark in seen):
            votes.add(self.implied_mark)
        return votes

    def day_first(self, evidence: Evidence, like: Column | None) -> bool | None:
        own, tally, example = _proven_orders(evidence), evidence.tally, evidence.example
        asked = {self.reading.date_order} if self.reading.date_order else set()
        if len(own) == 2 and not asked:
            raise Unreadable(
                f"mixes day-first dates such as {example['dmy']!r} with month-first ones such as "
                f"{example['mdy']!r}. Mend the file, or keep one kind with --date-order dmy or mdy."
            )
        dotted = {"dmy"} if tally["dotted"] else set()
        learned = {"dmy" if like.day_first else "mdy"} if like and like.day_first is not None else set()
        for votes in (own, asked, dotted, self.orders, learned):
            if len(votes) == 1:
                return "dmy" in votes
        if not tally["order?"]:
            return None
        raise Unreadable(
            f"holds dates such as {example['order?']!r}, where either the day or the month may come first. "
            "Say which with --date-order dmy or --date-order mdy."
        )

    def na_is_category(self, evidence: Evidence) -> bool:
        """`NA` is a category beside codes such as EU, or where the file leaves missing cells blank."""
        words = evidence.words or ()
        is_code = [re.fullmatch("[A-Z]{2,5}", word) and word not in ("YES", "NO") for word in words]
        if "NA" in evidence.marks and words and all(is_code):
            return True
        return self.na_beside_blanks and not self.na_among_numbers
