"""What every part of the diagnosis works from."""

from functools import cached_property

from foldwise.core.arrays import Bools
from foldwise.core.folds import k_fold
from foldwise.engines.scoring import Scoring
from foldwise.metrics.definitions import METRICS
from foldwise.workflow.prepare.dataset import Dataset
from foldwise.workflow.search.bench import Bench
from foldwise.workflow.search.predictors import refit
from foldwise.workflow.search.procedure import Pick, Search


class NotApplicable(Exception):
    """Says why a part of the diagnosis is left out."""


class Case:
    """The loss is MSE or log-loss whatever the metric; the rows are a sample that keeps its folds."""

    def __init__(self, found: Search, sample: Dataset, in_sample: Bools) -> None:
        self.found, self.choice, self.sample = found, found.choice, sample
        self.seed, target = found.procedure.plan.seed, sample.reader.target
        self.metric = METRICS["log-loss" if target.classes else "mse"]
        self.loss = "MSE of the log" if target.log else self.metric.label
        self.scoring = Scoring(self.metric, calibrate=True)
        if found.bench.splits.leave_one_out:
            self.bench = Bench(sample, k_fold(sample.layout, min(10, sample.n_rows), self.seed))
        elif in_sample.all() and found.bench.data.whole is not None:
            self.bench = found.bench
        else:
            self.bench = Bench(sample, found.bench.splits.restricted(in_sample))

    @cached_property
    def refitted(self) -> Pick:
        return refit(self.choice, self.bench, self.scoring)
