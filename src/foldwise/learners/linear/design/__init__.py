"""From columns to the terms of a linear model, learned inside each fold."""
