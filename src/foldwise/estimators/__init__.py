"""The six scikit-learn estimators."""
