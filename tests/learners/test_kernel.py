"""Compiled code is never stale, and the solvers also run without the compiler."""

import ast
import importlib
import inspect
import os
import subprocess
import sys
from pathlib import Path

import foldwise

PACKAGE = Path(foldwise.__file__).parent


def test_no_kernel_uses_a_kernel_or_a_constant_of_another_module():
    """numba would not see a change to it, and would go on running the old code."""
    checked = 0
    for file in PACKAGE.rglob("*.py"):
        if "learners.kernel import" not in (source := file.read_text()):
            continue
        module = importlib.import_module(".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts))
        imports = (node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom))
        borrowed = {
            name.name for node in imports if node.module.startswith("foldwise") for name in node.names
        }
        for node in ast.parse(source).body:
            if any(ast.unparse(each).endswith("kernel") for each in getattr(node, "decorator_list", ())):
                code = inspect.unwrap(getattr(module, node.name)).__code__
                assert not borrowed & set(code.co_names), node.name
                checked += 1
    assert checked > 30


def test_every_engine_runs_without_the_compiler():
    script = """
import numpy as np, scipy.sparse, foldwise as fw
X = np.random.default_rng(0).normal(size=(12, 101))
y = X[:, 0] + X[:, 1]
for rows in (X[:, :3], X, scipy.sparse.csr_array(X)):
    for model, target in [
        (fw.Lasso([0.3], cv=2), y),
        (fw.Ridge([1.0], cv=2), y),
        (fw.Bridge([1.0], q=0.5, cv=2), y),
        (fw.Logistic([1.0], cv=2), y > 0),
        (fw.Logistic([1.0], l1_ratio=1, cv=2), np.arange(12) % 3),
        (fw.GLM("poisson", [0.1], cv=2), np.exp(y)),
        (fw.SVM([1.0], cv=2), y > 0),
    ]:
        assert model.fit(rows, target).converged_, model
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
