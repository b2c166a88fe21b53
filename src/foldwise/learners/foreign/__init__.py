"""Any scikit-learn estimator."""
