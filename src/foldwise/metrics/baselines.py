"""What a prediction without a model scores: a constant, or with an exposure a constant rate.

The constant aims at what the model aims at, and is learned from the model's training rows. Where those are
unknown it comes from the scored rows themselves, which favours the constant a little.
"""

from collections.abc import Iterator

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.estimate import Estimate
from foldwise.metrics import reasons
from foldwise.metrics.definitions import (
    Deviances,
    RowLosses,
    brier_losses,
    constant_losses,
    defined_mean,
    f_beta,
    log_losses,
    ratio,
    squared_deviations,
)
from foldwise.metrics.row_intervals import ranked_parts
from foldwise.metrics.sample import Predictions, Sample
from foldwise.objectives.losses import NumberLoss, PowerLoss
from foldwise.objectives.response import Response


def baseline(rows: Predictions, metric: str, training: Response | None = None) -> dict[str, Estimate]:
    """metric: the one that the model is judged by. training: its rows' truth, in the target's own units."""
    return _of_classes(rows, training) if rows.classes else _of_numbers(rows, metric, training)


def own_constant(rows: Predictions, metric: str) -> Floats:
    """(rows,) the numbers that the best constant for these very rows predicts."""
    return _exposure(rows) * _constant_rate(_truth(rows), rows.loss, metric)


def null_deviances(rows: Predictions) -> Floats:
    """(rows,) the deviances against which D2 is measured."""
    assert rows.loss is not None
    return Deviances(rows.loss)(rows.y, own_constant(rows, "deviance")[:, None]) * _rate_varies(rows)


def _rate_varies(rows: Predictions) -> bool:
    """Rounding would leave a trace of deviance where one rate fits every row."""
    exposure = _exposure(rows)
    rates = rows.y[exposure > 0] / exposure[exposure > 0]
    return bool(len(rates) and np.ptp(rates) > 1e-15 * np.abs(rates).max())


def _exposure(rows: Predictions) -> Floats:
    return np.ones(len(rows.y)) if rows.exposure is None else rows.exposure


def _truth(rows: Predictions) -> Response:
    with np.errstate(divide="ignore"):
        return Response(rows.y, rows.weight, None if rows.exposure is None else np.log(rows.exposure))


def learned_from(rows: Predictions, training: Response | None) -> Iterator[tuple[Bools | slice, Response]]:
    """The rows that each model predicted, and the truth that it had learned from."""
    folds, truth = rows.sample.folds, _truth(rows)
    if folds is None:
        yield slice(None), truth if training is None else training
        return
    for fold in range(folds.max() + 1):
        yield folds == fold, truth.take(folds != fold)


def _constant_rate(known: Response, loss: NumberLoss | None, metric: str) -> float:
    """Only a model that is judged by MAE aims at the median. Every other aims at the mean."""
    rates = _rates(known, loss, metric)
    if not len(rates):
        return 0.0
    if metric == "mae" or not np.ptp(rates.y):
        weights = rates.weights if np.ptp(rates.weights) else None
        return float(np.quantile(rates.y, 0.5, weights=weights, method="inverted_cdf"))
    return float(np.average(rates.y, weights=rates.weight))


def _rates(truth: Response, loss: NumberLoss | None, metric: str) -> Response:
    """Each exposed row's rate, with the weight that the loss gives it in the best constant rate."""
    if truth.offset is None:
        return truth
    truth = truth.take(np.isfinite(truth.offset))
    assert truth.offset is not None
    power = loss.variance_power if isinstance(loss, PowerLoss) and metric != "mae" else 1.0
    return Response(truth.y / np.exp(truth.offset), truth.weights * np.exp((2 - power) * truth.offset))


def condensed(truth: Response, n_classes: int, loss: NumberLoss | None, metric: str) -> Response:
    """Fewer rows that give the same constant, so that a streamed table's truth need not be held whole."""
    if n_classes:
        return Response(np.arange(n_classes), np.bincount(truth.y, truth.weights, n_classes).astype(float))
    rates = _rates(truth, loss, metric)
    if metric == "mae":
        return Response(rates.y.copy(), rates.weights)
    total = rates.weights.sum()
    return Response(np.array([_constant_rate(rates, loss, metric) if total else 0.0]), np.array([total]))


def _of_numbers(rows: Predictions, metric: str, training: Response | None) -> dict[str, Estimate]:
    constant = _exposure(rows).copy()
    for part, known in learned_from(rows, training):
        constant[part] *= _constant_rate(known, rows.loss, metric)
    return scores_of(rows, constant)


def scores_of(rows: Predictions, constant: Floats) -> dict[str, Estimate]:
    """What these (rows,) numbers score in place of the predictions."""
    sample = rows.sample

    def explained(loss: float, null_losses: Floats) -> Estimate:
        if not null_losses.any():
            return Estimate.undefined(reasons.constant_target())
        return _finite(1 - float(ratio(loss, sample.mean(null_losses))))

    mse = sample.mean(np.square(rows.y - constant))
    scores = {
        "rmse": _finite(mse**0.5),
        "mse": _finite(mse),
        "mae": _finite(sample.mean(np.abs(rows.y - constant))),
        "r2": explained(mse, squared_deviations(rows.y, rows.weight)),
    }
    if rows.loss is not None:
        deviance = sample.mean(Deviances(rows.loss)(rows.y, constant[:, None]))
        scores |= {"deviance": _finite(deviance), "d2": explained(deviance, null_deviances(rows))}
    return scores


def _finite(value: float) -> Estimate:
    return Estimate(value) if np.isfinite(value) else Estimate.undefined(reasons.overflow())


def _of_classes(rows: Predictions, training: Response | None) -> dict[str, Estimate]:
    sample, n_classes = rows.sample, len(rows.classes)

    def shares(truth: Response) -> Floats:
        return np.asarray(np.bincount(truth.y, truth.weight, n_classes) / truth.weights.sum())

    def mean_loss(row_losses: RowLosses) -> float:
        totals = (
            sample.weight[part] @ constant_losses(shares(known), row_losses)[rows.y[part]]
            for part, known in learned_from(rows, training)
        )
        return float(sum(totals) / len(rows.y))

    share, binary = shares(_truth(rows)), n_classes == 2
    present = np.count_nonzero(share)
    # All folds name one class: where classes tie, the commonest outside a fold is the rarest inside it.
    commonest = share[(share if training is None else shares(training)).argmax()]
    # Of two classes, flag every row (for specificity, none); of more, name the commonest class.
    named, averaged = (share[1], 1) if binary else (commonest, present)
    precisions = np.array([_prevalence(sample, rows.y == k) for k in range(binary, n_classes)])
    by_chance = {"balanced-accuracy": 1 / present, "auc": 0.5} | ({"gini": 0.0, "ks": 0.0} if binary else {})
    values = {
        "accuracy": commonest,
        "precision": named,
        "recall": 1 / averaged if named > 0 else np.nan,
        "specificity": (1.0 if share[0] > 0 else np.nan) if binary else 1 - (present > 1) / n_classes,
        **{f"f{beta:g}": f_beta(named, 1.0, named, beta) / averaged for beta in rows.betas},
        **{name: value if present > 1 else np.nan for name, value in by_chance.items()},
        "average-precision": defined_mean(precisions),
        "log-loss": mean_loss(log_losses),
        "brier": mean_loss(brier_losses),
    }
    undefined = Estimate.undefined(reasons.one_class())
    scores = {
        name: Estimate(float(value)) if np.isfinite(value) else undefined for name, value in values.items()
    }
    if not binary:
        # As for a model, the mean leaves out the classes that are never predicted.
        scores["precision"] = Estimate(float(named), reason=reasons.some_classes(1, n_classes))
    return scores


def _prevalence(sample: Sample, positive: Bools) -> float:
    """A constant's average precision, over the same folds as a model's."""
    parts = ranked_parts(sample, positive)
    shares = [share * np.average(positive[rows], weights=sample.weight[rows]) for rows, share in parts]
    return float(sum(shares)) if shares else np.nan
