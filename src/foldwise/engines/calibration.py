"""Turn margins into log-odds with a slope and a shift, learned from held-out scores (Platt scaling)."""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.engines.held_out import Scored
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
    n_classes, weight = max(outputs, 2), scored.weights
    doubt = 1 / (np.bincount(scored.y, weight, n_classes) + 2)[scored.y, None]
    truth = np.where(scored.y[:, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))
    spread = float(np.median(np.abs(margins - np.median(margins)))) or float(margins.std()) or 1.0
    # (rows, outputs, parameters): how each logit moves with the slope and with each shift.
    moves = np.concatenate(
        [margins[:, :, None] / spread, np.broadcast_to(np.eye(outputs), (len(margins), outputs, outputs))],
        axis=2,
    )

    def loss(parameters: Floats) -> float:
        return float(-weight @ (truth * np.log(probabilities(moves @ parameters) + 1e-300)).sum(axis=1))

    parameters = np.zeros(outputs + 1)
    current = loss(parameters)
    for _ in range(NEWTON_STEPS):
        chance = probabilities(moves @ parameters)[:, -outputs:]
        gradient = np.einsum("r,ro,rop->p", weight, chance - truth[:, -outputs:], moves)
        mean_move = np.einsum("ro,rop->rp", chance, moves)
        flat = moves.reshape(-1, outputs + 1)
        hessian = (flat.T * (weight[:, None] * chance).ravel()) @ flat - (mean_move.T * weight) @ mean_move
        step = np.linalg.lstsq(hessian, gradient, rcond=1e-12)[0]
        if gradient @ step < 1e-10 * weight.sum():
            break
        while (tried := loss(parameters - step)) > current and np.abs(step).max() > 1e-12:
            step /= 2
        parameters, current = parameters - step, tried
    parameters[0] /= spread
    return parameters
