"""The command's helper process changes nothing but the time."""

import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made_tables import event_table, mixed_table
from shops import FIT, shops

from foldwise.cli import process
from foldwise.core.helper import Helper
from foldwise.core.runner import Progress
from foldwise.study.fit import run
from foldwise.study.plan import Plan


@pytest.fixture(scope="module")
def helper():
    helper = Helper(process.prepare_helper)
    helper.wait_until_ready()
    yield helper
    helper.stop()


def patients():
    table = mixed_table(300)
    return table.with_columns(patient_id=pl.Series(np.arange(table.height) // 3).cast(pl.String) + "p")


SEALED = {"target": "y", "test_size": 0.2, "folds": 5}
RUNS = {
    "nested, with a date": (shops(), {"target": "sales", "drop": "closed", "folds": 3}),
    "trees on classes": (mixed_table(n_classes=3), {**SEALED, "models": "boosting"}),
    "a lasso, with units": (patients(), {**SEALED, "models": "lasso"}),
    "margins": (mixed_table(120, n_classes=2), {**SEALED, "models": "svm", "folds": 3}),
    "an event": (event_table(300), {**SEALED, "event": "dead", "models": "additive"}),
}


@pytest.mark.parametrize(("table", "options"), RUNS.values(), ids=RUNS)
def test_the_results_are_the_same_to_the_last_digit(helper, monkeypatch, tmp_path, table, options):
    run(table, Plan.of(options | {"jobs": 1}), Progress()).save(tmp_path / "alone")
    given, finished, answer = [], [], helper.run
    monkeypatch.setattr(
        helper, "run", lambda *task: given.append(1) or finished.append(answer(*task)) or finished[-1]
    )
    # Nothing is taken back, and the helper lives on for the next case.
    monkeypatch.setattr(Future, "cancel", lambda _: False)
    monkeypatch.setattr(helper, "wait_until_ready", lambda: None)
    monkeypatch.setattr(helper, "stop", lambda: None)
    run(table, Plan.of(options | {"jobs": 2}), Progress(), helper).save(tmp_path / "helped")
    assert len(finished) == len(given) >= 2
    for name in ("summary.json", "model.json"):
        assert (tmp_path / "helped" / name).read_bytes() == (tmp_path / "alone" / name).read_bytes()


def test_a_users_own_modules_are_not_run(here):
    for name in ("random", "signal", "pickle", "multiprocessing"):
        (here / f"{name}.py").write_text("open('was-run', 'w')")
    command = [Path(sys.executable).with_name("foldwise"), *FIT.split(), "--jobs", "2", "--out", "new"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "Traceback" not in done.stderr
    assert not (here / "was-run").exists()


@pytest.mark.parametrize(("jobs", "memory", "count"), [(2, 10**9, 1), (1, 10**9, 0), (2, 10**8, 0)])
def test_there_is_none_where_cores_or_memory_are_short(monkeypatch, jobs, memory, count):
    started = []
    monkeypatch.setattr(process, "Helper", started.append)
    monkeypatch.setattr(process._IS_OWN, "is_set", lambda: True)
    monkeypatch.setenv("PYTHONSAFEPATH", "")
    process.start_helper(jobs, memory)
    assert len(started) == count
