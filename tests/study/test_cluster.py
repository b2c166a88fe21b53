"""A real scheduler and two worker processes, on loopback."""

import os
import socket
import sys
import time
from contextlib import contextmanager

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor
from streaming_cases import LOGISTIC, SQUARED, assert_same, notices, table

import foldwise as fw
from benchmarks.large_data import local_cluster
from foldwise.core import cluster
from foldwise.core.runner import Progress
from foldwise.data import Part
from foldwise.study import fit
from foldwise.study.plan import Plan

distributed = pytest.importorskip("distributed")
ROWS = table()
OPTIONS = SQUARED | {"models": "lasso", "degree": 1, "weight": "weight"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    ROWS.write_csv(folder / "shops.csv")
    ROWS.write_parquet(folder / "shops.parquet")
    return folder


@pytest.fixture(scope="module")
def started(files):
    with local_cluster(files, 2) as (address, workers):
        yield address, workers


@pytest.fixture(scope="module")
def client(started):
    with distributed.Client(started[0], set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def local():
    return fw.fit(ROWS, **OPTIONS)


@contextmanager
def pids_that_worked(client):
    pids = set()
    with distributed.get_task_stream(client) as stream:
        yield pids
    pid_of = client.run(os.getpid)
    pids.update(pid_of[task["worker"]] for task in stream.data if task["key"].startswith("foldwise"))


@pytest.mark.parametrize("name", ["shops.parquet", "shops.csv"])
def test_one_small_file_streams_on_both_workers(files, started, client, local, monkeypatch, name):
    (address, workers), read, read_here = started, Part.read, []
    monkeypatch.setattr(Part, "read", lambda self, names: read_here.append(set(names)) or read(self, names))
    with pids_that_worked(client) as pids:
        study = fw.fit(files / name, scheduler=address, **OPTIONS)
    assert pids == {worker.pid for worker in workers}
    assert_same(study, local, 1e-8)
    assert "on the cluster's workers" in notices(study)
    # Inputs meet the target here only once, in the first rows, which set a rough centre.
    n_parts = sum({"region"} == names for names in read_here)
    assert sum({"size", "sales"} <= names for names in read_here) == n_parts > 1


def test_logistic_passes_through_a_client_that_stays_open(files, client):
    options = LOGISTIC | {"features": "size,income"}
    assert_same(fw.fit(files / "shops.parquet", scheduler=client, **options), fw.fit(ROWS, **options), 1e-5)
    assert client.status == "running"


def test_an_additive_model_with_a_log_link(files, client):
    options = SQUARED | {
        "target": "income",
        "features": "size,region",
        "models": "additive",
        "loss": "poisson",
    }
    assert_same(fw.fit(files / "shops.parquet", scheduler=client, **options), fw.fit(ROWS, **options), 1e-5)


def test_a_worker_with_another_version_is_named(files, client):
    def claim(version):
        import foldwise

        foldwise.__version__ = version

    client.run(claim, "0.0.1", workers=list(client.nthreads())[:1])
    try:
        with pytest.raises(fw.FoldwiseError, match=f"foldwise 0.0.1, and this machine has {fw.__version__}"):
            fw.fit(files / "shops.parquet", scheduler=client, **OPTIONS)
    finally:
        client.run(claim, fw.__version__)


def test_folds_of_other_estimators_go_to_the_workers(started, client):
    class Telling(DecisionTreeRegressor):
        def fit(self, X, y):
            self.pid_ = os.getpid()
            return super().fit(X, y)

    options = SQUARED | {"models": [fw.Candidate(Telling(), {"max_depth": [2, 4]})], "ensemble": True}
    study = fw.fit(ROWS, scheduler=client, **options)
    members = study.model.predictor.members
    assert {member.estimator.pid_ for member in members} == {worker.pid for worker in started[1]}
    assert_same(study, fw.fit(ROWS, **options), 1e-12)


def test_a_worker_reports_that_an_estimator_did_not_converge(client):
    study = fw.fit(
        ROWS, scheduler=client, **LOGISTIC | {"models": [fw.Candidate(LogisticRegression(max_iter=1))]}
    )
    assert "not-converged" in [each["code"] for each in study.summary()["findings"]]


def test_a_notice_says_when_nothing_ran_on_the_cluster(client):
    with pids_that_worked(client) as pids:
        study = fw.fit(ROWS, scheduler=client, **OPTIONS)
    assert not pids and "not on the cluster" in notices(study)


def test_svm_is_refused_by_name(files, client):
    with pytest.raises(fw.FoldwiseError, match=r"'svm' cannot stream.*Leave out --scheduler"):
        fw.fit(files / "shops.parquet", scheduler=client, **LOGISTIC | {"models": "svm"})


def test_a_fault_that_a_worker_finds_keeps_its_message(client, tmp_path):
    path = tmp_path / "growing.parquet"
    ROWS.write_parquet(path)

    class Spoiler(Progress):
        def rows(self, pass_number, done, total):
            path.unlink(missing_ok=True)

    with pytest.raises(fw.FoldwiseError, match=r"Cannot read growing\.parquet"):
        fit.run(path, Plan.of(OPTIONS | {"scheduler": client}), Spoiler())


def test_killing_a_worker_midway_changes_nothing(files, started, client, local, monkeypatch):
    """It leaves one worker, so it comes after the tests that need two."""
    victim, result, held = started[1][0], cluster.result, []
    (address,) = (worker for worker, pid in client.run(os.getpid).items() if pid == victim.pid)
    assert address in client.nthreads()

    class Stopper(Progress):
        def rows(self, pass_number, done, total):
            if (pass_number, done) == (3, 0):
                victim.suspend()

    def kill_once_it_holds_tasks(client, future):
        if not held and victim.status() == "stopped":
            deadline = time.monotonic() + 10
            while not held and time.monotonic() < deadline:
                held.extend(client.processing()[address])
            victim.kill()
            victim.wait()
        return result(client, future)

    monkeypatch.setattr(cluster, "result", kill_once_it_holds_tasks)
    study = fit.run(files / "shops.parquet", Plan.of(OPTIONS | {"scheduler": client}), Stopper())
    assert held and address not in client.nthreads()
    assert_same(study, local, 1e-8)


def test_losing_the_last_worker_takes_one_wait(started, client, monkeypatch):
    future, waits = cluster.submitter(client, time.sleep)(600), []
    for worker in started[1]:
        if worker.poll() is None:
            worker.kill()
            worker.wait()
    while client.nthreads():
        time.sleep(0.01)

    def cut_short(wait):
        return lambda *arguments, timeout: waits.append(timeout) or wait(*arguments, timeout=0.1)

    monkeypatch.setattr(future, "result", cut_short(future.result))
    monkeypatch.setattr(client, "wait_for_workers", cut_short(client.wait_for_workers))
    with pytest.raises(fw.FoldwiseError, match="has no worker"):
        cluster.result(client, future)
    assert 20 <= sum(waits) < 21
    monkeypatch.undo()
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
    with pytest.raises(fw.FoldwiseError, match="has no worker"):
        fw.fit(ROWS, scheduler=client, **OPTIONS)


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    # Bound, so that nothing else can take the port, but not listening.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(fw.FoldwiseError, match=f"No Dask scheduler answers at '{address}'"):
            fw.fit(ROWS, scheduler=address, **OPTIONS)


def test_a_missing_extra(started, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(fw.FoldwiseError, match=r"foldwise\[dask\]"):
        fw.fit(ROWS, scheduler=started[0], **OPTIONS)
