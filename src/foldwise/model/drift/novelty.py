"""What `predict` tells of new rows: new categories and gaps, values out of range, and gross shifts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from foldwise.core.messages import Message
from foldwise.data.variables import UNKNOWN, Inputs, Values
from foldwise.model.drift.columns import gross_shift, new_gaps
from foldwise.model.drift.reference import CellCounts, NumberSummary, NumberTally, Reference

MOST_UNSEEN_KEPT = 10_000


class Novelty:
    def __init__(
        self,
        reference: Reference,
        inputs: Inputs,
        ranges: Mapping[str, tuple[float, float]],
        read: Collection[str],
        exposure: str | None,
    ) -> None:
        """ranges: the numeric inputs' least and greatest training values. read: the columns that count."""
        self.tally = reference.tally()
        self._reference, self._inputs, self._read, self._exposure = reference, inputs, read, exposure
        self._ranges = {
            name: ends for name, ends in ranges.items() if name in read and name != reference.time
        }
        # A model from before format 3 has no summary of its exposure.
        if exposure is not None and isinstance(summary := reference.columns.get(exposure), NumberSummary):
            self._ranges.setdefault(exposure, (summary.edges[0], summary.edges[-1]))
        self._unseen: dict[str, Counter[str]] = defaultdict(Counter)
        self._unseen_rows: Counter[str] = Counter()
        self._outside: Counter[str] = Counter()
        self._rows_outside = 0

    def add(self, frame: pl.DataFrame, values: Values) -> None:
        frame = self._inputs.without_codes(frame)
        self.tally.add(frame)
        self._add_unseen(frame, values)
        anywhere = np.zeros(len(values), bool)
        for name, (low, high) in self._ranges.items():
            numbers = frame[name].to_numpy()
            outside = (numbers < low) | (numbers > high)
            if name == self._exposure:
                outside &= numbers != 1
            if count := int(np.count_nonzero(outside)):
                self._outside[name] += count
                anywhere |= outside
        self._rows_outside += int(np.count_nonzero(anywhere))

    def gross_shifts(self) -> list[Message]:
        return gross_shifts(self._reference, self.tally, self._exposure)

    def notices(self) -> list[Message]:
        notices = [self._unseen_notice(name) for name in self._unseen]
        if self.tally.n_rows:
            gaps = (
                new_gaps(name, self._reference, self.tally.columns[name], self.tally.n_rows)
                for name in sorted(self._read)
            )
            notices += [notice for notice in gaps if notice]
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
        return [*notices, *self.gross_shifts()]

    def _add_unseen(self, frame: pl.DataFrame, values: Values) -> None:
        for variable, codes in zip(self._inputs.categories, values.codes.T, strict=True):
            if variable.part is None and np.any(unknown := codes == UNKNOWN):
                strangers = variable.series(frame).filter(unknown).drop_nulls().rename("level")
                self._unseen_rows[variable.name] += len(strangers)
                for level, count in strangers.value_counts().sort("level").iter_rows():
                    counts = self._unseen[variable.name]
                    if level in counts or len(counts) <= MOST_UNSEEN_KEPT:
                        counts[level] += count

    def _unseen_notice(self, name: str) -> Message:
        levels, rows = [level for level, _ in self._unseen[name].most_common()], self._unseen_rows[name]
        if len(levels) > MOST_UNSEEN_KEPT:
            return Message(
                "unseen-categories-many",
                "Column {column!r} has {rows:row|rows} in over {most:,} categories not seen in training, "
                "such as {levels:list3}. Each is given a neutral value.",
                column=name,
                rows=rows,
                most=MOST_UNSEEN_KEPT,
                levels=levels[:3],
            )
        return Message(
            "unseen-categories",
            "Column {column!r} has {rows:row|rows} with a category not seen in training "
            "({levels:list}), which is given a neutral value.",
            column=name,
            rows=rows,
            levels=levels,
        )


def gross_shifts(reference: Reference, tally: CellCounts, exposure: str | None = None) -> list[Message]:
    """A sentence for each column that is so far from training that its units or its export are in doubt."""
    if not tally.n_rows:
        return []
    reference = reference.for_rows(tally)
    # An exposure of 1 in every row is the way to ask for rates.
    found = (
        gross_shift(name, reference, column, tally.n_rows)
        for name, column in tally.columns.items()
        if not (name == exposure and isinstance(column, NumberTally) and column.least == column.most == 1)
    )
    return [sentence for sentence in found if sentence]
