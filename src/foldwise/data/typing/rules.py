"""Give each column its kind, the rule by which its cells are read, and an account of that reading."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from foldwise.core.columns import Column, ColumnReading, Kind, Reading, folded, folded_label, stop_variants
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.messages import Message
from foldwise.data.source import Names, Notice, Source, folded_names, is_unnamed_index, match_names
from foldwise.data.typing import missing, remarks
from foldwise.data.typing.conventions import Conventions, own_zone
from foldwise.data.typing.convert import TRUTH, TRUTH_AS_NUMBER, Conversion
from foldwise.data.typing.dates import century_of
from foldwise.data.typing.evidence import MOST_EXAMPLES, CellEvidence
from foldwise.data.typing.kinds import commonest_unit, guess_kind, has_few_strays, holds_numbers
from foldwise.data.typing.numbers import SPAN

_MOST_GAP_WORDS_KEPT, _FEW_LABELS = 20, 20
_YES_AND_NO = dict.fromkeys(["1", "1.0", "t", "y", "yes"], "True") | dict.fromkeys(
    ["0", "0.0", "f", "n", "no"], "False"
)


def decide(
    source: Source, reading: Reading, like: Sequence[Column]
) -> tuple[list[Conversion], dict[str, ColumnReading], list[Notice]]:
    """A column's kind is the model's, or else the stated one, or else told from the evidence."""
    conventions = Conventions.of(source.name, source.evidence.values(), reading, source.decimal)
    matches = match_names((column.name for column in like), source.evidence)
    models = {matches[column.name]: column for column in like if column.name in matches}
    if like:
        _refuse_restating(like, reading)
    stated = {} if like else _stated_kinds(Names(source.name, source.evidence, source.encoding), reading)
    with_role = set(match_names(reading.roles, source.evidence).values())
    gathered, rules, readings = remarks.Remarks(), [], {}
    for name, evidence in source.evidence.items():
        model = models.get(name)
        if name in source.unnamed and not model and not (+evidence.tally).keys() - {"blank"}:
            continue
        if is_unnamed_index(name) and not (like or name in with_role):
            continue
        typing = Typing(
            evidence, model, name in stated, conventions, gathered if model or not like else remarks.Remarks()
        )
        if model:
            column = model
        elif name in stated:
            column = Column(
                name, stated[name], unit=commonest_unit(evidence) if stated[name] == "number" else None
            )
        else:
            column, guess = guess_kind(name, evidence, name in with_role)
            if guess:
                typing.say_guess(guess)
        column = replace(column, missing=reading.missing)
        try:
            settled, spellings = typing.settle(column)
            if not model:
                settled = replace(settled, examples=_examples(typing.evidence, settled))
            rules.append(Conversion(name, settled, spellings))
        except FoldwiseError as error:
            rules.append(Conversion(name, column, problem=error.args[0]))
        readings[column.name] = ColumnReading(
            column.name,
            column.kind,
            _example(evidence, column),
            guess=typing.guess,
            stated=name in stated,
            is_index=name in source.index,
        )
    return rules, readings, gathered.notices()


def _flags(reading: Reading) -> dict[Kind, Sequence[str]]:
    return {
        "category": reading.categories,
        "number": reading.numbers,
        "date": reading.dates,
        "text": reading.text,
    }


def _refuse_restating(like: Sequence[Column], reading: Reading) -> None:
    for kind, listed in _flags(reading).items():
        named = folded_names(listed)
        if names := [column.name for column in like if column.kind != kind and folded(column.name) in named]:
            raise user_error(
                "kind-is-fixed",
                "The model reads {names:list3} as it did in training. To change that, fit it again.",
                names=names,
            )


def _stated_kinds(names: Names, reading: Reading) -> dict[str, Kind]:
    stated: dict[str, Kind] = {}
    for kind, listed in _flags(reading).items():
        for name in names.find_all(listed):
            if stated.setdefault(name, kind) != kind:
                raise user_error(
                    "two-kinds",
                    "{name!r} is named by more than one of --categories, --numbers, --dates and --text. "
                    "Keep one.",
                    name=name,
                )
    return stated


def _examples(evidence: CellEvidence, column: Column) -> tuple[str, ...]:
    """Each shape of amount or date and the words among them, or the labels that folding respells."""
    words, shapes = sorted(evidence.words or ()), sorted(evidence.shapes.values())
    if column.kind == "text":
        return ()
    if column.kind == "category":
        return tuple(cell for cell in (*words, *shapes) if folded(cell) != cell.lower())
    return (*shapes, *words[:MOST_EXAMPLES])


def _example(evidence: CellEvidence, column: Column) -> str:
    own = "unit" if column.unit else "word" if column.kind in ("category", "text") else column.kind
    return next(filter(None, map(evidence.example.get, (own, "compound", "padded", "number", "date"))), "")


@dataclass
class Typing:
    """One column on its way to a rule. `like` is the model's column, if there is one."""

    evidence: CellEvidence
    like: Column | None
    stated: bool
    conventions: Conventions
    gathered: remarks.Remarks
    guess: Message | None = None

    def settle(self, column: Column) -> tuple[Column, Mapping[str, str | None]]:
        if self.evidence.tally["nested"]:
            raise user_error(
                "unusable-type",
                "Column {name!r} of {table} holds lists, records, raw bytes or another type that cannot "
                "be read. Store it as plain numbers, text or dates, or leave it out with --drop.",
                name=column.name,
                table=self.conventions.table,
            )
        if column.kind in ("category", "text"):
            return self._category(column)
        spellings: Mapping[str, str | None] = {}
        if column.kind == "date":
            column = self._date(column)
        elif self._is_boolean():
            spellings = TRUTH_AS_NUMBER
        else:
            column = self._number(column)
        self.gathered.taken_as_missing.update(self.evidence.marks)
        return column, spellings

    def say_guess(self, message: Message) -> None:
        self.gathered.said.append(message)
        if not (self.like or self.stated):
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
        shown = [cell[:40] for cell in shown]
        known = sum(count for word, count in words.items() if folded(word) in column.gap_words)
        are_gaps = has_few_strays(evidence, values + known) or (is_number and holds_numbers(evidence))
        # Amounts in a second unit are no gaps, whatever the user said of the column.
        if not are_gaps and not (self.stated and values and (len(evidence.units) < 2 or column.unit == SPAN)):
            raise FoldwiseError(_not_of_kind(column, self.conventions.table, strays, shown))
        say = self.gathered.said.append if has_few_strays(evidence, values) else self.say_guess
        say(remarks.about_strays(column, strays, shown))
        recurring = sorted((-count, folded(word)) for word, count in words.items() if count > 1)
        gap_words = tuple(word for _, word in recurring[:_MOST_GAP_WORDS_KEPT])
        return column if self.like else replace(column, gap_words=gap_words)

    def _number(self, column: Column) -> Column:
        if column.unit:
            self.evidence = self.evidence.without_unit(column.unit)
        tally = self.evidence.tally
        column = self._with_gaps(column, tally["number"], ["date"])
        decimal = self.conventions.decimal(column.name, self.evidence, self.like)
        percent = tally["percent"] > 0
        if percent and tally["percent"] + tally["zero"] < tally["number"]:
            raise user_error(
                "mixed-percentages",
                "Column {name!r} of {table} mixes percentages such as {cell!r} with plain numbers, which "
                "may or may not be hundredths. Write them all one way.",
                name=column.name,
                table=self.conventions.table,
                cell=self.evidence.example["percent"],
            )
        grouped = bool(tally["grouped"] or tally["point?" if decimal == "," else "comma?"])
        column = replace(column, decimal=decimal, grouped=grouped, percent=percent)
        self.gathered.said += remarks.about_numbers(column, tally, self.like)
        return column

    def _date(self, column: Column) -> Column:
        tally, zone = self.evidence.tally, own_zone(self.evidence)
        if not self.like:
            column = replace(column, zone=zone)
            if years := self.evidence.short_years:
                column = replace(column, first_year=century_of(years))
        day_first = self.conventions.day_first(column.name, self.evidence, self.like)
        against = "mdy" if day_first else "dmy"
        numeric = tally["numeric-date"]
        others = [against, "number"] if tally["number"] > numeric else [against]
        column = self._with_gaps(column, tally["date"] - tally[against] + numeric, others)
        if numeric and tally["date"]:
            self.say_guess(remarks.about_serials(column, self.evidence))
        column = replace(column, day_first=day_first)
        has_several_zones = len(self.evidence.zones) > 1 and not self.like
        moved = has_several_zones or (column.zone is None and zone not in (None, "UTC"))
        order_is_stated = bool(self.conventions.reading.date_order)
        self.gathered.said += remarks.about_dates(column, self.evidence, order_is_stated, moved)
        return column

    def _category(self, column: Column) -> tuple[Column, Mapping[str, str | None]]:
        evidence, tally = self.evidence, self.evidence.tally
        if not self.like:
            column = replace(column, boolean=self._is_boolean())
        known = {folded(level): level for level in reversed(column.levels)}
        absent = set(missing.SPELLINGS if column.boolean else missing.ALWAYS)
        if self.like or not self.conventions.na_is_category(evidence):
            absent.add("na")
        absent = (absent - known.keys()) | set(map(folded, column.missing))
        kept = Counter({mark: count for mark, count in evidence.marks.items() if folded(mark) not in absent})
        self.gathered.taken_as_missing.update(evidence.marks.keys() - kept.keys())
        if column.kind == "text":
            return column, dict.fromkeys(absent)
        labels = (evidence.words or Counter()) + kept
        if not self.like:
            are_whole = 0 < tally["whole"] == evidence.n_filled
            are_text = kept or tally["padded"] or tally["long"] or tally["declared"]
            column = replace(column, integer=are_whole and not are_text)
            self.gathered.said += remarks.about_labels(column, labels)
        if column.boolean:
            known = {**(_YES_AND_NO if self.like else {}), **TRUTH}
        variants = {each: level for level in reversed(column.levels) for each in stop_variants(level)}
        merged = self._one_spelling(column, labels, known)
        return column, {**merged, **variants, **known, **dict.fromkeys(absent)}

    def _one_spelling(self, column: Column, words: Counter[str], known: Mapping[str, str]) -> dict[str, str]:
        """For words written in several ways, the commonest way; the first in sorted order on a tie."""
        # Cells that seldom recur may be read as text, where a full stop is a word.
        are_labels = len(words) <= max(_FEW_LABELS, words.total() / 2)
        ways = defaultdict(list)
        for word in words:
            ways[folded_label(word) if are_labels and folded(word) not in known else folded(word)].append(
                word
            )
        chosen = {
            key: unicodedata.normalize("NFC", min(group, key=lambda word: (-words[word], word)))
            for key, group in ways.items()
            if len(group) > 1
        }
        if chosen:
            key = min(chosen)
            self.gathered.said.append(remarks.about_spellings(column, ways[key], known.get(key, chosen[key])))
        return {folded(word): label for key, label in chosen.items() for word in ways[key]}


def _not_of_kind(column: Column, table: str, strays: int, cells: list[str]) -> Message:
    about = {"name": column.name, "table": table, "strays": strays, "cells": cells}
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
