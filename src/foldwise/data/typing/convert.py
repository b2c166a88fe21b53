"""Turn cells into typed values, by a rule for each column. A cell's value never depends on its batch."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from foldwise.core.columns import Column, folded
from foldwise.data.typing import missing
from foldwise.data.typing.dates import from_numbers, on_clock, parse_dates
from foldwise.data.typing.evidence import is_stored_date, is_stored_number, is_unusable, stacked
from foldwise.data.typing.numbers import EXACT_BELOW, amounts_in, as_floats, parse_numbers, without_codes

TRUTH = {"true": "True", "false": "False", "wahr": "True", "falsch": "False"}
TRUTH_AS_NUMBER = {word: str(int(truth == "True")) for word, truth in TRUTH.items()}


@dataclass(frozen=True)
class Conversion:
    """How to read the cells of the file's column `source` as `column`."""

    source: str
    column: Column
    # Folded spelling -> category, or None for missing.
    spellings: Mapping[str, str | None] = field(default_factory=dict)
    # Why the column cannot be read. It is raised only if someone reads it.
    problem: str | None = None


def convert(cells: pl.DataFrame, rules: Sequence[Conversion]) -> pl.DataFrame:
    """Typed columns under the rules' names. Infinite values are kept, for the reader to refuse."""
    given = {column.name: column for column in cells.get_columns()}
    typed: dict[str, pl.Series] = {}
    numbers_in_text = defaultdict(list)
    categories = []
    for rule in rules:
        column, values = rule.column, given[rule.source]
        if rule.problem or is_unusable(values.dtype):
            continue
        if column.kind in ("category", "text"):
            categories.append(rule)
        elif column.kind == "date":
            typed[rule.source] = _dates(values, column)
        elif is_stored_number(values.dtype) or values.dtype == pl.Boolean:
            typed[rule.source] = without_codes(values, column.missing)
        else:
            text = as_text(values)
            if rule.spellings:
                text = text.str.strip_chars().str.to_lowercase().replace(rule.spellings)
            if column.unit:
                text = amounts_in(text.str.strip_chars(), column.unit).fill_null(text).alias(text.name)
            numbers_in_text[column.decimal or ".", column.missing].append(text)
    for (decimal, codes), columns in numbers_in_text.items():
        for group, text in stacked(columns):
            values = without_codes(parse_numbers(text.str.strip_chars(), decimal), codes, decimal)
            typed.update(_unstacked(group, values))
    typed.update(_categories(given, categories))
    return pl.DataFrame({rule.column.name: typed[rule.source] for rule in rules if rule.source in typed})


def _unstacked(group: Sequence[pl.Series], values: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    for position, column in enumerate(group):
        yield column.name, values.slice(position * len(column), len(column))


def as_text(values: pl.Series) -> pl.Series:
    """Stored values as a spreadsheet shows them: 7, not 7.0."""
    if values.dtype == pl.String:
        return values
    if values.dtype == pl.Duration or values.dtype.is_float():
        return as_floats(values).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def _dates(values: pl.Series, column: Column) -> pl.Series:
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        utc = pl.first().dt.convert_time_zone("UTC").dt.replace_time_zone(None).cast(pl.Datetime("us"))
        moments = values.to_frame().select(on_clock(utc, column.zone)).to_series()
    elif is_stored_date(values.dtype):
        moments = values.cast(pl.Datetime("us"))
    else:
        text = as_text(values).str.strip_chars()
        distinct = text.drop_nulls().unique()
        parsed = _parsed_dates(distinct, column)
        moments = text.replace_strict(distinct, parsed, default=None, return_dtype=pl.Datetime("us"))
        moments = moments.cast(pl.Datetime("us"))
    if column.missing:
        coded = _parsed_dates(pl.Series(column.missing), column).drop_nulls()
        moments = moments.set(moments.is_in(coded.implode()).fill_null(False), None)
    return moments


def _parsed_dates(text: pl.Series, column: Column) -> pl.Series:
    moments = parse_dates(text, bool(column.day_first), column.zone, column.first_year)
    if moments.has_nulls():
        counted = from_numbers(text.cast(pl.Float64, strict=False), column.zone)
        moments = moments.zip_with(moments.is_not_null(), counted)
    return moments


def _categories(
    given: Mapping[str, pl.Series], rules: Sequence[Conversion]
) -> Iterator[tuple[str, pl.Series]]:
    by_source = {rule.source: rule for rule in rules}
    for group, cells in stacked([as_text(given[rule.source]).fill_null("") for rule in rules]):
        for name, text in _unstacked(group, cells.str.strip_chars().str.normalize("NFC")):
            changes = _respellings(text.unique(), by_source[name])
            yield name, text.replace(changes) if changes else text


def _respellings(distinct: pl.Series, rule: Conversion) -> dict[str, str | None]:
    """The cells that do not already hold their category's spelling."""
    column = rule.column
    if len(distinct) > 1000 and not (column.levels or column.missing or column.integer):
        keys = distinct.to_frame("cell").select(missing.fold(pl.col("cell"))).to_series()
        distinct = distinct.filter(keys.is_in(list(rule.spellings)))
    levels = set(column.levels)
    cells = [cell for cell in distinct.to_list() if cell not in levels]
    keys_of = {cell: folded(cell) for cell in cells}
    changes = {cell: rule.spellings[key] for cell, key in keys_of.items() if key in rule.spellings}
    unmatched = [cell for cell in cells if cell not in changes]
    changes |= {cell: keys_of[cell] for cell in unmatched if cell.isdecimal()}
    if column.integer:
        values = pl.Series(unmatched, dtype=pl.String).cast(pl.Float64, strict=False)
        pairs = zip(unmatched, values, strict=True)
        changes |= {
            cell: str(int(value)) for cell, value in pairs if value is not None and value.is_integer()
        }
    if unmatched and (column.levels or column.missing):
        changes |= _by_value(unmatched, column)
    return {cell: category for cell, category in changes.items() if cell != category}


def _by_value(cells: list[str], column: Column) -> dict[str, str | None]:
    """Match codes that were saved as numbers: 7 or 7.0 is the level 007, if no other level equals 7."""
    known = [*column.levels, *column.missing]
    values = parse_numbers(pl.Series([*known, *cells]), column.decimal or ".").to_list()
    meanings = defaultdict(set)
    for position, (spelling, value) in enumerate(zip(known, values, strict=False)):
        if value is not None and abs(value) < EXACT_BELOW:
            meanings[value].add(spelling if position < len(column.levels) else None)
    pairs = zip(cells, values[len(known) :], strict=True)
    return {cell: next(iter(meanings[value])) for cell, value in pairs if len(meanings.get(value, ())) == 1}
