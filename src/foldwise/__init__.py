"""Will this model hold on data it has not seen, how complex should it be, and how strongly regularised?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldwise.core.version import __version__ as __version__

if TYPE_CHECKING:
    from foldwise.core.errors import FoldwiseError, FoldwiseWarning
    from foldwise.estimators import (
        GLM,
        SVM,
        AdditiveClassifier,
        AdditiveRegressor,
        Bridge,
        ElasticNet,
        Lasso,
        Logistic,
        Ridge,
    )
    from foldwise.lab.simulate import simulate
    from foldwise.model.model import Model, load
    from foldwise.study.bias_variance.estimator import bias_variance
    from foldwise.study.compare import compare
    from foldwise.study.fit import fit
    from foldwise.study.plan import Candidate
    from foldwise.study.score.scores import score
    from foldwise.study.study import Study

__all__ = [
    "GLM",
    "SVM",
    "AdditiveClassifier",
    "AdditiveRegressor",
    "Bridge",
    "Candidate",
    "ElasticNet",
    "FoldwiseError",
    "FoldwiseWarning",
    "Lasso",
    "Logistic",
    "Model",
    "Ridge",
    "Study",
    "bias_variance",
    "compare",
    "fit",
    "load",
    "score",
    "simulate",
]

# Names load on first use, so that `--help` and `predict` never pay for numba, scikit-learn or matplotlib.
_HOMES = {
    "AdditiveClassifier": "estimators",
    "AdditiveRegressor": "estimators",
    "Candidate": "study.plan",
    "FoldwiseError": "core.errors",
    "FoldwiseWarning": "core.errors",
    "Model": "model.model",
    "Study": "study.study",
    "bias_variance": "study.bias_variance.estimator",
    "compare": "study.compare",
    "fit": "study.fit",
    "load": "model.model",
    "score": "study.score.scores",
    "simulate": "lab.simulate",
    **dict.fromkeys(["GLM", "SVM", "Bridge", "ElasticNet", "Lasso", "Logistic", "Ridge"], "estimators"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'foldwise' has no attribute {name!r}")
    return getattr(import_module(f"foldwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
