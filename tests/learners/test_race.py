"""When forests stop growing. The mending one is 0, and the plain one 1."""

import numpy as np

from foldwise.learners.trees.race import Race


def after(stages, to_beat=np.inf, has_classes=False, start=(1.0, 2.0)):
    race = Race(np.array(start), to_beat, has_classes)
    for mending, plain, share, of_mean in stages:
        race.record(np.array([mending, plain]), share, of_mean)
    return sorted(race.growing)


def test_each_forest_grows_while_it_gains():
    assert after([(0.9, 1.2, 0.8, 0.88)]) == [0, 1]
    assert after([(1.01, 1.2, 0.8, 0.99)]) == [1]


def test_a_forest_without_a_share_stops_once_it_cannot_catch_up():
    assert after([(0.5, 1.9, 1.0, 0.5)]) == [0]
    assert after([(0.5, 1.9, 0.9, 0.49)]) == after([(0.5, 1.2, 1.0, 0.5)]) == [0, 1]


def test_both_stop_once_a_readable_model_is_out_of_their_reach():
    slowly = [(0.99, 1.9, 0.9, 0.98)]
    assert after(slowly, to_beat=0.95) == [0, 1]
    assert after(slowly, to_beat=0.9) == []


def test_both_stop_once_two_stages_do_nothing_for_their_mean():
    idle = [(1.01, 1.5, 0.9, 1.0), (1.01, 1.3, 0.9, 1.0)]
    assert after(idle) == after([*idle, (1.01, 1.2, 0.8, 0.99)]) == [1]
    assert after([*idle, (1.01, 1.2, 0.9, 0.9999)]) == []


def test_a_gain_is_a_share_of_more_than_nothing_where_classes_are_parted():
    stage = [(0.0099, 1.0, 0.9, 0.0098)]
    assert after(stage, start=(0.01, 2.0)) == [0, 1]
    assert after(stage, start=(0.01, 2.0), has_classes=True) == [1]
