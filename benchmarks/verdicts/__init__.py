"""Checks that the claims of a verdict come true."""
