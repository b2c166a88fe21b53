"""Bias and variance, from refits to resamples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import NotApplicable
from foldwise.core.folds import k_fold
from foldwise.core.messages import Message
from foldwise.learners.calibration import calibrated
from foldwise.learners.cross_validation import Trial, mean_losses
from foldwise.learners.dataset import Dataset
from foldwise.learners.learner import ModelPath, together
from foldwise.learners.linear.learner import LinearPath
from foldwise.learners.resampling import enough_of, resampling, variance_scale
from foldwise.report.results import Decomposition, ErrorRateParts
from foldwise.study.bias_variance.decomposition import BiasVariance, Round, decompose, path_scale
from foldwise.study.search.procedure import Search

# Either number of rounds leaves every row out twice, which is the least that shows a variance.
DECOMPOSITION_ROUNDS, SLOW_ROUNDS = 20, 8
DECOMPOSITION_POINTS = 9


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
    def _parts(self) -> dict[Trial[ModelPath], BiasVariance]:
        """The choice at its points, and each other degree's best, all on the same resamples."""
        choice, layout = self.found.choice, self.sample.layout
        if layout.times is not None:
            raise NotApplicable(Message("skip-time-order", "Resampling would mix earlier and later rows."))
        learners = {trial: trial.path.learner(np.array([trial.at])) for trial in self.by_degree}
        learners[choice] = own = choice.path.learner(self._points)
        seed, k = self.found.plan.seed, len(self.found.splits)
        if own.is_slow and self._can_reuse_folds:
            # A fold or two of another deal leave some rows out a second time.
            splits = enough_of(k_fold(layout, k, seed + 1), 2)
        else:
            rounds = SLOW_ROUNDS if own.is_slow else DECOMPOSITION_ROUNDS
            splits = resampling(layout.n_rows, layout.groups, seed, rounds, own.resampling)
        paths = (
            path
            for learner in together(learners.values())
            for path in learner.fit(self.sample, splits.without_full())
        )
        return {trial: self._decompose(trial, path) for trial, path in zip(learners, paths, strict=True)}

    @property
    def _can_reuse_folds(self) -> bool:
        """Folds that leave out less than a fifth would overstate the variance of a model that jumps."""
        found = self.found
        return (
            len(found.splits) == 5
            and self.sample.n_rows == found.data.n_rows
            and not found.data.outcome.smears
        )

    def _decompose(self, trial: Trial[ModelPath], path: ModelPath) -> BiasVariance:
        """path: the trial's refits."""
        for cause in path.failures.values():
            raise NotApplicable(Message("skip-refit-failed", "A refit failed: {cause}", cause=cause))
        held, rows = path.held_out(), self.sample.in_memory
        held = calibrated(held) if path.gives_margins else held
        scale: Floats | float
        if len(path.splits) <= 2:
            held += trial.path.held_out(self._points if trial is self.found.choice else np.array([trial.at]))
            scale = len(self.found.splits) - 1
        elif isinstance(path, LinearPath):
            scale = path_scale(path.solved.problem, path.solved.fits)
        else:
            scale = variance_scale(path.splits)
        rounds = [Round(each.rows, path.outcome.fitted_means(each.scores)) for each in held]
        return decompose(rows.y, rounds, scale, rows.weight)

    def _decomposition(self, setting: str, values: Floats, terms: Floats, chosen: int) -> Decomposition:
        loss = self.sample.outcome.squared_metric.label
        return Decomposition(loss, setting, values, terms[0], terms[1], terms[0] - terms[1], chosen)
