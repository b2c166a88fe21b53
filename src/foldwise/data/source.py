"""What every file format is reduced to: named, untyped cells, and the evidence of their types."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import polars as pl

from foldwise.core.messages import Message
from foldwise.data.typing.evidence import CellEvidence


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
        yield self.frame[list(names)] if names else no_columns(self.n_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        # Older releases of polars pickle a frame of no columns without its height.
        return (Loaded, (self.frame,)) if self.frame.width else (Loaded.without_columns, (self.n_rows,))

    @classmethod
    def without_columns(cls, n_rows: int) -> Self:
        return cls(no_columns(n_rows))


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


def no_columns(n_rows: int) -> pl.DataFrame:
    """A frame that has a height and no columns. Older releases of polars cannot be given a height."""
    frame = pl.DataFrame({"row": pl.repeat(None, n_rows, eager=True)})
    frame.drop_in_place("row")
    return frame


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
