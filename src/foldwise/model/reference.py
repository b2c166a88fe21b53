"""An old name, which goes when its callers have moved."""

from foldwise.model.drift.reference import Reference as Reference
