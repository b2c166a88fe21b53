"""Where the work runs: on threads here, or on a Dask cluster."""
