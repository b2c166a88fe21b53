"""Bias and variance, from refits to resamples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.messages import Message
from foldwise.learners.resampling import resampling
from foldwise.metrics.definitions import METRICS
from foldwise.objectives.links import probabilities
from foldwise.report.results import Decomposition, ErrorRateParts
from foldwise.study.bias_variance.decomposition import BiasVariance, Round, decompose
from foldwise.study.diagnosis.case import Case, NotApplicable
from foldwise.study.search.bench import Bench
from foldwise.study.search.families.family import Entry, Family
from foldwise.study.search.procedure import Pick, run_all

# Either number of rounds leaves every row out twice, which is the least that shows a variance.
DECOMPOSITION_ROUNDS, SLOW_ROUNDS = 20, 8
DECOMPOSITION_POINTS = 9


@dataclass(frozen=True)
class Decomposer:
    """by_degree: the chosen model at each degree."""

    case: Case
    by_degree: list[Pick]

    @cached_property
    def _points(self) -> Ints:
        """On the chosen path, to a little past the best; for another estimator, the choice alone."""
        entry, chosen = self.case.choice.entry, self.case.choice.candidate
        if not entry.family.is_penalised:
            return np.array([chosen])
        last = len(entry.trials.losses) - 1
        end = min(max(int(np.nanargmin(entry.trials.mean)), chosen) + last // 5, last)
        return np.union1d(np.linspace(0, end, DECOMPOSITION_POINTS).round().astype(int), [chosen])

    @cached_property
    def _refitted(self) -> dict[Pick, Entry[Family]]:
        """The choice at its points, and each other degree's best, all on the same resamples."""
        case, layout, family = self.case, self.case.sample.layout, self.case.choice.family
        if layout.times is not None:
            raise NotApplicable(Message("skip-time-order", "Resampling would mix earlier and later rows."))
        rounds = SLOW_ROUNDS if family.refits_slowly else DECOMPOSITION_ROUNDS
        splits = resampling(layout.n_rows, layout.groups, case.seed, rounds, family.resampling)
        families = {pick: pick.only for pick in self.by_degree}
        families[case.choice] = case.choice.entry.narrowed(self._points)
        entries = run_all(list(families.values()), Bench(case.sample, splits), case.scoring, case.seed)
        return dict(zip(families, entries, strict=True))

    def _decompose(self, pick: Pick) -> BiasVariance:
        resampled, rows = self._refitted[pick], self.case.rows
        if failures := resampled.trials.failures:
            cause = next(iter(failures.values()))
            raise NotApplicable(Message("skip-refit-failed", "A refit failed: {cause}", cause=cause))
        means = probabilities if self.case.metric.for_classes else resampled.scoring.predictions
        held = resampled.held_out(np.arange(len(resampled.trials.losses)))
        rounds = [Round(each.rows, means(each.scores)) for each in held]
        return decompose(rows.y, rounds, resampled.variance_scale(), rows.weight)

    @cached_property
    def _around_choice(self) -> tuple[Ints, BiasVariance]:
        return self._points, self._decompose(self.case.choice)

    def _decomposition(self, setting: str, values: Floats, terms: Floats, chosen: int) -> Decomposition:
        name = "brier" if self.case.metric.for_classes else "mse"
        loss = self.case.loss if self.case.target.log else METRICS[name].label
        return Decomposition(loss, setting, values, terms[0], terms[1], terms[0] - terms[1], chosen)

    def along_penalty(self) -> Decomposition:
        setting = self.case.choice.entry.setting
        if setting is None or not self.case.choice.family.is_penalised:
            raise NotApplicable(Message("skip-no-path", "The choice has no penalty path."))
        points, parts = self._around_choice
        chosen = int(np.searchsorted(points, self.case.choice.candidate))
        return self._decomposition(
            setting.name, setting.values[points], np.array([parts.error, parts.variance]), chosen
        )

    def across_degrees(self) -> Decomposition:
        picks, terms = self.by_degree, []
        if self.case.choice.family.is_constant:
            picks = [self.case.choice, *picks]
        for pick in picks:
            one = np.array([pick.candidate])
            points, parts = self._around_choice if pick is self.case.choice else (one, self._decompose(pick))
            terms.append(np.array([parts.error, parts.variance])[:, np.searchsorted(points, pick.candidate)])
        degrees = np.array([pick.family.degree for pick in picks], float)
        return self._decomposition(
            "degree", degrees, np.array(terms).T, [p is self.case.choice for p in picks].index(True)
        )

    def error_rate(self) -> ErrorRateParts:
        if not self.case.metric.for_classes:
            raise NotApplicable(Message("skip-number-target", "The target is a number."))
        points, parts = self._around_choice
        assert parts.zero_one is not None
        at = np.searchsorted(points, self.case.choice.candidate)
        return ErrorRateParts(*(float(np.asarray(part)[at]) for part in vars(parts.zero_one).values()))
