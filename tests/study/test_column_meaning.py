"""From a file to a saved model: the signal is found in a column that could be taken for something else."""

import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from shops import QUICK

import foldwise as fw
from foldwise.cli import main

RANDOM, N = np.random.default_rng(0), 120
X, NOISE = RANDOM.normal(size=(2, N))
LEVEL = RANDOM.integers(4, size=N)
BY_LEVEL = np.array([0, 3, -3, 1])[LEVEL] + NOISE / 5
BY_X = 2 * X + NOISE / 5
DAYS = pd.date_range("2021-01-01", periods=N)
BY_WEEKEND = 3 * (DAYS.day_of_week >= 5) + NOISE / 5


def fit(data, **options):
    return fw.fit(data, **QUICK | {"target": "y", "models": "ridge"} | options)


def r2(study):
    return study.summary()["test"]["r2"]["value"]


def notice_with(study, *words):
    return any(all(word in notice for word in words) for notice in study.summary()["notices"])


def findings(study):
    return {each["code"]: json.dumps(each) for each in study.summary()["findings"]}


@pytest.fixture
def saved(tmp_path):
    """Write text, or columns as CSV, and give the path."""

    def saved(content, name="t.csv"):
        text = content if isinstance(content, str) else pd.DataFrame(content).to_csv(index=False)
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return saved


@pytest.fixture
def reopened(tmp_path):
    def reopened(study):
        study.model.save(tmp_path / "model.json")
        return fw.load(tmp_path / "model.json")

    return reopened


# The cells, the target that they decide, the flag that the notice names, and the flags that are given.
CASES = {
    "zip codes": (np.array(["00501", "02134", "10001", "60601"])[LEVEL], BY_LEVEL, "--numbers", {}),
    "compact dates": (DAYS.strftime("%Y%m%d"), BY_WEEKEND, "--numbers", {}),
    "serials among dates": (
        [day.date() if n % 4 else 44197 + n for n, day in enumerate(DAYS)],
        BY_WEEKEND,
        "--categories",
        {},
    ),
    "a unit": ([f"{12 + x:.2f} kg" for x in X], BY_X, "--categories", {}),
    "whole units": ([f"{round(50 + 9 * x)} kg" for x in X], BY_X, "--categories", {}),
    "mostly missing": (
        [["mq", "n.d.", "mq", x, x][n % 5] for n, x in enumerate(X)],
        np.where(np.arange(N) % 5 > 2, 3 * X, 0) + NOISE / 9,
        "--categories",
        {},
    ),
    "full width": (np.array(list("ABＡＢ"))[LEVEL], 3 * (LEVEL % 2) + NOISE / 5, "merged", {}),
    "stated categories": (LEVEL, BY_LEVEL, None, {"categories": "c"}),
    "stated numbers": ([f"{round(50 + 9 * x):04}" for x in X], BY_X, None, {"numbers": "c"}),
    "stated dates": (44197 + np.arange(N), BY_WEEKEND, None, {"dates": "c"}),
}


@pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
@pytest.mark.parametrize("case", CASES)
def test_the_signal_is_found_and_the_saved_model_reads_one_row_alike(saved, reopened, case):
    cells, y, flag, options = CASES[case]
    study = fit(path := saved({"c": cells, "y": y}), **options)
    assert r2(study) > 0.9
    assert notice_with(study, "'c'", flag) if flag else not notice_with(study, "'c'")
    model, expected = reopened(study), study.model.predict(path)
    assert np.corrcoef(expected, y)[0, 1] > 0.95
    for row in (0, 3):
        assert model.predict(saved({"c": [cells[row]]}, "one.csv")) == pytest.approx([expected[row]])


def test_kinds_come_from_flags_and_from_a_config_file(saved, tmp_path, capsys):
    path = saved({"shop": LEVEL, "sold": 44197 + np.arange(N), "y": BY_LEVEL + BY_WEEKEND})
    config = saved('dates = ["sold"]\nmodels = "ridge"\ndiagnose = false\ntest-size = 0.25', "c.toml")
    options = ["--config", str(config), "--out", str(tmp_path / "run"), "--degree", "1", "--json"]
    assert main(["fit", str(path), "--target", "y", "--categories", "shop", *options]) == 0
    assert json.loads(capsys.readouterr().out)["test"]["r2"]["value"] > 0.9


def test_weekdays_are_those_of_the_columns_zone(reopened):
    clock = pd.DatetimeIndex([datetime(2021, 1, 1, 3) + timedelta(hours=12 * n) for n in range(N)])
    zoned = clock.tz_localize("Asia/Seoul")
    study = fit(pd.DataFrame({"at": zoned, "y": 3 * (clock.day_of_week >= 5) + NOISE / 5}))
    assert r2(study) > 0.9
    for same in (zoned, clock, zoned.tz_convert("America/New_York")):
        predicted = reopened(study).predict(pd.DataFrame({"at": same}))
        assert np.array_equal(predicted > 1.5, clock.day_of_week >= 5)


def test_a_frame_and_its_parquet_file_give_one_model(tmp_path):
    frame = pd.DataFrame({"c": pd.Categorical(LEVEL + 1), "x": X.astype("float32"), "y": BY_LEVEL + BY_X})
    frame.loc[7, ["x", "y"]] = np.float32(-999.9), BY_LEVEL[7]
    frame = frame.sort_values("y", ignore_index=True).sample(frac=1, random_state=0)
    frame.to_parquet(tmp_path / "t.parquet")
    held, stored = (fit(source, missing="-999.9") for source in (frame, tmp_path / "t.parquet"))
    assert r2(held) == r2(stored) > 0.95
    assert np.array_equal(*(study.model.predict({"c": [2], "x": [0.5]}) for study in (held, stored)))


def test_a_categorical_target_keeps_its_integers(reopened):
    frame = pd.DataFrame({"x": X, "y": pd.Categorical(np.digitize(BY_X, [-1, 1]) + 1)})
    predicted = reopened(fit(frame, models="logistic-l2")).predict(frame)
    assert np.mean(predicted == frame["y"].to_numpy()) > 0.8
    assert (
        fit(frame.astype({"y": int}), categories="y", models="logistic-l2").summary()["task"] == "multiclass"
    )
    with pytest.raises(fw.FoldwiseError, match=r"'y'.*--numbers"):
        fit(frame, task="regression")
    assert r2(fit(frame, numbers="y")) > 0.7


@pytest.mark.parametrize("codes", [[10, 20, 30], range(1, 8)])
def test_a_target_of_codes_gets_a_notice(codes):
    study = fit({"x": X, "y": np.resize(codes, N)})
    assert study.summary()["task"] == "regression" and notice_with(study, "'y'", "--task multiclass")


def test_a_surveys_further_headers_are_no_classes(saved):
    ids = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in (1, 2, 3))
    rows = [
        f"{x:.2f},{'abcd'[level]},{'Yes' if y > 0 else 'No'}"
        for x, level, y in zip(X, LEVEL, BY_X, strict=True)
    ]
    path = saved("\n".join(["Q1,Q2,Q3", "How much?,Which one?,Would you come again?", ids, *rows]))
    study = fit(path, target="Q3", models="logistic-l2")
    assert study.summary()["classes"] == ["No", "Yes"]
    assert notice_with(study, "line 2") and notice_with(study, "line 3")


def test_a_second_table_stays_out(saved):
    first = pd.DataFrame({"x": X, "y": BY_X}).to_csv(index=False)
    study = fit(saved(first + "\nyear,total\n" + "".join(f"{2000 + n},{4000 + n}\n" for n in range(20))))
    assert notice_with(study, "second table", "line 123") and r2(study) == r2(fit(saved(first)))


def test_no_signal_names_what_was_set_aside_or_guessed(saved):
    ticks = np.random.default_rng(1).random((N, 8)) < 0.5
    lists = [";".join(np.array(list("abcdefgh"))[row]) for row in ticks]
    study = fit(saved({"tools": lists, "zip": CASES["zip codes"][0], "y": 3 * ticks[:, 0] + NOISE}))
    assert list(study.summary()["set_aside"]) == ["tools"]
    assert "'tools'" in findings(study)["no-signal"] and "'zip'" in findings(study)["no-signal"]


def test_a_panel_gets_a_finding():
    firms = np.arange(N) // 4
    study = fit(
        {"firm": [f"F{n}" for n in firms], "year": 2000 + np.arange(N) % 4, "y": X[firms] + NOISE / 9}
    )
    assert any("firm" in text and "--group" in text for text in findings(study).values())


def test_time_is_an_input_unless_it_is_left_out():
    rows = {"Date": DAYS.to_numpy(), "x": X, "y": BY_WEEKEND}
    assert notice_with(fit(rows, time="Date", features="x"), "'Date'", "--features")
    assert r2(fit(rows, time="Date")) > 0.9
    assert r2(fit(rows, time="Date", drop="x")) > 0.9


@pytest.mark.parametrize(("name", "unit"), [("x", 1e-170), ("y", 1e-170), ("y", 1e-160)])
def test_tiny_units_are_refused_by_name(name, unit):
    rows = {"x": X, "y": BY_X}
    with pytest.raises(fw.FoldwiseError, match=f"'{name}'.*Rescale"):
        fit(rows | {name: rows[name] * unit})


@pytest.mark.parametrize("name", ["x", "y"])
def test_an_absurd_cell_is_named(name):
    rows = {"x": X.copy(), "y": BY_X.copy()}
    rows[name][40] = 1e30
    assert notice_with(fit(rows), f"'{name}'", "1e+30", "row 41")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "day"}, "'day' of the table is a date column.*20210101 were read as dates.*--numbers"),
        ({"weight": "label"}, "category column.*cells such as 'a'.*--numbers"),
        ({"weight": "x", "categories": "x"}, "take it out of --categories"),
    ],
)
def test_a_role_of_the_wrong_kind_says_where_the_kind_came_from(options, words):
    rows = {"day": DAYS.strftime("%Y%m%d").to_numpy(), "label": ["a", "b"] * 60, "x": X, "y": BY_X}
    with pytest.raises(fw.FoldwiseError, match=words):
        fit(rows, **options)


def test_matching_y_by_label_is_said_when_it_reorders():
    inputs, y = pd.DataFrame({"x": X}), pd.Series(2 * X, np.random.default_rng(0).permutation(N))
    with pytest.warns(fw.FoldwiseWarning, match=r"y was reordered.*y\.to_numpy\(\)"):
        by_label = fw.Ridge(alpha=0).fit(inputs, y)
    assert by_label.coef_ == pytest.approx(np.polyfit(X, y.sort_index(), 1)[:1])
    assert fw.Ridge(alpha=0).fit(inputs, y.to_numpy()).coef_ == pytest.approx([2])
