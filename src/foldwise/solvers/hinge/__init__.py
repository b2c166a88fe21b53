"""The soft-margin support vector machine."""
