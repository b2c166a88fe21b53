"""The top rung: boosted trees as a choice, and as the answer to whether a richer model would help."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from databases import on_sqlite
from learner_cases import prepared
from made_tables import mixed_table

import foldwise as fw
from foldwise.core.splits import Splits
from foldwise.data.variables import Values
from foldwise.learners.cross_validation import cross_validate, mean_losses
from foldwise.learners.scores import EVERY
from foldwise.learners.trees.learner import Blend
from foldwise.study.search.procedure import chosen as chosen_among
from foldwise.study.search.procedure import search

QUICK = {"folds": 2, "test_size": 0.4, "diagnose": False, "models": "boosting", "refit_all": False}


def steps(rows=500):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, rows))
    return random, {"a": a, "b": b}, 1.0 + 4 * (a * b > 0) + 2 * (a > 0)


def test_noise_stops_the_trees_at_once():
    random, table, _ = steps()
    study = fw.fit(table | {"y": random.normal(size=500)}, "y", **QUICK)
    assert study.summary()["test"]["r2"]["value"] > -0.15
    assert study.summary()["choice"]["params"]["rounds"] <= 20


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


def test_the_trees_show_what_a_line_misses_and_nothing_where_it_is_right():
    random, table, mean = steps(1600)
    options = {"models": "ridge", "degree": 1, "folds": 3}
    missed, right = (
        fw.fit(table | {"y": signal + random.normal(size=1600)}, "y", **options).summary()
        for signal in (mean, table["a"])
    )
    assert missed["diagnosis"]["trees"]["gain"]["low"] > 0.5
    assert right["diagnosis"]["trees"]["gain"]["value"] < 0
    raised = [{finding["code"] for finding in each["findings"]} for each in (missed, right)]
    assert "underfit" in raised[0] - raised[1]


def three_way(rows=900, seed=0):
    """No curve or pair can follow the product of three signs."""
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, rows))
    y = a + 3 * (a > 0) * (b > 0) * (c > 0) + 0.3 * random.normal(size=rows)
    return pl.DataFrame({"a": a, "b": b, "c": c, "kind": random.choice([*"pqr"], rows), "y": y})


@pytest.fixture(scope="module")
def chosen():
    return fw.fit(three_way(), "y", folds=4)


def test_trees_are_chosen_where_three_columns_act_together(chosen):
    summary = chosen.summary()
    assert summary["choice"]["model"] == "boosting" and summary["refit_all"]
    assert summary["diagnosis"]["trees"]["gain"]["low"] > 0.1
    assert "underfit" not in {finding["code"] for finding in summary["findings"]}
    assert "trees cut the" in str(chosen) and chosen._repr_html_().startswith("<iframe")
    assert set(chosen.candidates["model"]) == {"ridge", "lasso", "additive", "boosting", "baseline"}
    complexity = chosen.curves["complexity"]["complexity"]
    assert complexity[0] == 0 and complexity[-1] > 200


def test_readable_keeps_trees_out_and_gives_their_price():
    study = fw.fit(three_way(), "y", folds=4, readable=True)
    summary = study.summary()
    assert summary["choice"]["model"] == "additive" and "boosting" in study.candidates["model"]
    (underfit,) = (each for each in summary["findings"] if each["code"] == "underfit")
    assert "--readable" in underfit["message"]
    with pytest.raises(fw.FoldwiseError, match="--readable allows only"):
        fw.fit(three_way(), "y", readable=True, models="boosting")


def test_a_tree_choice_has_reasons_ranges_sql_and_a_diagnosis(chosen):
    model, new = chosen.model, three_way(300, seed=1)
    predicted = model.predict(new)
    np.testing.assert_allclose(model.explain(new).sum_horizontal(), predicted, atol=1e-10)
    np.testing.assert_allclose(on_sqlite(model.to_sql("data"), new)["prediction"], predicted, atol=1e-10)
    low, high = model.predict_interval(new).T
    assert 0.84 < np.mean((low <= new["y"].to_numpy()) & (new["y"].to_numpy() <= high)) < 0.97
    assert chosen.importance["column"][0] == "a" and chosen.importance["column"][-1] == "kind"
    assert {"learning", "bias-variance-penalty"} <= chosen.curves.keys()
    assert not model.drift(new).drifted


def test_curves_are_those_of_the_whole_model(chosen):
    """Above 0, b adds 3 in the quarter of the rows where a and c are too."""
    curve = chosen.effects.filter(column="b").with_columns(pl.col("value").cast(float))
    below, above = (np.interp(at, curve["value"], curve["effect"]) for at in (-1, 1))
    assert above - below == pytest.approx(0.75, abs=0.2)
    # The three signs' own effects hold 3/7 of their product's variance.
    assert 0.65 < chosen.summary()["curves_explain"] < 0.9


def test_a_forced_column_stays_one_plain_term_beside_trees():
    table = three_way().with_columns(d=np.random.default_rng(2).normal(size=900))
    study = fw.fit(table.with_columns(pl.col("y") + 2 * pl.col("d")), "y", force="d", **QUICK)
    (row,) = study.summary()["inference"]
    assert row["low"] < 2 < row["high"]
    rise = study.model.predict(table.with_columns(pl.col("d") + 1)) - study.model.predict(table)
    assert np.ptp(rise) < 1e-9 and rise[0] == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_saved_trees_give_lightgbms_own_scores(n_classes):
    """Also for gaps and levels that training never held."""
    data, procedure = prepared(mixed_table(400, n_classes=n_classes), models="boosting", folds=2)
    learner = replace(procedure.learners[0], blends=(Blend(20, 30, 0.4),))
    (path,) = learner.fit(data, Splits.none(400))
    random, values = np.random.default_rng(0), data.whole.values
    numbers = np.where(random.random(values.numbers.shape) < 0.2, np.nan, 1.5 * values.numbers)
    codes = np.where(random.random(values.codes.shape) < 0.2, -1, values.codes)
    new = replace(data.whole, values=Values(numbers, codes))
    expected = path.scorer(0, EVERY)(new, np.arange(400))[:, 0]
    np.testing.assert_allclose(path.predictor(0, [0]).members[0].scores(new.values), expected, atol=1e-10)


def test_trees_find_their_columns_among_many_and_keep_the_exposure():
    random = np.random.default_rng(0)
    numbers, kind = random.normal(size=(900, 220)), random.integers(0, 4, 900)
    numbers[::9, 219] = np.nan
    log_rate, years = np.nan_to_num(numbers[:, 219]).clip(-1, 1) + kind % 2, np.exp(random.uniform(1, 4, 900))
    table = pl.DataFrame(numbers, nan_to_null=True).with_columns(
        kind=np.array([*"pqrs"])[kind], years=years, y=random.poisson(np.exp(log_rate) * years)
    )
    model = fw.fit(
        table[:700], "y", exposure="years", models="boosting", folds=3, test=table[700:], diagnose=False
    ).model
    assert (
        np.sqrt(np.mean(np.square(np.log(model.predict(table[700:]) / years[700:]) - log_rate[700:]))) < 0.2
    )


def test_trees_find_a_u_shape_among_more_columns_than_rows():
    random = np.random.default_rng(0)
    numbers = random.normal(size=(450, 600))
    table = pl.DataFrame(numbers).with_columns(y=np.abs(numbers[:, 599]) + random.normal(0, 0.1, 450))
    assert fw.fit(table, "y", **QUICK).summary()["test"]["r2"]["value"] > 0.7


def test_without_lightgbm_the_fit_goes_on_and_claims_nothing(monkeypatch):
    monkeypatch.setitem(sys.modules, "foldwise.learners.trees.learner", None)
    study = fw.fit(three_way(600), "y", folds=3)
    summary = study.summary()
    assert summary["choice"]["model"] == "additive" and summary["diagnosis"]["trees"] is None
    assert sum("libgomp1" in notice for notice in summary["notices"]) == 1
    assert "Richer model?" not in str(study)
    with pytest.raises(fw.FoldwiseError, match="libgomp1"):
        fw.fit(three_way(600), "y", models="boosting")


def test_predict_needs_neither_lightgbm_nor_scikit_learn(chosen, tmp_path):
    chosen.model.save(tmp_path)
    assert [file.name for file in tmp_path.iterdir() if not file.name.startswith(".")] == ["model.json"]
    script = (
        "import sys, foldwise as fw; rows = {'a': [1.0], 'b': [1.0], 'c': [1.0], 'kind': ['p']};"
        f"print(fw.load({str(tmp_path)!r}).predict(rows)[0],"
        "{'lightgbm', 'sklearn', 'numba'} & set(sys.modules))"
    )
    prediction, loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert float(prediction) == pytest.approx(4, abs=0.5) and loaded == "set()"


def test_the_saved_model_learns_from_every_row_except_a_test_files():
    table, options = three_way(600), {"models": "ols", "diagnose": False}
    design = np.column_stack([np.ones(600), table.select("a", "b", "c").to_numpy()])
    table = table.drop("kind")
    for rows, study in [
        (600, fw.fit(table, "y", **options)),
        (400, fw.fit(table[:400], "y", test=table[400:], **options)),
        (600, fw.fit(table[:400], "y", test=table[400:], refit_all=True, **options)),
    ]:
        expected = design @ np.linalg.lstsq(design[:rows], table["y"][:rows])[0]
        np.testing.assert_allclose(study.model.predict(table), expected, atol=1e-9)
        assert study.summary()["refit_all"] == (rows == 600)


def test_a_negative_target_among_the_test_rows_alone_is_not_refitted_to():
    table = three_way(600).with_columns(pl.col("y").exp())
    test = table[400:].with_columns(pl.col("y") - 1)
    summary = fw.fit(table[:400], "y", test=test, refit_all=True, folds=2, diagnose=False).summary()
    assert not summary["refit_all"] and any("was not refitted" in notice for notice in summary["notices"])


@pytest.mark.parametrize("kind", ["squared", "poisson", "gamma", 2, 3])
def test_saved_trees_load_with_no_trust_given(kind, tmp_path):
    _, table, mean = steps(200)
    is_loss = isinstance(kind, str)
    y = mean if is_loss else np.array(list("pqr"))[np.searchsorted([1, 3], mean) % kind]
    model = fw.fit(table | {"y": y}, "y", loss=kind if is_loss else "auto", **QUICK).model
    model.save(tmp_path)
    np.testing.assert_array_equal(fw.load(tmp_path).predict(table), model.predict(table))


def test_fewer_rounds_never_give_up_the_gain_for_which_trees_were_chosen():
    data, procedure = prepared(mixed_table(150), models=["additive", "boosting"], folds=4, pairs=0)
    trials = search(procedure, data).trials
    readable, trees = trials[1], trials[-1]
    path = replace(trees.path, freedom=np.full(2, np.nan))
    noise, level = np.array([0.1, -0.1, 0.05, -0.05]), np.array([0.5, 1.5, 0.8, 1.2])
    made = [
        replace(readable, losses=level),
        replace(trees, path=path, at=0, losses=level - 0.01 + 2 * noise, weights=readable.weights),
        replace(trees, path=path, at=1, losses=level - 0.025 + noise, weights=readable.weights),
    ]
    assert chosen_among(made, np.ones(4), "paired") is made[2]
    assert chosen_among(made[:2], np.ones(4), "paired") is made[0]


def test_trees_stop_sooner_behind_a_better_readable_model():
    """A line parts these classes, on which trees would go on gaining for long."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    table = pl.DataFrame(rng.normal(0, 3, (3, 6))[y] + rng.normal(size=(200, 6))).with_columns(
        y=y.astype(str)
    )
    data, procedure = prepared(table, models="logistic-l2,boosting", folds=3, task="multiclass")
    (line, trees), splits = procedure.learners, procedure.splits(data).without_full()
    rivals = cross_validate(line.fit(data, splits), procedure.metric)
    ((alone,), (raced,)) = trees.fit(data, splits), trees.after(rivals).fit(data, splits)
    assert len(raced) < len(alone)
    assert min(mean_losses(rivals)) < min(mean_losses(cross_validate([alone], procedure.metric)))
