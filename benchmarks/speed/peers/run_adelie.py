"""Times adelie on the arrays in a folder. Arguments: the folder, the family, the L1 ratio.

Its own search takes neither folds nor a grid, so this does as that does: folds are rows of weight 0.
"""

import importlib.util
import os
import sys

if importlib.util.find_spec("adelie") is None:
    sys.exit(3)

import adelie
import numpy as np
import scipy.sparse
from timing import timed

folder, family, l1_ratio = sys.argv[1:]
os.chdir(folder)
y, folds, strengths = (np.fromfile(name) for name in ("y", "folds", "strengths"))
if os.path.exists("X"):
    X = np.fromfile("X").reshape(-1, len(y)).T
    matrix = adelie.matrix.dense(X)
else:
    rows, starts = (np.fromfile(name).astype(np.int32) for name in ("rows", "starts"))
    X = scipy.sparse.csc_matrix((np.fromfile("values"), rows, starts), (len(y), len(starts) - 1))
    matrix = adelie.matrix.sparse(X)


def fit(trains, strengths):
    loss = getattr(adelie.glm, family)(y, weights=trains / trains.sum())
    options = {"early_exit": False, "progress_bar": False, "n_threads": 1}
    return adelie.grpnet(matrix, loss, alpha=float(l1_ratio), lmda_path=strengths, **options)


def held_out_losses(held):
    state = fit(~held, strengths)
    scores = state.betas @ X[held].T
    scores = (scores.toarray() if scipy.sparse.issparse(scores) else scores) + state.intercepts[:, None]
    if family == "gaussian":
        return ((scores - y[held]) ** 2).mean(axis=1)
    cumulant = np.exp(scores) if family == "poisson" else np.logaddexp(0, scores)
    return (cumulant - y[held] * scores).mean(axis=1)


def search():
    return [held_out_losses(folds == fold) for fold in np.unique(folds)], fit(folds >= 0, strengths)


fit(folds >= 0, strengths[:2])
seconds, (_, full) = timed(search)
np.column_stack([full.intercepts, full.betas.toarray()]).tofile("path")
np.array([seconds]).tofile("seconds")
