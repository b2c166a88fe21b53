"""Test the choice, and gather what the summary and the report show."""
