"""Old names, which go when their callers have moved."""

from foldwise.model.format.files import model_files as model_files
from foldwise.model.model import load as load
