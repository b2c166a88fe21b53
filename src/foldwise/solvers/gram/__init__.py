"""Squared loss, from the inner products of the terms."""
