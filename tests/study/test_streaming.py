"""A streamed table gives what the same table gives in memory."""

import json
import threading
import time

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeRegressor
from streaming_cases import LOGISTIC, SQUARED, assert_close, assert_same, notices, table

import foldwise as fw
from foldwise.cli.app import run as command
from foldwise.core.runner import AHEAD_PER_THREAD, Progress, Runner
from foldwise.data import Part
from foldwise.study import fit
from foldwise.study.plan import Plan

ROWS = table()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streaming")
    ROWS.write_csv(folder / "shops.csv")
    ROWS.write_parquet(folder / "shops.parquet", row_group_size=250)
    (folder / "parts").mkdir()
    for number, part in enumerate((ROWS[:500], ROWS[500:501], ROWS[501:])):
        part.write_parquet(folder / "parts" / f"{number}.parquet")
        part.write_csv(folder / f"part-{number}.csv")
    return folder


@pytest.fixture(scope="module")
def in_memory():
    return fw.fit(ROWS, models="elasticnet", degree=2, **SQUARED)


@pytest.fixture
def batches(monkeypatch):
    """The shape of every batch that is read."""
    shapes, read = [], Part.read

    def watched(self, names=None):
        for batch in read(self, names):
            shapes.append(batch.shape)
            yield batch

    monkeypatch.setattr(Part, "read", watched)
    return shapes


def streamed(path, memory_limit="120KB", **options):
    study = fw.fit(path, memory_limit=memory_limit, **options)
    assert "was streamed in passes" in notices(study)
    return study


@pytest.mark.parametrize(
    ("source", "memory_limit", "jobs"),
    [
        ("shops.csv", "100KB", 1),
        ("shops.parquet", "120KB", 1),
        ("shops.parquet", "35KB", 3),
        ("part-*.csv", "150KB", 2),
        ("parts", "120KB", 2),
    ],
)
def test_any_source_batch_size_and_jobs(files, in_memory, batches, source, memory_limit, jobs):
    study = streamed(files / source, memory_limit, models="elasticnet", degree=2, **SQUARED | {"jobs": jobs})
    assert_same(study, in_memory, 1e-8)
    assert max(height for height, _ in batches) < len(ROWS) / 3
    assert in_memory.summary()["choice"]["degree"] == 2


@pytest.mark.parametrize(
    "options",
    [
        {"models": "ridge,lasso,elasticnet,bridge,ols", "degree": 2, "weight": "weight"},
        {"group": "owner", "metric": "mae"},
        {"time": "opened"},
        {"time": "opened", "group": "owner", "weight": "weight"},
        {"refit_all": True, "features": "size,income,region,opened"},
        {"refit_all": True, "ensemble": True},
        {"target": "income", "features": "size,region,closed", "log_target": True},
        {"test_size": 0},
        {"diagnose": True},
    ],
    ids=str,
)
def test_squared_loss(files, options):
    options = SQUARED | {"models": "lasso", "degree": 1} | options
    study, expected = streamed(files / "parts", **options), fw.fit(ROWS, **options)
    assert_same(study, expected, 1e-8)
    known = ROWS[:800].drop_nulls("region")
    np.testing.assert_allclose(study.model.predict(known), expected.model.predict(known), 1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"models": "logistic-l2,logistic-l1", "degree": 2, "weight": "weight"},
        # With seed 0, two rows at one cut score within 1e-6 of each other, and F2 jumps with their order.
        {"metric": "f2", "group": "owner", "refit_all": True, "seed": 1},
        {"metric": "auc", "time": "opened", "models": "logistic-l1"},
        {"target": "region", "features": "size,income,sales", "jobs": 2},
    ],
    ids=str,
)
def test_logistic_loss(files, options):
    options = LOGISTIC | options
    assert_same(streamed(files / "shops.parquet", **options), fw.fit(ROWS, **options), 1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"models": "ridge", "loss": "tweedie", "weight": "weight"},
        {"models": "additive", "degree": None, "loss": "poisson", "pairs": 1},
        {"models": "additive", "degree": None, "target": "closed", "pairs": 0},
    ],
    ids=str,
)
def test_log_links_and_additive_models(files, monkeypatch, options):
    monkeypatch.setattr("foldwise.learners.additive.learner.SAMPLE_ROWS", 400)
    options = SQUARED | {"target": "income", "features": "size,sales,region", "degree": 1} | options
    assert_same(streamed(files / "shops.parquet", **options), fw.fit(ROWS, **options), 1e-5)


def test_a_test_file_streams_too(files):
    options = SQUARED | {"models": "ridge", "degree": 1, "test_size": None, "test": files / "parts"}
    assert_same(streamed(files / "shops.parquet", **options), fw.fit(ROWS, **options), 1e-8)


def test_the_test_rows_are_read_without_the_columns_that_the_choice_dropped(tmp_path, batches):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.normal(size=(900, 3)), ["a", "b", "c"]).with_columns(
        y=pl.col("b") + rng.normal(size=900), kind=rng.choice(["p", "q", "r"], 900)
    )
    rows.write_parquet(tmp_path / "rows.parquet")
    options = SQUARED | {"target": "y", "features": None, "models": "lasso", "degree": 1, "rule": "1se"}
    study = streamed(tmp_path / "rows.parquet", "50KB", **options)
    assert study.coefficients["term"].to_list() == ["b"]
    assert sum(height for height, width in batches if width == 2) == len(rows)
    assert_same(study, fw.fit(rows, **options), 1e-8)


def test_more_terms_than_rows_are_read_whole(tmp_path):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 16)))
    rows.write_parquet(tmp_path / "wide.parquet")
    options = SQUARED | {"target": "column_0", "features": None, "models": "ridge", "degree": 2}
    study = fw.fit(tmp_path / "wide.parquet", memory_limit="7KB", **options)
    assert "streamed" not in notices(study)
    assert_same(study, fw.fit(rows, **options), 1e-8)


def test_jobs_change_no_bit(files):
    one, three = (
        streamed(files / "parts", **SQUARED | {"models": "ridge", "degree": 1, "jobs": jobs})
        for jobs in (1, 3)
    )
    assert one.summary() == three.summary()


def test_every_column_is_read_three_times_and_the_sample_rides_along(files, batches, monkeypatch):
    monkeypatch.setattr(fit, "SAMPLE_ROWS", 200)
    monkeypatch.setattr("foldwise.study.evaluate.paired.MOST_ROWS", 200)
    options = SQUARED | {"degree": 1, "features": "size,income", "diagnose": True, "refit_all": False}
    heard = []

    class Listener(Progress):
        def rows(self, pass_number, done, total):
            heard.append((pass_number, done, total))

    study = fit.run(files / "shops.parquet", Plan.of(options | {"memory_limit": "60KB"}), Listener())
    # One more than three, since the first 1,000 rows set a rough centre, and here they are all the rows.
    assert sum(height for height, width in batches if width == 3) == 4 * len(ROWS)
    rows = study.summary()["rows"]
    assert heard[0] == (1, 0, rows["train"]) and (rows["test"], rows["test"]) in [each[1:] for each in heard]
    assert study.summary()["diagnosis"]["sample_rows"] == 200
    assert_same(study, fw.fit(ROWS, **options), 1e-8)


@pytest.mark.parametrize(
    ("options", "named"), [({"models": "logistic-l2,svm"}, "'svm'"), ({"folds": "loo"}, "--folds loo")]
)
def test_what_cannot_stream_is_refused_by_name(files, options, named):
    with pytest.raises(fw.FoldwiseError, match=f"{named} cannot stream.*Raise --memory-limit"):
        streamed(files / "shops.parquet", **LOGISTIC | options)


def test_trees_grow_on_a_sample_and_are_scored_on_every_row(files, monkeypatch):
    monkeypatch.setattr("foldwise.learners.trees.learner.FOLD_ROWS", 200)
    monkeypatch.setattr("foldwise.learners.trees.learner.DELIVERED_ROWS", 400)
    options = SQUARED | {"models": "boosting", "folds": 2, "held_out": True}
    study, in_memory = streamed(files / "shops.parquet", **options), fw.fit(ROWS, **options)
    assert "grown on a sample of 200 of the" in notices(study)
    assert study.held_out.height == study.summary()["rows"]["used"]
    np.testing.assert_allclose(study.model.predict(ROWS), in_memory.model.predict(ROWS), rtol=1e-8)


def test_another_estimator_sees_just_the_sample(files, monkeypatch):
    options = SQUARED | {"models": [fw.Candidate(DecisionTreeRegressor(), {"max_depth": [2, 4]})]}
    assert_same(streamed(files / "parts", **options), fw.fit(ROWS, **options), 1e-8)
    monkeypatch.setattr("foldwise.learners.foreign.learner.SAMPLE_ROWS", 200)
    (member,) = streamed(files / "parts", **options).model.predictor.members
    assert member.estimator.tree_.n_node_samples[0] == 200


@pytest.mark.parametrize("source", ["shops.csv", "parts"])
def test_predict_drift_and_score_stream(files, in_memory, batches, tmp_path, capsys, source):
    in_memory.model.save(model := tmp_path / "model.json")

    def outputs(*limit):
        batches.clear()
        data, out = str(files / source), tmp_path / f"{len(limit)}.parquet"
        assert command(["predict", str(model), data, "--keep", "id", "--out", str(out), *limit]) == 0
        capsys.readouterr()
        printed = []
        for job in (["drift", str(model), data], ["score", data, "--truth", "closed", "--score", "income"]):
            assert command([*job, "--json", *limit]) == 0
            printed.append(json.loads(capsys.readouterr().out))
        return pl.read_parquet(out), printed, max(height for height, _ in batches)

    whole, in_batches = outputs(), outputs("--memory-limit", "100KB")
    assert in_batches[0].equals(whole[0]) and whole[0]["id"].equals(ROWS["id"])
    assert_close(in_batches[1], whole[1], 1e-9)
    assert in_batches[2] < len(ROWS) / 3 < whole[2]


def test_results_come_in_order_and_do_not_pile_up_behind_a_slow_task():
    begun, full = [], threading.Event()

    def work(task):
        begun.append(task)
        if len(begun) == 2 * AHEAD_PER_THREAD:
            full.set()
        if task == 0:
            assert full.wait(10)
            time.sleep(0.05)
            assert len(begun) == 2 * AHEAD_PER_THREAD
        return task

    assert list(Runner(2, 1, Progress()).one_pass(work, range(40), [1] * 40, 1)) == list(range(40))
