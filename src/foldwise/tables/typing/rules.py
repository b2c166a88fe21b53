"""From the evidence to a rule for each column, and the notices that say what was decided."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from foldwise.core.columns import Column, Kind, Reading, folded
from foldwise.core.errors import plural
from foldwise.core.messages import listing
from foldwise.tables.sniffing.body import TOTAL
from foldwise.tables.source import Notice, Source
from foldwise.tables.typing import missing
from foldwise.tables.typing.conventions import Conventions, Unreadable, few_words, holds
from foldwise.tables.typing.convert import TRUTH, Rule
from foldwise.tables.typing.evidence import Evidence

_YES_AND_NO = dict.fromkeys(["1", "1.0", "t", "y", "yes"], "True") | dict.fromkeys(
    ["0", "0.0", "f", "n", "no"], "False"
)


@dataclass
class Remarks:
    """Gathers notices, so that a thing which hits many columns is said once."""

    columns: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    taken_as_missing: dict[str, None] = field(default_factory=dict)

    def add(self, name: str, remark: str) -> None:
        self.columns[remark].append(name)

    def notices(self) -> list[Notice]:
        said = [
            Notice(f"In {listing(names, 3)}, {remark}", names[0] if len(names) == 1 else None)
            for remark, names in self.columns.items()
        ]
        spellings = [repr(cell) if cell else "blank cells" for cell in sorted(self.taken_as_missing)]
        return [Notice(f"Read as missing: {', '.join(spellings)}."), *said] if spellings else said


def match_names(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Wanted name -> name in the file: the same, or else the only one that folds to the same."""
    asked, present = dict.fromkeys(wanted), dict.fromkeys(names)
    matches = {name: name for name in asked if name in present}
    spare, rivals = defaultdict(list), Counter(folded(name) for name in asked if name not in present)
    for name in present.keys() - asked.keys():
        spare[folded(name)].append(name)
    for name in asked.keys() - present.keys():
        if len(spare[folded(name)]) == 1 == rivals[folded(name)]:
            matches[name] = spare[folded(name)][0]
    return matches


def decide(source: Source, reading: Reading, like: Sequence[Column]) -> tuple[list[Rule], list[Notice]]:
    conventions = Conventions.of(source.evidence.values(), reading, source.decimal)
    matches = match_names((column.name for column in like), source.evidence)
    models = {matches[column.name]: column for column in like if column.name in matches}
    remarks, rules = Remarks(), []
    for name, evidence in source.evidence.items():
        model = models.get(name)
        if name in source.unnamed and not model and not (+evidence.tally).keys() - {"blank"}:
            continue
        column = model or Column(name, _kind(evidence))
        column = replace(column, missing=reading.missing)
        typing = _Typing(column, evidence, model, conventions, remarks if model or not like else Remarks())
        try:
            rules.append(Rule(name, *typing.settle()))
        except Unreadable as reason:
            rules.append(Rule(name, column, problem=f"Column {name!r} of {source.name} {reason}"))
    return rules, remarks.notices()


def _kind(evidence: Evidence) -> Kind:
    tally = evidence.tally
    if tally["declared"] or tally["nested"] or (tally["long"] and not tally["point"] + tally["comma"]):
        return "category"
    if holds(evidence, "date"):
        return "date"
    return "number" if few_words(evidence, tally["number"]) else "category"


@dataclass
class _Typing:
    """One column on its way to a rule."""

    column: Column
    evidence: Evidence
    like: Column | None
    conventions: Conventions
    remarks: Remarks

    def settle(self) -> tuple[Column, Mapping[str, str | None]]:
        if self.evidence.tally["nested"]:
            raise Unreadable("holds lists, records or raw bytes. Flatten it, or leave it out with --drop.")
        if self.column.kind == "category":
            return self._category()
        spellings: Mapping[str, str | None] = {}
        if self.column.kind == "date":
            column = self._date()
        elif self.like and self._is_boolean():
            column, spellings = self.column, {key: str(int(truth == "True")) for key, truth in TRUTH.items()}
        else:
            column = self._number()
        self._note_missing(self.evidence.marks)
        return column, spellings

    def _say(self, remark: str) -> None:
        self.remarks.add(self.column.name, remark)

    def _note_missing(self, marks: Iterable[str]) -> None:
        blank = [""] if self.evidence.tally["blank"] else []
        self.remarks.taken_as_missing.update(dict.fromkeys([*blank, *marks]))

    def _is_boolean(self) -> bool:
        tally, words = self.evidence.tally, self.evidence.words
        keys = {folded(word) for word in words or ()}
        return bool(keys) and keys <= TRUTH.keys() and not tally["number"] + tally["date"]

    def _check_strays(self, values: int, others: Sequence[str]) -> None:
        tally, example = self.evidence.tally, self.evidence.example
        strays = tally["number"] + tally["date"] + tally["word"] - values
        if not strays:
            return
        shown = [*(self.evidence.words or ())] or ([example["word"]] if tally["word"] else [])
        shown += [example.get(tag, f"a stored {tag}") for tag in others if tally[tag]]
        named, kind = listing(cell[:40] for cell in shown), self.column.kind
        if not few_words(self.evidence, values):
            raise Unreadable(
                f"should hold {kind}s, but has {plural(strays, 'other cell')}: {named}. "
                "Mend them, or name those that mean no value with --missing."
            )
        self._say(f"{plural(strays, 'cell')} held no {kind} and became missing: {named}.")

    def _number(self) -> Column:
        tally, example = self.evidence.tally, self.evidence.example
        self._check_strays(tally["number"], ["date"])
        decimal = self.conventions.decimal(self.evidence, self.like)
        percent = tally["percent"] > 0
        if percent and tally["percent"] + tally["zero"] < tally["number"]:
            raise Unreadable(
                f"mixes percentages such as {example['percent']!r} with plain numbers, which may or may not "
                "be hundredths. Write them all one way."
            )
        thousands = "point?" if decimal == "," else "comma?"
        if tally[thousands] and not tally["grouped"]:
            mark = "point" if decimal == "," else "comma"
            self._say(f"the {mark} was read as a thousands separator. If it is not one, use --decimal.")
        if tally["point"] and tally["comma"]:
            self._say("both points and commas were read as decimal marks.")
        if percent:
            self._say("percentages were read as fractions: 12% is 0.12.")
        elif self.like and self.like.percent and tally["number"] > tally["zero"]:
            self._say("the model learned from percentages, so 12% must be written as 12% or 0.12.")
        if tally["currency"]:
            self._say("currency signs were dropped.")
        grouped = bool(tally["grouped"] or tally[thousands])
        return replace(self.column, decimal=decimal, grouped=grouped, percent=percent)

    def _date(self) -> Column:
        tally = self.evidence.tally
        day_first = self.conventions.day_first(self.evidence, self.like)
        against = "mdy" if day_first else "dmy"
        self._check_strays(tally["date"] - tally[against], ["number", against])
        if tally["order?"] and not tally["dmy"] + tally["mdy"] and not self.conventions.reading.date_order:
            first = "day" if day_first else "month"
            self._say(f"dates were read with the {first} first. If that is wrong, use --date-order.")
        if tally["short-year"]:
            self._say("the last two digits of each date were read as a year from 1969 to 2068.")
        return replace(self.column, day_first=day_first)

    def _category(self) -> tuple[Column, Mapping[str, str | None]]:
        evidence, tally = self.evidence, self.evidence.tally
        boolean = self.like.boolean if self.like else self._is_boolean()
        absent = set(missing.SPELLINGS if boolean else missing.ALWAYS)
        absent |= set(map(folded, self.column.missing))
        if self.like or not self.conventions.na_is_category(evidence):
            absent.add("na")
        known = {folded(level): level for level in reversed(self.column.levels)}
        absent -= known.keys() - set(map(folded, self.column.missing))
        self._note_missing(mark for mark in evidence.marks if folded(mark) in absent)
        kept = Counter({mark: count for mark, count in evidence.marks.items() if folded(mark) not in absent})
        if not self.like and any(folded(mark) == "na" for mark in kept):
            self._say("'NA' was kept as a category. If it means no value, use --missing NA.")
        if not self.like and tally["long"]:
            self._say("whole numbers too long to compute with were kept as labels.")
        elif not self.like and not tally["declared"] and tally["number"] > tally["word"] > 0:
            self._say(
                f"numbers are mixed with words such as {evidence.example['word'][:40]!r}, so all were read "
                "as categories. If the words mean no value, use --missing."
            )
        totals = [
            word
            for word, count in (evidence.words or {}).items()
            if count == 1 and TOTAL.fullmatch(folded(word))
        ]
        if totals and not self.like:
            self._say(f"the row labelled {totals[0]!r} was kept as data. If it sums other rows, delete it.")
        if boolean:
            known = {**(_YES_AND_NO if self.like else {}), **TRUTH}
        spellings = self._one_spelling((evidence.words or Counter()) + kept, known)
        return replace(self.column, boolean=boolean), {**spellings, **known, **dict.fromkeys(absent)}

    def _one_spelling(self, words: Counter[str], known: Mapping[str, str]) -> dict[str, str]:
        """For words written in several ways, the commonest way; the first in sorted order on a tie."""
        ways = defaultdict(list)
        for word in words:
            ways[folded(word)].append(word)
        chosen = {
            key: unicodedata.normalize("NFC", min(group, key=lambda word: (-words[word], word)))
            for key, group in ways.items()
            if len(group) > 1
        }
        if chosen:
            key = min(chosen)
            self._say(
                f"spellings of one label were merged, such as {listing(sorted(ways[key]), 3)} "
                f"into {known.get(key, chosen[key])!r}."
            )
        return chosen
