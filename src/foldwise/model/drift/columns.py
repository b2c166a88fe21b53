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
from foldwise.model.drift.reference import BINS, CategoryTally, NumberTally, Reference

# How a column's chance of a false alarm is shared out. Most goes to a move up or down, the commonest drift.
FOR_MISSING, FOR_RANKS, FOR_NEW = 0.1, 0.7, 0.3
# The least changes that matter by themselves. A tenth of the rows is a move of a quarter of a normal's SD.
LARGE_DISTANCE, LARGE_SHARE, LARGE_SHIFT = 0.1, 0.05, 0.25
GROSS_LEVEL = 1e-4
# A fault in the data is likely where gaps rose by this share, or every value shrank by this factor.
GROSS_GAPS, GROSS_FACTOR = 0.5, 10.0
MOST_LISTED = 10
# For the stability index, rarer categories share one bin, and an empty bin is given the least share.
RARE_CATEGORY, LEAST_SHARE = 0.01, 1e-4
# With more than this share of the values tied, a sum of ranks is too far from normal to be trusted.
MOST_TIED = 0.5


@dataclass(frozen=True)
class ColumnDrift:
    """Shares are of the values that are present, and None where there is none.

    psi: the population stability index, over all the rows, with the gaps as one more bin.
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
    psi: float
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
    found = ColumnDrift(name, summary.kind, then, now, unchanged, _stability_index(column, n_rows))
    p_value, large = 1.0, False
    phrases: list[Message] = []
    if column.present and then < 1:
        if isinstance(column, NumberTally):
            found, large, phrases = _numbers(found, column, reference.worth(name))
        else:
            found, large, phrases = _categories(found, column, reference.worth(name))
        # New rows are expected to be later.
        large &= not reference.is_time(name)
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


def new_gaps(
    name: str, reference: Reference, column: NumberTally | CategoryTally, n_rows: int
) -> Message | None:
    """A sentence, if the column has gaps where it had none, or clearly more. A gross shift has its own."""
    gaps, then = n_rows - column.present, column.summary.missing / reference.n_rows
    is_new = (gaps and not then) or _has_more_gaps(name, reference, column, n_rows, by=LARGE_SHARE)
    if not is_new or _has_more_gaps(name, reference, column, n_rows, by=GROSS_GAPS):
        return None
    return Message(
        "new-gaps",
        "Column {column!r} is missing in {gaps:row|rows} of {rows:,}, against {then} in training. "
        "The model uses it, so those predictions are less sure.",
        column=name,
        gaps=gaps,
        rows=n_rows,
        then=percent(then),
    )


def gross_shift(
    name: str, reference: Reference, column: NumberTally | CategoryTally, n_rows: int
) -> Message | None:
    """A sentence, if the column is so far from training that a fault in the data is the likely cause."""
    then, now = column.summary.missing / reference.n_rows, 1 - column.present / n_rows
    if _has_more_gaps(name, reference, column, n_rows, by=GROSS_GAPS):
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
    if not gross and not reference.is_time(name):
        gross = _has_left_its_range(column, reference.worth(name), GROSS_LEVEL / len(reference.columns))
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


def _has_left_its_range(column: NumberTally, worth: float, level: float) -> bool:
    """Most values are out of range on one side, or all have shrunk to far less than the nearest decile.

    Values that are merely all alike, or all high, are what a user's what-if file holds, and do not count.
    """
    then, now, edges = np.array(column.summary.counts), column.counts, column.summary.edges
    stretches = [slice(0, 1), slice(-1, None)]
    # A column that starts at zero stays in its range when it is divided by 1,000.
    if len(edges) > 1 and column.least < column.most < edges[1] / GROSS_FACTOR and column.least >= 0:
        stretches.append(slice(0, 3))
    return any(
        2 * now[cells].sum() >= now.sum()
        and then[cells].sum() <= 0.15 * then.sum()
        and shares_differ(then[cells].sum(), then.sum(), now[cells].sum(), now.sum(), worth) < level
        for cells in stretches
    )


def _stability_index(column: NumberTally | CategoryTally, n_rows: int) -> float:
    """The sum over bins of (new share - old share) x log(new share / old share)."""
    if isinstance(column, NumberTally):
        counts = np.array([column.summary.counts, column.counts])
        if len(column.summary.edges) == BINS + 1:
            # A bin holds its upper edge, and the outer two are open. Tied deciles keep their own cells.
            counts = np.add.reduceat(counts, [0, *range(4, 2 * BINS + 1, 2)], axis=1)
    else:
        summary = column.summary
        totals = np.array([sum(summary.counts.values()) + summary.others, column.present])
        common = [level for level, count in summary.counts.items() if count >= RARE_CATEGORY * totals[0]]
        counts = np.array([[each[level] for level in common] for each in (summary.counts, column.counts)])
        counts = np.column_stack([counts, totals - counts.sum(axis=1)])
    counts = np.column_stack([counts, [column.summary.missing, n_rows - column.present]])
    then, now = np.maximum(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), LEAST_SHARE)
    return float((now - then) @ np.log(now / then))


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
    return found, large, phrases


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
                "{share} of the values are new categories, such as {levels:list3}",
                share=percent(unseen / n_now),
                levels=list(new[:3]),
            )
        )
    if gaps[most := int(np.abs(gaps).argmax())]:
        phrases.append(
            Message(
                "drift-level-share",
                "{level!r} went from {before} to {after}",
                level=levels[most],
                before=percent(then[most] / n_then),
                after=percent(now[most] / n_now),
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


def _has_more_gaps(
    name: str, reference: Reference, column: NumberTally | CategoryTally, n_rows: int, by: float
) -> bool:
    rise = 1 - column.present / n_rows - column.summary.missing / reference.n_rows
    level = GROSS_LEVEL / len(reference.columns)
    return rise >= by and _missing_differs(name, reference, column, n_rows) < level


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
        now=percent(now),
        then=percent(then),
    )


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def shown(value: float, kind: Kind = "number") -> str:
    if kind == "date":
        return str(np.datetime64(math.floor(value), "D"))
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
