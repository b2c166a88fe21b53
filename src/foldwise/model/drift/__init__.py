"""Has the world moved since training? New rows against the summaries that the model keeps."""

from foldwise.model.drift.comparison import Drift, compare
from foldwise.model.drift.novelty import gross_shifts
from foldwise.model.drift.reference import ExpectedScore, Reference

__all__ = ["Drift", "ExpectedScore", "Reference", "compare", "gross_shifts"]
