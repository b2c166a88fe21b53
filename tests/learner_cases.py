"""A table made ready for learners, as `fit` makes it."""

from dataclasses import replace

import numpy as np

from foldwise.core.runner import Progress, Runner
from foldwise.study.plan import Plan
from foldwise.study.setup import set_up


def prepared(table, memory_limit=None, **options):
    """All of the table's rows as a dataset, and the procedure that the options give."""
    plan = Plan.of({"target": "y", "test_size": 0, "memory_limit": memory_limit, **options})
    setup = set_up(table, plan, Runner(1, plan.memory_bytes, Progress()))
    return setup.train, setup.procedure


def at_strength(learner, strength, **changes):
    """A linear learner of that one strength."""
    return replace(learner, models=(learner.models[0].at(np.array([strength])),), **changes)
