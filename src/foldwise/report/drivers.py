"""Which columns matter most, and which way each moves the prediction, in plain units."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.messages import Message
from foldwise.objectives.links import LOG, from_logs
from foldwise.report.conclusion import raised
from foldwise.report.drawing.axes import as_dates
from foldwise.report.explanation import Change, Driver, Effect, PairEffect, Points
from foldwise.report.results import Results
from foldwise.report.words import brief, of_hundred, sentences, series, shorten, shorten_all

# What an effect does to a prediction: it adds to it, multiplies it or its odds, or adds to a class's logit.
Scale = Literal["adds", "multiplies", "odds", "logit", "hazard"]

MOST_NAMES = 200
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

    curves = (each for each in results.effects if each.kind != "text")
    own = (each for each in curves if each.column == column and spread(each) > 0)
    return sorted(own, key=size, reverse=True)


def word_effects(results: Results) -> list[Effect]:
    return [each for each in results.effects if each.kind == "text"]


def spread(effect: Effect | PairEffect) -> float:
    """The standard deviation of the effect over the training rows."""
    values, shares = effect.effect.ravel(), effect.shares.ravel()
    return float(np.sqrt(shares @ np.square(values - shares @ values)))


def directions(results: Results, most_sized: int | None = None) -> list[str]:
    """Sentences on the drivers, the most important first. Those past `most_sized` are only named."""
    if raised(results, "no-signal"):
        return []
    least = NEGLIGIBLE * max([0.0, *(each.gain.low or 0.0 for each in results.drivers)])
    leading = [each for each in results.drivers if (each.gain.value or 0.0) > least]
    # Names are told apart from every input's, so that each points to one column of the table.
    names = [*(name for each in leading for name in each.columns), *results.inputs[:MOST_NAMES]]
    names = list(dict.fromkeys(names))
    short = dict(zip(names, shorten_all(names, 40), strict=True))
    texts = {each.column: each for each in reversed(word_effects(results))}
    sized = [each for each in leading if each.change or each.columns[0] in texts][:most_sized]
    foremost = list(takewhile(lambda each: each not in sized, leading))
    said: list[str] = []
    if columns := series(_with_related(short[each.columns[0]], each.columns[1:], short) for each in foremost):
        said.append(Message("driver-columns", "It relies most on {columns}.", columns=columns))
    introduction: str | None = _introduction(results)
    for each in sized:
        if each.change:
            said.append(sentences(introduction, _direction(results, each, each.change, short)))
            introduction = None
        else:
            said.append(_leading_words(texts[each.columns[0]], results, short))
    if others := series(short[each.columns[0]] for each in leading if each not in (*foremost, *sized)):
        said.append(Message("driver-others", "It also relies on {columns}.", columns=others))
    return said


def _introduction(results: Results) -> Message:
    if results.test.risks is not None:
        return Message(
            "drivers-of-risk",
            "Risk of the event by {horizon}, the rest held equal:",
            horizon=brief(results.test.risks.horizon, 7),
        )
    if results.positive is not None:
        return Message(
            "drivers-of-chance",
            "Chance of {label!r}, the rest held equal:",
            label=shorten_all(results.classes, 24)[1],
        )
    if results.exposure is not None:
        return Message(
            "drivers-of-rate",
            "For each unit of {exposure}, with the rest held equal:",
            exposure=shorten(results.exposure, 24),
        )
    return Message("drivers-held-equal", "With the rest held equal:")


def _direction(results: Results, driver: Driver, change: Change, short: Mapping[str, str]) -> Message:
    name = change.name.replace(change.column, short[change.column], 1)
    if change.minus is not None:
        both = {"first": name, "second": short[change.minus]}
        name = (
            Message("driver-days-apart", "days from {second} to {first}", **both)
            if change.kind == "date"
            else Message("driver-difference", "{first} minus {second}", **both)
        )
    is_day = change.kind == "date" and change.minus is None
    low, high = shorten_all(date_texts(change.values) if is_day else _as_in_the_table(change.values), 30)
    values = Message("driver-values", "{column} {high} rather than {low}", column=name, high=high, low=low)
    related = [each for each in driver.columns if each not in (change.column, change.minus)]
    contrast, (before, after) = _with_related(values, related, short), change.predictions
    times = ratio_text(float(np.log(after / before))) if before > 0 else "∞"
    # The factor on almost nothing is huge, and says little.
    if scale_of(results) == "adds" or (scale_of(results) == "multiplies" and before < after / 100):
        return Message(
            "driver-adds", "{contrast}: {change} higher.", contrast=contrast, change=_rounded(after - before)
        )
    if scale_of(results) == "multiplies":
        return Message(
            "driver-multiplies",
            "{contrast}: {change} higher (×{times}).",
            contrast=contrast,
            change=_rounded(after - before),
            times=times,
        )
    chances = Message(
        "driver-chances",
        "from {before} in 100 to {after} in 100",
        before=_chance(before),
        after=_chance(after),
    )
    if change.label is not None and results.positive is None:
        label = shorten_all(results.classes, 24)[results.classes.index(change.label)]
        return Message(
            "driver-class",
            "{contrast}: {label!r} goes {chances}.",
            contrast=contrast,
            label=label,
            chances=chances,
        )
    if before < 0.005:
        return Message("driver-chance", "{contrast}: {chances}.", contrast=contrast, chances=chances)
    return Message(
        "driver-chance-times",
        "{contrast}: {chances} (×{times}).",
        contrast=contrast,
        chances=chances,
        times=times,
    )


def _chance(chance: float) -> str:
    """Of 100. No table is large enough to vouch for the digits of a tiny one."""
    if chance < 0.001:
        return Message("chance-tiny", "under 0.1")
    return Message("chance-huge", "over 99.9") if chance > 0.999 else of_hundred(chance)


def _leading_words(effect: Effect, results: Results, short: Mapping[str, str]) -> Message:
    order = np.argsort(-np.abs(effect.effect) * np.sqrt(effect.shares))
    long_number = Message("driver-long-number", "a long number")
    texts = shorten_all(point_texts(effect.values), 16)
    texts = [long_number if text == "'00000'" else text for text in texts]
    raising, lowering = (
        ", ".join([texts[at] for at in order if sign * effect.effect[at] > 0][:3]) or "-" for sign in (1, -1)
    )
    words = {"column": short[effect.column], "raising": raising, "lowering": lowering}
    if label := effect.label or results.positive:
        return Message(
            "driver-words-class",
            "Words in {column} for {label!r}: {raising}. Against: {lowering}.",
            label=shorten(label, 24),
            **words,
        )
    return Message(
        "driver-words", "Words in {column} that raise it: {raising}. That lower it: {lowering}.", **words
    )


def _with_related(text: str, related: Sequence[str], short: Mapping[str, str]) -> str:
    if not related:
        return text
    columns = series((short[name] for name in related), 2)
    return Message("driver-with-related", "{driver} (along with {columns})", driver=text, columns=columns)


def _as_in_the_table(points: Points) -> list[str]:
    """A whole number may be a year or a postal code, so it is neither rounded nor grouped."""
    return [
        f"{point:.0f}".replace("-", "−")
        if isinstance(point, float) and point % 1 == 0 and abs(point) < 1e6
        else text
        for point, text in zip(points, point_texts(points), strict=True)
    ]


def date_texts(years: Points) -> list[str]:
    """Years with a fraction, as dates, and with the time of day if they need it to differ."""
    texts, dates = point_texts(years), as_dates([each for each in years if isinstance(each, float)])
    days = np.datetime_as_string(dates, "D")
    shown = iter((days if len(set(days)) == len(days) else np.datetime_as_string(dates)).tolist())
    return [next(shown) if isinstance(year, float) else text for year, text in zip(years, texts, strict=True)]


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
