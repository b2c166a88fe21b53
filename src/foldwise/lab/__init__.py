"""Experiments with known truth."""
