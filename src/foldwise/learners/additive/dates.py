"""A time as a trend and seasons: the parts of a structural time series (Harvey, 1989).

Each part is a Gaussian process over some knots, and a block of shapes with a variance of its own. So the
marginal likelihood shares a movement out among them, and a trend has no cause to take what a season explains.
All the parts start out the same size.
"""

from collections.abc import Iterator

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.variables import Inputs, Values, Variable
from foldwise.learners.additive.margins import Distribution, Margin
from foldwise.model.terms.axes import Knots, Levels
from foldwise.model.terms.curve import Curve
from foldwise.model.terms.pair import Pair
from foldwise.model.terms.term import Term

# A trend's knots lie evenly over the history, more closely towards its end, and ever more widely past it.
EVEN_KNOTS, LATE_KNOTS, FUTURE_KNOTS = 40, 24, 10
# A season of the year has a knot every five days, and may change at so many knots, a year or more apart.
SEASON_KNOTS, CHANGE_KNOTS = 73, 12
# A change of slope, and a passing departure from the level, fade by 1/e in so many steps between times.
FADE_STEPS = 12.0
# A season's harmonics shrink with this power of their frequency.
HARMONIC_DECAY = 1.5


def trend(time: Distribution, values: Values, weights: Floats) -> tuple[Knots, Margin, list[Floats]]:
    """The departures from a straight line. Past the last time the level stays, and the other two fade."""
    times, span = time.distinct, np.ptp(time.distinct)
    # Time stamps may lie seconds apart, which says nothing of how fast a level moves.
    step = max(float(np.median(np.diff(times))), span / 10_000)
    if len(times) > EVEN_KNOTS + LATE_KNOTS:
        back = np.append(np.linspace(0, span, EVEN_KNOTS), np.geomspace(step, span / 3, LATE_KNOTS))
        times = times[times.searchsorted(times[-1] - back - step / 4)]
    knots = np.union1d(times, times[-1] + step * np.geomspace(1, 4 * FADE_STEPS, FUTURE_KNOTS))
    axis = Knots(time.variable, tuple(knots.tolist()), time.has_gap)
    apart = np.abs(knots[:, None] - knots) / (step * FADE_STEPS)
    level, slope, passing = -apart, -apart - np.expm1(-apart), np.exp(-apart)
    margin = Margin.of(axis, values, weights)
    return axis, margin, [_shapes(covariance, margin) for covariance in (level, slope, passing)]


def seasons(
    date: Distribution, inputs: Inputs, values: Values, weights: Floats
) -> Iterator[tuple[Term, Floats, Floats]]:
    """A smooth season of the year, and the slow change in the effects of the month, weekday and hour.

    Each is a term, its one block of shapes, and their sharpness.
    """
    years = np.ptp(date.distinct)
    # Under a year shows no season, and monthly rows need only their month.
    if years > 0.98 and np.median(np.diff(date.distinct)) < 1 / 15:
        phases = np.linspace(0, 1, SEASON_KNOTS + 1)
        axis = Knots(date.variable, tuple(phases.tolist()), is_season=True)
        margin = Margin.of(axis, values, weights)
        shapes = _shapes(_cyclic(phases), margin)
        yield Curve(axis), shapes, margin.sharpness(shapes)
    if years < 2:
        return
    knots = np.linspace(date.distinct[0], date.distinct[-1], min(int(years) + 1, CHANGE_KNOTS))
    eras = Knots(date.variable, tuple(knots.tolist()))
    by_era = Margin.of(eras, values, weights)
    walks = _shapes(-np.abs(knots[:, None] - knots), by_era)
    for position in inputs.places[inputs.numbers[date.variable].column][1]:
        codes = np.unique(values.codes[~np.isnan(values.numbers[:, date.variable]), position])
        if len(codes) > 1:
            levels = Levels(position, tuple(codes.tolist()))
            contrasts = _shapes(np.eye(len(codes)), Margin.of(levels, values, weights))
            shapes = np.asarray(np.kron(walks, contrasts), float)
            sharpness = by_era.sharpness(walks).repeat(len(contrasts))
            yield Pair((eras,), (levels,)), shapes, sharpness


def hours(variable: Variable, margin: Margin) -> Floats:
    """Smooth shapes over the hours of the day, in which 23 lies next to 0."""
    assert isinstance(margin.axis, Levels) and variable.levels is not None
    phases = np.array([float(variable.levels[code] or "nan") / 24 for code in margin.axis.levels])
    return _shapes(np.nan_to_num(_cyclic(phases)), margin)


def _cyclic(phases: Floats) -> Floats:
    """The covariance of a smooth curve that joins end to start, at these shares of its cycle."""
    harmonics = np.arange(1, len(phases) // 2 + 1)
    angles = 2 * np.pi * np.outer(phases, harmonics)
    waves = np.hstack([np.cos(angles), np.sin(angles)]) / np.tile(harmonics, 2) ** HARMONIC_DECAY
    return np.asarray(waves @ waves.T)


def _shapes(covariance: Floats, margin: Margin) -> Floats:
    """(shapes, places) of a centred process: orthogonal over the rows, with a total variance of 1 there.

    At places without rows, such as the future, they give the process's mean given the rest.
    """
    mass = margin.mass[: len(covariance)]
    share = mass / mass.sum()
    means, root = covariance @ share, np.sqrt(share)
    weighted = root[:, None] * (covariance - means - means[:, None] + means @ share)
    variances, directions = np.linalg.eigh(weighted * root)
    kept = variances > 1e-9 * variances[-1]
    return margin.centred((directions[:, kept] / np.sqrt(variances[kept] * variances.sum())).T @ weighted)
