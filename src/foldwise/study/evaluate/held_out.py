"""The rows behind the scores, each with the prediction of a model that never saw it."""

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.learners.cox import outcome_of
from foldwise.learners.dataset import Dataset
from foldwise.learners.scores import Scored
from foldwise.metrics.definitions import decide
from foldwise.objectives.links import probabilities
from foldwise.study.evaluate.testing import Tested
from foldwise.study.search.procedure import Search
from foldwise.study.setup import Setup


def held_out_table(setup: Setup, found: Search, tested: Tested) -> pl.DataFrame:
    """The choice's cross-validated rows, and then the test rows. Nested CV has only test rows."""
    test = tested.predictions
    assert test.scores is not None
    positions = np.arange(len(test.y)) if tested.positions is None else tested.positions
    parts = [_part("test", setup, tested.data, positions, test.folds, test.scores, test.decided)]
    if setup.test is not None:
        parts.insert(0, _cross_validated(setup, found))
    return pl.concat(parts, how="vertical_relaxed")


def _cross_validated(setup: Setup, found: Search) -> pl.DataFrame:
    path, by_split = found.choice.path, found.choice.held_out()
    held = Scored.joined(by_split)
    folds: Ints = np.repeat(np.arange(len(by_split)), [len(each.rows) for each in by_split])
    if path.splits.leave_one_out:
        folds = path.splits.block[held.rows]
    scores = np.concatenate(
        [outcome_of(found.choice, at).measured(each.scores[:, 0]) for at, each in enumerate(by_split)]
    )
    decided = (
        decide(Scored.joined(found.held_out()).scores[:, 0], found.cut) if path.outcome.classes else None
    )
    return _part("cv", setup, path.data, held.rows, folds, scores, decided)


def _part(
    name: str,
    setup: Setup,
    data: Dataset,
    positions: Ints,
    folds: Ints | None,
    scores: Floats,
    decided: Ints | None,
) -> pl.DataFrame:
    target, special = setup.outcome, setup.roles.special
    frame = data.rows.frame(list(dict.fromkeys(column.name for column in special.values())))[positions]
    columns = {
        "row": pl.Series(data.rows.row_numbers()[positions] - 1, dtype=pl.Int64),
        "part": pl.repeat(name, len(positions), eager=True),
        "fold": pl.repeat(None, len(positions), dtype=pl.Int64, eager=True)
        if folds is None
        else pl.Series(folds, dtype=pl.Int64),
        "truth": frame[target.name],
        "prediction": pl.Series(scores[:, 0]),
    }
    if decided is not None:
        labels, chances = pl.Series(target.classes), probabilities(scores)
        columns |= {"truth": labels[target.encode(frame[target.name])], "prediction": labels[decided]}
        for at in np.argsort(np.array(target.classes)):
            columns[f"probability_{target.class_names[at]}"] = pl.Series(chances[:, at])
    columns |= {role: frame[column.name] for role, column in special.items() if role != "target"}
    return pl.DataFrame(columns).sort("row")
