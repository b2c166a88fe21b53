"""The scores that a path of fitted models gives to rows, and the passes that gather them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from foldwise.core.arrays import Array, Bools, Floats, Ints
from foldwise.core.splits import Splits
from foldwise.metrics.definitions import Metric
from foldwise.model.outcomes import Outcome
from foldwise.objectives.response import Observed, Response

Summary = TypeVar("Summary")
Selected = Ints | slice
EVERY = slice(None)


class Piece(Protocol):
    """Some consecutive rows, from position `start`, as a `Chunk` or a `Batch` holds them."""

    @property
    def response(self) -> Response: ...

    @property
    def block(self) -> Ints: ...

    @property
    def start(self) -> int: ...


# From some rows, and places among them, to (places, candidates, outputs) scores. It pickles, for workers.
Scorer = Callable[[Any, Ints], Floats]


@dataclass(frozen=True)
class Scored(Observed):
    """Rows with their truth, and their scores of shape (rows, candidates, outputs), offset included."""

    rows: Ints
    response: Response
    scores: Floats

    @classmethod
    def of(cls, batch: Piece, rows: Ints, scores: Floats) -> Self:
        """Some rows of a batch, from scores that still lack the offset."""
        response = batch.response.take(rows)
        return cls(batch.start + rows, response, response.with_offset(scores))

    @classmethod
    def joined(cls, pieces: Sequence["Scored"]) -> Self:
        return cls(
            np.concatenate([piece.rows for piece in pieces]),
            Response.joined([piece.response for piece in pieces]),
            np.concatenate([piece.scores for piece in pieces]),
        )

    def take(self, at: Array | slice) -> Self:
        return type(self)(self.rows[at], self.response.take(at), self.scores[at])

    @property
    def weights(self) -> Floats:
        return self.response.weights

    def only(self, candidates: Selected) -> Self:
        return replace(self, scores=self.scores[:, candidates])

    def loss_sums(self, outcome: Outcome, metric: Metric) -> Floats:
        """(candidates,) weighted. A row of no weight adds nothing, even where its loss is infinite."""
        counted = self if self.weight is None or self.weight.all() else self.take(self.weight > 0)
        return np.asarray(counted.weights @ outcome.row_losses(metric, counted.y, counted.scores))


class ScorePath(ABC):
    """Candidates from simple to rich, each fitted to every split and to all the rows: what can be scored."""

    outcome: Outcome
    splits: Splits

    @abstractmethod
    def __len__(self) -> int:
        """The number of candidates."""

    @abstractmethod
    def scorer(self, split: int, candidates: Selected) -> Scorer: ...

    @abstractmethod
    def reduce(
        self, summarise: Callable[[Any], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """One pass over the rows."""

    @property
    @abstractmethod
    def split_weights(self) -> Floats:
        """(splits,) the weight of each split's held-out rows."""

    @property
    def piece_rows(self) -> int:
        """How many rows to score at a time, so that temporaries stay small."""
        return 20_000

    @property
    def gives_margins(self) -> bool:
        """Its scores only rank the rows, until they are calibrated."""
        return self.outcome.loss.gives_margins

    @property
    def failures(self) -> Mapping[int, str]:
        """Candidate -> why it could not be fitted."""
        return {}

    @property
    def left_out(self) -> Scored | None:
        """Under leave-one-out, every row's score in the splits' order, where no fold model was made."""
        return None

    def squared_errors(self) -> Floats | None:
        """(candidates, splits + 1) held-out MSE and lastly the training MSE, where sums give them at once."""
        return None

    def widened(self, mean_losses: Floats) -> Self | None:
        """The path with more candidates, where its best lies at an end and it can go on."""
        return None

    def held_out(self, candidates: Selected = EVERY) -> list[Scored]:
        """Each split's held-out scores. Under leave-one-out, a single `Scored` holds them all."""
        if self.left_out is not None:
            return [self.left_out.only(candidates)]
        held = self.gathered([self.scan(split, candidates) for split in range(len(self.splits))])
        return [Scored.joined(held)] if self.splits.leave_one_out else held

    def scan(self, split: int, candidates: Selected = EVERY, training: bool = False) -> "Scan":
        """A split's models over its held-out rows, or over its training rows."""
        splits = self.splits
        blocks = splits.train_blocks(split) > 0 if training else splits.valid_blocks(split)
        return Scan(self.scorer(split, candidates), blocks, self.piece_rows)

    def gathered(self, scans: Sequence["Scan"]) -> list[Scored]:
        """Each one's rows and scores, in one pass."""
        if not scans:
            return []
        return [Scored.joined(pieces) for pieces in self.reduce(partial(_pieces, scans), added_pairwise)]


@dataclass(frozen=True)
class Scan:
    """A scorer, and the blocks that it is to score."""

    scorer: Scorer
    blocks: Bools
    piece_rows: int

    def __call__(self, batch: Piece) -> Iterator[Scored]:
        rows = np.flatnonzero(self.blocks[batch.block])
        for start in range(0, len(rows), self.piece_rows):
            piece = rows[start : start + self.piece_rows]
            yield Scored.of(batch, piece, self.scorer(batch, piece))


def added_pairwise(earlier: list[Any], later: list[Any]) -> list[Any]:
    return list(map(add, earlier, later))


def _pieces(scans: Sequence[Scan], batch: Piece) -> list[list[Scored]]:
    return [list(scan(batch)) for scan in scans]
