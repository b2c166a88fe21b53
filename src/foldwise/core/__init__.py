"""Plain types, splits, messages and errors."""
