"""How a model's scores become means: numbers, or the probabilities of classes.

Scores have the shape (rows, ..., outputs): one output for a number or for the log-odds of the positive class,
and otherwise one logit for each class.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats


def log_probabilities(scores: Floats) -> Floats:
    """(rows, ..., classes); for one output, the negative class and then the positive."""
    if scores.shape[-1] == 1:
        return np.asarray(-np.logaddexp(0.0, np.concatenate([scores, -scores], axis=-1)))
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def probabilities(scores: Floats) -> Floats:
    return np.exp(log_probabilities(scores))


def scores_from_probabilities(probability: Floats) -> Floats:
    """The inverse of `probabilities`. Zero maps to a finite score, so that ranks and sums stay defined."""
    logs = np.log(np.maximum(probability, np.finfo(float).tiny))
    return np.asarray(logs[..., 1:] - logs[..., :1] if logs.shape[-1] == 2 else logs)


def from_logs(logs: Floats) -> Floats:
    """exp(), capped where its square would overflow in a sum."""
    return np.exp(np.minimum(logs, 150.0))


def _unchanged(scores: Floats) -> Floats:
    return scores


@dataclass(frozen=True)
class Link:
    """`mean` turns scores into means, and `score` is its inverse."""

    name: str
    mean: Callable[[Floats], Floats]
    score: Callable[[Floats], Floats]


IDENTITY = Link("identity", _unchanged, _unchanged)
LOG = Link("log", from_logs, np.log)
LOG_HAZARD = Link("log-hazard", from_logs, np.log)
LOGIT = Link("logit", probabilities, scores_from_probabilities)
