"""A model as one SELECT. Only this package imports sqlglot, and only an export imports this package."""
