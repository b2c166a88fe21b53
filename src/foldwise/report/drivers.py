"""Which columns matter most, and which way each moves the prediction, in plain units."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.messages import Message
from foldwise.data.variables import DAYS_A_YEAR
from foldwise.objectives.links import LOG, from_logs
from foldwise.report.conclusion import raised
from foldwise.report.explanation import Effect, PairEffect, Points
from foldwise.report.results import Results
from foldwise.report.words import brief, series, shorten, shorten_all

# What an effect does to a prediction: it adds to it, multiplies it or its odds, or adds to a class's logit.
Scale = Literal["adds", "multiplies", "odds", "logit", "hazard"]

# A direction is told between values that many rows have: this share of a number's rows is ignored at each
# end, and so is a level with less than half of it.
RARE = 0.1
# A column is passed over below this share of the most important one's importance.
NEGLIGIBLE = 0.005


def scale_of(results: Results) -> Scale:
    if results.task == "survival":
        return "hazard"
    if results.classes:
        return "odds" if results.task == "binary" else "logit"
    return "multiplies" if results.log_target or results.loss.link == LOG else "adds"


def leading_columns(results: Results) -> list[str]:
    """The most important first, without those that matter next to nothing."""
    sizes = {each.column: each.gain.value or 0.0 for each in results.importance}
    # One wild prediction can make an importance huge, but not the low end of its interval.
    least = NEGLIGIBLE * max([0.0, *(each.gain.low or 0.0 for each in results.importance)])
    if not sizes:
        sizes = {each.column: spread(each) for each in sorted(results.effects, key=spread)}
    return [column for column in sorted(sizes, key=lambda column: -sizes[column]) if sizes[column] > least]


def effects_of(results: Results, column: str) -> list[Effect]:
    """Of each of its parts and for each class, the one that moves the predictions most first."""
    rows = np.sum(results.test.confusion, axis=-1)
    shares = dict(zip(results.classes, rows / rows.sum(), strict=True)) if len(results.classes) > 2 else {}

    def size(effect: Effect) -> float:
        # A rare class's probability moves little, however far its logit does.
        share = shares.get(effect.label or "", 0.5)
        return float(spread(effect) * share * (1 - share))

    own = (each for each in results.effects if each.column == column and spread(each) > 0)
    return sorted(own, key=size, reverse=True)


def spread(effect: Effect | PairEffect) -> float:
    """The standard deviation of the effect over the training rows."""
    values, shares = effect.effect.ravel(), effect.shares.ravel()
    return float(np.sqrt(shares @ np.square(values - shares @ values)))


def directions(results: Results, most: int) -> list[Message]:
    """A sentence for each of the leading columns that are shown to matter."""
    if raised(results, "no-signal"):
        return []
    unsure = {each.column for each in results.importance if (each.gain.low or 0.0) <= 0}
    columns = [column for column in leading_columns(results) if column not in unsure][:most]
    effects = {column: effects_of(results, column) for column in columns}
    said = [_direction(own[0], scale_of(results)) for own in effects.values() if own]
    if others := series(shorten_all((column for column in columns if not effects[column]), 30)):
        said.append(
            Message("driver-others", "It also relies on {columns}.", columns=others)
            if said
            else Message("driver-columns", "It relies most on {columns}.", columns=others)
        )
    return said


def introduction(results: Results) -> Message:
    """What the sentences of `directions` compare."""
    if results.task == "survival":
        return Message(
            "drivers-of-hazard",
            "How the hazard (the rate of the event, among rows that have not had it yet) differs between two "
            "common values:",
        )
    if results.positive is not None:
        return Message(
            "drivers-of-odds",
            "How the odds of {label!r} (its chance, divided by the chance against it) differ between two "
            "common values:",
            label=shorten(results.positive, 24),
        )
    return Message(
        "drivers-of-prediction",
        "How the predicted {target} differs between two common values:",
        target=shorten(results.target),
    )


def _direction(effect: Effect, scale: Scale) -> Message:
    common = _common_places(effect)
    high, low = common[np.argmax(effect.effect[common])], common[np.argmin(effect.effect[common])]
    change, texts = float(effect.effect[high] - effect.effect[low]), point_texts(effect.values)
    name, ends = effect.name, [texts[high], texts[low]]
    if effect.kind == "date" and len(set(days := [_day(effect.values[at]) for at in (high, low)])) == 2:
        name, ends = effect.column, days
    higher, lower = shorten_all(ends, 24)
    contrast = {"column": shorten(name, 30), "high": higher, "low": lower}
    if scale == "adds":
        return Message(
            "driver-adds",
            "{column} {high} rather than {low}: {change} higher.",
            change=_rounded(change),
            **contrast,
        )
    if scale == "logit":
        label = shorten(effect.label or "", 24)
        return Message(
            "driver-class",
            "{column} {high} rather than {low}: {label!r} is likelier.",
            label=label,
            **contrast,
        )
    times = ratio_text(change)
    if scale == "hazard":
        return Message(
            "driver-hazard",
            "{column} {high} rather than {low}: {times} times the hazard.",
            times=times,
            **contrast,
        )
    if scale == "odds":
        return Message(
            "driver-odds",
            "{column} {high} rather than {low}: {times} times the odds.",
            times=times,
            **contrast,
        )
    return Message(
        "driver-multiplies",
        "{column} {high} rather than {low}: {times} times as high.",
        times=times,
        **contrast,
    )


def _day(year: float | str | None) -> str:
    """A year with a fraction, as a date."""
    if isinstance(year, str | None):
        return point_texts((year,))[0]
    return str(np.datetime64(round((year - 1970) * DAYS_A_YEAR), "D"))


def _common_places(effect: Effect) -> Ints:
    """The values that many rows have, or all of them where the effect is the same at those."""
    shares = effect.shares
    is_common = shares >= min(RARE / 2, 1 / len(shares))
    if effect.kind != "category":
        is_number = np.array([value is not None for value in effect.values])
        below = np.cumsum(shares * is_number) / (shares @ is_number)
        before = np.append(0.0, below[:-1])
        is_common = np.where(is_number, (below > RARE) & (before < 1 - RARE), shares >= RARE)
    varies = is_common.any() and np.ptp(effect.effect[is_common]) > 1e-6 * np.ptp(effect.effect)
    return np.flatnonzero(is_common) if varies else np.arange(len(shares))


def ratio_text(log_ratio: float) -> str:
    """Two digits of the ratio, or of its distance from 1."""
    digits = 2 if abs(log_ratio) > 0.5 else 3 if abs(log_ratio) > 0.01 else 5
    return brief(float(f"{from_logs(np.array(log_ratio)):.{digits}g}"), digits)


def _rounded(value: float) -> str:
    return brief(float(f"{value:.3g}"))


def point_texts(points: Points, quoted: bool = True) -> list[str]:
    """Levels, and numbers to as few digits as tell them apart."""
    numbers = [point for point in points if not isinstance(point, str | None)]
    distinct = (n for n in range(3, 12) if len({f"{each:.{n}g}" for each in numbers}) > len(numbers) * 0.8)
    digits, years = next(distinct, 12), are_years(numbers)

    def text(point: float | str | None) -> str:
        if point is None:
            return Message("point-missing", "(missing)")
        if isinstance(point, str):
            return f"'{point}'" if quoted else point
        return f"{point:.{max(digits, 4)}g}" if years else brief(float(f"{point:.{digits}g}"), digits)

    return [text(point) for point in points]


def are_years(numbers: Sequence[float] | Floats) -> bool:
    """Such numbers are written without a separator of thousands."""
    return len(numbers) > 0 and min(numbers) >= 1700 and max(numbers) <= 2300
