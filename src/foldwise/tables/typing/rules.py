"""From one column's kind and evidence to its rule, and the notices that say what was decided."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from foldwise.core.columns import Column, folded
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.tables.sniffing.body import TOTAL
from foldwise.tables.source import Notice
from foldwise.tables.typing import missing
from foldwise.tables.typing.conventions import Conventions, own_zone
from foldwise.tables.typing.convert import TRUTH
from foldwise.tables.typing.evidence import Evidence
from foldwise.tables.typing.kinds import has_few_strays, holds_numbers
from foldwise.tables.typing.numbers import OTHER_MARK

_MOST_GAP_WORDS_KEPT = 20
_YES_AND_NO = dict.fromkeys(["1", "1.0", "t", "y", "yes"], "True") | dict.fromkeys(
    ["0", "0.0", "f", "n", "no"], "False"
)


@dataclass
class Remarks:
    """Gathers notices, so that a thing which hits many columns is said once."""

    said: list[Message] = field(default_factory=list)
    taken_as_missing: set[str] = field(default_factory=set)

    def notices(self) -> list[Notice]:
        notices, alike = [], defaultdict(list)
        if self.taken_as_missing:
            cells = ", ".join(map(repr, sorted(self.taken_as_missing)))
            notices.append(Notice(Message("read-as-missing", "Read as missing: {cells}.", cells=cells)))
        for message in self.said:
            # An example `cell` of one column serves for the others too.
            details = [value for key, value in message.values.items() if key not in ("names", "cell")]
            alike[message.code, repr(details)].append(message)
        for first, *others in alike.values():
            names = [message.values["names"][0] for message in (first, *others)]
            merged = type(first)(first.code, first.template, **{**first.values, "names": names})
            notices.append(Notice(merged, None if others else names[0]))
        return notices


@dataclass
class Typing:
    """One column on its way to a rule. `like` is the model's column, if there is one."""

    evidence: Evidence
    like: Column | None
    stated: bool
    conventions: Conventions
    remarks: Remarks
    guess: Message | None = None

    def settle(self, column: Column) -> tuple[Column, Mapping[str, str | None]]:
        if self.evidence.tally["nested"]:
            raise FoldwiseError(
                Message(
                    "unusable-type",
                    "Column {name!r} of {table} holds lists, records, raw bytes or another type that cannot "
                    "be read. Store it as plain numbers, text or dates, or leave it out with --drop.",
                    name=column.name,
                    table=self.conventions.table,
                )
            )
        if column.kind == "category":
            return self._category(column)
        spellings: Mapping[str, str | None] = {}
        if column.kind == "date":
            column = self._date(column)
        elif self._is_boolean():
            spellings = {key: str(int(truth == "True")) for key, truth in TRUTH.items()}
        else:
            column = self._number(column)
        self.remarks.taken_as_missing.update(self.evidence.marks)
        return column, spellings

    def say(self, message: Message, is_guess: bool = False) -> None:
        self.remarks.said.append(message)
        if is_guess and not (self.like or self.stated):
            self.guess = self.guess or message

    def _is_boolean(self) -> bool:
        tally, words = self.evidence.tally, self.evidence.words
        keys = {folded(word) for word in words or ()}
        return bool(keys) and keys <= TRUTH.keys() and not tally["number"] + tally["date"]

    def _with_gaps(self, column: Column, values: int, others: Sequence[str]) -> Column:
        """Cells other than the `values` become missing, unless they are too many to be slips."""
        evidence, is_number = self.evidence, column.kind == "number"
        strays, words = evidence.n_filled - values, evidence.words or Counter()
        if not strays:
            return column
        shown = [*words] or ([evidence.example["word"]] if evidence.tally["word"] else [])
        shown += [evidence.example[tag] for tag in others if evidence.tally[tag] and tag in evidence.example]
        about = {"strays": strays, "cells": [cell[:40] for cell in shown]}
        known = sum(count for word, count in words.items() if folded(word) in column.gap_words)
        are_gaps = has_few_strays(evidence, values + known) or (is_number and holds_numbers(evidence))
        # Amounts in a second unit are no gaps, whatever the user said of the column.
        if not are_gaps and not (self.stated and values and len(evidence.units) < 2):
            raise FoldwiseError(_not_of_kind(column, self.conventions.table, **about))
        self.say(_became_missing(column, **about), is_guess=not has_few_strays(evidence, values))
        recurring = sorted((-count, folded(word)) for word, count in words.items() if count > 1)
        gap_words = tuple(word for _, word in recurring[:_MOST_GAP_WORDS_KEPT])
        return column if self.like else replace(column, gap_words=gap_words)

    def _number(self, column: Column) -> Column:
        if column.unit:
            self.evidence = self.evidence.without_unit(column.unit)
        tally, names = self.evidence.tally, [column.name]
        column = self._with_gaps(column, tally["number"], ["date"])
        decimal = self.conventions.decimal(column.name, self.evidence, self.like)
        percent = tally["percent"] > 0
        if percent and tally["percent"] + tally["zero"] < tally["number"]:
            raise FoldwiseError(
                Message(
                    "mixed-percentages",
                    "Column {name!r} of {table} mixes percentages such as {cell!r} with plain numbers, which "
                    "may or may not be hundredths. Write them all one way.",
                    name=column.name,
                    table=self.conventions.table,
                    cell=self.evidence.example["percent"],
                )
            )
        thousands = "point?" if decimal == "," else "comma?"
        if tally[thousands] and not tally["grouped"]:
            self.say(
                Message(
                    "thousands-separator",
                    "In {names:list3}, {mark!r} was read as a thousands separator. If it is not one, use "
                    "--decimal.",
                    names=names,
                    mark=OTHER_MARK[decimal or "."],
                )
            )
        if tally["point"] and tally["comma"]:
            self.say(
                Message(
                    "two-decimal-marks",
                    "In {names:list3}, both points and commas were read as decimal marks.",
                    names=names,
                )
            )
        if percent:
            self.say(
                Message(
                    "percentages",
                    "In {names:list3}, percentages were read as fractions: 12% is 0.12.",
                    names=names,
                )
            )
        elif self.like and self.like.percent and tally["number"] > tally["zero"]:
            self.say(
                Message(
                    "learned-percentages",
                    "In {names:list3}, the model learned from percentages, so 12% must be written as 12% "
                    "or 0.12.",
                    names=names,
                )
            )
        if tally["currency"]:
            self.say(Message("currency", "In {names:list3}, currency signs were dropped.", names=names))
        grouped = bool(tally["grouped"] or tally[thousands])
        return replace(column, decimal=decimal, grouped=grouped, percent=percent)

    def _date(self, column: Column) -> Column:
        tally, names, zone = self.evidence.tally, [column.name], own_zone(self.evidence)
        if not self.like:
            column = replace(column, zone=zone, numeric_dates=True)
        day_first = self.conventions.day_first(column.name, self.evidence, self.like)
        against = "mdy" if day_first else "dmy"
        numeric = tally["numeric-date"] if column.numeric_dates else 0
        others = [against, "number"] if tally["number"] > numeric else [against]
        column = self._with_gaps(column, tally["date"] - tally[against] + numeric, others)
        if numeric and tally["date"]:
            self.say(
                Message(
                    "numbers-among-dates",
                    "In {names:list3}, numbers such as {cell} stood among dates, and were read as dates. "
                    "If that is wrong, use --categories.",
                    names=names,
                    cell=self.evidence.example.get("numeric-date", ""),
                ),
                is_guess=True,
            )
        if tally["order?"] and not tally["dmy"] + tally["mdy"] and not self.conventions.reading.date_order:
            self.say(_assumed_order(names, day_first))
        if tally["short-year"]:
            self.say(
                Message(
                    "short-years",
                    "In {names:list3}, the last two digits of each date were read as a year from 1969 to "
                    "2068.",
                    names=names,
                )
            )
        is_one_of_several = len(self.evidence.zones) > 1 and not self.like
        if is_one_of_several or (column.numeric_dates and column.zone is None and zone not in (None, "UTC")):
            self.say(
                Message(
                    "times-moved",
                    "In {names:list3}, times were moved to the zone {zone}.",
                    names=names,
                    zone=column.zone or "UTC",
                )
            )
        return replace(column, day_first=day_first)

    def _category(self, column: Column) -> tuple[Column, Mapping[str, str | None]]:
        evidence, tally, names = self.evidence, self.evidence.tally, [column.name]
        if not self.like:
            column = replace(column, boolean=self._is_boolean(), fold_width=True)
        absent = set(missing.SPELLINGS if column.boolean else missing.ALWAYS) | set(
            map(folded, column.missing)
        )
        if self.like or not self.conventions.na_is_category(evidence):
            absent.add("na")
        known = {folded(level, column.fold_width): level for level in reversed(column.levels)}
        absent -= known.keys() - set(map(folded, column.missing))
        self.remarks.taken_as_missing.update(mark for mark in evidence.marks if folded(mark) in absent)
        kept = Counter({mark: count for mark, count in evidence.marks.items() if folded(mark) not in absent})
        if not self.like:
            are_whole = 0 < tally["whole"] == evidence.n_filled and not (
                kept or tally["padded"] or tally["long"]
            )
            column = replace(column, integer=are_whole and not tally["declared"])
            if any(folded(mark) == "na" for mark in kept):
                self.say(
                    Message(
                        "na-kept",
                        "In {names:list3}, 'NA' was kept as a category. If it means no value, use "
                        "--missing NA.",
                        names=names,
                    )
                )
            once = [word for word, count in (evidence.words or {}).items() if count == 1]
            if total := next((word for word in once if TOTAL.fullmatch(folded(word))), None):
                self.say(
                    Message(
                        "total-kept",
                        "In {names:list3}, the row labelled {cell!r} was kept as data. If it sums other "
                        "rows, delete it.",
                        names=names,
                        cell=total,
                    )
                )
        if column.boolean:
            known = {**(_YES_AND_NO if self.like else {}), **TRUTH}
        spellings = self._one_spelling(column, (evidence.words or Counter()) + kept, known)
        return column, {**spellings, **known, **dict.fromkeys(absent)}

    def _one_spelling(self, column: Column, words: Counter[str], known: Mapping[str, str]) -> dict[str, str]:
        """For words written in several ways, the commonest way; the first in sorted order on a tie."""
        ways = defaultdict(list)
        for word in words:
            ways[folded(word, column.fold_width)].append(word)
        chosen = {
            key: unicodedata.normalize("NFC", min(group, key=lambda word: (-words[word], word)))
            for key, group in ways.items()
            if len(group) > 1
        }
        if chosen:
            key = min(chosen)
            self.say(
                Message(
                    "spellings-merged",
                    "In {names:list3}, spellings of one label were merged, such as {ways:list3} into "
                    "{label!r}.",
                    names=[column.name],
                    ways=sorted(ways[key]),
                    label=known.get(key, chosen[key]),
                )
            )
        return chosen


def _not_of_kind(column: Column, table: str, **about: object) -> Message:
    about |= {"name": column.name, "table": table}
    if column.kind == "date":
        return Message(
            "not-dates",
            "Column {name!r} of {table} should hold dates, but has {strays:other cell|other cells}: "
            "{cells:list}. Mend them, or name those that mean no value with --missing.",
            **about,
        )
    return Message(
        "not-numbers",
        "Column {name!r} of {table} should hold numbers, but has {strays:other cell|other cells}: "
        "{cells:list}. Mend them, or name those that mean no value with --missing.",
        **about,
    )


def _became_missing(column: Column, **about: object) -> Message:
    about |= {"names": [column.name]}
    if column.kind == "date":
        return Message(
            "stray-dates",
            "In {names:list3}, {strays:cell|cells} held no date and became missing: {cells:list}.",
            **about,
        )
    return Message(
        "stray-numbers",
        "In {names:list3}, {strays:cell|cells} held no number and became missing: {cells:list}. "
        "To keep them as labels, fit with --categories.",
        **about,
    )


def _assumed_order(names: Sequence[str], day_first: bool | None) -> Message:
    if day_first:
        return Message(
            "day-first",
            "In {names:list3}, dates were read with the day first. If that is wrong, use --date-order.",
            names=names,
        )
    return Message(
        "month-first",
        "In {names:list3}, dates were read with the month first. If that is wrong, use --date-order.",
        names=names,
    )
