"""Solvers that work on the columns, for terms that are too many or too sparse for a Gram matrix."""
