import numpy as np
import polars as pl
import pytest
from shops import FEATURES, QUICK, shops

import foldwise as fw


def exact(table):
    return fw.fit(table, "y", models="ols", test=table, **QUICK | {"test_size": None}).model


def test_columns_are_matched_by_name():
    a, b = np.tile([0, 1, 0, 1], 6), np.tile([0, 0, 1, 1], 6)
    model = exact({"a": a, "b": b, "y": a + 10 * b})
    assert model.predict({"B": [0], " a": [1]}) == pytest.approx([1])
    with pytest.raises(fw.FoldwiseError, match="lacks 1 column that the model needs: 'a'"):
        model.predict({"b": [0]})
    with pytest.raises(fw.FoldwiseError, match="no probabilities"):
        model.predict_proba({"a": [1], "b": [0]})


def test_an_unseen_category_is_neutral_and_not_the_first_level():
    model = exact({"kind": list("aabbcc") * 4, "y": [1, 1, 5, 5, 9, 9] * 4})
    assert model.predict({"kind": ["c"]}) == pytest.approx([9])
    with pytest.warns(fw.FoldwiseWarning, match="'kind'.*'z'"):
        assert model.predict({"kind": ["z"]}) == pytest.approx([5])


def test_a_missing_number_takes_the_training_mean(tmp_path):
    exact({"x": [1, 2, 3, 4] * 6, "y": [2, 4, 6, 8] * 6}).save(tmp_path)
    assert fw.load(tmp_path).predict({"x": [5, None]}) == pytest.approx([10, 5])


@pytest.mark.parametrize(
    "labels",
    [[True, False], [1, -1], [10, 2], [0.5, 1.5], ["well", "Ill"], ["b", "서울", "a"], [10, 2, 33]],
    ids=str,
)
def test_labels_come_back_as_they_were_given(tmp_path, labels):
    x = np.arange(len(labels)).repeat(20) * 100 + np.tile(np.arange(20), len(labels))
    y = [label for label in labels for _ in range(20)]
    task = "binary" if len(labels) == 2 else "multiclass"
    fw.fit({"x": x, "y": y}, "y", task=task, models="logistic-l2", **QUICK).model.save(tmp_path)
    model = fw.load(tmp_path)
    predicted = model.predict({"x": x}).tolist()
    assert predicted == y and type(predicted[0]) is type(y[0])
    assert model.classes == sorted(labels)
    assert [model.classes[at] for at in model.predict_proba({"x": x}).argmax(axis=1)] == y
    assert model.drift({"x": x, "y": y}).now.value < 0.3


def test_a_trend_in_dates_carries_on_however_they_are_spelled():
    days = shops()["opened"]
    model = exact({"day": days, "y": days.dt.epoch("d") - 18262})
    for spelled in ("2023-03-25", "25.03.2023", "March 25, 2023"):
        assert model.predict({"day": [spelled]}) == pytest.approx([1179])


@pytest.fixture(scope="module")
def model():
    options = {**QUICK, "features": FEATURES, "metric": "f2", "models": "logistic-l2"}
    return fw.fit(shops(600), "closed", **options).model


def test_the_threshold_decides(model):
    rows = shops(200, seed=1)
    assert model.threshold < 0.5
    flagged = model.predict_proba(rows)[:, model.classes.index("yes")] > model.threshold
    np.testing.assert_array_equal(model.predict(rows) == "yes", flagged)


def test_any_kind_of_table_predicts_the_same(model):
    rows = shops(30, seed=1)
    for other in (rows.to_pandas(), rows.to_arrow(), rows.lazy(), rows.to_dict(as_series=False)):
        np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(rows))


def test_drift_without_the_target(model):
    rows = shops(400, seed=2).select(FEATURES)
    assert not model.drift(rows).drifted
    drift = model.drift(rows.with_columns(pl.col("size") + 10))
    assert [column.name for column in drift.shifted] == ["size"]
    assert drift.shifted[0].effect < 0 and drift.now is None


def test_drift_with_the_target(model):
    rows = shops(400, seed=2)
    scored = fw.score(rows["closed"], predicted=model.predict(rows), positive="yes")["f2"]
    assert model.drift(rows).now.value == pytest.approx(scored.value)
    swapped = model.drift(rows.with_columns(pl.col("closed").replace({"yes": "no", "no": "yes"})))
    assert swapped.drifted and swapped.score_worsened and not swapped.shifted
