"""The model that is handed over."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from foldwise.assess.results import Threshold
from foldwise.core.columns import Column
from foldwise.core.estimate import Estimate
from foldwise.features.variables import Inputs
from foldwise.model.contents import Contents, Promise
from foldwise.model.members import Foreign, Linear, Predictor
from foldwise.model.reference import Reference
from foldwise.workflow.prepare.dataset import Chunk, Dataset
from foldwise.workflow.prepare.setup import Setup
from foldwise.workflow.search.predictors import Tuning, member_of, predictor_of
from foldwise.workflow.search.procedure import Pick


@dataclass(frozen=True)
class Final:
    """member: the one fit to all its rows, even where the predictor is an ensemble.

    rows, reference: a sample of those rows, and its summaries.
    """

    name: str
    predictor: Predictor
    member: Linear | Foreign
    threshold: Threshold | None
    columns: tuple[Column, ...]
    inputs: Inputs
    rows: Chunk
    reference: Reference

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
        n_groups = None if sample.layout.groups is None else sample.layout.n_units
        return cls(
            pick.entry.family.name,
            predictor_of(pick, tuning, ensemble),
            member_of(pick, pick.entry.bench.splits.full, tuning),
            tuning.threshold,
            columns,
            sample.reader.inputs,
            sample.whole,
            Reference.of(frame, {each.name: each.kind for each in columns}, n_groups),
        )

    def contents(self, setup: Setup, test_score: Estimate) -> Contents:
        promise = Promise(
            setup.procedure.scoring.metric.name, test_score, setup.roles.weight, setup.roles.group
        )
        score_sd = float(self.predictor.scores(self.rows.values).std(axis=0).max())
        return Contents(
            self.name,
            setup.target,
            self.columns,
            self.inputs,
            self.predictor,
            promise,
            self.reference,
            score_sd,
        )
