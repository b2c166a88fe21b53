"""Why the choice errs: refit it on shares and resamples of the training rows. Nothing here alters the choice."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.assess.decomposition import BiasVariance, Round, decompose, path_scale
from foldwise.assess.findings.fit import SURVIVAL_ROUNDS
from foldwise.assess.gap import generalisation_gap, predicted_optimism
from foldwise.assess.learning import EIGHTHS, learning_curve, shrinking_splits
from foldwise.assess.prior import prior_of
from foldwise.assess.resampling import resampling, variance_scale
from foldwise.assess.results import (
    Decomposition,
    Diagnosis,
    ErrorRateParts,
    Gap,
    LearningCurve,
    Prior,
    Yardstick,
)
from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.estimate import Estimate
from foldwise.core.folds import k_fold
from foldwise.core.measure.intervals import cv_interval, paired_interval
from foldwise.core.metrics import METRICS, probabilities
from foldwise.engines.held_out import Scored, fold_scorers, mean_losses
from foldwise.engines.scoring import Scoring
from foldwise.features.preparation import Design
from foldwise.workflow.bench import Bench, Entry
from foldwise.workflow.dataset import Dataset
from foldwise.workflow.describe import Description
from foldwise.workflow.families import ForeignFamily, LinearFamily
from foldwise.workflow.predictors import Tuning, member_of, refit
from foldwise.workflow.search import Pick

YARDSTICK_ROWS = 5_000
DECOMPOSITION_ROUNDS, DECOMPOSITION_POINTS = 20, 9
# Shrunken training sets are tuned anew among the chosen penalty times these.
NEARBY_PENALTIES = np.array([16.0, 4.0, 2.0, 1.0, 0.4])
FEWEST_UNITS_TO_SHRINK = 16


class NotApplicable(Exception):
    """Says why a part of the diagnosis is left out."""


class Diagnoser:
    """Works on MSE or log-loss whatever the metric, on a sample of the training rows that keeps their folds."""

    def __init__(self, description: Description, tuning: Tuning, sample: Dataset, bench: Bench) -> None:
        self.description, self.found, self.tuning, self.sample = (
            description,
            description.found,
            tuning,
            sample,
        )
        self.seed, target = self.found.procedure.plan.seed, sample.reader.target
        self.metric = METRICS["log-loss" if target.classes else "mse"]
        self.loss = "MSE of the log" if target.log else self.metric.label
        self.scoring = Scoring(self.metric, calibrate=True)
        self.bench = (
            Bench(sample, k_fold(sample.layout, min(10, sample.n_rows), self.seed))
            if bench.splits.leave_one_out
            else bench
        )
        self.choice = self.found.choice
        self.training_luck = np.inf

    def run(self, report: Callable[[str, float], None]) -> Diagnosis:
        steps = {
            "gap": ("Measuring the gap", self.gap),
            "along_penalty": ("Splitting the error into bias and variance", self.along_penalty),
            "across_degrees": ("Splitting the error into bias and variance", self.across_degrees),
            "error_rate": ("Splitting the error into bias and variance", self.error_rate),
            "learning": ("Asking whether more rows would help", self.learning),
            "yardstick": ("Asking whether a richer model would help", self.yardstick),
            "survival": ("Checking how stable the terms are", self.survival),
            "prior": ("Reading the penalty as a prior", self.prior),
        }
        parts: dict[str, Any] = {}
        skipped = {}
        for done, (name, (doing, step)) in enumerate(steps.items()):
            report(doing, done / len(steps))
            try:
                parts[name] = step()
            except (NotApplicable, FoldwiseError) as reason:
                skipped[name] = str(reason)
        is_sample = self.sample.n_rows < self.found.bench.data.n_rows
        return Diagnosis(**parts, sample_rows=self.sample.n_rows if is_sample else None, skipped=skipped)

    @cached_property
    def refitted(self) -> Pick:
        return refit(self.choice, self.bench, self.scoring)

    def gap(self) -> Gap:
        pick, rows, layout = self.refitted, self.sample.whole, self.sample.layout
        assert rows is not None
        held = Scored.joined(pick.entry.held_out(np.zeros(1, int)))
        own = member_of(pick, self.bench.splits.full, self.tuning).scores(rows.values)[held.rows]
        own_losses, held_losses = (
            self.scoring.row_losses(held.y, scores) for scores in (own, held.scores[:, 0])
        )
        optimism = None
        if pick.entry.trials.fits is not None:
            degrees = float(pick.entry.trials.complexity[0]) + max(self.bench.n_classes - 1, 1)
            e_in = float(np.average(own_losses, weights=held.weights))
            optimism = predicted_optimism(e_in, degrees, layout.n_rows, self.metric.for_classes)
        groups = None if layout.groups is None else layout.groups[held.rows]
        gap, self.training_luck = generalisation_gap(
            self.loss, own_losses, held_losses, held.weights, groups, optimism, self.seed
        )
        return gap

    @cached_property
    def _resampled(self) -> Bench:
        layout = self.sample.layout
        if layout.times is not None:
            raise NotApplicable("Resampling would mix earlier and later rows.")
        scheme: Any = "bootstrap" if isinstance(self.choice.entry.family, ForeignFamily) else "tenths"
        return Bench(
            self.sample, resampling(layout.n_rows, layout.groups, self.seed, DECOMPOSITION_ROUNDS, scheme)
        )

    def _decompose(self, entry: Entry, candidates: Ints) -> BiasVariance:
        bench, rows = self._resampled, self.sample.whole
        assert rows is not None
        resampled = bench.run(entry.narrowed(candidates), entry.design, self.scoring)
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
        """Points along the chosen path, up to a little past the best; for another estimator, the choice alone."""
        entry, chosen = self.choice.entry, self.choice.candidate
        points = np.array([chosen])
        if entry.trials.fits is not None:
            last = len(entry.trials.losses) - 1
            end = min(max(int(np.nanargmin(entry.trials.mean)), chosen) + last // 5, last)
            points = np.union1d(np.linspace(0, end, DECOMPOSITION_POINTS).round().astype(int), points)
        return points, self._decompose(entry, points)

    def _decomposition(self, setting: str, values: Floats, terms: Floats, chosen: int) -> Decomposition:
        loss = "Brier score" if self.metric.for_classes else self.loss
        return Decomposition(loss, setting, values, terms[0], terms[1], terms[0] - terms[1], chosen)

    def along_penalty(self) -> Decomposition:
        family, fits = self.choice.entry.family, self.choice.entry.trials.fits
        if fits is None or not isinstance(family, LinearFamily) or family.setting is None:
            raise NotApplicable("The choice has no penalty path.")
        points, parts = self._around_choice
        chosen = int(np.searchsorted(points, self.choice.candidate))
        return self._decomposition(
            family.setting, fits.strengths[points], np.array([parts.error, parts.variance]), chosen
        )

    def across_degrees(self) -> Decomposition:
        picks, terms = self.description.by_degree(), []
        if self.choice.entry.is_baseline:
            picks = [self.choice, *picks]
        for pick in picks:
            one = np.array([pick.candidate])
            points, parts = (
                self._around_choice if pick is self.choice else (one, self._decompose(pick.entry, one))
            )
            terms.append(np.array([parts.error, parts.variance])[:, np.searchsorted(points, pick.candidate)])
        degrees = np.array(
            [0.0 if pick.entry.is_baseline else pick.entry.design.degree for pick in picks], float
        )
        return self._decomposition(
            "degree", degrees, np.array(terms).T, [p is self.choice for p in picks].index(True)
        )

    def error_rate(self) -> ErrorRateParts:
        if not self.metric.for_classes:
            raise NotApplicable("The target is a number.")
        points, parts = self._around_choice
        assert parts.zero_one is not None
        at = np.searchsorted(points, self.choice.candidate)
        return ErrorRateParts(*(float(np.asarray(part)[at]) for part in vars(parts.zero_one).values()))

    def learning(self) -> LearningCurve:
        layout, splits, family = self.sample.layout, self.bench.splits, self.refitted.entry.family
        if self.choice.entry.is_baseline:
            raise NotApplicable("The choice is a constant.")
        shrunk = shrinking_splits(splits, layout.groups, self.seed)
        assert shrunk.train is not None
        if layout.n_units < FEWEST_UNITS_TO_SHRINK or not shrunk.train.any(axis=1).all():
            raise NotApplicable("There are too few rows or groups to train on an eighth of them.")
        if (
            isinstance(family, LinearFamily)
            and family.setting
            and family.path
            and family.path.strengths is not None
        ):
            family = family.at(
                family.path.strengths * NEARBY_PENALTIES ** (-1 if family.setting == "C" else 1)
            )
        entry = Bench(self.sample, shrunk).run(family, self.choice.entry.design, self.scoring)
        weights, shape = entry.trials.split_weight[: len(splits)], (-1, len(EIGHTHS), len(splits))
        losses = entry.trials.losses.reshape(shape)
        if not np.isfinite(losses).all() or not (losses[:, -1] @ weights).all():
            raise NotApplicable("The model cannot be fitted to an eighth of the rows, or has no error left.")
        tuned, sizes = (losses @ weights).argmin(axis=0), np.arange(len(EIGHTHS))
        training = np.full(len(EIGHTHS), np.nan)
        if entry.trials.fits is not None and not entry.gives_margins:
            problem = entry.bench.prepared(entry.design)[1]
            scorers = [
                replace(each, blocks=shrunk.train_blocks(split) > 0)
                for split, each in enumerate(fold_scorers(problem, entry.trials.fits))
            ]
            training = (
                mean_losses(problem, scorers, self.scoring.row_losses)
                .reshape(shape)[tuned, sizes]
                .mean(axis=1)
            )
        rows = (shrunk.train @ np.bincount(shrunk.block)).reshape(shape[1:]).mean(axis=1)
        held_out = losses[tuned, sizes]
        now = cv_interval(held_out[-1], weights, self.metric, layout.n_rows)
        return learning_curve(self.loss, rows, held_out, training, weights, now, self.found.bench.data.n_rows)

    def yardstick(self) -> Yardstick:
        from foldwise.workflow.foreign_families import YARDSTICK_TERMS, yardstick

        if self.choice.entry.family.name == "boosting":
            raise NotApplicable("The choice is itself gradient boosting.")
        bench, choice = self.bench, self.refitted
        if self.sample.n_rows > YARDSTICK_ROWS:
            bench = bench.on_rows(self.sample.sample_mask(YARDSTICK_ROWS, self.seed))
            choice = refit(self.choice, bench, self.scoring)
        n_rows, n_terms = bench.data.n_rows, bench.prepared(Design())[0].n_terms
        family = yardstick(self.sample.reader.target.task, n_rows, n_terms, self.seed)
        trials = bench.run(family, Design(), self.scoring).trials
        own = float(choice.entry.trials.mean[0])
        if trials.failures or not own > 0:
            raise NotApplicable(
                f"Boosting failed: {trials.failures[0]}" if trials.failures else "No error is left."
            )
        gain: Estimate = paired_interval((choice.losses - trials.losses[0]) / own, trials.split_weight)
        screened = (
            f", on the {YARDSTICK_TERMS} terms most related to the target in each fold"
            if n_terms > YARDSTICK_TERMS
            else ""
        )
        sampled = "a sample of " if n_rows < self.found.bench.data.n_rows else ""
        method = f"One untuned model of small trees{screened}, beside the choice on {sampled}{n_rows:,} rows."
        return Yardstick(self.loss, own, float(trials.mean[0]), gain, method)

    def survival(self) -> dict[str, float]:
        sparse = [
            each
            for each in self.found.entries
            if isinstance(each.family, LinearFamily) and each.family.is_sparse
        ]
        if not sparse:
            raise NotApplicable("No model with an L1 penalty was tried.")
        is_sparse = any(self.choice.entry is each for each in sparse)
        pick = self.choice if is_sparse else self.found.pick(sparse, self.found.procedure.plan.rule)
        family, layout = pick.only, self.sample.layout
        assert (
            isinstance(family, LinearFamily) and family.path is not None and family.path.strengths is not None
        )
        # The penalty for each row stays as it was, though each resample has fewer rows.
        share = layout.n_rows / 2 / self.found.bench.data.n_rows
        family = family.at(
            family.path.strengths * {"logistic": 1 / share, "bridge": share}.get(family.path.model, 1.0)
        )
        bench = Bench(
            self.sample, resampling(layout.n_rows, layout.groups, self.seed, SURVIVAL_ROUNDS, "halves")
        )
        fits = bench.run(family, pick.entry.design, self.scoring).trials.fits
        assert fits is not None
        preparation = bench.prepared(pick.entry.design)[0]
        kept = np.mean([fit.all_coef(preparation.n_terms)[0].any(axis=0) for fit in fits.folds], axis=0)
        recipe, positions = preparation.recipe(bench.splits.full, keep=kept > 0)
        order = np.argsort(-kept[positions], kind="stable")
        return {recipe.term_key(int(term), bench.inputs): float(kept[positions[term]]) for term in order}

    def prior(self) -> Prior:
        family, trials = self.choice.only, self.choice.entry.trials
        if isinstance(family, LinearFamily) and family.path is not None and family.path.strengths is not None:
            noise, weight = float(self.refitted.entry.trials.mean[0]), self.found.bench.total_weight
            if trials.fits is not None and (
                prior := prior_of(family.path, float(family.path.strengths[0]), noise, weight)
            ):
                return prior
        raise NotApplicable("The choice has no penalty that equals a Gaussian or Laplace prior.")
