"""Find the columns that the user or a model names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from foldwise.core.columns import folded
from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.core.messages import Message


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
            raise FoldwiseError(
                Message(
                    "ambiguous-column",
                    "In {table}, {name!r} may mean {matches:list}. Spell it exactly.",
                    table=self.table,
                    name=name,
                    matches=matches,
                )
            )
        about = {"name": name, "table": self.table, "hint": suggestion(name, self.known)}
        if self.encoding and not all(map(str.isascii, self.known)):
            raise FoldwiseError(
                Message(
                    "no-such-column-as-decoded",
                    "There is no column {name!r} in {table}. {hint} The text was read as {encoding}, which "
                    "is a guess. If the names look garbled, use --encoding.",
                    encoding=self.encoding,
                    **about,
                )
            )
        raise FoldwiseError(
            Message("no-such-column", "There is no column {name!r} in {table}. {hint}", **about)
        )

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
