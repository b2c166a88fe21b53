"""The linear support vector machine over a grid of C and over splits."""

from foldwise.engines.svm.fit import fit_svm

__all__ = ["fit_svm"]
