"""Linear models along a path of penalties, and the constant."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.dataset import Chunk
from foldwise.learners.linear import wald
from foldwise.learners.linear.cross_validate import cross_validate_paths
from foldwise.learners.linear.design.preparation import Design, Preparation
from foldwise.learners.linear.fits import Fits
from foldwise.learners.linear.held_out import Scored, fold_scorers, held_out_scores, mean_losses
from foldwise.learners.linear.prior import Prior, prior_of
from foldwise.learners.linear.problem import Path, Problem
from foldwise.learners.scoring import Scoring
from foldwise.model.members import Linear
from foldwise.objectives.losses import NumberLoss
from foldwise.report.results import CoefficientPaths
from foldwise.study.bias_variance.decomposition import path_scale
from foldwise.study.search.bench import Bench
from foldwise.study.search.designs import Designs
from foldwise.study.search.families.family import Entry, Family, Setting

MOST_PATHS = 40
MOST_CHEAP_TERMS = 100
MOST_BANDED_TERMS = 1_200


@dataclass(frozen=True)
class LinearFamily(Family):
    """A path on one design, or with no path the constant.

    params: the settings that hold along all of the path.
    designs: those that `variants` tries.
    """

    path: Path | None
    params: Mapping[str, Any] = field(default_factory=dict)
    design: Design = field(default_factory=Design)
    designs: Designs | None = None

    @property
    def degree(self) -> int:
        return 0 if self.path is None else self.design.degree

    @property
    def is_sparse(self) -> bool:
        return self.path is not None and self.path.penalty.is_sparse

    @property
    def is_penalised(self) -> bool:
        path = self.path
        if path is None:
            return False
        return path.strengths is None or bool((path.strengths != path.strength.unpenalised).any())

    @property
    def streams(self) -> bool:
        return self.loss.is_smooth

    def variants(self, bench: Bench) -> list[Family]:
        return [replace(self, design=each) for each in self.designs.on(bench)] if self.designs else [self]

    def bench_for(self, bench: Bench, seed: int) -> Bench:
        return bench.target_only() if self.is_constant else bench

    def at(self, strengths: Floats) -> "LinearFamily":
        return self if self.path is None else replace(self, path=replace(self.path, strengths=strengths))

    def for_rows(self, ratio: float) -> Family:
        path = self.path
        return self if path is None else self.at(path.strength.for_rows(path.strengths, ratio))

    def nearby(self, factors: Floats) -> Family:
        if self.path is None or not self.is_penalised:
            return self
        return self.at(self.path.strength.stronger(self.path.strengths, factors))

    @property
    def shared_passes(self) -> Hashable:
        return self.design, self.is_constant

    def run(self, bench: Bench, scoring: Scoring, *, with_training: bool = False) -> Entry[Family]:
        return self.run_together([self], bench, scoring, with_training)[0]

    def run_together(
        self, families: Sequence[Self], bench: Bench, scoring: Scoring, with_training: bool
    ) -> list[Entry[Family]]:
        preparation, problem = bench.prepared(self.design)
        for family in families:
            if not family.streams and problem.rows.whole is None:
                raise bench.data.runner.cannot_stream_model(family.name)
        weights = np.where(preparation.terms_of(self.design.forced), 0.0, 1.0) if self.design.forced else None
        paths = [family.path and family.path.weighted(weights) for family in families]
        tried = cross_validate_paths(problem, paths, scoring, with_training=with_training)
        return [
            LinearEntry(bench, family, scoring.through(family.loss.link), trials)
            for family, trials in zip(families, tried, strict=True)
        ]


@dataclass(frozen=True)
class EvenElasticNet(LinearFamily):
    """An even mix for a standardised target. At a plain 0.5, a target in dollars would make it a ridge."""

    def variants(self, bench: Bench) -> list[Family]:
        assert self.path is not None
        target_sd = bench.target_sd
        l1_ratio = target_sd / (target_sd + 1) if target_sd else 0.5
        path = replace(self.path, penalty=replace(self.path.penalty, l1_ratio=l1_ratio))
        mixed = LinearFamily(self.name, self.loss, path, {"l1_ratio": l1_ratio}, designs=self.designs)
        return mixed.variants(bench)


@dataclass(frozen=True, eq=False)
class LinearEntry(Entry[LinearFamily]):
    @cached_property
    def fits(self) -> Fits:
        assert self.trials.fits is not None
        return self.trials.fits

    @property
    def preparation(self) -> Preparation:
        return self.bench.prepared(self.family.design)[0]

    @property
    def problem(self) -> Problem:
        return self.bench.prepared(self.family.design)[1]

    @property
    def ceilings(self) -> Floats | None:
        return self.problem.ceilings

    @property
    def setting(self) -> Setting | None:
        path, strengths = self.family.path, self.fits.strengths
        if path is None or not self.family.is_penalised:
            return None
        return Setting(path.strength.name, strengths, np.arange(len(strengths)))

    def params(self, candidate: int) -> dict[str, Any]:
        setting = self.setting
        strength = {setting.name: float(setting.values[candidate])} if setting else {}
        taming = {name: True for name in ("roots", "pools_rare") if getattr(self.family.design, name)}
        return {**strength, **self.family.params, **taming}

    def narrowed(self, candidates: Ints) -> Family:
        return self.family.at(self.fits.strengths[candidates])

    def raw_held_out(self, candidates: Ints) -> list[Scored]:
        return held_out_scores(self.problem, self.fits, candidates)

    def member(self, candidate: int, split: int) -> Linear:
        preparation = self.preparation
        fit = self.fits.full if split == self.bench.splits.full else self.fits.folds[split]
        coef = fit.all_coef(preparation.n_terms)[candidate]
        intercept = fit.intercept[candidate] - coef @ preparation.offsets(split)
        # Only a penalty drops a term. Without one, an estimate of exactly 0 still has its interval.
        drops = self.family.is_penalised or self.family.is_constant
        recipe, positions = preparation.recipe(split, keep=coef.any(axis=0) if drops else None)
        return Linear(recipe, tuple(map(tuple, coef[:, positions].tolist())), tuple(intercept.tolist()))

    def n_terms(self, candidate: int) -> int:
        return int(self.fits.full.coef[candidate].any(axis=0).sum())

    @property
    def has_no_finite_optimum(self) -> bool:
        # With about as many terms as rows any labels can be parted, which says nothing.
        is_plain = self.family.degree == 1 and not (self.family.design.roots or self.family.design.pools_rare)
        return self.fits.separable and is_plain and self.bench.data.n_rows > 3 * self.fits.full.coef.shape[2]

    @property
    def refits_cheaply(self) -> bool:
        return self.preparation.n_terms <= min(MOST_CHEAP_TERMS, self.bench.data.n_rows)

    def variance_scale(self) -> Floats:
        return path_scale(self.problem, self.fits)

    def training_losses(self) -> Floats:
        if self.family.gives_margins:
            return super().training_losses()
        scorers = [
            replace(each, blocks=self.bench.splits.train_blocks(split) > 0)
            for split, each in enumerate(fold_scorers(self.problem, self.fits))
        ]
        return mean_losses(self.problem, scorers, self.scoring.row_losses)

    def survival(self) -> dict[str, float]:
        preparation, inputs = self.preparation, self.bench.inputs
        kept = np.mean([fit.all_coef(preparation.n_terms)[0].any(axis=0) for fit in self.fits.folds], axis=0)
        recipe, positions = preparation.recipe(self.bench.splits.full, keep=kept > 0)
        shares = zip(recipe.keys(inputs), kept[positions].tolist(), strict=True)
        return dict(sorted(shares, key=lambda pair: -pair[1]))

    def coefficient_paths(self, candidate: int, sample: Chunk) -> CoefficientPaths | None:
        coef, bench = self.fits.full.all_coef(self.preparation.n_terms), self.bench
        if len(coef) < 2 or not coef.any():
            return None
        recipe, positions = self.preparation.recipe(bench.splits.full, keep=np.asarray(coef.any(axis=(0, 1))))
        per_sd = (coef[:, :, positions] * recipe.sds(sample.values, sample.weight)).reshape(len(coef), -1)
        leading = np.lexsort((-np.abs(per_sd).max(axis=0), -np.abs(per_sd[candidate])))[:MOST_PATHS]
        classes, terms = bench.data.reader.target.class_names, recipe.names(bench.inputs)
        names = tuple(
            terms[term] + (f" → {classes[output]}" if coef.shape[1] > 1 else "")
            for output, term in (divmod(int(at), len(positions)) for at in leading)
        )
        return CoefficientPaths(names, per_sd[:, leading], per_sd.shape[1])

    def covariance(self, candidate: int, member: Linear, sample: Chunk) -> Floats | None:
        """The posterior's, under the prior that a ridge penalty equals (Wahba, 1983). A lasso has none."""
        path, width, loss = self.family.path, member.recipe.width, self.family.loss
        is_quadratic = path is not None and path.penalty.is_ridge and loss.is_smooth
        if path is None or not is_quadratic or not 0 < width * loss.outputs <= MOST_BANDED_TERMS:
            return None
        X = np.column_stack([member.recipe.matrix(sample.values), np.ones(len(sample.y))])
        sums = wald.Curvature.of(
            loss, X, sample.response, sample.response.with_offset(member.scores(sample.values))
        )
        sources, forced = member.recipe.sources(self.bench.inputs), self.family.design.forced
        is_penalised = np.array([*(forced.isdisjoint(columns) for columns in sources), False])
        multiple = path.strength.multiple(self.fits.strengths[candidate], self.bench.total_weight)
        ridge = np.tile(multiple * is_penalised * sample.sd_of(X) ** 2, loss.outputs)
        covariance = (
            wald.inverse(sums.expected / sums.weight + np.diag(ridge)) / self.bench.data.layout.n_units
        )
        if isinstance(loss, NumberLoss):
            spare = len(sample.y) - 1 - self.trials.complexity[candidate]
            covariance *= sums.pearson / sums.weight * len(sample.y) / spare if spare >= 1 else np.nan
        blocks = np.einsum("oiOj->oOij", covariance.reshape(loss.outputs, width + 1, loss.outputs, -1))[
            ..., :-1, :-1
        ]
        if loss.outputs > 1:  # Only the classes' differences from their mean are settled.
            centring = np.eye(loss.outputs) - 1 / loss.outputs
            return np.asarray(np.einsum("ao,aO,oOij->aij", centring, centring, blocks, optimize=True))
        return blocks[0] if np.isfinite(blocks).all() else None

    def prior(self, candidate: int, noise_variance: float) -> Prior | None:
        path, strength = self.family.path, float(self.fits.strengths[candidate])
        return prior_of(path, strength, noise_variance, self.bench.total_weight) if path else None
