"""The model that is handed over."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from foldwise.core.columns import Column
from foldwise.core.estimate import Estimate
from foldwise.data.variables import Inputs
from foldwise.learners.dataset import Chunk, Dataset
from foldwise.model.contents import Contents
from foldwise.model.drift.reference import ExpectedScore, Reference, reference_for
from foldwise.model.members import Foreign, Linear, Predictor
from foldwise.model.ranges import Ranges
from foldwise.objectives.losses import NumberLoss
from foldwise.report.results import Threshold
from foldwise.study.search.bench import Bench
from foldwise.study.search.predictors import Tuning
from foldwise.study.search.procedure import Pick
from foldwise.study.setup import Setup


@dataclass(frozen=True)
class Final:
    """member: the one fit to all its rows, even where the predictor is an ensemble.

    rows, reference: a sample of those rows, and its summaries. ranges: as in `Contents`.
    """

    pick: Pick
    predictor: Predictor
    member: Linear | Foreign
    threshold: Threshold | None
    columns: tuple[Column, ...]
    inputs: Inputs
    rows: Chunk
    reference: Reference
    ranges: dict[str, tuple[float, float]]

    @classmethod
    def of(
        cls,
        pick: Pick,
        tuning: Tuning,
        ensemble: bool,
        columns: tuple[Column, ...],
        sample: Dataset,
        frame: pl.DataFrame,
    ) -> Self:
        assert sample.whole is not None
        return cls(
            pick,
            tuning.delivered(pick, ensemble),
            tuning.member(pick, pick.entry.bench.splits.full),
            tuning.threshold,
            columns,
            sample.reader.inputs,
            sample.whole,
            reference_for(frame, {each.name: each.kind for each in columns}, sample.layout),
            _ranges(pick.entry.bench),
        )

    def contents(
        self, setup: Setup, test_score: Estimate, deviance_of: NumberLoss | None, intervals: Ranges | None
    ) -> Contents:
        promise = ExpectedScore(
            setup.procedure.scoring.metric.name, test_score, setup.roles.weight, setup.roles.group
        )
        score_sd = float(self.predictor.scores(self.rows.values).std(axis=0).max())
        return Contents(
            self.pick.family.name,
            setup.target,
            self.columns,
            self.inputs,
            self.predictor,
            promise,
            self.reference,
            score_sd,
            deviance_of,
            setup.roles.exposure,
            self.ranges,
            intervals=intervals,
            forward_in_time=setup.roles.time is not None,
        )


def _ranges(bench: Bench) -> dict[str, tuple[float, float]]:
    """Of each numeric column over every training row, of which the reference may have seen only a sample."""
    ends = zip(
        bench.inputs.numbers, bench.learned.low[-1].tolist(), bench.learned.high[-1].tolist(), strict=True
    )
    return {each.column: (low, high) for each, low, high in ends if each.part is None and low <= high}
