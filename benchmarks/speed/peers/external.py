"""Peers that run in their own interpreters and time themselves. Arrays travel as files of raw doubles."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse

from benchmarks.speed.case import Answer
from benchmarks.speed.workloads import Absent

HERE = Path(__file__).parent
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# The exit status by which a script says that its library is missing.
NOT_INSTALLED = 3


def glmnet(case):
    return _run("glmnet", os.environ.get("RSCRIPT", "Rscript"), [HERE / "run_glmnet.R"], case)


def adelie(case):
    return _run("adelie", os.environ.get("ADELIE_PYTHON", ""), [HERE / "run_adelie.py"], case)


def _run(name, program, arguments, case):
    if not shutil.which(program):
        raise Absent(name)
    arrays = {"y": case.y, "folds": case.folds, "strengths": case.strengths}
    if scipy.sparse.issparse(case.X):
        X = case.X.tocsc()
        arrays |= {"values": X.data, "rows": X.indices, "starts": X.indptr}
    else:
        arrays["X"] = case.X.T
    n_classes = case.n_classes
    families = {"squared": "gaussian", "logistic": "binomial" if n_classes == 2 else "multinomial"}
    family = families.get(case.loss, case.loss)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for file, array in arrays.items():
            np.ascontiguousarray(array, float).tofile(folder / file)
        done = subprocess.run(
            [program, *arguments, folder, family, str(case.l1_ratio)],
            env=os.environ | ONE_THREAD | {"PYTHONPATH": str(HERE.parent)},
            capture_output=True,
            text=True,
        )
        if done.returncode == NOT_INSTALLED:
            raise Absent(name)
        if done.returncode:
            raise RuntimeError(f"{name} failed:\n{done.stderr}")
        # (outputs, strengths, intercept and columns)
        path = np.fromfile(folder / "path").reshape(
            n_classes if n_classes > 2 else 1, -1, case.X.shape[1] + 1
        )
        seconds = float(np.fromfile(folder / "seconds")[0])
    return seconds, Answer(path[:, :, 1:].transpose(1, 0, 2), path[:, :, 0].T), name
