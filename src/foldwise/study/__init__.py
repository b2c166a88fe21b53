"""Seal, search, choose, diagnose and test."""
