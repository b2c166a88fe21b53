"""Logistic regression, binary and multinomial, on dense rows."""

from foldwise.engines.newton.fit import fit_logistic

fit_newton = fit_logistic

__all__ = ["fit_logistic", "fit_newton"]
