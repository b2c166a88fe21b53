"""What every method provides: a learner, and the path of models that it fits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from scipy.special import logsumexp

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.cross_validation import Trial
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.resampling import Scheme
from foldwise.learners.scores import EVERY, Scan, Scored, ScorePath, Scorer, Selected
from foldwise.model.members import Linear, Member, Predictor
from foldwise.model.outcomes import Limit, Outcome

Summary = TypeVar("Summary")
# From the trials of the learners before it to a learner's paths.
Begun = Callable[[Sequence[Trial["ModelPath"]]], Sequence["ModelPath"]]
# Rows whose leave-one-out score needs a real refit are taken this many at a time.
REFITTED_AT_ONCE = 64


class Learner(ABC):
    """A method and the settings of it to try. It holds no rows."""

    # The resamples on which its refits give a fair estimate of the variance.
    resampling: ClassVar[Scheme] = "tenths"
    # Each refit learns its terms and penalties anew, so the diagnosis can afford only a few.
    is_slow: ClassVar[bool] = False
    # It can be fitted to a table that is not in memory.
    streams: ClassVar[bool] = True

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """Of the models that it fits."""

    @abstractmethod
    def fit(self, data: Dataset, splits: Splits) -> Sequence["ModelPath"]:
        """It gets all the splits at once, so that they can share sums and warm starts."""

    def begin(self, data: Dataset, splits: Splits) -> "Begun":
        """Set going any fits that need not wait for the learners before it."""
        return lambda trials: self.after(trials).fit(data, splits)

    def joined(self, other: "Learner") -> Self | None:
        """One learner for the paths of both in turn, where they can share their work."""
        return None

    def after(self, trials: Sequence["Trial[ModelPath]"]) -> Self:
        """The same learner, free to start from what others have fitted to the same rows and splits."""
        return self

    def nearby(self, factors: Floats) -> Self:
        """From a learner of one candidate, those whose penalties are so many times as strong."""
        return self


def together(learners: Iterable[Learner]) -> list[Learner]:
    """The same learners, with neighbours joined where they can be."""
    joined: list[Learner] = []
    for learner in learners:
        if joined and (both := joined[-1].joined(learner)):
            joined[-1] = both
        else:
            joined.append(learner)
    return joined


@dataclass(frozen=True)
class Setting:
    """What varies along a path. values: (candidates,). order: the candidates, the simplest first."""

    name: str
    values: Floats
    order: Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelPath(ScorePath):
    """A path whose candidates can be delivered. What is scored is what `predictor` gives.

    A kind of path gives its fits as they are. The outcome's smearing and ceiling are applied here.

    freedom: (candidates,) effective degrees of freedom; NaN where they are not known.
    converged: (candidates,) in every fit.
    degree: the most inputs that a term multiplies; 0 for the constant.
    notices: what the user should know about these fits.
    """

    name: str
    data: Dataset
    splits: Splits
    outcome: Outcome
    freedom: Floats
    converged: Bools
    degree: int = 1
    setting: Setting | None = None
    is_penalised: bool = False
    notices: tuple[Message, ...] = ()

    is_readable: ClassVar[bool] = True

    @abstractmethod
    def learner(self, candidates: Ints) -> Learner:
        """It fits these candidates alone, as one path."""

    @abstractmethod
    def fitted_scorer(self, split: int, candidates: Selected) -> Scorer: ...

    @abstractmethod
    def fitted_member(self, candidate: int, split: int) -> Member: ...

    def fitted_left_out(self) -> tuple[Floats, Ints] | None:
        """Leave-one-out's (rows, candidates, outputs) by a shortcut, and the rows that it gets wrong."""
        return None

    def params(self, candidate: int) -> dict[str, Any]:
        return {self.setting.name: float(self.setting.values[candidate])} if self.setting else {}

    def n_terms(self, candidate: int) -> int | None:
        """The non-zero coefficients, for a model that has coefficients."""
        return None

    def covariance(self, candidate: int, member: Linear, sample: Chunk) -> Floats | None:
        """(outputs, width, width) of the coefficients of the full fit `member`, where bands are valid.

        sample: the rows that it was fitted to, or a random sample where they are many.
        """
        return None

    def lifted(self, limit: Limit) -> Self | None:
        """The same fits without that limit on their predictions, or None where they have none."""
        if limit == "floor" and self.outcome.limits[0] == 0:
            outcome, asked = self.outcome.unfloored(), self.data.outcome.unfloored()
        elif limit == "ceiling" and np.isfinite(self._ceilings).any():
            outcome, asked = self.outcome.uncapped(), self.data.outcome.uncapped()
        else:
            return None
        return replace(self, outcome=outcome, data=self.data.with_outcome(asked))

    def is_on_edge(self, mean_losses: Floats) -> bool:
        """The best candidate ends the settings that were tried, and a better one may lie beyond."""
        return False

    @property
    def complexity(self) -> Floats:
        """(candidates,) by which the razor orders them; NaN where no order is known."""
        return self.freedom

    @property
    def size(self) -> Floats:
        """(candidates,) their places on the complexity curve; NaN for none."""
        return self.freedom

    @property
    def keeps_models(self) -> bool:
        return True

    @property
    def is_constant(self) -> bool:
        return self.degree == 0

    def __len__(self) -> int:
        return len(self.freedom)

    def reduce(
        self, summarise: Callable[[Any], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return self.data.reduce(summarise, merge, self.splits.block)

    @property
    def split_weights(self) -> Floats:
        return self.splits.held_out_totals(self.data.target_sums(self.splits).totals[:, 0])

    def scorer(self, split: int, candidates: Selected) -> Scorer:
        fitted = self.fitted_scorer(split, candidates)
        return partial(_adjusted, fitted, self._shift(split)[candidates], self._ceilings[split])

    def predictor(self, candidate: int, splits: Sequence[int]) -> Predictor:
        """The average of the models that those splits fitted."""
        members = (
            self.fitted_member(candidate, split).rescaled(1.0, self._shift(split)[[candidate]])
            for split in splits
        )
        outcome = self.outcome.capped_at(float(self._ceilings[list(splits)].max()))
        return Predictor(outcome, self.data.reader.columns, self.data.inputs, tuple(members))

    @cached_property
    def left_out(self) -> Scored | None:
        if (fitted := self.fitted_left_out()) is None:
            return None
        rows, block = np.arange(self.data.n_rows), self.splits.block
        scored = Scored.of(
            self.data.in_memory, rows, np.minimum(fitted[0], self._ceilings[block, None, None])
        )
        missed = rows if self.outcome.smears else fitted[1]
        # A group leaves some rows over, so that its splits are not themselves taken for leave-one-out.
        step = min(REFITTED_AT_ONCE, len(rows) - 1)
        for some in (missed[start : start + step] for start in range(0, len(missed), step)):
            (refitted,) = self.learner(np.arange(len(self))).fit(self.data, _leaving_out(some, len(rows)))
            scored.scores[some] = Scored.joined(refitted.held_out()).scores
        return scored.take(np.argsort(block))

    @cached_property
    def _ceilings(self) -> Floats:
        most = self.data.target_sums(self.splits).most
        return self.outcome.ceilings(self.splits.over_training(most, np.maximum, -np.inf))

    def _shift(self, split: int) -> Floats:
        return self._smearing[split] if self.outcome.smears else np.zeros(len(self))

    @cached_property
    def _smearing(self) -> dict[int, Floats]:
        """Duan's estimate (1983): the log of the mean of exp(residual), over each fit's training rows."""
        fits = self.splits.fits if self.fitted_left_out() is None else [self.splits.full]
        counts = {split: self.splits.train_blocks(split) for split in fits}
        scans = [
            (Scan(self.fitted_scorer(split, EVERY), count > 0, self.piece_rows), count)
            for split, count in counts.items()
        ]
        sums: Floats = self.reduce(partial(_log_sums, scans, len(self)), np.logaddexp)
        with np.errstate(invalid="ignore"):  # Training rows that weigh nothing have no shift.
            return dict(zip(counts, sums[:, :-1] - sums[:, -1:], strict=True))


def _adjusted(fitted: Scorer, shift: Floats, ceiling: float, chunk: Chunk, rows: Ints) -> Floats:
    scores = fitted(chunk, rows)
    return scores if ceiling == np.inf and not shift.any() else np.minimum(scores + shift[:, None], ceiling)


def _leaving_out(rows: Ints, n_rows: int) -> Splits:
    block = np.full(n_rows, len(rows))
    block[rows] = np.arange(len(rows))
    valid = np.eye(len(rows), len(rows) + 1, dtype=bool)
    return Splits(block, 1.0 - valid, valid)


def _log_sums(scans: Sequence[tuple[Scan, Floats]], n_candidates: int, chunk: Chunk) -> Floats:
    """(scans, candidates + 1) logarithms, which cannot overflow: of each sum, and lastly of the weight."""
    sums = np.full((len(scans), n_candidates + 1), -np.inf)
    for own, (scan, count) in zip(sums, scans, strict=True):
        for piece in scan(chunk):
            residuals = np.column_stack([piece.y[:, None] - piece.scores[:, :, 0], np.zeros(len(piece.y))])
            weight = piece.weights * count[chunk.block[piece.rows - chunk.start]]
            own[:] = np.logaddexp(own, logsumexp(residuals, axis=0, b=weight[:, None]))
    return sums
