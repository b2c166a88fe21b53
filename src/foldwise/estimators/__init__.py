"""scikit-learn estimators that set their own penalties."""

from foldwise.estimators.additive import AdditiveClassifier, AdditiveRegressor
from foldwise.estimators.classification import SVM, Logistic
from foldwise.estimators.glm import GLM
from foldwise.estimators.regression import Bridge, ElasticNet, Lasso, Ridge

__all__ = [
    "GLM",
    "SVM",
    "AdditiveClassifier",
    "AdditiveRegressor",
    "Bridge",
    "ElasticNet",
    "Lasso",
    "Logistic",
    "Ridge",
]
