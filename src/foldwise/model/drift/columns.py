"""How one column of new rows differs from the training rows: the evidence, and the words for it.

The tests are two-sample tests on counts. They assume no distribution, and stay valid on few rows and far into
the tail. Their `worth` is how much of an independent row one row is.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Array, Floats
from foldwise.core.columns import Kind
from foldwise.core.messages import Message
from foldwise.model.drift.reference import CategoryTally, NumberTally, Reference

# How a column's chance of a false alarm is shared out. Most goes to a move up or down, the commonest drift.
FOR_MISSING, FOR_RANKS, FOR_NEW = 0.1, 0.7, 0.3
# The least changes that matter by themselves. A tenth of the rows is a move of a quarter of a normal's SD.
LARGE_DISTANCE, LARGE_SHARE, LARGE_SHIFT = 0.1, 0.05, 0.25
GROSS_LEVEL = 1e-4
MOST_LISTED = 10
# With more than this share of the values tied, a sum of ranks is too far from normal to be trusted.
MOST_TIED = 0.5


@dataclass(frozen=True)
class ColumnDrift:
    """Shares are of the values that are present, and None where there is none.

    p_value: that nothing changed, adjusted for the number of columns.
    effect: the shift that the column causes in the mean score, in SDs of the training scores.
    distance: the share of the rows that would have to change for the column to look as it did.
    shift: of the mean, in training SDs.
    outside: the share beyond the training range, or in categories that training lacked.
    """

    name: str
    kind: Kind
    missing_then: float
    missing_now: float
    message: Message
    drifted: bool = False
    p_value: float = 1.0
    effect: float | None = None
    distance: float | None = None
    shift: float | None = None
    outside: float | None = None
    new_categories: tuple[str, ...] = ()


def examine(
    name: str, reference: Reference, column: NumberTally | CategoryTally, n_rows: int
) -> tuple[ColumnDrift, bool]:
    """The evidence, with a p-value not yet adjusted, and whether the change is large."""
    summary = column.summary
    then, now = summary.missing / reference.n_rows, 1 - column.present / n_rows
    unchanged = Message("drift-column-unchanged", "{column!r}: no change.", column=name)
    found, p_value, large = ColumnDrift(name, summary.kind, then, now, unchanged), 1.0, False
    phrases: list[Message] = []
    if column.present and then < 1:
        if isinstance(column, NumberTally):
            found, large, phrases = _numbers(found, column, reference.worth(name))
        else:
            found, large, phrases = _categories(found, column, reference.worth(name))
        p_value = found.p_value / (1 - FOR_MISSING)
    if then != now:
        p_value = min(p_value, _missing_differs(name, reference, column, n_rows) / FOR_MISSING)
        if abs(now - then) >= LARGE_SHARE / 5:
            place = 0 if abs(now - then) > (found.distance or 0) else len(phrases)
            phrases.insert(place, _missing_phrase(then, now))
    if phrases:
        message = Message(
            "drift-column-changed", "{column!r}: {changes}.", column=name, changes="; ".join(phrases)
        )
        found = replace(found, message=message)
    return replace(found, p_value=min(p_value, 1.0)), large or abs(now - then) >= LARGE_SHARE


def gross_shift(
    name: str, reference: Reference, column: NumberTally | CategoryTally, n_rows: int
) -> Message | None:
    """A sentence, if the column is so far from training that a fault in the data is the likely cause."""
    level = GROSS_LEVEL / len(reference.columns)
    then, now = column.summary.missing / reference.n_rows, 1 - column.present / n_rows
    if now - then >= 0.5 and _missing_differs(name, reference, column, n_rows) < level:
        return Message(
            "drift-mostly-missing",
            "{column!r}: {change}. Check how the column was exported.",
            column=name,
            change=_missing_phrase(then, now),
        )
    if isinstance(column, CategoryTally) or not (column.present and column.summary.edges):
        return None
    summary, present = column.summary, column.present
    # One wild value among many is an outlier, which a heavy tail gives; several, or most, are a shift.
    gross = 2 * column.far > present or column.far >= max(3, 0.02 * present)
    if not gross and summary.kind == "number":
        # Most values are out of range, or nearly all lie past the outermost decile.
        past = [(slice(0, 1), 0.5), (slice(-1, None), 0.5), (slice(0, 3), 0.95), (slice(-3, None), 0.95)]
        for cells, least in past:
            before, after = sum(summary.counts[cells]), column.counts[cells].sum()
            if after >= least * present and before <= 0.15 * sum(summary.counts):
                gross |= (
                    shares_differ(before, sum(summary.counts), after, present, reference.worth(name)) < level
                )
    if not gross:
        return None
    least_now, most_now, least_then, most_then = (
        shown(value, summary.kind)
        for value in (column.least, column.most, summary.edges[0], summary.edges[-1])
    )
    facts = {"column": name, "least": least_now, "least_then": least_then, "most_then": most_then}
    if column.least == column.most:
        return Message(
            "drift-far-value",
            "{column!r} is {least}, far from the training rows, where it ran from {least_then} to "
            "{most_then}. Check its units and codes.",
            **facts,
        )
    return Message(
        "drift-far-range",
        "{column!r} runs from {least} to {most}, far from the training rows, where it ran from {least_then} "
        "to {most_then}. Check its units and codes.",
        most=most_now,
        **facts,
    )


def _numbers(
    found: ColumnDrift, column: NumberTally, worth: float
) -> tuple[ColumnDrift, bool, list[Message]]:
    summary, n_now = column.summary, column.present
    then, n_then = np.array(summary.counts), sum(summary.counts)
    below_then, below_now = np.cumsum(then)[:-1], np.cumsum(column.counts)[:-1]
    p_value = shares_differ(below_then, n_then, below_now, n_now, worth)
    if (by_ranks := ranks_differ(then, column.counts, worth)) is not None:
        p_value = min(by_ranks / FOR_RANKS, p_value / (1 - FOR_RANKS))
    # The largest share that any stretch of values gained or lost (Kuiper's distance), which also sees spread.
    gaps = np.append(below_now / n_now - below_then / n_then, 0.0)
    distance, outside = float(np.ptp(gaps)), float(column.counts[[0, -1]].sum() / n_now)
    move = column.excess / n_now
    shift = move / summary.sd if summary.sd and math.isfinite(move / summary.sd) else None
    phrases = []
    if move and math.isfinite(move):
        before, after = (shown(mean, summary.kind) for mean in (summary.mean, summary.mean + move))
        means = {"before": before, "after": after}
        phrases.append(
            Message(
                "drift-mean-in-sd",
                "the mean went from {before} to {after} ({shift:+,.2f} SD)",
                shift=shift,
                **means,
            )
            if shift
            else Message("drift-mean", "the mean went from {before} to {after}", **means)
        )
    if distance >= LARGE_DISTANCE and abs(shift or 0) < distance:
        phrases.append(
            Message(
                "drift-shape", "the spread or shape changed, moving {share:.0%} of the values", share=distance
            )
        )
    if outside >= LARGE_SHARE / 5:
        phrases.append(
            Message(
                "drift-outside", "{share:.0%} of the values lie outside the training range", share=outside
            )
        )
    large = distance >= LARGE_DISTANCE or outside >= LARGE_SHARE or abs(shift or 0) >= LARGE_SHIFT
    found = replace(found, p_value=p_value, distance=distance, shift=shift, outside=outside)
    # New rows are expected to be later, so a date matters only through its effect on the predictions.
    return found, large and summary.kind == "number", phrases


def _categories(
    found: ColumnDrift, column: CategoryTally, worth: float
) -> tuple[ColumnDrift, bool, list[Message]]:
    summary, n_now = column.summary, column.present
    levels = list(summary.counts)
    then, now = np.array(list(summary.counts.values())), np.array([column.counts[level] for level in levels])
    n_then, unseen = then.sum() + summary.others, n_now - now.sum()
    p_value = shares_differ(then, n_then, now, n_now, worth) / (1 - FOR_NEW)
    # Categories seen once or twice foretell how many rows will bring new ones (Good and Turing), generously.
    foretold = summary.others + then[then <= 2].sum()
    surplus = unseen / n_now - foretold / n_then
    if surplus > 0:
        p_value = min(p_value, shares_differ(foretold, n_then, unseen, n_now, worth) / FOR_NEW)
    gaps = now / n_now - then / n_then
    distance = float(np.abs(gaps).sum() + abs(unseen / n_now - summary.others / n_then)) / 2
    ranked = sorted(column.new, key=lambda level: (-column.new[level], level))
    new = () if summary.others else tuple(ranked[:MOST_LISTED])
    phrases = []
    if new:
        phrases.append(
            Message(
                "drift-new-categories",
                "{share} of the values are new categories ({levels:list3})",
                share=_percent(unseen / n_now),
                levels=list(new),
            )
        )
    if gaps[most := int(np.abs(gaps).argmax())]:
        phrases.append(
            Message(
                "drift-level-share",
                "{level!r} went from {before} to {after}",
                level=levels[most],
                before=_percent(then[most] / n_then),
                after=_percent(now[most] / n_now),
            )
        )
    outside = None if summary.others else float(unseen / n_now)
    found = replace(found, p_value=p_value, distance=distance, outside=outside, new_categories=new)
    return found, bool(distance >= LARGE_DISTANCE or surplus >= LARGE_SHARE), phrases


def shares_differ(
    then: Array | float, n_then: float, now: Array | float, n_now: float, worth: float
) -> float:
    """The p-value that any of some counts changed as a share of its total, with Bonferroni's correction.

    The likelihood ratio with a continuity correction follows Fisher's exact test closely.
    """
    then, now = np.atleast_1d(then), np.atleast_1d(now)
    if not (n_then and n_now and len(then)):
        return 1.0
    sizes = np.maximum(worth * np.array([[n_then], [n_now]]), 1.0)
    inside = np.array([then / n_then, now / n_now]) * sizes
    expected = sizes * inside.sum(axis=0) / sizes.sum()
    inside -= np.clip(inside - expected, -0.5, 0.5)
    observed, expected = (
        np.concatenate([inside, sizes - inside]),
        np.concatenate([expected, sizes - expected]),
    )
    deviance = 2 * (observed * np.log(np.maximum(observed, 1e-300) / np.maximum(expected, 1e-300))).sum(
        axis=0
    )
    return min(len(then) * _chi_square_tail(float(deviance.max())), 1.0)


def ranks_differ(then: Array, now: Array, worth: float) -> float | None:
    """Wilcoxon's p-value from counts in ordered cells, or None where too many values are tied."""
    n_then, n_now = then.sum(), now.sum()
    if not (n_then and n_now):
        return None
    share = (then + now) / (n_then + n_now)
    if share.max() > MOST_TIED:
        return None
    rank = np.cumsum(share) - share / 2
    gap = rank @ (now / n_now - then / n_then)
    variance = share @ np.square(rank - 0.5) * (1 / max(worth * n_then, 1) + 1 / max(worth * n_now, 1))
    return _chi_square_tail(float(gap**2 / variance))


def holm(p_values: Floats) -> Floats:
    """Adjusted so that a level bounds the chance of any false alarm among them."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def _chi_square_tail(statistic: float) -> float:
    return math.erfc(math.sqrt(max(statistic, 0.0) / 2))


def _missing_differs(
    name: str, reference: Reference, column: NumberTally | CategoryTally, n_rows: int
) -> float:
    return shares_differ(
        column.summary.missing, reference.n_rows, n_rows - column.present, n_rows, reference.worth(name)
    )


def _missing_phrase(then: float, now: float) -> Message:
    return Message(
        "drift-missing",
        "missing in {now} of the rows, against {then} in training",
        now=_percent(now),
        then=_percent(then),
    )


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def shown(value: float, kind: Kind = "number") -> str:
    if kind == "date":
        return str(np.datetime64(math.floor(value), "D"))
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
