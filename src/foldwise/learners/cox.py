"""Cox's model from any learner of counts.

With the cumulative baseline hazard as the exposure, the events are a Poisson target. Given the scores, the
baseline is Breslow's. Alternating the two maximises the partial likelihood. A baseline is learned from the
targets, so each split gets its own, and the inner learner sees one split's training rows at a time.
Linear models of tall tables need no alternation: their solver follows the baseline itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.splits import Splits
from foldwise.core.threads import map_threads
from foldwise.learners.cross_validation import Trial, best_of, cross_validate
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.learners.learner import Learner, ModelPath, together
from foldwise.learners.linear.learner import LinearPath
from foldwise.learners.linear.solve import is_wide
from foldwise.learners.scores import EVERY, Piece, Scan, Scored, Scorer, Selected
from foldwise.metrics.definitions import Metric
from foldwise.model.event import Event
from foldwise.model.members import Linear, Member, Predictor
from foldwise.model.outcomes import Number, Outcome
from foldwise.objectives.losses import Poisson
from foldwise.objectives.response import Response
from foldwise.objectives.survival import RiskSets, durations

# The alternation stops once the log exposures move less than this, or after so many rounds. A whole path
# shares one baseline, and a slow learner tunes itself anew in each round, so neither can be exact.
NEAR, EXACT = (0.02, 8), (1e-8, 50)
# A row that ends before the first event has no exposure, and so no say in the fit.
LEAST_EXPOSURE = 1e-12
MOST_STRETCH = 10.0


def for_outcome(learner: Learner, outcome: Outcome) -> Learner:
    """The learner itself, unless the outcome has a baseline hazard to learn."""
    if not isinstance(outcome, Event):
        return learner
    start = getattr(learner, "start", None)  # Only trees have one.
    return CoxLearner(learner, start and CoxLearner(start))


def outcome_of(trial: Trial[ModelPath], split: int) -> Outcome:
    """The one that goes with a split's scores. An event's holds the baseline hazard of that split."""
    path = trial.path
    return path.outcome_of(split, np.array([trial.at])) if isinstance(path, CoxPath) else path.outcome


def calibration_slope(held: Sequence[Scored]) -> float:
    """The factor, of 1 or more, on one candidate's held-out scores that has the best partial likelihood."""
    from scipy.optimize import minimize_scalar  # Slow to import, and only events need it.

    folds = [(RiskSets(each.y, each.weight), each.scores[:, 0, 0], each.weights.mean()) for each in held]

    def deviance(slope: float) -> float:
        return float(sum(weight * sets.partial_deviance(slope * scores) for sets, scores, weight in folds))

    slope = float(minimize_scalar(deviance, bounds=(1, MOST_STRETCH), method="bounded").x)
    return slope if deviance(slope) < deviance(1.0) else 1.0


@dataclass(frozen=True)
class CoxLearner(Learner):
    """guide: for trees, the learner that they start from. Its baseline is their exposure, since their own
        scores of the training rows are too good, and would make it too steep.
    known: the search's trials so far. The best one's baselines are the first to be tried.
    is_settled: the candidates are fixed, and need no first fit to find them.
    """

    inner: Learner
    guide: Learner | None = None
    known: Sequence[Trial[ModelPath]] = ()
    is_settled: bool = False

    streams = False

    @property
    def is_slow(self) -> bool:  # type: ignore[override]
        return self.inner.is_slow

    @property
    def names(self) -> Sequence[str]:
        return self.inner.names

    def after(self, trials: Sequence[Trial[ModelPath]]) -> Self:
        wanted = self.guide.names if self.guide else [trial.path.name for trial in trials]
        return replace(self, known=[trial for trial in trials if trial.path.name in wanted])

    def nearby(self, factors: Floats) -> Self:
        return replace(self, inner=self.inner.nearby(factors))

    def fit(self, data: Dataset, splits: Splits) -> Sequence["CoxPath"]:
        data = data.loaded()
        start = self._start(data, splits)

        def fitted(inner: Sequence[Learner], split: int) -> list[CoxFit]:
            if start is None:
                return _alternated(inner, TrainingRows.of(data, splits.train_blocks(split)[splits.block]))
            assert isinstance(start.path, CoxPath)
            before = start.path.fits[split]
            scores = before.scores(np.array([start.at]))[:, 0]
            if self.guide is None:
                return _alternated(inner, before.rows, scores)
            known = [replace(start, path=before.path)]
            return before.rows.fitted([each.after(known) for each in inner], before.rows.offset(scores))

        # As for any outcome, the settings to try follow from all the rows, and then each split fits them.
        inner = [self.inner] if self.is_settled or not start or not self.guide else self._searched(start)
        full = fitted(inner, splits.full)
        inner = together(each.path.learner(np.arange(len(each.path))) for each in full)
        jobs = data.jobs_for(data.n_rows * len(data.inputs.places) * (20 if self.is_slow else 1))
        folds = map_threads(partial(fitted, inner), range(len(splits)), jobs)
        guide = start.path.learner(np.array([start.at])) if start and self.guide else None
        return [CoxPath.of(data, splits, fits, guide) for fits in zip(*folds, full, strict=True)]

    def _start(self, data: Dataset, splits: Splits) -> Trial[ModelPath] | None:
        trials = self.known
        if self.guide and not trials:
            paths = self.guide.fit(data, splits)
            if self.is_settled:
                return Trial(paths[0], 0, np.zeros(1), np.ones(1))
            trials = cross_validate(paths, data.outcome.loss_metric)
        return best_of(trials) if trials else None

    def _searched(self, start: Trial[ModelPath]) -> list[Learner]:
        """Trees find their settings on held-out rows. These fits share a baseline, so none is kept."""
        assert isinstance(start.path, CoxPath)
        full = start.path.fits[-1]
        counts = full.rows.as_counts(full.rows.offset(full.scores(np.array([start.at]))[:, 0]))
        known = replace(start, path=replace(start.path, data=counts, outcome=counts.outcome))
        paths = self.inner.after([known]).fit(counts, start.path.splits)
        return [path.learner(np.arange(len(path))) for path in paths]


@dataclass(frozen=True)
class TrainingRows:
    """One split's, in memory."""

    data: Dataset

    @classmethod
    def of(cls, data: Dataset, counts: Floats) -> Self:
        """counts: (rows,) how often each trains."""
        if counts.max() > 1:
            rows = data.in_memory
            response = replace(rows.response, weight=rows.response.weights * counts)
            data = replace(data, whole=replace(rows, response=response))
        return cls(data.take(counts > 0))

    @cached_property
    def sets(self) -> RiskSets:
        return RiskSets(self.data.in_memory.y, self.data.in_memory.weight)

    def offset(self, scores: Floats) -> Floats:
        """(rows,) the log exposures that go with (rows,) scores, once those are centred."""
        return np.log(np.maximum(self.sets.exposures(scores - self.mean(scores)), LEAST_EXPOSURE))

    def mean(self, values: Floats) -> Floats:
        return np.asarray(self.sets.weight @ values / len(values))

    def as_counts(self, offset: Floats) -> Dataset:
        data, rows = self.data, self.data.in_memory
        reader = replace(data.reader, outcome=Number(data.outcome.column, Poisson()))
        response = Response(self.sets.is_event.astype(float), rows.weight, offset, durations(rows.y))
        return Dataset(data.rows, reader, data.layout, data.runner, replace(rows, response=response))

    def fitted(self, learners: Sequence[Learner], offset: Floats) -> list["CoxFit"]:
        counts, splits = self.as_counts(offset), Splits.none(len(offset))
        return [CoxFit(self, path) for learner in learners for path in learner.fit(counts, splits)]


@dataclass(frozen=True)
class CoxFit:
    """A path of Poisson models that was fitted to all of `rows`."""

    rows: TrainingRows
    path: ModelPath

    @property
    def is_exact(self) -> bool:
        """Whether its solver gave each candidate its own baseline."""
        path = self.path
        return isinstance(path, LinearPath) and not is_wide(path.solved.problem, path.solved.asked)

    def scores(self, candidates: Selected = EVERY) -> Floats:
        """(rows, candidates) of those rows."""
        rows, scorer = self.rows.data.in_memory, self.path.fitted_scorer(self.path.splits.full, candidates)
        pieces = np.array_split(np.arange(len(rows.y)), len(rows.y) // self.path.piece_rows + 1)
        return np.concatenate([scorer(rows, piece)[:, :, 0] for piece in pieces])

    @cached_property
    def summary(self) -> tuple[Floats, Floats, Floats]:
        """Each candidate's mean score, the baseline of a row with that score, and Akaike's criterion."""
        rows, scores, outcome = self.rows, self.scores(), self.rows.data.outcome
        assert isinstance(outcome, Event)
        centres = rows.mean(scores)
        criterion = rows.sets.partial_deviance(scores) + 2 * np.nan_to_num(self.path.freedom)
        return centres, outcome.grid.baselines(rows.sets, scores - centres), criterion


def _alternated(
    learners: Sequence[Learner], rows: TrainingRows, scores: Floats | None = None
) -> list[CoxFit]:
    """All the candidates are fitted with the baseline of the one that Akaike's criterion prefers.

    scores: where to start. Each step is lengthened by the secant through the last two (Anderson, 1965).
    """
    offset, last = rows.offset(np.zeros(rows.data.n_rows) if scores is None else scores), None
    for done in range(1, EXACT[1] + 1):
        fits = rows.fitted(learners, offset)
        # A lone model goes on, since its bands are read from the Poisson model with its own baseline.
        if all(fit.is_exact and len(fit.path) > 1 for fit in fits):
            break
        best = min(fits, key=lambda fit: fit.summary[2].min())
        at = np.argmin(best.summary[2], keepdims=True)
        target = rows.offset(best.scores(at)[:, 0])
        step, is_alone = target - offset, len(fits) == len(best.path) == 1 and not learners[0].is_slow
        tolerance, most = EXACT if is_alone else NEAR
        if rows.mean(step**2) < tolerance**2 or done == most or not best.path.converged[at].all():
            break
        offset = target
        if last is not None and (change := step - last[0]).any():
            offset = target - np.clip(step @ change / (change @ change), -4, 0.5) * (target - last[1])
        last = step, target
    return fits


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxPath(ModelPath):
    """fits: one for each split, and lastly the full fit. An average training row scores 0."""

    fits: Sequence[CoxFit]
    guide: Learner | None
    _exact: dict[int, CoxFit] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset, splits: Splits, fits: Sequence[CoxFit], guide: Learner | None) -> Self:
        full = fits[-1].path
        return cls(
            name=full.name,
            data=data,
            splits=splits,
            outcome=data.outcome,
            freedom=full.freedom,
            converged=np.asarray(np.all([fit.path.converged for fit in fits], axis=0)),
            degree=full.degree,
            setting=full.setting,
            is_penalised=full.is_penalised,
            notices=full.notices,
            fits=fits,
            guide=guide,
        )

    @property
    def inner(self) -> ModelPath:
        return self.fits[-1].path

    def learner(self, candidates: Ints) -> CoxLearner:
        return CoxLearner(self.inner.learner(candidates), self.guide, is_settled=True)

    def delivered(self, candidate: int) -> tuple[ModelPath, int]:
        """The Poisson fit to all the rows, with the candidate's very own baseline, and its place there."""
        fit, alone = self.fits[-1], np.array([candidate])
        if len(self) == 1 or self.guide:
            return fit.path, candidate
        if candidate not in self._exact:
            learner = fit.path.learner(alone)
            (self._exact[candidate],) = _alternated([learner], fit.rows, fit.scores(alone)[:, 0])
        return self._exact[candidate].path, 0

    def fitted_scorer(self, split: int, candidates: Selected) -> Scorer:
        fit = self.fits[split]
        scorer = fit.path.fitted_scorer(fit.path.splits.full, candidates)
        return partial(_centred, scorer, fit.summary[0][candidates])

    def outcome_of(self, split: int, candidates: Selected) -> Event:
        assert isinstance(self.outcome, Event)
        return self.outcome.with_baselines(self.fits[split].summary[1][candidates])

    def scan(self, split: int, candidates: Selected = EVERY, training: bool = False) -> Scan:
        outcome = self.outcome_of(split, candidates)
        return _ScanWithBaselines(**vars(super().scan(split, candidates, training)), outcome=outcome)

    def fitted_member(self, candidate: int, split: int) -> Member:
        fit = self.fits[split]
        path, at = self.delivered(candidate) if split == self.splits.full else (fit.path, candidate)
        member = path.fitted_member(at, path.splits.full)
        return member.rescaled(1.0, -fit.rows.mean(member.scores(fit.rows.data.in_memory.values)))

    def predictor(self, candidate: int, splits: Sequence[int]) -> Predictor:
        return self.with_baseline(super().predictor(candidate, splits), -1 if splits[1:] else splits[0])

    def with_baseline(self, predictor: Predictor, split: int) -> Predictor:
        """With the one that its scores give on a split's training rows."""
        rows = self.fits[split].rows
        assert isinstance(self.outcome, Event)
        baselines = self.outcome.grid.baselines(rows.sets, predictor.scores(rows.data.in_memory.values))
        return replace(predictor, outcome=self.outcome.with_baselines(baselines))

    def covariance(self, candidate: int, member: Linear, sample: Chunk) -> Floats | None:
        """It takes the baseline as known, which leaves the bands a little narrow."""
        path, at = self.delivered(candidate)
        return path.covariance(at, member, path.data.in_memory)

    def widened(self, mean_losses: Floats) -> "CoxPath | None":
        if (wider := self.inner.widened(mean_losses)) is None:
            return None
        return CoxLearner(wider.learner(np.arange(len(wider)))).fit(self.data, self.splits)[0]

    def is_on_edge(self, mean_losses: Floats) -> bool:
        return self.inner.is_on_edge(mean_losses)

    def params(self, candidate: int) -> dict[str, Any]:
        return self.inner.params(candidate)

    def n_terms(self, candidate: int) -> int | None:
        return self.inner.n_terms(candidate)

    @property
    def is_readable(self) -> bool:  # type: ignore[override]
        return self.inner.is_readable

    @property
    def complexity(self) -> Floats:
        return self.inner.complexity

    @property
    def size(self) -> Floats:
        return self.inner.size

    @property
    def piece_rows(self) -> int:
        return self.inner.piece_rows


def _centred(scorer: Scorer, centres: Floats, chunk: Chunk, rows: Ints) -> Floats:
    return scorer(chunk, rows) - centres[:, None]


@dataclass(frozen=True)
class _ScanWithBaselines(Scan):
    """A split's models are judged together with that split's baselines."""

    outcome: Event

    def __call__(self, batch: Piece) -> Iterator[Scored]:
        return (_ScoredWithBaselines(**vars(each), outcome=self.outcome) for each in super().__call__(batch))


@dataclass(frozen=True)
class _ScoredWithBaselines(Scored):
    outcome: Event

    def loss_sums(self, outcome: Outcome, metric: Metric) -> Floats:
        return Scored(self.rows, self.response, self.scores).loss_sums(self.outcome, metric)
