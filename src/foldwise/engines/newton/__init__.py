"""Any smooth loss on dense rows, in memory or streamed, by proximal Newton steps."""

from foldwise.engines.newton.fit import fit_newton

__all__ = ["fit_newton"]
