"""What new rows hold that the training rows did not: new categories, and numbers outside their range."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import polars as pl

from foldwise.core.messages import Message
from foldwise.data.variables import UNKNOWN, Inputs, Values

MOST_UNSEEN_KEPT = 100


class Novelty:
    def __init__(self, inputs: Inputs, ranges: Mapping[str, tuple[float, float] | None]) -> None:
        """ranges: for each column that the model reads, its least and greatest training values, if any."""
        self._inputs = inputs
        # A date is left out, since new rows are expected to be later.
        self._ranges = {
            position: ends
            for position, number in enumerate(inputs.numbers)
            if number.part is None and (ends := ranges.get(number.column))
        }
        self._unseen: dict[str, Counter[str]] = defaultdict(Counter)
        self._outside: Counter[str] = Counter()
        self._rows_outside = 0

    def add(self, frame: pl.DataFrame, values: Values) -> None:
        self._add_unseen(frame, values)
        anywhere = np.zeros(len(values), bool)
        for position, (low, high) in self._ranges.items():
            numbers = values.numbers[:, position]
            outside = (numbers < low) | (numbers > high)
            if count := int(np.count_nonzero(outside)):
                self._outside[self._inputs.numbers[position].column] += count
                anywhere |= outside
        self._rows_outside += int(np.count_nonzero(anywhere))

    def notices(self) -> list[Message]:
        notices = [
            Message(
                "unseen-categories",
                "Column {column!r} has {rows:row|rows} with a category not seen in training "
                "({levels:list}), which is given a neutral value.",
                column=name,
                rows=counts.total(),
                levels=[level for level, _ in counts.most_common()],
            )
            for name, counts in self._unseen.items()
        ]
        if self._outside:
            notices.append(
                Message(
                    "outside-training-range",
                    "{rows:row lies|rows lie} outside the training range, in {columns:list}. "
                    "The model has not been tested on such values.",
                    rows=self._rows_outside,
                    columns=sorted(self._outside, key=lambda name: (-self._outside[name], name)),
                )
            )
        return notices

    def _add_unseen(self, frame: pl.DataFrame, values: Values) -> None:
        for variable, codes in zip(self._inputs.categories, values.codes.T, strict=True):
            if variable.part is None and np.any(unknown := codes == UNKNOWN):
                counts, gap = self._unseen[variable.name], Message("missing-level", "(missing)")
                strangers = variable.series(frame).filter(unknown).fill_null(str(gap)).rename("level")
                for level, count in strangers.value_counts().sort("level").iter_rows():
                    counts[level if level in counts or len(counts) < MOST_UNSEEN_KEPT else "…"] += count
