"""scikit-learn estimators that cross-validate their own penalty."""

from foldwise.estimators.classification import SVM, Logistic
from foldwise.estimators.glm import GLM
from foldwise.estimators.regression import Bridge, ElasticNet, Lasso, Ridge

__all__ = ["GLM", "SVM", "Bridge", "ElasticNet", "Lasso", "Logistic", "Ridge"]
