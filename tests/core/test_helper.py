import os
import subprocess
import sys
import textwrap
import threading
import time
import tracemalloc
import warnings
from contextlib import contextmanager
from functools import partial
from operator import truediv

import numpy as np
import psutil
import pytest

from foldwise.core.helper import Helper, packed
from foldwise.core.runner import Progress, running

# The helper must import whatever it runs, so the work here is made of built-in functions.
WHERE = partial(eval, "__import__('os').getpid()")


@contextmanager
def helped(prepare=int):
    with running(None, 2, 1, Progress(), Helper(prepare)) as runner:
        yield runner


def left_to_the_helper(runner, work, tasks):
    results = runner.begin(work, tasks, 2)
    runner.pools[1].submit(int).result()
    return results()


def test_the_helper_does_what_is_not_taken_back():
    with helped() as runner:
        assert set(left_to_the_helper(runner, WHERE, [{}, {}])).isdisjoint([os.getpid()])
        assert left_to_the_helper(runner, partial(pow, 2), range(5)) == [1, 2, 4, 8, 16]
        assert left_to_the_helper(runner, partial(pow, 3), range(3)) == [1, 3, 9]


def test_nothing_waits_for_a_helper_that_is_not_ready():
    with helped(partial(time.sleep, 1e6)) as runner:
        assert runner.begin(WHERE, [{}] * 3, 2)() == [os.getpid()] * 3


def test_errors_and_warnings_arise_in_the_caller():
    with helped() as runner:
        with pytest.raises(ZeroDivisionError):
            left_to_the_helper(runner, partial(truediv, 1), [1, 0])
        with pytest.warns(UserWarning, match="mind this"):
            assert left_to_the_helper(runner, warnings.warn, ["mind this"]) == [None]
        assert left_to_the_helper(runner, WHERE, [{}]) != [os.getpid()]


@pytest.mark.parametrize("prepare", [partial(os._exit, 1), partial(truediv, 1, 0)])
def test_a_helper_that_fails_to_start_loses_nothing(prepare):
    with helped(prepare) as runner:
        assert left_to_the_helper(runner, partial(pow, 2), range(3)) == [1, 2, 4]


def test_a_helper_that_dies_at_its_work_loses_nothing():
    fatal_elsewhere = partial(
        eval, f"__import__('os').getpid() == {os.getpid()} or __import__('os')._exit(1)"
    )
    with helped() as runner:
        assert left_to_the_helper(runner, fatal_elsewhere, [{}, {}]) == [True, True]


def test_large_work_stays_in_this_process(monkeypatch):
    monkeypatch.setattr("foldwise.core.helper.MOST_BYTES", 10)
    with helped() as runner:
        assert left_to_the_helper(runner, WHERE, [{}]) == [os.getpid()]
        assert runner.helper is None


def test_large_work_is_not_copied_to_learn_its_size(monkeypatch):
    monkeypatch.setattr("foldwise.core.helper.MOST_BYTES", 100_000)
    work = partial(np.take, np.zeros(1_000_000))
    tracemalloc.start()
    message, (_, peak) = packed(work), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert message is None and peak < 1_000_000


def test_the_first_tasks_error_is_raised_whoever_fails_first():
    started, failed = threading.Event(), threading.Event()

    def work(task):
        if task == 0:
            started.set()
            failed.wait()
        failed.set()
        raise KeyError(task)

    with running(None, 2, 1, Progress()) as runner:
        results = runner.begin(work, range(2), 2)
        started.wait()
        with pytest.raises(KeyError, match="0"):
            results()


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_without_a_helper_each_task_runs_once_and_may_begin_others(threads):
    done = []

    def work(task):
        done.append((task, threading.get_ident()))
        return sum(runner.begin(abs, range(task), threads)())

    with running(None, threads, 1, Progress()) as runner:
        results = runner.begin(work, range(20), threads)
        assert results() == results() == [sum(range(task)) for task in range(20)]
    assert sorted(task for task, _ in done) == list(range(20))
    assert len({thread for _, thread in done}) <= threads


def test_a_busy_helper_ends_when_the_command_is_killed():
    script = """
        import os, pickle, threading, time
        from foldwise.core.helper import Helper
        helper = Helper(int)
        helper.wait_until_ready()
        print(helper.run(pickle.dumps(eval), "__import__('os').getpid()"), flush=True)
        threading.Timer(0.2, os._exit, [1]).start()
        helper.run(pickle.dumps(time.sleep), 1e6)
    """
    # This returns once every process that holds the output has ended.
    ended = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], capture_output=True, timeout=60)
    assert not ended.stderr
    assert not psutil.pid_exists(pid := int(ended.stdout)) or psutil.Process(pid).status() != "sleeping"
