"""Arrays to regularisation paths."""
