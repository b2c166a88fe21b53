"""Plain types, splits, metrics and errors."""
