"""The whole procedure on some training rows: try every candidate, apply the razor, and set the threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.assess.razor import Rule, choose
from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.folds import k_fold
from foldwise.core.splits import Splits
from foldwise.engines.scoring import Scoring
from foldwise.features.preparation import Design, rare_levels
from foldwise.workflow.plan import Plan
from foldwise.workflow.prepare.dataset import Dataset
from foldwise.workflow.search.bench import Bench, Entry
from foldwise.workflow.search.designs import designs_for
from foldwise.workflow.search.families import BASELINE, Family, ForeignFamily, even_elastic_net

# Other estimators need their rows in memory, so on a streamed table they get a sample of this many.
FOREIGN_SAMPLE_ROWS = 100_000
# For the razor, any other estimator is more complex than any linear model.
FOREIGN_COMPLEXITY = 1e9


@dataclass(frozen=True)
class Procedure:
    """Everything that was settled before any fit. folds: a number, or None to leave out each row or group."""

    plan: Plan
    families: Sequence[Family]
    degrees: list[int]
    scoring: Scoring
    folds: int | None

    def splits(self, data: Dataset) -> Splits:
        layout = data.layout
        if self.folds is None and layout.groups is None:
            return Splits.each_row(layout.n_rows)
        splits = k_fold(layout, min(self.folds or layout.n_units, layout.n_units), self.plan.seed)
        if self.plan.ensemble and splits.leave_one_out:
            # Spelled out, since the engines keep no fold models for what they know to be leave-one-out.
            return Splits(splits.block, 1 - np.eye(len(splits)), np.eye(len(splits), dtype=bool))
        return splits


@dataclass(frozen=True)
class Pick:
    entry: Entry
    candidate: int

    @property
    def losses(self) -> Floats:
        return np.asarray(self.entry.trials.losses[self.candidate])

    @property
    def only(self) -> Family:
        return self.entry.narrowed(np.array([self.candidate]))


@dataclass(frozen=True)
class Search:
    """The first entry is the baseline. It can be the choice only where the user named no models."""

    procedure: Procedure
    bench: Bench
    entries: Sequence[Entry]

    @cached_property
    def split_weight(self) -> Floats:
        """Zero for a split whose held-out rows do not define the metric."""
        baseline = self.entries[0].trials
        return np.asarray(baseline.split_weight * baseline.usable_splits)

    @cached_property
    def choice(self) -> Pick:
        return self.pick(self._contenders, self.procedure.plan.rule)

    @cached_property
    def best(self) -> Pick:
        return self.pick(self._contenders, "min")

    @property
    def _contenders(self) -> Sequence[Entry]:
        named = self.entries[1:]
        if all(len(entry.trials.failures) == len(entry.trials.losses) for entry in named):
            causes = "; ".join(f"{entry.family.name}: {entry.trials.failures[0]}" for entry in named)
            raise FoldwiseError(f"Every candidate failed. {causes}")
        return named if self.procedure.plan.models else self.entries

    def pick(self, entries: Sequence[Entry], rule: Rule) -> Pick:
        picks = [Pick(entry, at) for entry in entries for at in range(len(entry.trials.losses))]
        losses = np.vstack([entry.trials.losses for entry in entries])
        return picks[
            choose(losses, self.split_weight, np.concatenate([_complexity(e) for e in entries]), rule)
        ]


def _complexity(entry: Entry) -> Floats:
    family = entry.family
    if isinstance(family, ForeignFamily) and family.order is not None:
        return np.asarray(FOREIGN_COMPLEXITY + np.unique(family.order, return_inverse=True)[1])
    return entry.trials.complexity


def bench_for(family: Family, bench: Bench, seed: int) -> Bench:
    """Where a family runs: the baseline reads only the target, and other estimators cannot stream."""
    data = bench.data
    if family is BASELINE:
        return bench.target_only()
    if data.whole is None and isinstance(family, ForeignFamily):
        return bench.on_rows(data.sample_mask(FOREIGN_SAMPLE_ROWS, seed))
    return bench


def search(procedure: Procedure, data: Dataset, report: Callable[[str, float], None] | None = None) -> Search:
    """report: hears of each step. Only a search that reports measures training losses, for the curves."""
    plan = procedure.plan
    bench = Bench(data, procedure.splits(data), approximate=plan.folds == "alo")
    tames = plan.degree is None and not bench.needs_whole_rows(len(bench.inputs.numbers))
    has_rare = rare_levels(bench.learned, bench.level_counts)[-1].any()
    designs = designs_for(
        procedure.degrees, tames and bool(bench.learned.skewed[-1].any()), tames and bool(has_rare)
    )
    steps: list[tuple[Family, Design]] = [(BASELINE, Design())]
    for family in procedure.families:
        if family.name == "elasticnet" and plan.l1_ratio is None:
            family = even_elastic_net(data.target_sd())
        steps += [
            (family, design) for design in ([Design()] if isinstance(family, ForeignFamily) else designs)
        ]
    entries = []
    for done, (family, design) in enumerate(steps):
        if report:
            report(f"Cross-validating {family.name}, degree {design.degree}", done / len(steps))
        own = bench_for(family, bench, plan.seed)
        entries.append(own.run(family, design, procedure.scoring, with_training=report is not None))
    return Search(procedure, bench, entries)
