"""`--models boosting`, and the yardstick that is made of it."""

import numpy as np
import pytest

import foldwise as fw
from foldwise.core.folds import Layout
from foldwise.core.splits import Splits
from foldwise.data.variables import Values
from foldwise.learners.linear.active_set import MOST_ROUNDS
from foldwise.objectives.losses import Poisson
from foldwise.objectives.response import Response

QUICK = {"folds": 2, "test_size": 0.4, "diagnose": False, "models": "boosting"}


def steps(rows=500):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, rows))
    return random, {"a": a, "b": b}, 1.0 + 4 * (a * b > 0) + 2 * (a > 0)


def test_the_stopping_rows_respect_groups_time_and_copies():
    rows, groups = np.arange(200), np.arange(200) // 10
    grows, stops = inner_split(Layout(200, groups=groups), rows, 0)
    assert stops.sum() == 30 and not set(groups[grows]) & set(groups[stops])
    grows, stops = inner_split(Layout(200, times=rows[::-1]), rows, 0)
    assert rows[stops].tolist() == list(range(30)) and grows.sum() == 170
    resample = np.repeat(rows, 2)
    grows, stops = inner_split(Layout(200), resample, 0)
    assert stops.sum() == 60 and not set(resample[grows]) & set(resample[stops])


def test_one_time_and_one_group_still_leave_rows_on_both_sides():
    same = np.zeros(40, int)
    grows, stops = inner_split(Layout(40, groups=same, times=same), np.arange(40), 0)
    assert (grows.sum(), stops.sum()) == (34, 6)


def test_noise_stops_the_trees_at_once():
    random, table, _ = steps()
    study = fw.fit(table | {"y": random.normal(size=500)}, "y", **QUICK)
    assert study.summary()["test"]["r2"]["value"] > -0.15
    assert study.model.predictor.members[0].estimator.n_iter_ < MOST_ROUNDS / 20


@pytest.mark.parametrize("loss", ["squared", "poisson", "gamma", "tweedie"])
def test_every_loss_learns_alike_in_any_unit(loss):
    random, table, mean = steps()
    table |= {"y": mean * random.gamma(20, 1 / 20, 500), "w": random.uniform(1, 2, 500)}
    tiny = table | {"y": table["y"] * 2.0**-20, "w": table["w"] * 2.0**-20}
    r2 = [
        fw.fit(each, "y", loss=loss, weight="w", **QUICK).summary()["test"]["r2"]["value"]
        for each in (table, tiny)
    ]
    assert r2[0] > 0.6 and r2[1] == pytest.approx(r2[0], abs=0.05)


def test_the_yardstick_sees_what_a_line_misses_and_nothing_where_it_is_right():
    random, table, mean = steps(1600)
    options = {"models": "ridge", "degree": 1, "folds": 3}
    missed, right = (
        fw.fit(table | {"y": signal + random.normal(size=1600)}, "y", **options).summary()
        for signal in (mean, table["a"])
    )
    assert missed["diagnosis"]["yardstick"]["gain"]["low"] > 0.5
    assert right["diagnosis"]["yardstick"]["gain"]["value"] < 0
    raised = [{finding["code"] for finding in each["findings"]} for each in (missed, right)]
    assert "underfit" in raised[0] - raised[1]


def test_the_yardstick_finds_its_columns_among_many_and_keeps_the_exposure():
    random = np.random.default_rng(0)
    numbers, codes = random.normal(size=(900, 120)), random.integers(-1, 100, (900, 3))
    numbers[:, 0], numbers[::9, 119], codes[:, 2] = np.nan, np.nan, codes[:, 2] % 4
    log_rate = np.nan_to_num(numbers[:, 119]).clip(-1, 1) + codes[:, 2] % 2
    offset = random.uniform(1, 4, 900)
    response = Response(random.poisson(np.exp(log_rate + offset)) * 1.0, None, offset)
    splits = Splits.from_pairs([(np.arange(700), np.arange(700, 900))], 900)
    [held] = boosted_scores(Values(numbers, codes), response, Layout(900), splits, Poisson(), 0)
    assert np.sqrt(np.mean(np.square(held.scores[:, 0, 0] - (log_rate + offset)[700:]))) < 0.2


@pytest.mark.parametrize("kind", ["squared", "poisson", "gamma", 2, 3])
def test_saved_trees_load_with_no_trust_given(kind, tmp_path):
    _, table, mean = steps(200)
    is_loss = isinstance(kind, str)
    y = mean if is_loss else np.array(list("pqr"))[np.searchsorted([1, 3], mean) % kind]
    model = fw.fit(table | {"y": y}, "y", loss=kind if is_loss else "auto", **QUICK).model
    model.save(tmp_path)
    np.testing.assert_array_equal(fw.load(tmp_path).predict(table), model.predict(table))
