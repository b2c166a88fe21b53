"""What every part of the diagnosis works from."""

from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.learners.linear.held_out import Scored
from foldwise.learners.scoring import Scoring
from foldwise.model.members import Foreign, Linear
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.search.bench import Bench


class NotApplicable(Exception):
    """Says why a part of the diagnosis is left out."""


class Case:
    """The choice on a sample of the training rows that keeps its folds. member: its fit to all of them."""

    def __init__(self, held: OutOfFold, member: Linear | Foreign) -> None:
        self.member = member
        self.held, self.found, self.choice = held, held.found, held.found.choice
        self.sample, self.rows, self.bench = held.sample, held.rows, held.bench
        self.seed, self.target = self.found.procedure.plan.seed, self.sample.reader.target
        self.metric = held.loss_metric
        self.scoring = Scoring(self.metric, calibrate=True, floor=self.found.scoring.floor)

    @property
    def loss(self) -> Message:
        return Message("mse-of-the-log", "MSE of the log") if self.target.log else self.metric.label

    @cached_property
    def scored(self) -> Scored:
        """The choice's held-out scores, without the smearing that would count as an error of the log."""
        return self.refitted_on(self.bench) if self.found.scoring.smears else self.held.scored

    def refitted_on(self, bench: Bench) -> Scored:
        return Scored.joined(self.choice.only.run(bench, self.scoring).held_out(np.zeros(1, int)))

    def row_losses(self, scored: Scored) -> Floats:
        """(rows,) the diagnosis's loss of some scores of the choice."""
        return self.scoring.through(self.choice.family.loss.link).row_losses(scored.y, scored.scores[:, 0])
