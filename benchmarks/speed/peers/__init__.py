"""The other libraries, each with its default tolerances.

A peer takes a case, and returns its CPU seconds, its path on all the rows, and its label.
"""

from benchmarks.speed.case import POWERS
from benchmarks.speed.peers.external import adelie, glmnet
from benchmarks.speed.peers.glm import glum
from benchmarks.speed.peers.scikit import liblinear, scikit_learn

PEERS = {
    "scikit-learn": scikit_learn,
    "glmnet": glmnet,
    "adelie": adelie,
    "glum": glum,
    "liblinear": liblinear,
}


def able_to_solve(case):
    if case.loss == "hinge":
        return ("liblinear",)
    if case.loss == "cox":
        return ("glmnet",)
    if case.loss in POWERS:
        compiled = ("glmnet", "adelie") if case.loss == "poisson" else ()
        return "glum", *compiled, *(() if case.l1_ratio else ("scikit-learn",))
    # adelie's multinomial penalty groups the classes, which is another objective.
    return ("scikit-learn", "glmnet") if case.n_classes > 2 else ("scikit-learn", "glmnet", "adelie")
