"""Compiled code is reused between runs, but never once it is stale or damaged."""

import importlib
import sys

import pytest

from foldwise.learners.kernel import kernel

CALLER = """
from cached_callee import STEP, scaled
from foldwise.solvers.kernel import kernel

@kernel
def caller(x):
    return scaled(x) + STEP
"""
CALLEE = """
from cached_constants import STEP
from foldwise.solvers.kernel import kernel

@kernel
def scaled(x):
    return {} * x
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import the kernels as a new process would, and give the result and whether the cache served it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    (tmp_path / "cached_caller.py").write_text(CALLER)

    def run(factor=2, step=1):
        (tmp_path / "cached_callee.py").write_text(CALLEE.format(factor))
        (tmp_path / "cached_constants.py").write_text(f"STEP = {step}")
        importlib.invalidate_caches()
        caller = importlib.import_module("cached_caller").caller
        result = caller(10), bool(caller.stats.cache_hits)
        for name in ("cached_caller", "cached_callee", "cached_constants"):
            del sys.modules[name]
        return result

    return run


def test_a_change_in_another_file_reaches_the_caller(run):
    assert run() == (21, False)
    assert run() == (21, True)
    assert run(factor=3) == (31, False)
    assert run(factor=3, step=5) == (35, False)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_cache_file_is_replaced(run, tmp_path, suffix, kept):
    run()
    for file in tmp_path.rglob(f"*.{suffix}"):
        file.write_bytes(file.read_bytes()[:kept])
    assert run() == (21, False)
    assert run() == (21, True)


def test_constants_among_the_arguments_cost_no_further_compilation():
    namespace = {"__name__": "uncached"}
    exec("def add(a, b): return a + b\ndef total(x): return add(x, 0) + add(1, x) + add(x, x)", namespace)
    add = namespace["add"] = kernel(namespace["add"])
    assert kernel(namespace["total"])(2) == 9
    assert len(add.signatures) == 1
