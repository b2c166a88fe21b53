"""Give each column of a source its kind, its rule, and an account of how it was read."""

from collections.abc import Sequence
from dataclasses import replace

from foldwise.core.columns import Column, ColumnReading, Kind, Reading, folded
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.data.source import Notice, Source
from foldwise.data.typing.conventions import Conventions
from foldwise.data.typing.convert import Conversion
from foldwise.data.typing.evidence import CellEvidence
from foldwise.data.typing.kinds import commonest_unit, guess_kind
from foldwise.data.typing.names import Names, is_unnamed_index, match_names
from foldwise.data.typing.remarks import Remarks
from foldwise.data.typing.rules import Typing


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
    remarks, rules, readings = Remarks(), [], {}
    for name, evidence in source.evidence.items():
        model = models.get(name)
        if name in source.unnamed and not model and not (+evidence.tally).keys() - {"blank"}:
            continue
        if is_unnamed_index(name) and not (like or name in with_role):
            continue
        typing = Typing(
            evidence, model, name in stated, conventions, remarks if model or not like else Remarks()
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
            rules.append(Conversion(name, *typing.settle(column)))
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
    return rules, readings, remarks.notices()


def _flags(reading: Reading) -> dict[Kind, Sequence[str]]:
    return {"category": reading.categories, "number": reading.numbers, "date": reading.dates}


def _refuse_restating(like: Sequence[Column], reading: Reading) -> None:
    for kind, listed in _flags(reading).items():
        named = {folded(name) for entry in listed for name in (entry, *entry.split(","))}
        if names := [column.name for column in like if column.kind != kind and folded(column.name) in named]:
            raise FoldwiseError(
                Message(
                    "kind-is-fixed",
                    "The model reads {names:list3} as it did in training. To change that, fit it again.",
                    names=names,
                )
            )


def _stated_kinds(names: Names, reading: Reading) -> dict[str, Kind]:
    stated: dict[str, Kind] = {}
    for kind, listed in _flags(reading).items():
        for name in names.find_all(listed):
            if stated.setdefault(name, kind) != kind:
                raise FoldwiseError(
                    Message(
                        "two-kinds",
                        "{name!r} is named by more than one of --categories, --numbers and --dates. "
                        "Keep one.",
                        name=name,
                    )
                )
    return stated


def _example(evidence: CellEvidence, column: Column) -> str:
    own = "unit" if column.unit else "word" if column.kind == "category" else column.kind
    return next(filter(None, map(evidence.example.get, (own, "padded", "number", "date"))), "")
