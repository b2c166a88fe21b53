"""The search as the report's tables: candidates and complexity curves."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.metrics.intervals import cv_interval, paired_interval, standard_error
from foldwise.report.results import Tried, ValidationCurve
from foldwise.study.evaluate.nested_interval import NestedInterval
from foldwise.study.search.families.family import Entry, Family
from foldwise.study.search.procedure import Pick, Search

# The complexity curve has a point for each such step in the degrees of freedom, from this many up.
STEPS_PER_DOUBLING, LEAST_FREEDOM = 2, 0.5


@dataclass(frozen=True)
class Description:
    found: Search

    @cached_property
    def baseline_loss(self) -> float:
        """For R2 and D2: the constant's loss on the rows that it was fitted to."""
        training = self.found.entries[0].trials.training
        return np.nan if training is None else float(training[0])

    @cached_property
    def nested(self) -> NestedInterval:
        return NestedInterval(self.found)

    @cached_property
    def _strata(self) -> Ints | None:
        return self.found.bench.data.layout.dealt_by_class()

    def natural(self, loss: Floats | float) -> Floats:
        return self.found.procedure.scoring.metric.from_loss(loss, self.baseline_loss)

    @cached_property
    def leaders(self) -> list[Pick]:
        """The best of each model and degree, in the order tried, with the baseline last."""
        rivals: dict[tuple[str, int], list[Entry[Family]]] = {}
        for entry in (*self.found.entries[1:], self.found.entries[0]):
            rivals.setdefault((entry.family.name, entry.family.degree), []).append(entry)
        return [
            self.found.pick(entries, "min")
            if any(np.isfinite(e.trials.mean).any() for e in entries)
            else Pick(entries[0], 0)
            for entries in rivals.values()
        ]

    def tried(self, pick: Pick) -> Tried:
        entry, found, at = pick.entry, self.found, pick.candidate
        metric = found.scoring.metric
        cv = cv_interval(
            pick.losses,
            found.split_weight,
            metric,
            found.bench.data.n_rows,
            self.baseline_loss,
            self._strata,
        )
        if pick == found.choice:
            cv = self.nested.around(cv)
        failure = entry.trials.failures.get(at)
        return Tried(
            entry.family.name,
            entry.family.degree,
            entry.params(at),
            entry.n_terms(at),
            _freedom(pick) if np.isfinite(_freedom(pick)) else None,
            Estimate.undefined(failure) if failure else cv,
            Estimate.undefined(failure) if failure else self._gain(pick),
            failure,
            entry.family.loss.name,
        )

    def _gain(self, pick: Pick) -> Estimate:
        """The paired interval of the loss, carried into the metric's units around the choice's score."""
        choice, weight = self.found.choice, self.found.split_weight
        excess = paired_interval(pick.losses - choice.losses, weight)
        base = float(np.average(choice.losses[weight > 0], weights=weight[weight > 0]))
        losses = np.maximum(base + np.array([excess.value, excess.high, excess.low], float), 0.0)
        sign = 1 if self.found.procedure.scoring.metric.higher_is_better else -1
        value, low, high = sign * (self.natural(losses) - self.natural(base)) + 0.0
        return Estimate.of(value, low, high, excess.reason or Message("too-few-splits", "too few splits"))

    def penalty_curve(self) -> ValidationCurve | None:
        choice = self.found.choice
        # Where the constant wins, the nearest path is shown, and its strongest penalty stands for it.
        shown = Pick(self._nearest.entry, 0) if choice.family.is_constant else choice
        setting = shown.entry.setting
        if setting is None or len(setting.values) < 2:
            return None
        picks = [Pick(shown.entry, at) for at in setting.order]
        return self._curve(setting.name, setting.values[setting.order], picks, picks.index(shown))

    @cached_property
    def _nearest(self) -> Pick:
        """The choice or, where the constant wins, the candidate that came nearest to beating it."""
        found = self.found
        return found.pick(found.entries[1:], "min") if found.choice.family.is_constant else found.choice

    @property
    def _of_each_degree(self) -> list[Pick]:
        return [each for each in self.leaders if each.family.name == self._nearest.family.name]

    def by_degree(self) -> list[Pick]:
        """That model's best at each degree, with the choice itself at its own."""
        choice = self.found.choice
        return [
            choice if each.family.degree == choice.family.degree else each for each in self._of_each_degree
        ]

    def degree_curve(self) -> ValidationCurve | None:
        if self._nearest.entry.n_terms(0) is None:
            return None
        picks = [self.leaders[-1], *self._of_each_degree]
        degrees = [pick.family.degree for pick in picks]
        return self._curve(
            "degree", np.array(degrees, float), picks, degrees.index(self.found.choice.family.degree)
        )

    def complexity_curve(self) -> ValidationCurve | None:
        """The best candidate at each number of degrees of freedom, from the constant to the richest."""
        found = self.found
        picks = [
            Pick(entry, int(at))
            for entry in found.entries[1:]
            for at in np.flatnonzero(np.isfinite(entry.trials.complexity + entry.trials.mean))
            if entry.trials.complexity[at] >= LEAST_FREEDOM
        ]
        if not picks or not np.isfinite(_freedom(found.choice)):
            return None
        steps: dict[int, list[Pick]] = {}
        for pick in picks:
            steps.setdefault(int(np.floor(STEPS_PER_DOUBLING * np.log2(_freedom(pick)))), []).append(pick)
        leaders = [min(rivals, key=_mean_loss) for _, rivals in sorted(steps.items())]
        # A step that only a poor family reaches would be a spike, so the curve falls to its best point.
        losses = np.array(list(map(_mean_loss, leaders)))
        kept = (losses == np.minimum.accumulate(losses)) | (np.arange(len(losses)) > losses.argmin())
        shown = sorted(
            dict.fromkeys([self.leaders[-1], *compress(leaders, kept), found.choice]), key=_freedom
        )
        return self._curve(
            "complexity", np.array(list(map(_freedom, shown))), shown, shown.index(found.choice)
        )

    def _curve(self, setting: str, values: Floats, picks: list[Pick], chosen: int) -> ValidationCurve:
        weight = self.found.split_weight
        losses, weight = np.array([pick.losses[weight > 0] for pick in picks]), weight[weight > 0]
        mean, error = losses @ weight / weight.sum(), standard_error(losses, weight)
        low, high = np.sort(self.natural(np.maximum([mean - error, mean + error], 0.0)), axis=0)
        training = [np.nan if (own := p.entry.trials.training) is None else own[p.candidate] for p in picks]
        best = int(np.nanargmin(mean))
        return ValidationCurve(
            setting, values, self.natural(mean), low, high, self.natural(np.array(training)), chosen, best
        )


def _mean_loss(pick: Pick) -> float:
    return float(pick.entry.trials.mean[pick.candidate])


def _freedom(pick: Pick) -> float:
    return float(pick.entry.trials.complexity[pick.candidate])
