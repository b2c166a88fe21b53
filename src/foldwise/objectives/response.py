"""What a model is fitted to and scored on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from foldwise.core.arrays import Array, Floats


@dataclass(frozen=True)
class Response:
    """Nothing may write to these arrays: they can be the user's own.

    y: (rows,) float64 for numbers, else class numbers from 0; of two classes, 1 is the positive.
    weight: (rows,) at least 0, or None for all ones. A weight of 3 means three copies of the row.
    offset: (rows,) finite, and added to every model's scores, or None. It is the logarithm of an exposure.
    duration: (rows,) or None. With it, y counts events, and the exposure stands in for Breslow's baseline
        hazard. A solver that can will follow that baseline as the scores change, and so fit Cox's model.
    """

    y: Array
    weight: Floats | None = None
    offset: Floats | None = None
    duration: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def weights(self) -> Floats:
        return np.ones(len(self)) if self.weight is None else self.weight

    def take(self, rows: Array | slice) -> Self:
        parts = self.weight, self.offset, self.duration
        return type(self)(self.y[rows], *(None if part is None else part[rows] for part in parts))

    @classmethod
    def joined(cls, pieces: Sequence["Response"]) -> Self:
        weights = [piece.weight for piece in pieces if piece.weight is not None]
        offsets = [piece.offset for piece in pieces if piece.offset is not None]
        weight, offset = (np.concatenate(parts) if parts else None for parts in (weights, offsets))
        return cls(np.concatenate([piece.y for piece in pieces]), weight, offset)

    def with_offset(self, scores: Floats) -> Floats:
        """Scores of shape (rows, ...) with each row's offset added."""
        return scores if self.offset is None else scores + per_row(self.offset, scores)


class Observed:
    """Rows that have a response."""

    response: Response

    @property
    def y(self) -> Array:
        return self.response.y

    @property
    def weight(self) -> Floats | None:
        return self.response.weight


def per_row(values: Array, like: Array) -> Array:
    """(rows,) values, shaped to broadcast against an array whose first axis is the rows."""
    return values.reshape(-1, *[1] * (like.ndim - 1))
