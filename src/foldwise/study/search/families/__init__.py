"""The kinds of model that a search can try. Each is a `Family`, and `catalogue` knows them by name."""
