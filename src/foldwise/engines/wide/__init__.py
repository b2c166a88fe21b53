"""Linear paths for rows in memory that are too wide, or too sparse, for a terms x terms matrix."""

from foldwise.engines.wide.fit import fit_wide

__all__ = ["fit_wide"]
