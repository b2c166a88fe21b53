"""The search as the report's tables: candidates and complexity curves."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.learners.cross_validation import Trial, mean_losses
from foldwise.learners.learner import ModelPath
from foldwise.metrics.intervals import cv_interval, standard_error
from foldwise.report.results import Tried, ValidationCurve
from foldwise.study.evaluate.nested_interval import NestedInterval
from foldwise.study.evaluate.paired import Losses
from foldwise.study.search.procedure import Search

# The complexity curve has a point for each such step in the degrees of freedom, from this many up.
STEPS_PER_DOUBLING, LEAST_FREEDOM = 2, 0.5


@dataclass(frozen=True)
class Description:
    found: Search

    @cached_property
    def baseline_loss(self) -> float:
        """For R2 and D2: the constant's loss on the rows that it was fitted to."""
        return self.found.baseline.training

    @cached_property
    def nested(self) -> NestedInterval:
        return NestedInterval(self.found)

    @cached_property
    def _strata(self) -> Ints | None:
        return self.found.data.layout.dealt_by_class()

    def natural(self, loss: Floats | float) -> Floats:
        return self.found.metric.from_loss(loss, self.baseline_loss)

    @cached_property
    def leaders(self) -> list[Trial[ModelPath]]:
        """The best of each model and degree, in the order tried, with the baseline last."""
        found, rivals = self.found, dict[tuple[str, int], list[Trial[ModelPath]]]()
        for trial in (*found.trials[1:], found.baseline):
            rivals.setdefault((trial.path.name, trial.path.degree), []).append(trial)
        return [
            found.simplest(trials, "min") if np.isfinite(mean_losses(trials)).any() else trials[0]
            for trials in rivals.values()
        ]

    def tried(self, trial: Trial[ModelPath]) -> Tried:
        path, found, at = trial.path, self.found, trial.at
        weights, n_rows = found.baseline.weights, found.data.n_rows
        cv = cv_interval(trial.losses, weights, found.metric, n_rows, self.baseline_loss, self._strata)
        if trial is found.choice:
            cv = self.nested.around(cv)
        failure, freedom = path.failures.get(at), float(path.freedom[at])
        return Tried(
            path.name,
            path.degree,
            path.params(at),
            path.n_terms(at),
            freedom if np.isfinite(freedom) else None,
            Estimate.undefined(failure) if failure else cv,
            Estimate.undefined(failure) if failure else self._gain(trial),
            failure,
            path.outcome.loss_name,
        )

    @cached_property
    def _choice_losses(self) -> Losses:
        return Losses.of(self.found.choice, self.found.metric)

    def _gain(self, trial: Trial[ModelPath]) -> Estimate:
        """The paired interval of the loss, carried into the metric's units around the choice's score."""
        found, base = self.found, self.found.choice.mean
        own = self._choice_losses if trial is found.choice else Losses.of(trial, found.metric)
        excess = own.excess(self._choice_losses, found.data.layout)
        losses = np.maximum(base + np.array([excess.value, excess.high, excess.low], float), 0.0)
        sign = 1 if self.found.metric.higher_is_better else -1
        value, low, high = sign * (self.natural(losses) - self.natural(base)) + 0.0
        return Estimate.of(value, low, high, excess.reason or Message("too-few-splits", "too few splits"))

    def penalty_curve(self) -> ValidationCurve | None:
        choice = self.found.choice
        # Where the constant wins, the nearest path is shown, and its strongest penalty stands for it.
        along = self.found.along(self._nearest.path)
        shown = along[0] if choice.path.is_constant else choice
        setting = shown.path.setting
        if setting is None or len(setting.values) < 2:
            return None
        trials = [along[at] for at in setting.order]
        return self._curve(setting.name, setting.values[setting.order], trials, trials.index(shown))

    @cached_property
    def _nearest(self) -> Trial[ModelPath]:
        """The choice or, where the constant wins, the candidate that came nearest to beating it."""
        found = self.found
        return found.simplest(found.trials[1:], "min") if found.choice.path.is_constant else found.choice

    @property
    def _of_each_degree(self) -> list[Trial[ModelPath]]:
        return [each for each in self.leaders if each.path.name == self._nearest.path.name]

    def by_degree(self) -> list[Trial[ModelPath]]:
        """That model's best at each degree, with the choice itself at its own."""
        choice = self.found.choice
        return [choice if each.path.degree == choice.path.degree else each for each in self._of_each_degree]

    def degree_curve(self) -> ValidationCurve | None:
        if self._nearest.path.n_terms(0) is None:
            return None
        trials = [self.leaders[-1], *self._of_each_degree]
        degrees = [trial.path.degree for trial in trials]
        return self._curve(
            "degree", np.array(degrees, float), trials, degrees.index(self.found.choice.path.degree)
        )

    def complexity_curve(self) -> ValidationCurve | None:
        """The best candidate at each number of degrees of freedom, from the constant to the richest."""
        found = self.found
        trials = [
            trial for trial in found.trials if _size(trial) >= LEAST_FREEDOM and np.isfinite(trial.mean)
        ]
        if not trials or not np.isfinite(_size(found.choice)):
            return None
        steps: dict[int, list[Trial[ModelPath]]] = {}
        for trial in trials:
            steps.setdefault(int(np.floor(STEPS_PER_DOUBLING * np.log2(_size(trial)))), []).append(trial)
        leaders = [min(rivals, key=lambda each: each.mean) for _, rivals in sorted(steps.items())]
        # A step that only a poor family reaches would be a spike, so the curve falls to its best point.
        losses = mean_losses(leaders)
        kept = (losses == np.minimum.accumulate(losses)) | (np.arange(len(losses)) > losses.argmin())
        shown = sorted(dict.fromkeys([self.leaders[-1], *compress(leaders, kept), found.choice]), key=_size)
        return self._curve("complexity", np.array(list(map(_size, shown))), shown, shown.index(found.choice))

    def _curve(
        self, setting: str, values: Floats, trials: list[Trial[ModelPath]], chosen: int
    ) -> ValidationCurve:
        weight = self.found.baseline.weights
        losses, weight = np.array([trial.losses[weight > 0] for trial in trials]), weight[weight > 0]
        mean, error = losses @ weight / weight.sum(), standard_error(losses, weight)
        low, high = np.sort(self.natural(np.maximum([mean - error, mean + error], 0.0)), axis=0)
        training = [trial.training for trial in trials]
        best = int(np.nanargmin(mean))
        return ValidationCurve(
            setting, values, self.natural(mean), low, high, self.natural(np.array(training)), chosen, best
        )


def _size(trial: Trial[ModelPath]) -> float:
    return float(trial.path.size[trial.at])
