"""The search as the report's tables: candidates and complexity curves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.assess.results import Curve, Tried
from foldwise.core.arrays import Floats, Ints
from foldwise.core.estimate import Estimate
from foldwise.metrics.intervals import cv_interval, paired_interval, standard_error
from foldwise.workflow.evaluate.nested_interval import NestedInterval
from foldwise.workflow.search.bench import Entry
from foldwise.workflow.search.families import ForeignFamily
from foldwise.workflow.search.procedure import Pick, Search


@dataclass(frozen=True)
class Description:
    found: Search

    @cached_property
    def target_variance(self) -> float:
        """For R2: the constant's squared error on the rows that it was fitted to."""
        training = self.found.entries[0].trials.training
        return (
            float(training[0])
            if training is not None and self.found.procedure.scoring.metric.is_squared
            else np.nan
        )

    @cached_property
    def nested(self) -> NestedInterval:
        return NestedInterval(self.found)

    @cached_property
    def _strata(self) -> Ints | None:
        return self.found.bench.data.layout.dealt_by_class()

    def natural(self, loss: Floats | float) -> Floats:
        return self.found.procedure.scoring.metric.from_loss(loss, self.target_variance)

    @cached_property
    def leaders(self) -> list[Pick]:
        """The best of each model and degree, in the order tried, with the baseline last."""
        rivals: dict[tuple[str, int], list[Entry]] = {}
        for entry in (*self.found.entries[1:], self.found.entries[0]):
            rivals.setdefault((entry.family.name, entry.design.degree), []).append(entry)
        return [
            self.found.pick(entries, "min")
            if any(np.isfinite(e.trials.mean).any() for e in entries)
            else Pick(entries[0], 0)
            for entries in rivals.values()
        ]

    def tried(self, pick: Pick) -> Tried:
        entry, found, at = pick.entry, self.found, pick.candidate
        fits, metric = entry.trials.fits, found.procedure.scoring.metric
        cv = cv_interval(
            pick.losses,
            found.split_weight,
            metric,
            found.bench.data.n_rows,
            self.target_variance,
            self._strata,
        )
        if pick == found.choice:
            cv = self.nested.around(cv)
        failure = entry.trials.failures.get(at)
        return Tried(
            entry.family.name,
            0 if entry.is_baseline else entry.design.degree,
            entry.params(at),
            None if fits is None else int(fits.full.coef[at].any(axis=0).sum()),
            None if fits is None else float(entry.trials.complexity[at]),
            Estimate.undefined(failure) if failure else cv,
            Estimate.undefined(failure) if failure else self._gain(pick),
            failure,
        )

    def _gain(self, pick: Pick) -> Estimate:
        """The paired interval of the loss, carried into the metric's units around the choice's score."""
        choice, weight = self.found.choice, self.found.split_weight
        excess = paired_interval(pick.losses - choice.losses, weight)
        base = float(np.average(choice.losses[weight > 0], weights=weight[weight > 0]))
        losses = np.maximum(base + np.array([excess.value, excess.high, excess.low], float), 0.0)
        sign = 1 if self.found.procedure.scoring.metric.higher_is_better else -1
        value, low, high = sign * (self.natural(losses) - self.natural(base)) + 0.0
        return Estimate.of(value, low, high, excess.reason or "too few splits")

    def penalty_curve(self) -> Curve | None:
        entry, family = self.found.choice.entry, self.found.choice.entry.family
        # Where the constant wins, the nearest path is shown, and its strongest penalty stands for it.
        if entry.is_baseline:
            entry = self.found.pick(self.found.entries[1:], "min").entry
            family = entry.family
        if isinstance(family, ForeignFamily):
            setting, values = _varied_setting(family)
            order = np.argsort(values if family.order is None else family.order, kind="stable")
        else:
            assert entry.trials.fits is not None
            setting, values = family.setting, entry.trials.fits.strengths
            order = np.arange(len(values))
        if setting is None or len(values) < 2:
            return None
        chosen = self.found.choice.candidate if entry is self.found.choice.entry else 0
        return self._curve(
            setting, values[order], [Pick(entry, at) for at in order], int(np.argmax(order == chosen))
        )

    @property
    def _shown_model(self) -> str:
        """The chosen model or, where the constant wins, the one that came nearest to beating it."""
        found = self.found
        return (
            found.pick(found.entries[1:], "min") if found.choice.entry.is_baseline else found.choice
        ).entry.family.name

    def by_degree(self) -> list[Pick]:
        """That model's best at each degree, with the choice itself at its own."""
        choice = self.found.choice
        picks = [each for each in self.leaders if each.entry.family.name == self._shown_model]
        if choice.entry.is_baseline:
            return picks
        return [choice if each.entry.design.degree == choice.entry.design.degree else each for each in picks]

    def degree_curve(self) -> Curve | None:
        choice = self.found.choice
        picks = [
            self.leaders[-1],
            *(each for each in self.leaders if each.entry.family.name == self._shown_model),
        ]
        if isinstance(picks[-1].entry.family, ForeignFamily):
            return None
        chosen = 0 if choice.entry.is_baseline else choice.entry.design.degree
        return self._curve("degree", np.arange(len(picks), dtype=float), picks, chosen)

    def _curve(self, setting: str, values: Floats, picks: list[Pick], chosen: int) -> Curve:
        weight = self.found.split_weight
        losses, weight = np.array([pick.losses[weight > 0] for pick in picks]), weight[weight > 0]
        mean, error = losses @ weight / weight.sum(), standard_error(losses, weight)
        low, high = np.sort(self.natural(np.maximum([mean - error, mean + error], 0.0)), axis=0)
        training = [np.nan if (own := p.entry.trials.training) is None else own[p.candidate] for p in picks]
        best = int(np.nanargmin(mean))
        return Curve(
            setting, values, self.natural(mean), low, high, self.natural(np.array(training)), chosen, best
        )


def _varied_setting(family: ForeignFamily) -> tuple[str | None, Floats]:
    """The one numeric parameter that differs between the settings; or else their stated complexity."""
    varied = [key for key in family.settings[0] if len({repr(each.get(key)) for each in family.settings}) > 1]
    values = [each.get(varied[0]) for each in family.settings] if len(varied) == 1 else [None]
    if all(isinstance(value, int | float | np.number) for value in values):
        return varied[0], np.asarray(values, np.float64)
    if family.order is None:
        return None, np.zeros(len(family.settings))
    return "complexity rank", np.unique(family.order, return_inverse=True)[1].astype(float) + 1
