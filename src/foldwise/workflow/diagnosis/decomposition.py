"""Bias and variance, from refits to resamples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.assess.decomposition import BiasVariance, Round, decompose, path_scale
from foldwise.assess.resampling import resampling, variance_scale
from foldwise.assess.results import (
    Decomposition,
    ErrorRateParts,
)
from foldwise.core.arrays import Floats, Ints
from foldwise.objectives.links import probabilities
from foldwise.workflow.diagnosis.case import Case, NotApplicable
from foldwise.workflow.search.bench import Bench, Entry
from foldwise.workflow.search.families import ForeignFamily, LinearFamily
from foldwise.workflow.search.procedure import Pick

DECOMPOSITION_ROUNDS, DECOMPOSITION_POINTS = 20, 9


@dataclass(frozen=True)
class Decomposer:
    """by_degree: the chosen model at each degree."""

    case: Case
    by_degree: list[Pick]

    @cached_property
    def _resampled(self) -> Bench:
        layout = self.case.sample.layout
        if layout.times is not None:
            raise NotApplicable("Resampling would mix earlier and later rows.")
        scheme: Any = "bootstrap" if isinstance(self.case.choice.entry.family, ForeignFamily) else "tenths"
        return Bench(
            self.case.sample,
            resampling(layout.n_rows, layout.groups, self.case.seed, DECOMPOSITION_ROUNDS, scheme),
        )

    def _decompose(self, entry: Entry, candidates: Ints) -> BiasVariance:
        bench, rows = self._resampled, self.case.sample.whole
        assert rows is not None
        resampled = bench.run(entry.narrowed(candidates), entry.design, self.case.scoring)
        if resampled.trials.failures:
            raise NotApplicable(f"A refit failed: {next(iter(resampled.trials.failures.values()))}")
        held, fits = resampled.held_out(np.arange(len(candidates))), resampled.trials.fits
        rounds = [
            Round(each.rows, probabilities(each.scores) if bench.n_classes else each.scores) for each in held
        ]
        scale = (
            variance_scale(bench.splits)
            if fits is None
            else path_scale(bench.prepared(entry.design)[1], fits)
        )
        return decompose(rows.y, rounds, scale, rows.weight)

    @cached_property
    def _around_choice(self) -> tuple[Ints, BiasVariance]:
        """Points on the chosen path, to a little past the best; for another estimator, the choice alone."""
        entry, chosen = self.case.choice.entry, self.case.choice.candidate
        points = np.array([chosen])
        if entry.trials.fits is not None:
            last = len(entry.trials.losses) - 1
            end = min(max(int(np.nanargmin(entry.trials.mean)), chosen) + last // 5, last)
            points = np.union1d(np.linspace(0, end, DECOMPOSITION_POINTS).round().astype(int), points)
        return points, self._decompose(entry, points)

    def _decomposition(self, setting: str, values: Floats, terms: Floats, chosen: int) -> Decomposition:
        loss = "Brier score" if self.case.metric.for_classes else self.case.loss
        return Decomposition(loss, setting, values, terms[0], terms[1], terms[0] - terms[1], chosen)

    def along_penalty(self) -> Decomposition:
        family, fits = self.case.choice.entry.family, self.case.choice.entry.trials.fits
        if fits is None or not isinstance(family, LinearFamily) or family.setting is None:
            raise NotApplicable("The choice has no penalty path.")
        points, parts = self._around_choice
        chosen = int(np.searchsorted(points, self.case.choice.candidate))
        return self._decomposition(
            family.setting, fits.strengths[points], np.array([parts.error, parts.variance]), chosen
        )

    def across_degrees(self) -> Decomposition:
        picks, terms = self.by_degree, []
        if self.case.choice.entry.is_baseline:
            picks = [self.case.choice, *picks]
        for pick in picks:
            one = np.array([pick.candidate])
            points, parts = (
                self._around_choice if pick is self.case.choice else (one, self._decompose(pick.entry, one))
            )
            terms.append(np.array([parts.error, parts.variance])[:, np.searchsorted(points, pick.candidate)])
        degrees = np.array(
            [0.0 if pick.entry.is_baseline else pick.entry.design.degree for pick in picks], float
        )
        return self._decomposition(
            "degree", degrees, np.array(terms).T, [p is self.case.choice for p in picks].index(True)
        )

    def error_rate(self) -> ErrorRateParts:
        if not self.case.metric.for_classes:
            raise NotApplicable("The target is a number.")
        points, parts = self._around_choice
        assert parts.zero_one is not None
        at = np.searchsorted(points, self.case.choice.candidate)
        return ErrorRateParts(*(float(np.asarray(part)[at]) for part in vars(parts.zero_one).values()))
