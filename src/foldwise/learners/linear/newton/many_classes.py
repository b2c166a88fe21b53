"""Descent for many classes, in time that grows with their number and not with its cube.

`ManyClassDescent` keeps only each class's own block of the Hessian. What joins the classes is learned from
the latest steps: each new one first goes to the best point in their span, as conjugate gradients would.

An L1 penalty leaves most coefficients at zero, so `WorkingSetDescent` keeps the Hessian of those that some
split uses, or is about to. The gradient covers them all, so none that should enter is missed.
"""

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.learners.linear.newton import passes
from foldwise.learners.linear.newton.descent import ROUNDING, Descent, Start, StepCosts
from foldwise.learners.linear.newton.proximal_newton import FIXED, Iterates, judge, propose
from foldwise.learners.linear.newton.training_sets import Evaluation, TrainingSets
from foldwise.learners.linear.problem import Path

REMEMBERED_STEPS = 8
# Among the remembered steps, scaled to unit curvature, a direction with less than this is rounding or stale.
LEAST_CURVATURE = 1e-4

# Beyond this size, the classes' own blocks are cheaper than the working set's Hessian.
LARGEST_SET = 1_000
# A coefficient is about to enter when its slope is this share of its penalty.
NEARLY = 0.8
# The set grows by at most this many at a time, or by as many as are in use.
FEWEST_ADMITTED = 100
# A split with a smaller share of the rows is too unlike the full fit to borrow its curvatures.
ALIKE = 0.6


def has_many_classes(path: Path, n_terms: int) -> bool:
    """Whether a Hessian that joins all the classes would cost more than the steps that it saves."""
    outputs = path.loss.outputs
    if path.strengths is not None and path.strengths[-1] == path.strength.unpenalised:
        return False  # Only the whole Hessian can tell whether an optimum exists.
    return outputs > 2 and (outputs - 1) * n_terms > (400 if path.penalty.is_sparse else 180)


def least_penalty_shift(coef: Floats, l1: Floats, l2: Floats) -> Floats:
    """For each row of (terms, classes), the c that minimises sum l1 |coef - c| + l2 (coef - c)^2 / 2.

    It is a median of the coefficients and of the points where the slope would vanish between each two of
    them (Li and Osher, 2009). Of several minima, it is the nearest to zero.
    """
    n_classes = coef.shape[1]
    slopes = l1[:, None] * np.arange(-n_classes, n_classes + 1, 2) / n_classes
    between = (l2 * coef.mean(axis=1))[:, None] + slopes
    return np.asarray(np.median(np.hstack([coef, between / np.maximum(l2, 1e-100)[:, None]]), axis=1))


class ManyClassDescent(Descent):
    """blocks: `iterates` again, with each class of each model as a model of its own.

    steps, changes: (models, remembered steps, coefficients) with the gradient's change over each step.
    """

    has_whole_hessians, by_class = False, True
    most_single_steps = 80

    def __init__(self, sets: TrainingSets, splits: Ints, coef: Floats) -> None:
        super().__init__(sets, splits, coef)
        self.blocks = self.iterates.in_blocks(sets.outputs)
        self.steps, self.changes = np.zeros((2, len(splits), REMEMBERED_STEPS, coef.shape[1]))
        self._turn = 0

    def set_hessians(self, which: Ints, hessians: Floats) -> None:
        self.blocks.hessian[self._blocks_of(which)] = hessians.reshape(-1, *hessians.shape[2:])
        self.iterates.size[which] = -1

    def advance(self, pending: Ints) -> tuple[Evaluation, Floats]:
        step = self.iterates.trial[pending] - self.iterates.point[pending]
        gradient = self.iterates.gradient[pending]
        found, objective = super().advance(pending)
        # A failure shows that the earlier steps no longer describe the loss.
        failed = pending[np.isnan(objective)]
        self.steps[failed] = self.changes[failed] = 0.0
        self._turn = (self._turn + 1) % REMEMBERED_STEPS
        self.steps[pending, self._turn], self.changes[pending, self._turn] = step, found.gradient - gradient
        return found, objective

    def propose_from(self, which: Ints, point: Floats, gradient: Floats) -> Floats:
        iterates, blocks = self.iterates, self.blocks
        blocks.size[self._blocks_of(which[iterates.size[which] < 0])] = -1
        iterates.size[which] = 0
        weights, gain = self._best_in_span(which, point[which], gradient[which])
        nearer, its_gradient = point.copy(), gradient.copy()
        nearer[which] += np.vecmat(weights, self.steps[which])
        its_gradient[which] += np.vecmat(weights, self.changes[which])
        shape = blocks.point.shape
        decrements = propose(
            blocks, self._blocks_of(which), nearer.reshape(shape), its_gradient.reshape(shape)
        )
        self._centre(which)
        step = iterates.target[which] - point[which]
        share = np.minimum(iterates.radius[which] / (np.abs(step).max(axis=1) + np.finfo(float).tiny), 1.0)
        iterates.trial[which] = iterates.target[which] - (1 - share[:, None]) * step
        return np.asarray(gain + decrements.reshape(len(which), -1).sum(axis=1))

    def solution_and_gradient(self) -> Floats:
        return np.array([self.iterates.point, self.iterates.gradient])

    def settled(self, pending: Ints) -> Bools:
        """The last step is no Newton step, so its length says nothing more than the decrement does."""
        return np.ones(len(pending), bool)

    def _centre(self, which: Ints) -> None:
        """Shift each term's coefficients together to where the penalty is least. The loss does not change.

        The blocks see a curvature in that direction, and so would only creep along it.
        """
        iterates, shape = self.iterates, (len(which), self.sets.outputs, -1)
        iterates.target[:] = self.symmetric(iterates.target)
        coef, l1, l2 = (each[which].reshape(shape) for each in (iterates.target, iterates.l1, iterates.l2))
        # A term that most classes leave at zero has its median there.
        can_shift = ((l1 > 0) & (l1 < FIXED)).all(axis=1) & (
            (l2[:, 0] > 0) | (2 * (coef != 0).sum(axis=1) > shape[1])
        )
        models, terms = np.nonzero(can_shift)
        if len(models):
            was_zero = coef == 0
            coef[models, :, terms] -= least_penalty_shift(
                coef[models, :, terms], l1[models, 0, terms], l2[models, 0, terms]
            )[:, None]
            iterates.target[which] = coef.reshape(len(which), -1)
            self.blocks.size[self._blocks_of(which)[(was_zero != (coef == 0)).any(axis=2).ravel()]] = -1

    def _blocks_of(self, which: Ints) -> Ints:
        return (which[:, None] * self.sets.outputs + np.arange(self.sets.outputs)).ravel()

    def _best_in_span(self, which: Ints, point: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """The weights on the remembered steps that minimise the quadratic model, and their decrement."""
        l1, l2, steps = self.iterates.l1[which], self.iterates.l2[which], self.steps[which]
        # A coefficient that the L1 penalty holds at zero is kept near it by a curvature of its own.
        held = (point == 0) & (l1 > 0)
        slopes = np.matvec(steps, np.where(held, 0.0, gradient + l2 * point + l1 * np.sign(point)))
        diagonal = self.blocks.hessian.diagonal(0, 1, 2).reshape(len(self.splits), -1)[which]
        hessian = steps @ (self.changes[which] + (l2 + held * diagonal)[:, None] * steps).mT
        scale = 1 / np.sqrt(np.where(hessian.diagonal(0, 1, 2) > 1e-24, hessian.diagonal(0, 1, 2), np.inf))
        scaled = hessian * scale[:, None] * scale[:, :, None]
        values, vectors = np.linalg.eigh((scaled + scaled.mT) / 2)
        # A true Hessian is symmetric, so its lack of symmetry measures how stale the steps are.
        doubt = np.maximum(np.abs(scaled - scaled.mT).max(axis=(1, 2)), LEAST_CURVATURE)[:, None]
        along = np.vecmat(slopes * scale, vectors) / np.maximum(values, doubt)
        weights = -scale * np.matvec(vectors, along)
        return weights, -np.vecdot(weights, slopes)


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
        (sums,) = sets.passes.run(passes.working_set_sums(on_columns, every_term, classes, terms, parts))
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
