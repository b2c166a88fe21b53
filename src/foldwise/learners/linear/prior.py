"""The prior belief that a penalty equals."""

from dataclasses import dataclass

from foldwise.learners.linear.problem import Path
from foldwise.objectives.losses import ClassLoss


@dataclass(frozen=True)
class Prior:
    """The belief about per-standard-deviation coefficients that the penalty equals.

    scale: the Gaussian's standard deviation and the Laplace's scale; an elastic net has both.
    """

    gaussian_sd: float | None
    laplace_scale: float | None


def prior_of(path: Path, strength: float, noise_variance: float, total_weight: float) -> Prior | None:
    """Read the penalty as -log(prior) = l1 |w| + l2 w^2 / 2. None where it is no such prior.

    noise_variance: the dispersion of a number's loss, which is 1 for plain counts. Classes have none.
    """
    penalty, for_classes = path.penalty, isinstance(path.loss, ClassLoss)
    if not path.loss.is_smooth or penalty.q not in (1, 2) or not (for_classes or noise_variance > 0):
        return None
    # The summed loss, over the dispersion, is the negative log-likelihood.
    size = (
        total_weight
        * path.strength.multiple(strength, total_weight)
        / (1.0 if for_classes else noise_variance)
    )
    l1, l2 = (size / 2, 0.0) if penalty.q == 1 else (size * penalty.l1_ratio, size * (1 - penalty.l1_ratio))
    if not (l1 or l2):
        return None
    return Prior(float(l2**-0.5) if l2 else None, float(1 / l1) if l1 else None)
