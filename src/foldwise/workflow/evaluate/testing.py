"""The score that is free of selection bias: from sealed rows, or from repeating the whole procedure."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.folds import k_fold
from foldwise.metrics.definitions import decide
from foldwise.metrics.scorecard import Scorecard, scorecard
from foldwise.model.members import Predictor
from foldwise.workflow.prepare.dataset import Chunk, Dataset
from foldwise.workflow.search.predictors import fitted_pick, predictor_of, tune
from foldwise.workflow.search.procedure import Procedure, search

OUTER_FOLDS = 10


@dataclass(frozen=True)
class Outcome:
    """Predictions of some rows beside their truth."""

    y: Array
    weight: Floats | None
    scores: Floats
    decided: Ints | None


def _outcomes(predictor: Predictor, chunk: Chunk) -> list[Outcome]:
    scores = predictor.scores(chunk.values)
    decided = decide(scores, predictor.cut) if predictor.for_classes else None
    # A copy, since y may be a view that would keep its whole batch alive.
    return [Outcome(chunk.y.copy(), chunk.weight, scores, decided)]


def sealed_score(procedure: Procedure, predictor: Predictor, test: Dataset, sealed_share: float) -> Scorecard:
    outcomes = test.for_scoring(predictor).reduce(partial(_outcomes, predictor), add)
    return _card(procedure, test, outcomes, test.layout.groups, None, sealed_share=sealed_share)


def nested_score(
    procedure: Procedure, data: Dataset, report: Callable[[str, float], None], overlap: float | None
) -> tuple[Scorecard, int]:
    """Each outer fold is predicted by a search that never saw it. Also returns the number of outer folds."""
    layout = data.layout
    k = min(procedure.folds or OUTER_FOLDS, OUTER_FOLDS, layout.n_units)
    if layout.classes is not None and len(data.reader.target.classes) == 2:
        # Ranking metrics are taken within each outer fold, which therefore needs both classes.
        k = min(k, max(int(np.bincount(layout.classes).min()), 2))
    outer = k_fold(layout, k, procedure.plan.seed + 1)
    outcomes: list[Outcome] = []
    held = [np.flatnonzero(outer.valid_blocks(split)[outer.block]) for split in range(len(outer))]
    for split in range(len(outer)):
        report(f"Nested cross-validation, fold {split + 1} of {len(outer)}", split / len(outer))
        found = search(procedure, data.take((outer.train_blocks(split) > 0)[outer.block]))
        predictor = predictor_of(fitted_pick(found), tune(found), procedure.plan.ensemble)
        outcomes += data.take(outer.valid_blocks(split)[outer.block]).reduce(
            partial(_outcomes, predictor), add
        )
    groups = None if layout.groups is None else layout.groups[np.concatenate(held)]
    folds = np.repeat(np.arange(len(outer)), [len(rows) for rows in held])
    return _card(procedure, data, outcomes, groups, folds, overlap), len(outer)


def _card(
    procedure: Procedure,
    data: Dataset,
    outcomes: list[Outcome],
    groups: Ints | None,
    folds: Ints | None,
    overlap: float | None = None,
    sealed_share: float = 1.0,
) -> Scorecard:
    def joined(name: str) -> Array | None:
        parts = [getattr(each, name) for each in outcomes]
        return None if parts[0] is None else np.concatenate(parts)

    target, y, scores, decided, weight = (
        data.reader.target,
        *map(joined, ("y", "scores", "decided", "weight")),
    )
    assert y is not None and scores is not None
    outcomes.clear()
    return scorecard(
        target.in_own_units(y),
        target.in_own_units(scores),
        classes=target.class_names,
        decided=decided,
        weight=weight,
        groups=groups,
        folds=folds,
        overlap=overlap,
        sealed_share=sealed_share,
        betas=sorted({1.0, procedure.scoring.metric.beta or 1.0}),
        seed=procedure.plan.seed,
    )
