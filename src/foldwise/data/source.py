"""What every file format is reduced to: named, untyped cells, and the evidence of their types."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import polars as pl

from foldwise.core.columns import folded
from foldwise.core.errors import FoldwiseError, suggestion, user_error
from foldwise.core.messages import Message
from foldwise.data.typing.evidence import CellEvidence

MAX_COLUMNS = 100_000
# A streamed file is cut into parts of this many batches, so that workers can share it.
BATCHES_PER_PART = 8
# Longer batches are no quicker, and would leave memory for fewer threads.
MOST_BATCH_ROWS = 100_000


@dataclass(frozen=True)
class Notice:
    """Something that reading decided and the user should know."""

    message: Message
    column: str | None = None


class Cells(Protocol):
    """A run of rows that can be read again."""

    @property
    def n_rows(self) -> int: ...

    def read(self, names: Sequence[str]) -> Iterator[pl.DataFrame]: ...


@dataclass(frozen=True)
class Loaded:
    frame: pl.DataFrame

    @property
    def n_rows(self) -> int:
        return self.frame.height

    def read(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        yield self.frame[list(names)] if names else pl.DataFrame(height=self.n_rows)


@dataclass
class Source:
    name: str
    # In file order.
    evidence: dict[str, CellEvidence]
    runs: list[Cells]
    notices: list[Notice] = field(default_factory=list)
    # The decimal mark that the format implies, if any.
    decimal: str | None = "."
    # Columns that the header does not name; they are dropped when empty.
    unnamed: frozenset[str] = frozenset()
    # Columns that the file holds as row labels.
    index: frozenset[str] = frozenset()
    # The text's encoding, where that is a guess.
    encoding: str | None = None
    # For each empty row that was skipped, the number of rows above it.
    empty_rows: list[int] = field(default_factory=list)


def check_width(name: str, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise user_error(
            "too-many-columns",
            "{name} has {columns:,} columns, and the limit is {most:,}. "
            "Keep fewer, or check that each row has a line of its own.",
            name=name,
            columns=n_columns,
            most=MAX_COLUMNS,
        )


def batch_rows(memory_limit: int, n_columns: int) -> int:
    """The rows that fill a tenth of the limit as float64."""
    return min(max(1, memory_limit // (10 * 8 * n_columns)), MOST_BATCH_ROWS)


def corner(header: Sequence[str] | None, names: Sequence[str]) -> frozenset[str]:
    """The column before the header's first name, where R and pandas write row labels."""
    first = next((place for place, cell in enumerate(header or ()) if cell.strip()), 0)
    return frozenset(names[first - 1 : first] if first else ())


def column_names(header: Sequence[str]) -> tuple[list[str], list[Notice]]:
    """Distinct names: a blank becomes column_N, and the second `x` becomes x_2."""
    given = [" ".join(cell.strip().splitlines()) for cell in header]
    # polars would take these two forms for patterns.
    given = [f"{cell}_" if re.fullmatch(r"\*|\^.*\$", cell) else cell for cell in given]
    taken, seen = set(given), Counter[str]()
    names, renamed = [], []
    for position, cell in enumerate(given, 1):
        name = stem = cell or f"column_{position}"
        if not cell or seen[cell]:
            while name in taken:
                seen[stem] = max(seen[stem], 1) + 1
                name = f"{stem}_{seen[stem]}"
            renamed += [name] if cell else []
        seen[stem] = max(seen[stem], 1)
        taken.add(name)
        names.append(name)
    notice = Message("names-numbered", "Repeated column names were numbered: {names:list3}.", names=renamed)
    return names, [Notice(notice)] if renamed else []


def is_unnamed_index(name: str) -> bool:
    """pandas stores an index without a name under one of these. It is no column."""
    return bool(re.fullmatch(r"__index_level_\d+__", name))


@dataclass(frozen=True)
class Names:
    """A table's column names. `encoding` is set if it was guessed, since it may have garbled them."""

    table: str
    known: Collection[str]
    encoding: str | None = None

    def find(self, name: str) -> str:
        """The column that `name` means, regardless of case, outer spaces, width and Unicode normal form."""
        if name in self.known:
            return name
        matches = [known for known in self.known if folded(known) == folded(name)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise user_error(
                "ambiguous-column",
                "In {table}, {name!r} may mean {matches:list}. Spell it exactly.",
                table=self.table,
                name=name,
                matches=matches,
            )
        about = {"name": name, "table": self.table, "hint": suggestion(name, self.known)}
        if self.encoding and not all(map(str.isascii, self.known)):
            raise user_error(
                "no-such-column-as-decoded",
                "There is no column {name!r} in {table}. {hint} The text was read as {encoding}, which "
                "is a guess. If the names look garbled, use --encoding.",
                encoding=self.encoding,
                **about,
            )
        raise user_error("no-such-column", "There is no column {name!r} in {table}. {hint}", **about)

    def find_all(self, listed: Iterable[str]) -> list[str]:
        """Each entry is one name or, failing that, several with commas between."""
        names = []
        for entry in listed:
            try:
                names.append(self.find(entry))
            except FoldwiseError:
                if "," in entry:
                    names += self.find_all(filter(str.strip, entry.split(",")))
                # A script may well drop the index, which is left out anyway.
                elif not is_unnamed_index(entry.strip()):
                    raise
        return names


def folded_names(listed: Iterable[str]) -> set[str]:
    """Every name that an option's entries may mean, since a comma may part names or belong to one."""
    return {folded(name) for entry in listed for name in (entry, *entry.split(","))}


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
