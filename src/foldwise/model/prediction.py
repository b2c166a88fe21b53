"""One pass of a model over new rows, and what it noticed about them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseError, plural, suggestion
from foldwise.core.messages import listing
from foldwise.core.options import Options
from foldwise.features.variables import UNKNOWN, Values
from foldwise.model.contents import Contents
from foldwise.model.drift import gross_shifts
from foldwise.tables import Table, open_table

MOST_UNSEEN_KEPT = 100


def require_columns(table: Table, names: Sequence[str]) -> None:
    if absent := [name for name in names if name not in table.columns]:
        spare = [name for name in table.columns if name not in names]
        hint = suggestion(absent[0], spare) if spare else ""
        raise FoldwiseError(
            f"{table.name} lacks {plural(len(absent), 'column')} that the model needs: {listing(absent)}. "
            + (hint if hint.startswith("Did") else "Add what is missing, or fit again with --drop.")
        )


class Prediction:
    def __init__(
        self,
        contents: Contents,
        rows: Any,
        options: Options,
        also: Sequence[Column] = (),
        keep: Sequence[str] = (),
    ) -> None:
        """also: columns to read if they are there. keep: columns whose untouched text is wanted."""
        like = [*contents.columns, *also]
        self.contents = contents
        self.table = open_table(
            rows, options.reading, memory_limit=options.memory_bytes, like=like, as_text=keep
        )
        require_columns(self.table, [column.name for column in contents.columns])
        self.names = [column.name for column in like if column.name in self.table.columns]
        self.tally = contents.reference.tally()
        self._unseen: dict[str, Counter[str]] = defaultdict(Counter)

    def batches(self) -> Iterator[tuple[pl.DataFrame, Floats]]:
        """Each typed batch with its scores."""
        for frame in self.table.batches(self.names):
            values = self.contents.inputs.values(frame)
            self.tally.add(frame)
            self._note_unseen(frame, values)
            with np.errstate(over="ignore", invalid="ignore"):
                scores = self.contents.predictor.scores(values)
            yield frame, scores

    def finite_scores(self) -> Iterator[Floats]:
        """Each batch's scores. One that overflowed would pass for a number or a class, so it is refused."""
        for _, scores in self.batches():
            for row in np.flatnonzero(~np.isfinite(scores).all(axis=1))[:1]:
                raise FoldwiseError(
                    f"The prediction for data row {self.tally.n_rows - len(scores) + row + 1:,} of "
                    f"{self.table.name} is too large to hold. "
                    + (" ".join(self.gross_shifts()) or "Check that row's values.")
                )
            yield scores

    def gross_shifts(self) -> list[str]:
        return gross_shifts(self.contents.reference, self.tally)

    def notices(self) -> list[str]:
        """Complete once the batches have been read."""
        unseen = [
            f"Column {name!r} has {plural(counts.total(), 'row')} with a category not seen in training "
            f"({listing(level for level, _ in counts.most_common())}), which is given a neutral value."
            for name, counts in self._unseen.items()
        ]
        return [*(notice.message for notice in self.table.notices), *unseen, *self.gross_shifts()]

    def _note_unseen(self, frame: pl.DataFrame, values: Values) -> None:
        for variable, codes in zip(self.contents.inputs.categories, values.codes.T, strict=True):
            if variable.part is None and np.any(unknown := codes == UNKNOWN):
                counts = self._unseen[variable.name]
                strangers = variable.series(frame).filter(unknown).fill_null("(missing)").rename("level")
                for level, count in strangers.value_counts().sort("level").iter_rows():
                    counts[level if level in counts or len(counts) < MOST_UNSEEN_KEPT else "…"] += count
