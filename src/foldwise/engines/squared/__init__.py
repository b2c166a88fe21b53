"""Squared-loss paths from the moments of each block of rows."""

from foldwise.engines.squared.errors import squared_errors
from foldwise.engines.squared.fit import fit_squared

__all__ = ["fit_squared", "squared_errors"]
