"""From a chosen candidate to the predictor that a model keeps."""

from dataclasses import dataclass

import numpy as np

from foldwise.assess.results import Threshold
from foldwise.core.arrays import Floats
from foldwise.core.errors import FoldwiseError
from foldwise.core.splits import Splits
from foldwise.engines.calibration import calibration
from foldwise.engines.held_out import Scored
from foldwise.engines.scoring import Scoring
from foldwise.metrics.definitions import ratio
from foldwise.metrics.ranking import sweep
from foldwise.metrics.thresholds import best_f_cut, demanded_cut
from foldwise.model.members import Foreign, Linear, Predictor
from foldwise.workflow.prepare.dataset import Dataset
from foldwise.workflow.search.bench import Bench
from foldwise.workflow.search.families import ForeignFamily
from foldwise.workflow.search.procedure import Pick, Search, bench_for

# JSON has no infinity, so the cut that flags every row is stored as this.
FLAG_EVERY_ROW = -1e300


@dataclass(frozen=True)
class Tuning:
    """What the choice's out-of-fold scores settle: the calibration of margins, and the cut."""

    slope: float
    shift: Floats
    cut: float = 0.0
    threshold: Threshold | None = None


def tune(found: Search) -> Tuning:
    plan, metric = found.procedure.plan, found.procedure.scoring.metric
    entry, chosen = found.choice.entry, np.array([found.choice.candidate])
    slope, shift = np.ones((1, 1)), np.zeros((1, 1))
    if entry.gives_margins:
        slope, shift = calibration(Scored.joined(entry.raw_held_out(chosen)))
    demands = {"precision": plan.min_precision, "recall": plan.min_recall}
    aim = " and ".join(f"{name} of at least {level:g}" for name, level in demands.items() if level)
    if entry.bench.n_classes != 2 or not (aim or metric.beta):
        return Tuning(float(slope[0, 0]), shift[0])
    held = Scored.joined(entry.held_out(chosen))
    scores = held.scores[:, 0, 0]
    # A constant's scores differ only by fold, which is no ground to tell rows apart.
    is_constant = not entry.trials.complexity[chosen[0]]
    swept = sweep(held.y, np.zeros(len(scores)) if is_constant else scores, held.weight)
    if aim:
        cut, met = demanded_cut(swept, plan.min_precision, plan.min_recall)
    else:
        assert metric.beta is not None
        cut, met, aim = (
            best_f_cut(swept, metric.beta),
            True,
            f"the best {metric.label} on out-of-fold predictions",
        )
    cut, at = max(cut, FLAG_EVERY_ROW), np.count_nonzero(swept.score > cut) - 1
    precision, recall = (
        float(ratio(swept.hits[at], total)) for total in (swept.flagged[at], swept.positives)
    )
    value = Predictor((), True, cut).threshold
    return Tuning(float(slope[0, 0]), shift[0], cut, Threshold(value, aim, met, precision, recall))


def fitted_pick(found: Search, data: Dataset | None = None) -> Pick:
    """The choice with its fitted models: on the search's rows, or refitted as it stands to `data`."""
    procedure, pick = found.procedure, found.choice
    if data is None and not isinstance(pick.entry.family, ForeignFamily):
        return pick
    data = data or found.bench.data
    bench = Bench(data, procedure.splits(data) if procedure.plan.ensemble else Splits.none(data.n_rows))
    return refit(pick, bench_for(pick.entry.family, bench, procedure.plan.seed), procedure.scoring)


def predictor_of(pick: Pick, tuning: Tuning, ensemble: bool) -> Predictor:
    splits = pick.entry.bench.splits
    members = (
        member_of(pick, split, tuning) for split in (range(len(splits)) if ensemble else [splits.full])
    )
    return Predictor(tuple(members), pick.entry.bench.n_classes > 0, tuning.cut)


def refit(pick: Pick, bench: Bench, scoring: Scoring) -> Pick:
    """The one candidate on another bench, with its fitted models kept."""
    family = pick.only
    entry = bench.run(family, pick.entry.design, scoring, with_training=True, keep=True)
    if entry.trials.failures:
        raise FoldwiseError(f"{family.name} failed when it was refitted: {entry.trials.failures[0]}")
    return Pick(entry, 0)


def member_of(pick: Pick, split: int, tuning: Tuning) -> Linear | Foreign:
    entry, bench = pick.entry, pick.entry.bench
    if isinstance(entry.family, ForeignFamily):
        estimator = entry.trials.estimators[split][pick.candidate]
        return Foreign(
            bench.feed(entry.family, split),
            bench.n_classes,
            estimator,
            tuning.slope,
            tuple(tuning.shift.tolist()),
        )
    fits, preparation = entry.trials.fits, bench.prepared(entry.design)[0]
    assert fits is not None
    fit = fits.full if split == bench.splits.full else fits.folds[split]
    coef = fit.all_coef(preparation.n_terms)[pick.candidate]
    intercept = fit.intercept[pick.candidate] - coef @ preparation.offsets(split)
    recipe, positions = preparation.recipe(split, keep=coef.any(axis=0))
    return Linear(
        recipe,
        tuple(map(tuple, (tuning.slope * coef[:, positions]).tolist())),
        tuple((tuning.slope * intercept + tuning.shift).tolist()),
    )
