"""Count what a column's cells look like. Counts add, so batches give what the whole table gives."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from foldwise.core.columns import folded
from foldwise.data.typing import dates, missing, numbers

# A column with more spellings than this holds ids or free text, where case may matter.
MAX_SPELLINGS = 10_000
MOST_EXAMPLES = 200
_CELLS_AT_ONCE = 500_000
_FIRST_VALUES = 3


@dataclass
class CellEvidence:
    """`tally` counts cells under these tags, and `example` holds the first cell of each.

    blank, mark, number, date, word: every cell is one of these; a mark is a spelling of "missing".
    point, comma: a number that proves its decimal mark. point?, comma?: 1.234 and 1,234, which do not.
    long: a whole number that float64 would round. grouped, percent, currency, zero: other traits of numbers.
    whole, padded: a whole number, and one with a leading zero.
    compact, recent, numeric-date: 20240325, a serial such as 45376, and any number that could be a date.
    dmy, mdy: a date that proves its order. order?: one that does not. dotted: one such as 25.03.2024.
    unit: a word that is a number with a unit. overlong: one such as 36:15, which is no time of day.
    span: a duration such as 50m or 2h 50m. compound: one of several parts, which can be nothing else.
    declared, coded, duration, nested: the file's own type says category, category of numbers, or duration,
        or it cannot be used.
    """

    tally: Counter[str] = field(default_factory=Counter)
    example: dict[str, str] = field(default_factory=dict)
    marks: Counter[str] = field(default_factory=Counter)
    # None once there are too many to keep.
    words: Counter[str] | None = field(default_factory=Counter)
    zones: set[str] = field(default_factory=set)
    # The years that were written with two digits.
    short_years: set[int] = field(default_factory=set)
    units: Counter[str] = field(default_factory=Counter)
    # The evidence of the numbers that stand before those units.
    amounts: "CellEvidence | None" = None
    # The least cell of each shape, such as 99/99/9999 or $9,999, among dates and numbers that are not plain.
    shapes: dict[str, str] = field(default_factory=dict)

    @property
    def n_filled(self) -> int:
        return self.tally["number"] + self.tally["date"] + self.tally["word"]

    def add(self, other: "CellEvidence") -> None:
        self.tally.update(other.tally)
        self.short_years |= other.short_years
        self.example = other.example | self.example
        self.marks.update(other.marks)
        self.zones |= other.zones
        self.add_shapes(other.shapes)
        if self.words is not None and other.words is not None:
            self.words.update(other.words)
        if self.words is None or other.words is None or len(self.words) > MAX_SPELLINGS:
            self.words = None
        if other.amounts and len(self.units) <= MAX_SPELLINGS:
            self.units.update(other.units)
            self.amounts = self.amounts or CellEvidence()
            self.amounts.add(other.amounts)

    def add_shapes(self, shapes: Mapping[str, str]) -> None:
        least = {shape: min(cell, self.shapes.get(shape, cell)) for shape, cell in shapes.items()}
        self.shapes = dict(sorted((self.shapes | least).items())[:MOST_EXAMPLES])

    def without_unit(self, unit: str) -> "CellEvidence":
        """The evidence that the column would give if its cells did not carry that unit."""
        if unit == numbers.SPAN:
            count, amounts = self.tally["span"], CellEvidence()
        else:
            amounts = self.amounts or CellEvidence()
            count = min(
                self.units[numbers.CLOCK if unit == numbers.TIME_OF_DAY else unit], amounts.tally["number"]
            )
        tally = self.tally + amounts.tally
        tally["number"], tally["word"] = self.tally["number"] + count, self.tally["word"] - count
        words = self.words
        if words:
            cells = pl.Series(list(words))
            words = Counter(
                {word: words[word] for word in cells.filter(numbers.amounts_in(cells, unit).is_null())}
            )
        return replace(self, tally=tally, example=amounts.example | self.example, words=words)


def merge(total: dict[str, CellEvidence], more: dict[str, CellEvidence]) -> None:
    for name, evidence in more.items():
        total.setdefault(name, CellEvidence()).add(evidence)


def stacked(columns: Sequence[pl.Series]) -> Iterator[tuple[Sequence[pl.Series], pl.Series]]:
    """Groups of columns, each with its cells end to end: one call then serves many columns."""
    step = max(1, _CELLS_AT_ONCE // max(1, len(columns[0]))) if columns else 1
    for start in range(0, len(columns), step):
        group = columns[start : start + step]
        yield group, pl.concat(group, rechunk=True)


def is_stored_number(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype == pl.Duration


def is_stored_date(dtype: pl.DataType) -> bool:
    return dtype in (pl.Date, pl.Datetime)


def is_unusable(dtype: pl.DataType) -> bool:
    is_too_wide = isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > 38
    return (
        is_too_wide or isinstance(dtype, pl.Extension) or dtype.is_nested() or dtype in (pl.Binary, pl.Object)
    )


def may_be_long(dtype: pl.DataType) -> bool:
    whole_decimal = isinstance(dtype, pl.Decimal) and dtype.scale == 0
    return whole_decimal or dtype in (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128)


def gather(frame: pl.DataFrame, codes: Sequence[str]) -> dict[str, CellEvidence]:
    """Evidence for each column. `codes` are the user's own spellings of missing."""
    found, texts = {}, []
    for column in frame.get_columns():
        dtype, evidence = column.dtype, CellEvidence()
        found[column.name] = evidence
        if is_unusable(dtype):
            evidence.tally["nested"] = len(column)
        elif is_stored_number(dtype) or is_stored_date(dtype):
            _gather_stored(evidence, column, codes)
        else:
            evidence.tally["declared"] = len(column) if dtype in (pl.Categorical, pl.Enum) else 0
            texts.append(column if dtype == pl.String else column.cast(pl.String))
    for group, cells in stacked(texts if frame.height else []):
        _gather_text([found[column.name] for column in group], cells.str.strip_chars().fill_null(""), codes)
    return found


def _gather_stored(evidence: CellEvidence, column: pl.Series, codes: Sequence[str]) -> None:
    dtype, tally = column.dtype, evidence.tally
    kind = "date" if is_stored_date(dtype) else "number"
    tally[kind] = column.count()
    first = [value for value in column.drop_nulls().head(_FIRST_VALUES).to_list() if value == value]
    if first:
        evidence.example[kind] = str(first[0]).removesuffix(".0")
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        evidence.zones.add(dtype.time_zone)
    if may_be_long(dtype):
        tally["long"] = int((column.cast(pl.Float64).abs() >= numbers.EXACT_BELOW).sum())
    # Small fractions, which most columns start with, are neither codes nor dates.
    if dtype.is_numeric() and not any(abs(value) < dates.SERIALS[0] and value % 1 for value in first):
        values = numbers.without_codes(column, tuple(codes)).drop_nulls().to_numpy()
        tags = {"whole": np.isfinite(values) & (values == np.floor(values)), **dates.number_tags(values)}
        tally["number"] = len(values)
        tally.update({tag: int(mask.sum()) for tag, mask in tags.items()})


def _gather_text(found: list[CellEvidence], text: pl.Series, codes: Sequence[str]) -> None:
    """Plain numbers, which most cells are, are counted in bulk, and the rest once for each spelling."""
    height = len(text) // len(found)
    values = text.cast(pl.Float64, strict=False).to_numpy()
    plain = ~np.isnan(values)
    if codes:
        plain &= ~text.is_in(list(codes)).to_numpy()
    pointed = plain & text.str.contains(".", literal=True).to_numpy()
    either = text.str.contains(numbers.EITHER["."]).to_numpy() & plain
    long = plain & ~pointed & (np.abs(values) >= numbers.EXACT_BELOW)
    if long.any():
        long &= text.str.contains("^[+-]?[0-9]+$").to_numpy()
    zero = plain & (values == 0)
    tags = {"number": plain, "point": pointed & ~either, "point?": either, "long": long, "zero": zero}
    tags["whole"] = plain & np.isfinite(values) & (values == np.floor(values))
    tags["padded"] = tags["whole"] & ~pointed & (values >= 1) & text.str.starts_with("0").to_numpy()
    tags |= {tag: plain & mask for tag, mask in dates.number_tags(values).items()}
    for tag, mask in tags.items():
        grid = mask.reshape(len(found), height)
        owners = np.flatnonzero(grid.any(axis=1))
        examples = text.gather(owners * height + grid.argmax(axis=1)[owners])
        for owner, count, example in zip(owners, grid.sum(axis=1)[owners].tolist(), examples, strict=True):
            found[owner].tally[tag] += count
            found[owner].example[tag] = example
    rest = np.flatnonzero(~plain)
    if len(rest):
        cells = pl.DataFrame({"owner": rest // height, "text": text.gather(rest), "place": rest})
        distinct = cells.group_by("owner", "text").agg(pl.len(), pl.col("place").min()).sort("place")
        _gather_units(found, _gather_spellings(found, distinct, codes))


def _gather_spellings(
    found: Sequence[CellEvidence] | Mapping[int, CellEvidence], distinct: pl.DataFrame, codes: Sequence[str]
) -> pl.DataFrame:
    """`distinct` has a row for each column (`owner`) and `text`, in file order. Returns those of words."""
    tags = tag_cells(distinct["text"], codes)
    distinct = distinct.hstack(tags)
    for tag in tags.columns:
        if tags[tag].any():
            _count(found, tag, distinct.filter(tag))
    for owner, text, count in distinct.filter("mark").select("owner", "text", "len").iter_rows():
        found[owner].marks[text] = count
    _gather_shapes(found, distinct.filter(pl.col("number") | pl.col("date")), pl.col("order?"))
    zones = distinct.filter("date").select("owner", pl.col("text").str.extract(dates.ZONE))
    for owner, zone in zones.drop_nulls().unique().iter_rows():
        found[owner].zones.add(zone)
    if tags["date"].any():
        years = distinct.filter("date").select("owner", dates.short_year(pl.col("text")))
        for owner, year in years.drop_nulls().unique().iter_rows():
            found[owner].short_years.add(year)
    words = distinct.filter("word").select("owner", "text", "len")
    for (owner,), own in words.partition_by("owner", as_dict=True).items():
        few = own.height <= MAX_SPELLINGS
        found[owner].words = Counter(dict(own["text", "len"].iter_rows())) if few else None
    return words


def _gather_shapes(
    found: Sequence[CellEvidence] | Mapping[int, CellEvidence], cells: pl.DataFrame, is_doubtful: pl.Expr
) -> None:
    """A date that does not prove its order counts as another shape than one that does."""
    shape = pl.concat_str(pl.col("text").str.replace_all("[0-9]", "9"), is_doubtful)
    least = cells.group_by("owner", shape=shape).agg(pl.col("text").min())
    for (owner,), own in least.partition_by("owner", as_dict=True).items():
        found[owner].add_shapes(dict(own["shape", "text"].sort("shape").head(MOST_EXAMPLES).iter_rows()))


def _count(
    found: Sequence[CellEvidence] | Mapping[int, CellEvidence], tag: str, spellings: pl.DataFrame
) -> None:
    sums = spellings.group_by("owner").agg(pl.col("len").sum(), pl.col("text").first())
    for owner, count, example in sums.iter_rows():
        found[owner].tally[tag] += count
        found[owner].example.setdefault(tag, example)


def _gather_units(found: Sequence[CellEvidence], words: pl.DataFrame) -> None:
    words = words.filter(pl.col("text").str.contains(numbers.MAYBE_MEASURE))
    if words.is_empty():
        return
    parts = numbers.spans(words["text"])["parts"]
    _count(found, "span", words.filter(parts > 0))
    _count(found, "compound", words.filter(parts > 1))
    measures = words.hstack(numbers.split_unit(words["text"])).drop_nulls()
    if measures.is_empty():
        return
    _count(found, "unit", measures)
    _gather_shapes(found, measures, pl.lit(False))
    for owner, unit, count in (
        measures.group_by("owner", "unit", maintain_order=True).agg(pl.col("len").sum()).iter_rows()
    ):
        found[owner].units[unit] = count
    amounts = {owner: CellEvidence() for owner in measures["owner"].unique()}
    _gather_spellings(amounts, measures.select("owner", "len", text="amount"), ())
    for owner, evidence in amounts.items():
        found[owner].amounts = evidence


def tag_cells(text: pl.Series, codes: Sequence[str] = ()) -> pl.DataFrame:
    """A true-or-false column for each tag of `CellEvidence` that stripped text can earn by its spelling."""
    cell, digits, number, date = pl.col("cell"), pl.col("digits"), pl.col("number"), pl.col("date")
    point, comma, dmy, mdy = pl.col("point"), pl.col("comma"), pl.col("dmy"), pl.col("mdy")
    spellings = [*missing.SPELLINGS, *map(folded, codes)]
    frame = pl.DataFrame({"cell": text}).with_columns(key=missing.fold(cell))
    frame = frame.with_columns(absent=pl.col("key").is_in(spellings))
    dated = (frame["key"].str.contains(dates.MAYBE_DATE) & ~frame["absent"]).arg_true()
    for order in ("dmy", "mdy"):
        moments = pl.Series(order, [], pl.Datetime("us")).extend_constant(None, len(text))
        if len(dated):
            moments.scatter(dated, dates.parse_dates(text.gather(dated), day_first=order == "dmy"))
        frame = frame.with_columns(moments)
    return (
        frame.lazy()
        .with_columns(digits=numbers.bare(pl.when(~pl.col("absent")).then(cell)))
        .with_columns(point=numbers.fits(digits, "."), comma=numbers.fits(digits, ","))
        .with_columns(number=(point | comma).fill_null(False), date=dmy.is_not_null() | mdy.is_not_null())
        .select(
            number,
            date,
            digits.str.contains(numbers.EITHER["."]).alias("point?"),
            digits.str.contains(numbers.EITHER[","]).alias("comma?"),
            (dmy != mdy).alias("order?"),
            blank=cell == "",
            mark=pl.col("absent") & (cell != ""),
            word=~(pl.col("absent") | number | date),
            point=point & ~comma,
            comma=comma & ~point,
            grouped=number & digits.str.contains(r"[.,].*[.,]"),
            percent=number & cell.str.contains("%", literal=True),
            currency=number & cell.str.contains(numbers.CURRENCY),
            overlong=cell.str.contains(r"^0*(?:2[5-9]|[3-9][0-9]|[1-9][0-9]{2,}):[0-5][0-9]"),
            dmy=date & mdy.is_null(),
            mdy=date & dmy.is_null(),
            dotted=date & pl.col("key").str.contains(r"^[0-9]{1,2}\."),
        )
        .fill_null(False)
        .collect()
    )
