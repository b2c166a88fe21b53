"""Would a simpler or a richer model do better? The choice beside foldwise's own rungs, on the same folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.core.errors import NotApplicable
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.learners.constant import ConstantLearner
from foldwise.learners.cox import for_outcome
from foldwise.learners.cross_validation import Trial, cross_validate, rescored
from foldwise.learners.learner import Learner, ModelPath
from foldwise.report.results import LITTLE, Rival, TreeGain, Tried
from foldwise.study.evaluate.describe import Description
from foldwise.study.evaluate.paired import Losses
from foldwise.study.evaluate.refits import Refits
from foldwise.study.plan import Candidate
from foldwise.study.search.procedure import Search, chosen


@dataclass(frozen=True)
class Ladder:
    """rungs: makes the learners of the default search."""

    refits: Refits
    rungs: Callable[[], Sequence[Learner]]

    def rival(self) -> Rival | None:
        """What the default search chooses, where an option kept the study from it."""
        ladder = self._search
        plan, choice = ladder.plan, ladder.choice
        rival = self._razor(ladder.trials)
        obstacles = {
            "models": plan.models,
            "degree": plan.degree,
            "bands": plan.bands,
            "readable": plan.readable and not rival.path.is_readable,
            "folds": plan.folds in ("loo", "alo") and rival.path.name in ("additive", "boosting"),
        }
        options = tuple(name for name, is_set in obstacles.items() if is_set)
        if not options or rival is choice or not rival.mean < choice.mean:
            return None
        own, other = self._on_the_loss(choice, rival)
        # No count of parameters orders every kind of model. The gain is a lower training loss plus a smaller
        # gap, and the larger of those two parts says which way the rival lies. But one that leaves less than
        # a quarter of the training loss is not simpler, whatever it also does to the gap.
        is_richer = own.training - other.training > min((own.mean - other.mean) / 2, 0.75 * own.training)
        # A sample leaves more room to overfit than the table, whose own gap must be able to hold the gain.
        whole = self.refits.found.choice
        if choice is not whole and not is_richer and whole.training > (1 - LITTLE) * whole.mean:
            return None
        label = ladder.data.outcome.loss_metric.label
        return Rival(self._description.tried(rival), label, _gain(own, other), is_richer, options)

    def against_trees(self) -> TreeGain:
        """The trees against the choice or, where they are the choice, against that of --readable."""
        ladder = self._search
        boosted = [trial for trial in ladder.trials if not trial.path.is_readable]
        if not boosted:
            raise NotApplicable(Message("skip-no-trees", "No trees could be grown."))
        other, trees = ladder.choice, ladder.simplest(boosted, "min")
        if not other.path.is_readable:
            readable = [trial for trial in ladder.trials if trial.path.is_readable]
            other, trees = self._razor(readable), other
        return TreeGain(ladder.data.outcome.loss_metric.label, _gain(*self._on_the_loss(other, trees)))

    def extra_rungs(self) -> tuple[Tried, ...]:
        """The best of each model that was fitted for these comparisons alone."""
        own = self.refits.found.paths
        extra = (each for each in self._description.leaders[:-1] if each.path not in own)
        return tuple(map(self._description.tried, extra))

    def _razor(self, trials: Sequence[Trial[ModelPath]]) -> Trial[ModelPath]:
        """trials: with the constant first."""
        plan = self._search.plan
        return chosen(trials[1:] if plan.force else trials, trials[0].weights, plan.rule)

    @cached_property
    def _description(self) -> Description:
        return Description(self._search)

    @cached_property
    def _search(self) -> Search:
        """The choice, with the default search's trials. Those that the study has already serve again."""
        found = self.refits.found
        learners = [for_outcome(ConstantLearner(), found.data.outcome), *self.rungs()]
        is_own = not (
            found.plan.degree
            or found.plan.bands
            or any(isinstance(each, Candidate) for each in found.plan.models)
        )
        names = [name for learner in learners for name in learner.names] if is_own else []
        known = {name: [trial for trial in found.trials if trial.path.name == name] for name in names}
        if known and all(known.values()):
            return replace(found, trials=[trial for own in known.values() for trial in own])
        choice, held = self.refits.unchanged, self.refits.held
        # The constant keeps the outcome as it was before any limit was lifted.
        data, trials = held.sample.with_outcome(found.baseline.path.data.outcome), list[Trial[ModelPath]]()
        splits = found.splits if choice is found.choice else held.splits
        for learner in learners:
            if choice is found.choice and all(known.get(name) for name in learner.names):
                trials += [trial for name in learner.names for trial in known[name]]
            else:
                paths = learner.after(trials).fit(data, splits)
                trials += cross_validate(paths, found.metric, with_training=True)
        return replace(found, data=data, splits=splits, trials=trials, choice=choice)

    def _on_the_loss(self, *trials: Trial[ModelPath]) -> Sequence[Trial[ModelPath]]:
        found = self.refits.found
        metric = found.data.outcome.loss_metric
        return trials if metric.row_losses == found.metric.row_losses else rescored(trials, metric)


def _gain(before: Trial[ModelPath], after: Trial[ModelPath]) -> Estimate:
    if not before.mean > 0:
        raise NotApplicable(Message("skip-no-error", "No error is left."))
    data = before.path.data
    metric = data.outcome.loss_metric
    return Losses.of(before, metric).gain(Losses.of(after, metric), data.layout)
