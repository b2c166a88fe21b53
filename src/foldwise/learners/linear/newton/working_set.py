"""Descent for many classes under an L1 penalty, which leaves most of their coefficients at zero.

The Hessian covers a working set: the coefficients that some split uses, or is about to. The gradient covers
all of them, so none that should enter is missed.
"""

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.linear.newton import jobs
from foldwise.learners.linear.newton.descent import Descent, Start, StepCosts
from foldwise.learners.linear.newton.many_classes import ManyClassDescent
from foldwise.learners.linear.newton.precision import ROUNDING
from foldwise.learners.linear.newton.proximal_newton import Iterates, judge, propose
from foldwise.learners.linear.newton.training_sets import Evaluation, TrainingSets

# Beyond this size, the classes' own blocks are cheaper than the working set's Hessian.
LARGEST_SET = 1_000
# A coefficient is about to enter when its slope is this share of its penalty.
NEARLY = 0.8
# The set grows by at most this many at a time, or by as many as are in use.
FEWEST_ADMITTED = 100
# A split with a smaller share of the rows is too unlike the full fit to borrow its curvatures.
ALIKE = 0.6


class WorkingSetDescent(Descent):
    """chosen: the working set, the same for every model. inner: `iterates` again, on that set alone."""

    has_whole_hessians = False

    def __init__(self, sets: TrainingSets, splits: Ints, coef: Floats) -> None:
        super().__init__(sets, splits, coef)
        self.chosen: Ints = np.zeros(0, np.intp)
        self.inner = Iterates.at(coef[:, self.chosen])

    def successor(self) -> Descent:
        if len(self.chosen) <= LARGEST_SET:
            return self
        iterates, unknown = self.iterates, np.ones(len(self.splits))
        known = Start(iterates.point, Evaluation(iterates.loss, unknown, iterates.gradient), unknown == 0)
        return ManyClassDescent.from_start(self.sets, self.splits, known)

    def approach(self, strength: Floats) -> None:
        """From the null fit, halve the penalty until it is near this one. A leap would overshoot wildly."""
        self.penalise(strength)
        l1 = self.iterates.l1
        excess = (np.abs(self.iterates.gradient) / np.where(l1 > 0, l1, np.inf)).max()
        for halvings in range(int(np.log2(max(excess, 1.0))) - 1, 0, -1):
            if len(self.chosen) > LARGEST_SET:
                return
            self.penalise(self.sets.path.strength.stronger(strength, 2.0**halvings))
            self.propose(self.every)
            self.run()

    def start_hessians(self) -> None:
        """The first step chooses the set, and makes them."""

    def share_hessians(self, coef: Floats) -> None:
        weight = self.sets.moments.weight
        is_alike = weight[self.splits] > ALIKE * weight[-1]
        self._set_inner(self.every[is_alike], coef, self.sets.full(1))
        self.refresh(self.every[~is_alike])

    def refresh(self, which: Ints) -> None:
        for model in which[:, None]:
            self._set_inner(model, self.iterates.point[model[0]], self.splits[model])

    def judge(self, pending: Ints, found: Evaluation) -> Floats:
        iterates, inner, chosen = self.iterates, self.inner, self.chosen
        inner.point[:], inner.trial[:] = iterates.point[:, chosen], iterates.trial[:, chosen]
        inner.loss[:], inner.gradient[:] = iterates.loss, iterates.gradient[:, chosen]
        objectives = super().judge(pending, found)
        # The same judgement again, from which the inner Hessians learn.
        judge(inner, pending, found.loss, found.gradient.take(chosen, axis=1), self.rounding)
        return objectives

    def propose_from(self, which: Ints, point: Floats, gradient: Floats) -> Floats:
        iterates = self.iterates
        if self._is_short(which, gradient).any():
            self._choose(gradient)
            self.share_hessians(point[-1])
        inner, chosen = self.inner, self.chosen
        inner.l1[:], inner.l2[:] = iterates.l1[:, chosen], iterates.l2[:, chosen]
        inner.target[:], inner.radius[:] = iterates.target[:, chosen], iterates.radius
        inner.size[iterates.size < 0], iterates.size[:] = -1, 0
        decrements = propose(inner, which, point.take(chosen, axis=1), gradient.take(chosen, axis=1))
        iterates.trial[which] = 0.0
        iterates.target[:, chosen], iterates.trial[which[:, None], chosen] = inner.target, inner.trial[which]
        return np.where(self._is_short(which, gradient), np.inf, decrements)

    def solution_and_gradient(self) -> Floats:
        iterates, chosen = self.iterates, self.chosen
        state = np.array([iterates.target, iterates.gradient])
        state[1][:, chosen] += np.matvec(self.inner.hessian, (iterates.target - iterates.point)[:, chosen])
        return state

    def _is_short(self, which: Ints, gradient: Floats) -> Bools:
        """Whether each model needs a coefficient from outside the set."""
        is_needed = np.abs(gradient[which]) >= self.iterates.l1[which]
        is_needed[:, self.chosen] = False
        return np.asarray(is_needed.any(axis=1))

    def _choose(self, gradient: Floats) -> None:
        iterates = self.iterates
        is_chosen = ((iterates.point != 0) | (iterates.target != 0) | (iterates.l1 == 0)).any(axis=0)
        steepness = (np.abs(gradient) / np.where(is_chosen, np.inf, iterates.l1)).max(axis=0)
        steepest = np.argsort(-steepness, kind="stable")[: max(FEWEST_ADMITTED, int(is_chosen.sum()))]
        is_chosen[steepest[steepness[steepest] > NEARLY]] = True
        self.chosen = np.flatnonzero(is_chosen)
        self.inner = Iterates.at(iterates.target.take(self.chosen, axis=1))
        self.costs = StepCosts.of_working_set(self.sets, len(self.chosen))
        self.wasted = self.stale_cost = 0.0

    def _set_inner(self, which: Ints, coef: Floats, split: Ints) -> None:
        """Give these models their own splits' Hessians at one point, which is a model of `split`.

        The terms are those of `split` too. They differ too little from a like split's to slow its steps.
        """
        sets, splits, size = self.sets, self.splits[which], len(self.chosen)
        classes, terms = np.divmod(self.chosen, sets.maps.n_terms)
        every_term = sets.maps.to_columns(np.eye(sets.maps.n_terms)[None], split)[0]
        on_columns = sets.on_columns(coef[None], split)
        # Several splits share the sums over each block of rows.
        counts, is_shared = sets.counts[splits], len(which) > 1
        parts = np.eye(counts.shape[1]) if is_shared else counts
        (sums,) = sets.passes.run(jobs.working_set_sums(on_columns, every_term, classes, terms, parts))
        sums = np.tensordot(counts, sums, 1) if is_shared else sums
        rows, columns = np.nonzero(classes[:, None] == classes)
        hessians = np.negative(sums[:, :, :size], out=sums[:, :, :size])
        hessians[:, rows, columns] = sums[:, rows, size + terms[columns]]
        # Sums that are rounded apart must not leave the matrix indefinite.
        hessians[:, range(size), range(size)] *= 1 + ROUNDING[sets.passes.precision]
        scale = (sets.to_full[splits] / sets.to_full[split])[:, self.chosen]
        hessians *= scale[:, None]
        hessians *= scale[:, :, None]
        self.inner.hessian[which], self.inner.size[which] = hessians, -1
