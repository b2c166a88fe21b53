"""The names of the columns that a model writes."""

from collections.abc import Container

PREDICTION, PROBABILITY_PREFIX, BASELINE = "prediction", "probability_", "baseline"


def free_name(name: str, taken: Container[str]) -> str:
    """The name for a user's column that stands beside foldwise's own."""
    while name in taken:
        name += "_input"
    return name
