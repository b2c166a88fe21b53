"""The other libraries, each with its default tolerances.

A peer takes a case, and returns its CPU seconds, its path on all the rows, and its label.
"""

from benchmarks.speed.peers.external import adelie, glmnet
from benchmarks.speed.peers.scikit import liblinear, scikit_learn

PEERS = {"scikit-learn": scikit_learn, "glmnet": glmnet, "adelie": adelie, "liblinear": liblinear}


def able_to_solve(case):
    if case.loss == "hinge":
        return ("liblinear",)
    # adelie's multinomial penalty groups the classes, which is another objective.
    is_multinomial = case.loss == "logistic" and case.y.max() > 1
    return ("scikit-learn", "glmnet") if is_multinomial else ("scikit-learn", "glmnet", "adelie")
