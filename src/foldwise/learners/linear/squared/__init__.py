"""Squared-loss paths from the moments of each block of rows."""
