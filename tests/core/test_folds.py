import numpy as np
import pytest
from sklearn.model_selection import KFold, ShuffleSplit

from foldwise.core.folds import Layout, hold_out, k_fold
from foldwise.core.splits import Splits
from foldwise.learners.resampling import resampling
from foldwise.study.diagnosis.learning import shrinking_splits


def sides(splits):
    return [(splits.train_rows(split), splits.valid_rows(split)) for split in range(len(splits))]


def test_plain_folds_are_those_of_scikit_learn():
    expected = KFold(5, shuffle=True, random_state=3).split(np.zeros(23))
    assert [v.tolist() for _, v in sides(k_fold(Layout(23), 5, 3))] == [v.tolist() for _, v in expected]


@pytest.mark.parametrize("k", [2, 127, 128, 129])
def test_fold_numbers_fit_their_type(k):
    assert np.bincount(k_fold(Layout(2 * k), k, 0).block).tolist() == [2] * k


def test_any_index_pairs_come_back():
    pairs = list(ShuffleSplit(4, test_size=0.3, random_state=0).split(np.zeros(30)))
    for (train, valid), expected in zip(sides(Splits.from_pairs(pairs, 30)), pairs, strict=True):
        assert (train.tolist(), valid.tolist()) == (sorted(expected[0]), sorted(expected[1]))


def test_classes_are_shared_evenly():
    classes = np.repeat([0, 1, 2], [150, 40, 10])
    layout = Layout(200, classes)
    assert np.bincount(classes[hold_out(layout, 0.2, 0)[1]]).tolist() == [30, 8, 2]
    assert {tuple(np.bincount(classes[valid])) for _, valid in sides(k_fold(layout, 10, 0))} == {(15, 4, 1)}


def test_stratified_groups_leave_no_fold_empty():
    layout = Layout(9, np.array([0, 1, 1, 0, 1, 0, 1, 1, 1]), np.array([0, 1, 1, 2, 2, 2, 2, 3, 3]))
    assert sorted(np.bincount(k_fold(layout, 4, 0).block)) == [1, 2, 2, 4]


@pytest.mark.parametrize("days", [[3, 1, 2, 1, 3, 2, 4, 4], [1, 1, 1, 2, 2, 2, 3, 3]])
def test_training_days_come_strictly_first(days):
    days = np.array(days)
    pairs = sides(k_fold(Layout(8, times=days), 2, 0))
    assert len(pairs) == 2
    assert all(days[train].max() < days[valid].min() for train, valid in pairs)


@pytest.mark.parametrize("seed", range(12))
def test_no_split_of_any_kind_parts_a_group_or_looks_ahead(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 40, 400)
    times = [None, rng.integers(0, 50, 400), groups + rng.integers(0, 3, 400)][seed % 3]
    layout = Layout(400, rng.integers(0, 2, 400) if seed % 2 else None, groups, times)
    folds = k_fold(layout, 5, seed)
    ordered = [tuple(map(np.flatnonzero, hold_out(layout, 0.2, seed))), *sides(folds)]
    resampled = [
        pair
        for scheme in ("tenths", "bootstrap", "halves")
        for pair in sides(resampling(400, groups, seed, 4, scheme))
    ]
    for train, valid in ordered + resampled + sides(shrinking_splits(folds, groups, seed)):
        assert len(valid) and not set(groups[train]) & set(groups[valid])
    assert times is None or all(times[train].max() < times[valid].min() for train, valid in ordered)
