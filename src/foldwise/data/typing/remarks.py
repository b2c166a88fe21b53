"""The notices that say how a column's cells were read. Each names its column under `names`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from foldwise.core.columns import Column, folded
from foldwise.core.messages import Message
from foldwise.data.formats.body import TOTAL
from foldwise.data.source import Notice
from foldwise.data.typing.evidence import CellEvidence
from foldwise.data.typing.missing import code_text
from foldwise.data.typing.numbers import OTHER_MARK

# In a sum of squares, a cell this many times the usual size outweighs ten billion usual ones.
_ABSURD_RATIO = 1e5
_ROWS_FOR_SIZE = 10_000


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


def about_strays(column: Column, strays: int, cells: list[str]) -> Message:
    about = {"names": [column.name], "strays": strays, "cells": cells}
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


def about_numbers(column: Column, tally: Counter[str], like: Column | None) -> Iterator[Message]:
    names = [column.name]
    if column.grouped and not tally["grouped"]:
        yield Message(
            "thousands-separator",
            "In {names:list3}, {mark!r} was read as a thousands separator. If it is not one, use --decimal.",
            names=names,
            mark=OTHER_MARK[column.decimal or "."],
        )
    if tally["point"] and tally["comma"]:
        yield Message(
            "two-decimal-marks",
            "In {names:list3}, both points and commas were read as decimal marks.",
            names=names,
        )
    if column.percent:
        yield Message(
            "percentages", "In {names:list3}, percentages were read as fractions: 12% is 0.12.", names=names
        )
    elif like and like.percent and tally["number"] > tally["zero"]:
        yield Message(
            "learned-percentages",
            "In {names:list3}, the model learned from percentages, so 12% must be written as 12% or 0.12.",
            names=names,
        )
    if tally["currency"]:
        yield Message("currency", "In {names:list3}, currency signs were dropped.", names=names)


def about_serials(column: Column, evidence: CellEvidence) -> Message:
    return Message(
        "numbers-among-dates",
        "In {names:list3}, numbers such as {cell} stood among dates, and were read as dates. "
        "If that is wrong, use --categories.",
        names=[column.name],
        cell=evidence.example.get("numeric-date", ""),
    )


def about_dates(
    column: Column, evidence: CellEvidence, order_is_stated: bool, moved: bool
) -> Iterator[Message]:
    names, tally = [column.name], evidence.tally
    order_is_assumed = tally["order?"] and not (tally["dmy"] or tally["mdy"] or order_is_stated)
    if order_is_assumed and column.day_first:
        yield Message(
            "day-first",
            "In {names:list3}, dates were read with the day first. If that is wrong, use --date-order.",
            names=names,
        )
    elif order_is_assumed:
        yield Message(
            "month-first",
            "In {names:list3}, dates were read with the month first. If that is wrong, use --date-order.",
            names=names,
        )
    if evidence.short_years:
        years = [column.first_year + (year - column.first_year) % 100 for year in evidence.short_years]
        yield Message(
            "short-years",
            "In {names:list3}, the last two digits of each date were read as a year from {first} to {last}.",
            names=names,
            first=str(min(years)),
            last=str(max(years)),
        )
    if moved:
        yield Message(
            "times-moved",
            "In {names:list3}, times were moved to the zone {zone}.",
            names=names,
            zone=column.zone or "UTC",
        )


def about_labels(column: Column, labels: Mapping[str, int]) -> Iterator[Message]:
    """Of the labels that were kept, each with its count, those that may be no labels."""
    names = [column.name]
    if "na" in map(folded, labels):
        yield Message(
            "na-kept",
            "In {names:list3}, 'NA' was kept as a category. If it means no value, use --missing NA.",
            names=names,
        )
    once = (label for label, count in labels.items() if count == 1)
    if total := next((label for label in once if TOTAL.fullmatch(folded(label))), None):
        yield Message(
            "total-kept",
            "In {names:list3}, the row labelled {cell!r} was kept as data. If it sums other rows, delete it.",
            names=names,
            cell=total,
        )


def about_spellings(column: Column, ways: list[str], label: str) -> Message:
    return Message(
        "spellings-merged",
        "In {names:list3}, spellings of one label were merged, such as {ways:list3} into {label!r}.",
        names=[column.name],
        ways=sorted(ways),
        label=label,
    )


def about_codes(name: str, evident: Sequence[float], doubtful: Sequence[float]) -> Iterator[Message]:
    names = [name]
    for code in map(code_text, evident):
        yield Message(
            "evident-code",
            "In {names:list3}, {code} was read as a code for no value. If it is a number, use --numbers.",
            names=names,
            code=code,
        )
    for code in map(code_text, doubtful):
        yield Message(
            "missing-code",
            "In {names:list3}, {code} looks like a code for no value, but was kept as a number. "
            "If it is one, use --missing={code}.",
            names=names,
            code=code,
        )


def absurd_cell(column: pl.Series) -> Iterator[Notice]:
    """About the first row far beyond the middle nine tenths of the distinct values."""
    values = column.to_numpy()
    head = values[:_ROWS_FOR_SIZE]
    distinct = np.unique(head[np.isfinite(head)])
    tail = max(1, len(distinct) // 20)
    if len(distinct) < 3 or not (usual := float(max(abs(distinct[tail]), abs(distinct[-1 - tail])))):
        return
    for row in np.flatnonzero((np.abs(values) > _ABSURD_RATIO * usual) & np.isfinite(values))[:1].tolist():
        message = Message(
            "absurd-cell",
            "Column {name!r} holds {value:g} in data row {row:,}, which is far beyond its "
            "other values and can swamp the result. Mend it, or read it as missing with "
            "--missing={value}.",
            name=column.name,
            value=column[row],
            row=row + 1,
        )
        yield Notice(message, column.name)
