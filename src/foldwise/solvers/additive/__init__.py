"""Ridge regression on a sparse basis, with a penalty for each block that is set from the data."""
