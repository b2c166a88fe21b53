"""The fitted predictors inside a model: sums of terms, and scikit-learn estimators."""

from foldwise.model.members.foreign import Feed, Foreign, estimator_scores, gives_margins
from foldwise.model.members.linear import Linear
from foldwise.model.members.predictor import Member, Predictor

__all__ = ["Feed", "Foreign", "Linear", "Member", "Predictor", "estimator_scores", "gives_margins"]
