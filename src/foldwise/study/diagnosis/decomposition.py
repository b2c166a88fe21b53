"""Bias and variance, from refits to resamples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import NotApplicable
from foldwise.core.folds import k_fold
from foldwise.core.messages import Message
from foldwise.core.splits import Splits
from foldwise.learners.calibration import calibrated
from foldwise.learners.cross_validation import Trial, mean_losses
from foldwise.learners.dataset import Dataset
from foldwise.learners.learner import Learner, ModelPath, together
from foldwise.learners.linear.learner import LinearPath
from foldwise.learners.resampling import enough_of, resampling, variance_scale
from foldwise.learners.scores import Scored
from foldwise.model.outcomes import Outcome
from foldwise.report.results import Decomposition, ErrorRateParts
from foldwise.study.bias_variance.decomposition import BiasVariance, Round, decompose, path_scale
from foldwise.study.search.procedure import Search

# Either number of rounds leaves every row out twice, which is the least that shows a variance.
DECOMPOSITION_ROUNDS, SLOW_ROUNDS = 20, 8
DECOMPOSITION_POINTS = 9


@dataclass(frozen=True)
class _Refitted:
    """scale: from the rounds' spread to the variance, where that depends on the fits, as a line's does."""

    outcome: Outcome
    rounds: list[Round]
    scale: Floats | None


@dataclass(frozen=True)
class Decomposer:
    """by_degree: the chosen model at each degree."""

    found: Search
    sample: Dataset
    by_degree: list[Trial[ModelPath]]

    def along_penalty(self) -> Decomposition:
        choice, setting = self.found.choice, self.found.choice.path.setting
        if setting is None or not choice.path.is_penalised:
            raise NotApplicable(Message("skip-no-path", "The choice has no penalty path."))
        parts = self._parts[choice]
        terms = np.array([parts.error, parts.variance])
        return self._decomposition(setting.name, setting.values[self._points], terms, self._chosen_point)

    def across_degrees(self) -> Decomposition:
        choice, terms = self.found.choice, []
        trials = [choice, *self.by_degree] if choice.path.is_constant else self.by_degree
        for trial in trials:
            parts, at = self._parts[trial], self._chosen_point if trial is choice else 0
            terms.append(np.array([parts.error, parts.variance])[:, at])
        degrees = np.array([trial.path.degree for trial in trials], float)
        return self._decomposition("degree", degrees, np.array(terms).T, trials.index(choice))

    def error_rate(self) -> ErrorRateParts:
        if not self.sample.outcome.classes:
            raise NotApplicable(Message("skip-number-target", "The target is a number."))
        parts = self._parts[self.found.choice].zero_one
        assert parts is not None
        return ErrorRateParts(*(float(np.asarray(part)[self._chosen_point]) for part in vars(parts).values()))

    @cached_property
    def _points(self) -> Ints:
        """On the chosen path, to a little past the best; for another estimator, the choice alone."""
        path, chosen = self.found.choice.path, self.found.choice.at
        if not path.is_penalised:
            return np.array([chosen])
        best, last = int(np.nanargmin(mean_losses(self.found.along(path)))), len(path) - 1
        end = min(max(best, chosen) + last // 5, last)
        return np.union1d(np.linspace(0, end, DECOMPOSITION_POINTS).round().astype(int), [chosen])

    @property
    def _chosen_point(self) -> int:
        return int(np.searchsorted(self._points, self.found.choice.at))

    @cached_property
    def refits(self) -> Callable[[], list[list[_Refitted]]]:
        """Reading this sets them going. They come in batches of resamples, each with every trial's."""
        if self.sample.layout.times is not None:
            raise NotApplicable(Message("skip-time-order", "Resampling would mix earlier and later rows."))
        learners = [trial.path.learner(candidates) for trial, candidates in self._candidates.items()]
        splits, runner = self._splits, self.sample.runner
        # A quick learner's splits share their sums, and a slow one's gain nothing from each other.
        batches = [splits.only([at]) for at in range(len(splits))] if self._learner.is_slow else [splits]
        return runner.begin(partial(_refitted, learners, self.sample.detached()), batches, runner.jobs)

    @cached_property
    def _candidates(self) -> dict[Trial[ModelPath], Ints]:
        """The choice at its points, and each other degree's best."""
        return {trial: np.array([trial.at]) for trial in self.by_degree} | {self.found.choice: self._points}

    @cached_property
    def _learner(self) -> Learner:
        return self.found.choice.path.learner(self._points)

    @cached_property
    def _splits(self) -> Splits:
        layout, seed = self.sample.layout, self.found.plan.seed
        if self._reuses_folds:
            # A fold or two of another deal leave some rows out a second time.
            return enough_of(k_fold(layout, len(self.found.splits), seed + 1), 2)
        rounds = SLOW_ROUNDS if self._learner.is_slow else DECOMPOSITION_ROUNDS
        return resampling(layout.n_rows, layout.groups, seed, rounds, self._learner.resampling)

    @cached_property
    def _parts(self) -> dict[Trial[ModelPath], BiasVariance]:
        by_trial = zip(self._candidates, zip(*self.refits(), strict=True), strict=True)
        return {trial: self._decompose(trial, batches) for trial, batches in by_trial}

    @property
    def _reuses_folds(self) -> bool:
        """Folds that leave out less than a fifth would overstate the variance of a model that jumps."""
        found = self.found
        return (
            self._learner.is_slow
            and len(found.splits) == 5
            and self.sample.n_rows == found.data.n_rows
            and not found.data.outcome.smears
        )

    def _decompose(self, trial: Trial[ModelPath], batches: Sequence[_Refitted]) -> BiasVariance:
        rounds, rows = [each for batch in batches for each in batch.rounds], self.sample.in_memory
        scale: Floats | float | None = batches[0].scale
        if self._reuses_folds:
            rounds += _rounds(batches[0].outcome, trial.path.held_out(self._candidates[trial]))
            scale = len(self.found.splits) - 1
        return decompose(
            rows.y, rounds, variance_scale(self._splits) if scale is None else scale, rows.weight
        )

    def _decomposition(self, setting: str, values: Floats, terms: Floats, chosen: int) -> Decomposition:
        loss = self.sample.outcome.squared_metric.label
        return Decomposition(loss, setting, values, terms[0], terms[1], terms[0] - terms[1], chosen)


def _refitted(learners: Sequence[Learner], sample: Dataset, splits: Splits) -> list[_Refitted]:
    refits = []
    paths = (path for learner in together(learners) for path in learner.fit(sample, splits.without_full()))
    for path in paths:
        for cause in path.failures.values():
            raise NotApplicable(Message("skip-refit-failed", "A refit failed: {cause}", cause=cause))
        held = calibrated(path.held_out()) if path.gives_margins else path.held_out()
        scale = path_scale(path.solved.problem, path.solved.fits) if isinstance(path, LinearPath) else None
        refits.append(_Refitted(path.outcome, _rounds(path.outcome, held), scale))
    return refits


def _rounds(outcome: Outcome, held: Sequence[Scored]) -> list[Round]:
    return [Round(each.rows, outcome.fitted_means(each.scores)) for each in held]
