"""Factorisations that several solvers share."""
