"""A fitted model: predict, drift, save and load."""
