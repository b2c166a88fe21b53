"""Deal rows into folds and a test set. The result follows from the seed, classes, groups and times alone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.core.arrays import Array, Bools, Ints
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.messages import Message
from foldwise.core.splits import Splits

# The first split in time trains on this share of the rows. Much less would favour too simple a model.
FIRST_TRAINING_SHARE = 0.4
# A forecast looks a year ahead from monthly or quarterly rows, and 13 weeks from finer ones.
SHORTEST_MONTH, DAYS_AHEAD_BY_MONTH, DAYS_AHEAD = 28, 365, 91


@dataclass(frozen=True)
class Layout:
    """What a split must respect. Each array is (rows,): class numbers, group codes, and times that sort.

    second_class_first: the two classes are dealt in the other order.
    step: the days between the times of a series, whose dates are evenly spaced.
    """

    n_rows: int
    classes: Ints | None = None
    groups: Ints | None = None
    times: Array | None = None
    second_class_first: bool = False
    step: float | None = None

    def take(self, rows: Array) -> Self:
        """The layout of some rows, given as a mask or as row numbers."""
        count = int(rows.sum()) if rows.dtype == bool else len(rows)
        classes, groups, times = (
            None if a is None else a[rows] for a in (self.classes, self.groups, self.times)
        )
        return replace(self, n_rows=count, classes=classes, groups=groups, times=times)

    @property
    def horizon_share(self) -> float:
        """The share of a series' times that one forecast looks ahead. It is 1 for any other table."""
        if self.step is None or self.times is None:
            return 1.0
        days = DAYS_AHEAD_BY_MONTH if self.step >= SHORTEST_MONTH else DAYS_AHEAD
        return min(round(days / self.step) / len(np.unique(self.times)), 1.0)

    @property
    def n_units(self) -> int:
        """How many things can be dealt independently: groups, or else rows."""
        return self.n_rows if self.groups is None else len(np.unique(self.groups))

    def dealt_by_class(self) -> Ints | None:
        """The rows or groups of each class, where every split gets the same mix of them."""
        if self.classes is None or self.times is not None:
            return None
        if self.groups is None:
            return np.bincount(self.classes)
        counts = np.array([len(np.unique(self.groups[self.classes == k])) for k in np.unique(self.classes)])
        return counts if counts.sum() == self.n_units else None


def k_fold(layout: Layout, k: int, seed: int) -> Splits:
    """k splits, none empty. Plain rows get the folds of scikit-learn's shuffled `KFold`."""
    if layout.times is not None:
        return _forward_in_time(layout, layout.times, k, seed)
    if not 2 <= k <= layout.n_units:
        raise FoldwiseError(_impossible_folds(layout, k))
    unit_of_row, order = _ordered_units(layout, seed)
    fold = np.empty(len(order), np.min_scalar_type(-k))
    is_plain = layout.classes is None and layout.groups is None
    for number, run in enumerate(np.array_split(order, k)):
        fold[run if is_plain else order[number::k]] = number
    return Splits(fold if unit_of_row is None else fold[unit_of_row])


def _impossible_folds(layout: Layout, k: int) -> Message:
    # scikit-learn's checks of an estimator look for the words n_samples=1.
    if layout.groups is None:
        return Message(
            "folds-beyond-rows",
            "Cannot make {k} folds from {rows:row|rows} (n_samples={rows}). "
            "Use at least 2 folds, and no more than there are rows.",
            k=k,
            rows=layout.n_rows,
        )
    return Message(
        "folds-beyond-groups",
        "Cannot make {k} folds from {groups:group|groups} (n_samples={rows}). "
        "Use at least 2 folds, and no more than there are groups.",
        k=k,
        groups=layout.n_units,
        rows=layout.n_rows,
    )


def hold_out(layout: Layout, share: float, seed: int) -> tuple[Bools, Bools]:
    """Masks of the training and the test rows. With both groups and times, some rows may be in neither."""
    if layout.times is not None:
        cuts = _time_cuts(layout.times, np.array([1 - share]))
        if not len(cuts):
            raise user_error(
                "one-time-only", "Every row has the same time, so there is no later part to test on."
            )
        return _apart(layout.times < cuts[0], layout.times >= cuts[0], layout.groups, seed)
    unit_of_row, order = _ordered_units(layout, seed)
    # Evenly spaced picks along the order take the same share of every class.
    count = min(max(round(share * len(order)), 1), len(order) - 1)
    test = np.zeros(len(order), bool)
    test[order[((np.arange(count) + 0.5) * (len(order) / max(count, 1))).astype(np.int64)]] = True
    test = test if unit_of_row is None else test[unit_of_row]
    if layout.classes is not None and layout.groups is None:
        trained = np.bincount(layout.classes[~test], minlength=layout.classes.max() + 1)
        test &= (trained > 0)[layout.classes]
    return ~test, test


def _ordered_units(layout: Layout, seed: int) -> tuple[Ints | None, Ints]:
    """Each row's group (None without groups), and the groups or rows shuffled and then sorted by class."""
    classes = layout.classes
    if classes is not None and layout.second_class_first:
        classes = 1 - classes
    unit_of_row, strata, n_units = None, classes, layout.n_rows
    if layout.groups is not None:
        names, unit_of_row = np.unique(layout.groups, return_inverse=True)
        n_units = len(names)
        if classes is not None:
            # A group goes by the rarest class in it, so that rare classes are spread over the folds.
            rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
            strata = np.full(n_units, len(rarity))
            np.minimum.at(strata, unit_of_row, rarity[classes])
    order: Ints = np.arange(n_units, dtype=np.min_scalar_type(-n_units))
    np.random.RandomState(seed).shuffle(order)
    if strata is not None:
        shuffled = strata[order]
        order = np.concatenate([order[shuffled == stratum] for stratum in np.unique(shuffled)])
    return unit_of_row, order


def _time_cuts(times: Array, shares: Array) -> Array:
    """The distinct times nearest to those shares of the rows, each with some rows strictly before it."""
    distinct, counts = np.unique(times, return_counts=True)
    before = np.cumsum(counts)[:-1]
    if not len(before):
        return distinct[:0]
    nearest = [np.abs(before - share * len(times)).argmin() for share in shares]
    return np.asarray(distinct[1:][np.unique(nearest)])


def _forward_in_time(layout: Layout, times: Array, k: int, seed: int) -> Splits:
    """Each split validates one stretch of time and trains on all before it. Ties can leave fewer than k."""
    first = max(FIRST_TRAINING_SHARE, 1 - k * layout.horizon_share)
    cuts = _time_cuts(times, np.linspace(first, 1, k + 1)[:-1])
    if len(cuts) < 2:
        raise user_error(
            "too-few-times",
            "Validating forward in time needs at least 3 distinct times among the training rows. "
            "Give a finer time column, or leave out --time.",
        )
    stretch = np.searchsorted(cuts, times, side="right").astype(np.min_scalar_type(-len(cuts) - 1))
    if layout.groups is None:
        ahead = np.arange(len(cuts) + 1) - np.arange(1, len(cuts) + 1)[:, None]
        return Splits(stretch, (ahead < 0).astype(float), ahead == 0)
    sides = (_apart(stretch < i, stretch == i, layout.groups, seed + i) for i in range(1, len(cuts) + 1))
    return Splits.from_pairs(((np.flatnonzero(a), np.flatnonzero(b)) for a, b in sides), layout.n_rows)


def _apart(earlier: Bools, later: Bools, groups: Ints | None, seed: int) -> tuple[Bools, Bools]:
    """Drop rows until no group is on both sides."""
    if groups is None:
        return earlier, later
    held = np.unique(groups[later])
    if np.isin(groups[earlier], held).mean() > 0.5:
        # Groups that last throughout would leave nothing to train on, so only a third of them are held out.
        held = np.random.default_rng(seed).permutation(held)[: max(len(held) // 3, 1)]
    is_held = np.isin(groups, held)
    return earlier & ~is_held, later & is_held
