"""Columns to matrices."""
