"""Squared-loss paths from the moments of each block of rows."""

from foldwise.engines.squared.errors import squared_errors
from foldwise.engines.squared.fit import fit_squared
from foldwise.engines.squared.sums import term_covariance

__all__ = ["fit_squared", "squared_errors", "term_covariance"]
