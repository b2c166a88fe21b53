"""The kinds of model that a search can try, and the one cross-validation that scores them all."""
