"""Additive models: a curve for each number, an effect for each level, and a few pairs."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.learners.additive import affordable
from foldwise.learners.additive.delivery import covariance, fitted_to_all
from foldwise.learners.additive.learning import AdditivePath, Candidates
from foldwise.learners.additive.splits import (
    AdditiveProblem,
    PathScorer,
    effective_unit,
    fold_scorers,
    gather,
    learn_splits,
    loss_sums,
    score_splits,
)
from foldwise.learners.additive.term_choices import AdditiveInputs
from foldwise.learners.dataset import Chunk
from foldwise.learners.linear.held_out import Scored
from foldwise.learners.scoring import Scoring
from foldwise.model.members import Linear
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import Poisson
from foldwise.study.search.bench import Bench
from foldwise.study.search.families.family import Entry, Family, Request, Setting

# The data set each penalty, and the candidates are these multiples of them all, from the simplest.
MULTIPLES = (30.0, 1.0)


def additive_families(name: str, request: Request) -> list[Family]:
    """One without pairs and one with them, as far as the table's shape allows."""
    plan, loss, is_asked = request.plan, request.loss, bool(request.plan.models)
    if obstacle := _obstacle(request, is_asked):
        if is_asked:
            raise FoldwiseError(obstacle)
        request.notices.append(obstacle)
        return []
    declared = AdditiveInputs(request.inputs, request.forced, loss.link == LOG or request.target.log)
    plain = AdditiveFamily(
        name,
        loss,
        declared,
        plan.seed,
        tries_log_link=plan.may_vary_loss,
        allows_ceiling=request.allows_ceiling,
    )
    pairs = affordable.default_pairs(loss) if plan.pairs is None else plan.pairs
    if plan.pairs is None and not pairs:
        request.notices.append(
            Message(
                "additive-no-pairs",
                "The additive model was tried without pairs, which take too long with {classes} classes. "
                "Ask for them with --pairs.",
                classes=loss.outputs,
            )
        )
    variables = (*request.inputs.numbers, *request.inputs.categories)
    can_pair = sum(variable.column not in request.forced for variable in variables) > 1
    return [plain, replace(plain, pairs=pairs)] if pairs and can_pair else [plain]


def _obstacle(request: Request, is_asked: bool) -> Message | None:
    if request.plan.folds in ("loo", "alo") and request.plan.group is None:
        return Message(
            "additive-needs-folds",
            "The additive model cannot be tried with --folds {folds}, since it would be learned again for "
            "every row. Give a number of folds to try it.",
            folds=request.plan.folds,
        )
    if is_asked or affordable.is_affordable(request.inputs, request.n_rows):
        return None
    return Message(
        "additive-too-wide",
        "The additive model was not tried: {columns:column|columns} are too many for {rows:row|rows}. "
        "Ask for it with --models additive.",
        columns=len(request.inputs.numbers) + len(request.inputs.categories),
        rows=request.n_rows,
    )


@dataclass(frozen=True)
class AdditiveFamily(Family):
    """pairs: the most that a fit may take."""

    declared: AdditiveInputs
    seed: int
    pairs: int = 0
    multiples: tuple[float, ...] = MULTIPLES
    tries_log_link: bool = False
    allows_ceiling: bool = False

    resampling, refits_slowly = "quarters", True

    @property
    def degree(self) -> int:
        return 2 if self.pairs else 1

    def variants(self, bench: Bench) -> list[Family]:
        least, most = bench.target_range
        if not self.tries_log_link or bench.data.reader.target.classes or least < 0 or least == most:
            return [self]
        # With a free dispersion, this loss is the log link that takes zeros and fits the mean.
        return [self, replace(self, loss=Poisson(), declared=replace(self.declared, holds_lines=True))]

    @property
    def shared_passes(self) -> Hashable:
        # Only forced lines differ between the links.
        return bool(self.declared.forced) and self.declared.holds_lines

    def run(self, bench: Bench, scoring: Scoring, *, with_training: bool = False) -> Entry[Family]:
        return self.run_together([self], bench, scoring, with_training)[0]

    def run_together(
        self, families: Sequence[Self], bench: Bench, scoring: Scoring, with_training: bool
    ) -> list[Entry[Family]]:
        problem = self._problem(bench)
        asked = [Candidates(family.loss, family.pairs, family.multiples) for family in families]
        learned = learn_splits(problem, asked, scoring.smears)
        learned = [family._capped(paths, bench) for family, paths in zip(families, learned, strict=True)]
        scorings = [scoring.through(family.loss.link) for family in families]
        tried = score_splits(problem, learned, scorings, with_training)
        return [
            AdditiveEntry(bench, family, own, trials, problem, paths)
            for family, own, trials, paths in zip(families, scorings, tried, learned, strict=True)
        ]

    def _capped(self, paths: Sequence[AdditivePath], bench: Bench) -> tuple[AdditivePath, ...]:
        """On a log scale, no split predicts more than its largest training target."""
        is_logged = bench.data.reader.target.log
        if not (self.allows_ceiling and (is_logged or self.loss.link == LOG)):
            return tuple(paths)
        largest = bench.largest_targets
        ceilings = largest if is_logged else np.log(np.maximum(largest, np.finfo(float).tiny))
        return tuple(replace(path, ceiling=ceiling) for path, ceiling in zip(paths, ceilings, strict=True))

    def _problem(self, bench: Bench) -> AdditiveProblem:
        data, block = bench.data, bench.splits.block
        mask = data.sample_mask(affordable.SAMPLE_ROWS, self.seed)
        sample = (data if mask.all() else data.take(mask)).loaded().whole
        assert sample is not None
        jobs = bench.jobs_for(affordable.cells(bench.inputs, len(sample.y)))
        reduce = partial(data.reduce, block=block)
        sample, unit = replace(sample, block=block[mask]), effective_unit(sample.response.weights)
        return AdditiveProblem(self.declared, sample, reduce, bench.splits, unit, jobs)


@dataclass(frozen=True, eq=False)
class AdditiveEntry(Entry[AdditiveFamily]):
    """paths: one for each split, and a last one for all the rows."""

    problem: AdditiveProblem
    paths: Sequence[AdditivePath]
    _delivered: dict[int, AdditivePath] = field(default_factory=dict)

    @property
    def ceilings(self) -> Floats | None:
        ceilings = np.array([path.ceiling for path in self.paths])
        return ceilings if np.isfinite(ceilings).all() else None

    @property
    def setting(self) -> Setting:
        multiples = np.array(self.family.multiples)
        return Setting("multiple", multiples, np.argsort(-multiples))

    def params(self, candidate: int) -> dict[str, Any]:
        pairs = {"pairs": self.paths[-1].parts.n_pairs} if self.family.pairs else {}
        return {"multiple": self.family.multiples[candidate], **pairs}

    def narrowed(self, candidates: Ints) -> Family:
        return replace(self.family, multiples=tuple(self.family.multiples[at] for at in candidates))

    def raw_held_out(self, candidates: Ints) -> list[Scored]:
        paths = [path.only(candidates) for path in self.paths]
        return gather(self.problem, fold_scorers(self.bench.splits, paths))

    def member(self, candidate: int, split: int) -> Linear:
        if split == self.bench.splits.full:
            return self._full_fit(candidate).member(0)
        return self.paths[split].member(candidate)

    def n_terms(self, candidate: int) -> int:
        return self.paths[-1].parts.recipe.width

    def notices(self, n_rows: int) -> list[str]:
        if not self.problem.is_sampled:
            return []
        return [
            Message(
                "additive-sampled",
                "The additive model's folds were fitted to a sample of {sample:,} of the {rows:,} rows, and "
                "scored on all of them.",
                sample=len(self.problem.sample.block),
                rows=n_rows,
            )
        ]

    def training_losses(self) -> Floats:
        splits, problem = self.bench.splits, self.problem
        scorers = [
            PathScorer(self.paths[split], splits.train_blocks(split) > 0) for split in range(len(splits))
        ]
        sums = np.transpose(loss_sums(problem, scorers, [self.scoring] * len(scorers)))
        return np.asarray(sums[:-1] / sums[-1])

    def covariance(self, candidate: int, member: Linear, sample: Chunk) -> Floats | None:
        return covariance(self.problem, self._full_fit(candidate), self.family.loss)

    def _full_fit(self, candidate: int) -> AdditivePath:
        if candidate not in self._delivered:
            problem, path = self.problem, self.paths[-1].only(np.array([candidate]))
            self._delivered[candidate] = (
                fitted_to_all(problem, path, self.family.loss) if problem.is_sampled else path
            )
        return self._delivered[candidate]
