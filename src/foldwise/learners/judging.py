"""Judge candidates from their scores, whichever engine made them."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.learners.calibration import calibrated, calibration
from foldwise.learners.linear.held_out import Scored
from foldwise.learners.scoring import Scoring
from foldwise.learners.trials import Trials


@dataclass(frozen=True)
class Judged:
    """The fields of `Trials` that come from scoring."""

    losses: Floats
    training: Floats | None = None
    tie_losses: Floats | None = None

    @classmethod
    def stacked(cls, groups: list["Judged"]) -> "Judged":
        """The candidates of several groups, in turn."""
        training = [each.training for each in groups if each.training is not None]
        ties = [each.tie_losses for each in groups if each.tie_losses is not None]
        optional = (np.concatenate(parts) if parts else None for parts in (training, ties))
        return cls(np.concatenate([each.losses for each in groups]), *optional)


def judge(
    held: list[Scored], own: Scored | None, scoring: Scoring, *, each_row: bool, calibrate: bool = False
) -> Judged:
    """held: each split's held-out scores; with `each_row`, one `Scored` whose every row is a split.

    own: the full fit's scores on its own rows, where the training loss is wanted.
    calibrate: the scores are margins, which become log-odds first.
    """
    if not held:
        assert own is not None
        return Judged(np.zeros((own.scores.shape[1], 0)), scoring.losses([own])[:, 0])
    if calibrate and own is not None:
        slope, shift = calibration(Scored.joined(held))
        own = replace(own, scores=slope * own.scores + shift)
    held, tie_breaker = calibrated(held) if calibrate else held, scoring.tie_breaker
    return Judged(
        scoring.losses(held, each_row),
        None if own is None else scoring.losses([own])[:, 0],
        None if tie_breaker is None else tie_breaker.losses(held, each_row),
    )


def trials_of(
    held: list[Scored],
    own: Scored | None,
    scoring: Scoring,
    complexity: Floats,
    converged: Bools,
    *,
    leave_one_out: bool = False,
    calibrate: bool = False,
) -> Trials:
    """For an engine that makes its own scores: one `Scored` for each split, also under leave-one-out."""
    split_weight = np.array([each.weights.sum() for each in held])
    held = [Scored.joined(held)] if leave_one_out else held
    judged = (
        judge(held, own, scoring, each_row=leave_one_out, calibrate=calibrate)
        if held or own
        else Judged(np.zeros((len(complexity), 0)))
    )
    return Trials(
        judged.losses,
        split_weight,
        complexity,
        converged,
        judged.training,
        held=held,
        tie_losses=judged.tie_losses,
        link=scoring.link,
    )
