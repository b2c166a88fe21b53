"""The models that can be asked for by name, and the user's own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import FoldwiseError, suggestion
from foldwise.core.labels import Task
from foldwise.engines.problem import Path
from foldwise.workflow.plan import Candidate, Plan

FOR_NUMBERS = ("ridge", "lasso", "elasticnet", "bridge", "ols")
FOR_CLASSES = ("logistic-l2", "logistic-l1", "svm")
FOR_BOTH = ("svm-rbf", "boosting")


@dataclass(frozen=True)
class LinearFamily:
    """A path, or None for the constant. `params` are the settings that hold along all of it."""

    name: str
    path: Path | None
    params: Mapping[str, Any] = field(default_factory=dict)

    @property
    def setting(self) -> str | None:
        """The name of what varies along the path."""
        if self.path is None or self.name == "ols":
            return None
        return "C" if self.path.model in ("logistic", "svm") else "alpha"

    @property
    def is_sparse(self) -> bool:
        return self.path is not None and (self.path.l1_ratio > 0 or self.path.q <= 1)

    def at(self, strengths: Floats) -> "LinearFamily":
        return self if self.path is None else replace(self, path=replace(self.path, strengths=strengths))


@dataclass(frozen=True)
class ForeignFamily:
    """order: (settings,) larger is more complex; None where no order is known."""

    name: str
    estimator: Any
    settings: tuple[Mapping[str, Any], ...]
    order: Floats | None = None
    raw: bool = False

    def only(self, which: Ints) -> "ForeignFamily":
        return replace(self, settings=tuple(self.settings[at] for at in which), order=None)


Family = LinearFamily | ForeignFamily
BASELINE = LinearFamily("baseline", None)


def families_for(plan: Plan, task: Task, n_rows: int) -> list[Family]:
    suited = (FOR_NUMBERS if task == "regression" else FOR_CLASSES) + FOR_BOTH
    families: list[Family] = []
    for asked in plan.models or suited[: 3 if task == "regression" else 2]:
        name = asked.lower() if isinstance(asked, str) else None
        if name is not None and name not in suited:
            known = name in FOR_NUMBERS + FOR_CLASSES
            problem = (
                f"The model {asked!r} does not suit a {task} target"
                if known
                else f"There is no model {asked!r}"
            )
            remedy = f"Choose from {', '.join(suited)}, or set --task." if known else suggestion(name, suited)
            raise FoldwiseError(f"{problem}. {remedy}")
        taken = [family.name for family in families]
        if name in taken:
            continue
        if name is None or name in FOR_BOTH:
            from foldwise.workflow.search.foreign_families import built_in, foreign_family

            candidate = asked if isinstance(asked, Candidate) else built_in(str(name), task, n_rows)
            families.append(foreign_family(candidate, task, plan.seed, taken))
        else:
            families.append(_linear(name, plan))
    return families


def even_elastic_net(target_sd: float) -> LinearFamily:
    """An even mix for a standardised target. At a plain 0.5, a target in dollars would make it a ridge."""
    return _elastic_net(target_sd / (target_sd + 1) if target_sd else 0.5)


def _elastic_net(l1_ratio: float) -> LinearFamily:
    return LinearFamily("elasticnet", Path.elastic_net(l1_ratio, n_strengths=40), {"l1_ratio": l1_ratio})


def _linear(name: str, plan: Plan) -> LinearFamily:
    if name == "elasticnet":
        return _elastic_net(0.5 if plan.l1_ratio is None else plan.l1_ratio)
    paths = {
        "ridge": Path.ridge(n_strengths=40),
        "lasso": Path.elastic_net(1.0, n_strengths=40),
        "bridge": Path.bridge(plan.q, n_strengths=30),
        "ols": Path.ridge(strengths=np.zeros(1)),
        "logistic-l2": Path.logistic(n_strengths=25),
        "logistic-l1": Path.logistic(n_strengths=25, l1_ratio=1.0),
        "svm": Path.svm(),
    }
    return LinearFamily(name, paths[name], {"q": plan.q} if name == "bridge" else {})
