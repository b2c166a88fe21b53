"""How far each side's path is from the optimum, and foldwise's CV curve from tight refits."""

from dataclasses import replace

import numpy as np

from benchmarks.speed.case import Answer
from benchmarks.speed.reference import condensed, hinge_bound, objective, row_losses, scores_of, tightened

# The CV curve is checked at this many evenly spaced strengths, and at its least.
CHECKED_STRENGTHS = 8


def answer_of(fitted):
    return Answer.of(fitted.coef_path_, fitted.intercept_path_)


class Judge:
    """Holds a case's optima, which it reaches from a given path; for the SVM, lower bounds on them."""

    def __init__(self, case, start):
        self.case = case = condensed(case)
        pairs = list(zip(case.strengths, _models(start), strict=True))
        if case.loss == "hinge":
            self.models = _models(start)
            self.optima = np.array([hinge_bound(case, *pair) for pair in pairs])
        else:
            self.models = [tightened(case, *pair) for pair in pairs]
            self.optima = self._objectives(self.models)

    def gap(self, answer):
        """The worst relative excess of the objective along the path; NaN if the path stops short."""
        if len(answer.coef) < len(self.optima):
            return np.nan
        return float(np.max(self._objectives(_models(answer)) / self.optima - 1, initial=0.0))

    def _objectives(self, models):
        return np.array(
            [objective(self.case, *pair) for pair in zip(self.case.strengths, models, strict=True)]
        )


def check_folds(case, fitted):
    """The CV curve's worst relative distance from tight refits, and the worst gap of foldwise's refits."""
    curve, count = fitted.cv_losses_.mean(axis=1), len(case.strengths)
    places = np.union1d(np.linspace(0, count - 1, CHECKED_STRENGTHS).astype(int), curve.argmin())
    losses, gaps = [], []
    for train, test in case.pairs():
        fold = replace(case, strengths=case.strengths[places]).on_rows(train)
        every = np.arange(len(train))
        # The estimators show a path only after a search, so give them the cheapest one.
        start = answer_of(fold.estimator(cv=[(every, every[:2])]).fit(fold.X, fold.y))
        judge, held_out = Judge(fold, start), case.on_rows(test)
        losses.append([_held_out_loss(held_out, model) for model in judge.models])
        gaps.append(judge.gap(start))
    return float(np.abs(curve[places] / np.mean(losses, axis=0) - 1).max()), float(np.max(gaps))


def _models(answer):
    return [
        np.vstack([coef.T, intercept]) for coef, intercept in zip(answer.coef, answer.intercept, strict=True)
    ]


def _held_out_loss(case, model):
    scores = scores_of(case, model)
    if case.loss == "hinge":
        return np.mean((scores[:, 0] > 0) != case.y)
    return row_losses(case, scores).mean() * (1 if case.n_classes else 2)
