"""The razor, intervals, curves, bias and variance, and findings."""
