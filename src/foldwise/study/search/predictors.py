"""From a chosen candidate to the predictor that a model keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.calibration import calibration
from foldwise.learners.dataset import Dataset
from foldwise.learners.linear.held_out import Scored
from foldwise.learners.scoring import Scoring
from foldwise.model.members import Foreign, Linear, Predictor
from foldwise.objectives.links import LOG
from foldwise.report.results import Threshold
from foldwise.study.search.bench import Bench
from foldwise.study.search.procedure import Pick, Search
from foldwise.study.search.threshold import tuned_threshold

# On more rows the razor hardly shrinks a model, and a streamed table is spared a pass.
MOST_RECALIBRATED_ROWS = 100_000


@dataclass(frozen=True)
class Tuning:
    """What the choice's out-of-fold scores settle: the calibration of its scores, and the cut.

    held_out_cut: the cut on the scale of `Entry.held_out`.
    """

    slope: float
    shift: Floats
    cut: float = 0.0
    threshold: Threshold | None = None
    held_out_cut: float = 0.0

    def member(self, pick: Pick, split: int) -> Linear | Foreign:
        member = pick.entry.member(pick.candidate, split)
        if isinstance(member, Foreign):
            return replace(member, slope=self.slope, shift=tuple((member.shift + self.shift).tolist()))
        coef, intercept = (self.slope * np.array(part) for part in (member.coef, member.intercept))
        return Linear(
            member.recipe, tuple(map(tuple, coef.tolist())), tuple((intercept + self.shift).tolist())
        )

    def predictor(self, pick: Pick, splits: Sequence[int]) -> Predictor:
        """The average of the models that those splits fitted."""
        scoring = pick.entry.scoring
        link = LOG if scoring.log_target else pick.family.loss.link
        members, ceilings = tuple(self.member(pick, split) for split in splits), pick.entry.ceilings
        ceiling = None if ceilings is None else float(ceilings[list(splits)].max())
        return Predictor(members, link, self.cut, scoring.floor, ceiling)

    def delivered(self, pick: Pick, ensemble: bool) -> Predictor:
        splits = pick.entry.bench.splits
        return self.predictor(pick, range(len(splits)) if ensemble else [splits.full])


def tune(found: Search) -> Tuning:
    choice = found.choice
    slope, shift = _calibration(choice) if choice.family.gives_margins else _recalibration(choice)
    # Margins come out of `held_out` calibrated already.
    scale = (1.0, 0.0) if choice.family.gives_margins else (slope, float(shift[0]))
    cut, threshold = tuned_threshold(found, *scale)
    return Tuning(slope, shift, cut, threshold, (cut - scale[1]) / scale[0] if threshold else 0.0)


def _calibration(choice: Pick) -> tuple[float, Floats]:
    slope, shift = calibration(Scored.joined(choice.entry.raw_held_out(np.array([choice.candidate]))))
    return float(slope[0, 0]), shift[0]


def _recalibration(choice: Pick) -> tuple[float, Floats]:
    """The razor's strong penalty leaves probabilities too near their mean, so the log-odds are stretched.

    This is the cross-validated calibration factor of van Houwelingen and le Cessie (1990). It never shrinks
    them, since on a weak signal a noisy factor could flatten the ranking or turn it round.
    """
    data, has_terms = choice.entry.bench.data, choice.entry.n_terms(choice.candidate)
    is_shrunk = data.reader.target.classes and choice.family.is_penalised and has_terms
    if is_shrunk and data.n_rows <= MOST_RECALIBRATED_ROWS:
        slope, shift = _calibration(choice)
        if slope > 1:
            return slope, shift
    return 1.0, np.zeros(1)


def fitted_pick(found: Search, data: Dataset | None = None) -> Pick:
    """The choice with its fitted models: on the search's rows, or refitted as it stands to `data`."""
    procedure, pick = found.procedure, found.choice
    if data is None and pick.entry.has_members:
        return pick
    data = data or found.bench.data
    bench = Bench(data, procedure.splits(data) if procedure.plan.ensemble else Splits.none(data.n_rows))
    return refit(pick, pick.family.bench_for(bench, procedure.plan.seed), found.scoring)


def refit(pick: Pick, bench: Bench, scoring: Scoring) -> Pick:
    """The one candidate on another bench, with its fitted models kept."""
    entry = pick.only.keeping_members().run(bench, scoring, with_training=True)
    if entry.trials.failures:
        raise FoldwiseError(
            Message(
                "refit-failed",
                "{name} failed when it was refitted: {cause}",
                name=pick.family.name,
                cause=entry.trials.failures[0],
            )
        )
    return Pick(entry, 0)
