"""Turn margins into log-odds with a slope and a shift, learned from held-out scores (Platt scaling)."""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.learners.scores import Scored
from foldwise.objectives.links import probabilities

NEWTON_STEPS = 100


def calibration(scored: Scored) -> tuple[Floats, Floats]:
    """Slopes (candidates, 1) and shifts (candidates, outputs) that make `slope * scores + shift` logits.

    All classes share a slope, so that calibration moves the boundaries between classes but never turns them.
    """
    fitted = [_fit(scored, scored.scores[:, i]) for i in range(scored.scores.shape[1])]
    return np.array([each[:1] for each in fitted]), np.array([each[1:] for each in fitted])


def calibrated(held: list[Scored]) -> list[Scored]:
    """Each split's scores under a calibration learned from the other splits' rows."""
    if len(held) == 1:  # leave-one-out: ten interleaved parts stand in for the splits
        whole = held[0]
        part = np.arange(len(whole.y)) % 10
        parts = [whole.take(part == number) for number in np.unique(part)]
        scores = np.empty_like(whole.scores)
        for number, each in enumerate(calibrated(parts)):
            scores[part == number] = each.scores
        return [replace(whole, scores=scores)]
    learned = (calibration(Scored.joined(held[:i] + held[i + 1 :])) for i in range(len(held)))
    return [
        replace(each, scores=slope * each.scores + shift)
        for each, (slope, shift) in zip(held, learned, strict=True)
    ]


def _fit(scored: Scored, margins: Floats) -> Floats:
    """[slope, shifts...] by damped Newton steps, on Platt's softened labels, which keep them finite."""
    outputs = margins.shape[1]
    # Weights that average less than 1 are shares and not counts of rows, which the softening needs.
    n_classes, weight = max(outputs, 2), scored.weights / min(scored.weights.mean() or 1.0, 1.0)
    doubt = 1 / (np.bincount(scored.y, weight, n_classes) + 2)[scored.y, None]
    truth = np.where(scored.y[:, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))
    spread = float(np.median(np.abs(margins - np.median(margins)))) or float(margins.std()) or 1.0
    margins = margins / spread

    def at(parameters: Floats) -> tuple[float, Floats]:
        chance = probabilities(parameters[0] * margins + parameters[1:])
        return float(-weight @ (truth * np.log(chance + 1e-300)).sum(axis=1)), chance[:, -outputs:]

    parameters = np.zeros(outputs + 1)
    loss, chance = at(parameters)
    for _ in range(NEWTON_STEPS):
        residual = chance - truth[:, -outputs:]
        gradient = np.append(weight @ (residual * margins).sum(axis=1), weight @ residual)
        step = np.linalg.lstsq(_hessian(margins, chance, weight), gradient, rcond=1e-12)[0]
        if gradient @ step < 1e-10 * weight.sum():
            break
        while (tried := at(parameters - step))[0] > loss and np.abs(step).max() > 1e-12:
            step /= 2
        parameters, (loss, chance) = parameters - step, tried
    parameters[0] /= spread
    return parameters


def _hessian(margins: Floats, chance: Floats, weight: Floats) -> Floats:
    """The covariance, under each row's probabilities, of the margin and the classes' indicators."""
    weighted = chance * margins
    means = np.column_stack([weighted.sum(axis=1), chance])
    moments = np.diag(np.append(weight @ (weighted * margins).sum(axis=1), weight @ chance))
    moments[0, 1:] = moments[1:, 0] = weight @ weighted
    return np.asarray(moments - (means.T * weight) @ means)
