"""The notices that say how a column's cells were read. Each names its column under `names`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.columns import Column, folded
from foldwise.core.messages import Message
from foldwise.data.formats.body import TOTAL
from foldwise.data.source import Notice
from foldwise.data.typing.evidence import CellEvidence
from foldwise.data.typing.numbers import OTHER_MARK

_ROWS_SEEN, _CELLS_SEEN = 10_000, 2_000_000
# In a sum of squares, a cell this many times the usual size outweighs ten billion usual ones.
_ABSURD_RATIO = 1e5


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


def about_dates(column: Column, tally: Counter[str], order_is_stated: bool, moved: bool) -> Iterator[Message]:
    names = [column.name]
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
    if tally["short-year"]:
        yield Message(
            "short-years",
            "In {names:list3}, the last two digits of each date were read as a year from 1969 to 2068.",
            names=names,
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


def suspect_notices(batches: Iterable[pl.DataFrame]) -> list[Notice]:
    """Judged on the first batches of some number columns, so that a streamed file needs no pass for it."""
    seen: list[pl.DataFrame] = []
    for batch in batches:
        seen.append(batch)
        wanted = min(_ROWS_SEEN, _CELLS_SEEN // batch.width)
        if sum(map(len, seen)) >= wanted:
            break
    frame = pl.concat(seen)
    codes, notices = defaultdict(list), []
    for column, head in zip(frame.get_columns(), frame.head(wanted).to_numpy().T, strict=True):
        name, distinct = column.name, np.unique(head[np.isfinite(head)])
        found = list(_missing_codes(distinct))
        for code in found:
            codes[code].append(name)
        if not found and (row := _absurd_row(column, distinct)) is not None:
            notices.append(
                Notice(
                    Message(
                        "absurd-cell",
                        "Column {name!r} holds {value:g} in data row {row:,}, which is far beyond its "
                        "other values and can swamp the result. Mend it, or read it as missing with "
                        "--missing={value}.",
                        name=name,
                        value=column[row],
                        row=row + 1,
                    ),
                    name,
                )
            )
    for code, names in codes.items():
        notices.append(
            Notice(
                Message(
                    "missing-code",
                    "In {names:list3}, {code} looks like a code for no value, but was kept as a number. "
                    "If it is one, use --missing={code}.",
                    names=names,
                    code=code,
                ),
                names[0] if len(names) == 1 else None,
            )
        )
    return notices


def _missing_codes(distinct: Floats) -> Iterator[str]:
    """The lowest and the highest value, if they look like codes and stand apart from the others."""
    if len(distinct) < 3:
        return
    for code, others, pattern in (
        (distinct[0], distinct[1:], r"-(99+(\.9+)?|[1-9]00+)"),
        (distinct[-1], distinct[:-1], r"99+(\.9+)?"),
    ):
        low, high = float(others[0]), float(others[-1])
        stands_apart = code < 0 <= low or max(low - float(code), float(code) - high) > high - low
        if stands_apart and re.fullmatch(pattern, text := repr(float(code)).removesuffix(".0")):
            yield text


def _absurd_row(column: pl.Series, distinct: Floats) -> int | None:
    """The first row far beyond the middle nine tenths of the distinct values."""
    tail = max(1, len(distinct) // 20)
    if len(distinct) < 3 or not (usual := float(max(abs(distinct[tail]), abs(distinct[-1 - tail])))):
        return None
    sizes = np.abs(column.to_numpy())
    return next(map(int, np.flatnonzero((sizes > _ABSURD_RATIO * usual) & np.isfinite(sizes))), None)
