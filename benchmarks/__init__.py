"""Measurements of foldwise beside its peers."""
