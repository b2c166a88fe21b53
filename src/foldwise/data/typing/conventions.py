"""Settle what one cell cannot tell: the decimal mark, the order of day and month, the zone, and `NA`."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from foldwise.core.columns import Column, Reading, folded
from foldwise.core.errors import user_error
from foldwise.data.typing.dates import offset_minutes
from foldwise.data.typing.evidence import CellEvidence
from foldwise.data.typing.kinds import holds_dates, holds_numbers
from foldwise.data.typing.numbers import OTHER_MARK

_MARKS = {"point": ".", "comma": ","}


def _proven_marks(evidence: CellEvidence) -> set[str]:
    return {mark for tag, mark in _MARKS.items() if evidence.tally[tag]}


def _proven_orders(evidence: CellEvidence) -> set[str]:
    return {order for order in ("dmy", "mdy") if evidence.tally[order]}


def _has_na(evidence: CellEvidence) -> bool:
    return any(folded(mark) == "na" for mark in evidence.marks)


@dataclass(frozen=True)
class Conventions:
    """What the user, the format and the file's other columns say."""

    table: str
    reading: Reading
    implied_mark: str | None
    marks: set[str]
    orders: set[str]
    na_among_numbers: bool
    na_beside_blanks: bool

    @classmethod
    def of(
        cls, table: str, columns: Collection[CellEvidence], reading: Reading, implied_mark: str | None
    ) -> Self:
        numeric = [evidence for evidence in columns if holds_numbers(evidence)]
        return cls(
            table,
            reading,
            implied_mark,
            {mark for evidence in numeric for mark in _proven_marks(evidence)},
            {order for evidence in columns if holds_dates(evidence) for order in _proven_orders(evidence)},
            any(map(_has_na, numeric)),
            any(_has_na(evidence) and evidence.tally["blank"] for evidence in columns),
        )

    def decimal(self, name: str, evidence: CellEvidence, like: Column | None) -> str | None:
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
        raise user_error(
            "doubtful-decimal",
            "Column {name!r} of {table} holds {cell!r}, which may be a fraction or a number of "
            "thousands. Name the decimal mark with --decimal . or --decimal ,",
            name=name,
            table=self.table,
            cell=next(iter(doubtful.values())),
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

    def day_first(self, name: str, evidence: CellEvidence, like: Column | None) -> bool | None:
        own, tally, example = _proven_orders(evidence), evidence.tally, evidence.example
        asked = {self.reading.date_order} if self.reading.date_order else set()
        if len(own) == 2 and not asked:
            raise user_error(
                "mixed-date-orders",
                "Column {name!r} of {table} mixes day-first dates such as {dmy!r} with month-first ones "
                "such as {mdy!r}. Mend the file, or keep one kind with --date-order dmy or mdy.",
                name=name,
                table=self.table,
                dmy=example["dmy"],
                mdy=example["mdy"],
            )
        dotted = {"dmy"} if tally["dotted"] else set()
        learned = {"dmy" if like.day_first else "mdy"} if like and like.day_first is not None else set()
        for votes in (own, asked, dotted, self.orders, learned):
            if len(votes) == 1:
                return "dmy" in votes
        if not tally["order?"]:
            return None
        raise user_error(
            "doubtful-date-order",
            "Column {name!r} of {table} holds dates such as {cell!r}, where either the day or the month "
            "may come first. Say which with --date-order dmy or --date-order mdy.",
            name=name,
            table=self.table,
            cell=example["order?"],
        )

    def na_is_category(self, evidence: CellEvidence) -> bool:
        """`NA` is a category beside codes such as EU, or where the file leaves missing cells blank."""
        words = evidence.words or ()
        is_code = [re.fullmatch("[A-Z]{2,5}", word) and word not in ("YES", "NO") for word in words]
        if "NA" in evidence.marks and words and all(is_code):
            return True
        return self.na_beside_blanks and not self.na_among_numbers


def own_zone(evidence: CellEvidence) -> str | None:
    """The zone that a column's times share. None if they name none, and UTC if they share none."""
    offsets = {offset_minutes(zone) for zone in evidence.zones}
    minutes = sorted(offset for offset in offsets if offset is not None)
    if not minutes:
        return "UTC" if len(evidence.zones) > 1 else min(evidence.zones, default=None)
    # Offsets an hour apart are one place's winter and summer. On summer time, no midnight changes day.
    if None in offsets or minutes[-1] - minutes[0] > 60 or not minutes[-1]:
        return "UTC"
    return "{}{:02}:{:02}".format("-" if minutes[-1] < 0 else "+", *divmod(abs(minutes[-1]), 60))
