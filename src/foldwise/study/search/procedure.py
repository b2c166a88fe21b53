"""The whole procedure on some training rows: try every candidate, apply the razor, and set the threshold."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.folds import k_fold
from foldwise.core.messages import Message
from foldwise.core.runner import Report
from foldwise.core.splits import Splits
from foldwise.learners.dataset import Dataset
from foldwise.learners.razor import Rule, choose
from foldwise.learners.scoring import Scoring
from foldwise.study.plan import Plan
from foldwise.study.search.bench import Bench
from foldwise.study.search.families.catalogue import baseline
from foldwise.study.search.families.family import Entry, Family


@dataclass(frozen=True)
class Procedure:
    """Everything that was settled before any fit. folds: a number, or None to leave out each row or group."""

    plan: Plan
    families: Sequence[Family]
    scoring: Scoring
    folds: int | None

    def splits(self, data: Dataset) -> Splits:
        layout = data.layout
        if self.folds is None and layout.groups is None:
            return Splits.each_row(layout.n_rows)
        splits = k_fold(layout, min(self.folds or layout.n_units, layout.n_units), self.plan.seed)
        return splits.with_fold_models() if self.plan.ensemble else splits


@dataclass(frozen=True)
class Pick:
    entry: Entry[Family]
    candidate: int

    @property
    def losses(self) -> Floats:
        return np.asarray(self.entry.trials.losses[self.candidate])

    @property
    def family(self) -> Family:
        return self.entry.family

    @property
    def only(self) -> Family:
        return self.entry.narrowed(np.array([self.candidate]))


@dataclass(frozen=True)
class Search:
    """The first entry is the baseline. It can be the choice only where no model or column was demanded."""

    procedure: Procedure
    bench: Bench
    scoring: Scoring
    entries: Sequence[Entry[Family]]

    @cached_property
    def split_weight(self) -> Floats:
        """Zero for a split whose held-out rows do not define the metric."""
        baseline = self.entries[0].trials
        return np.asarray(baseline.split_weight * baseline.usable_splits)

    @cached_property
    def choice(self) -> Pick:
        return self.pick(self._contenders, self.procedure.plan.rule, break_ties=True)

    @cached_property
    def best(self) -> Pick:
        return self.pick(self._contenders, "min")

    @property
    def _contenders(self) -> Sequence[Entry[Family]]:
        named = self.entries[1:]
        if all(len(entry.trials.failures) == len(entry.trials.losses) for entry in named):
            causes = "; ".join(f"{entry.family.name}: {entry.trials.failures[0]}" for entry in named)
            raise FoldwiseError(
                Message("every-candidate-failed", "Every candidate failed. {causes}", causes=causes)
            )
        plan = self.procedure.plan
        return named if plan.models or plan.force else self.entries

    def pick(self, entries: Sequence[Entry[Family]], rule: Rule, break_ties: bool = False) -> Pick:
        picks = [Pick(entry, at) for entry in entries for at in range(len(entry.trials.losses))]
        losses = np.vstack([entry.trials.losses for entry in entries])
        ties = [entry.trials.tie_losses for entry in entries if entry.trials.tie_losses is not None]
        tie_losses = np.vstack(ties) if break_ties and len(ties) == len(entries) else None
        complexity = np.concatenate([entry.complexity for entry in entries])
        return picks[choose(losses, self.split_weight, complexity, rule, tie_losses=tie_losses)]


def search(procedure: Procedure, data: Dataset, report: Report | None = None) -> Search:
    """report: hears of each step. Only a search that reports measures training losses, for the curves."""
    plan = procedure.plan
    bench = Bench(data, procedure.splits(data), approximate=plan.folds == "alo")
    is_floored = plan.may_vary_loss and not data.reader.target.classes and bench.target_range[0] >= 0
    scoring = replace(procedure.scoring, floor=is_floored)
    families = [baseline(bench.loss), *(each for kind in procedure.families for each in kind.variants(bench))]
    return Search(procedure, bench, scoring, run_all(families, bench, scoring, plan.seed, report))


def run_all(
    families: Sequence[Family], bench: Bench, scoring: Scoring, seed: int, report: Report | None = None
) -> list[Entry[Family]]:
    """Each family's entry. Those that can share their passes over the rows run together."""
    together: dict[Hashable, list[Family]] = {}
    for family in families:
        together.setdefault((type(family), family.shared_passes), []).append(family)
    entries: dict[int, Entry[Family]] = {}
    for first, *others in together.values():
        if report:
            names = ", ".join(dict.fromkeys(family.name for family in (first, *others)))
            doing = Message(
                "step-cross-validating",
                "Cross-validating {names}, degree {degree}",
                names=names,
                degree=first.degree,
            )
            report(doing, len(entries) / len(families))
        done = first.run_together([first, *others], first.bench_for(bench, seed), scoring, bool(report))
        entries |= {id(family): entry for family, entry in zip((first, *others), done, strict=True)}
    return [entries[id(family)] for family in families]
