"""Files to typed columns."""

from foldwise.data.opening import open_table
from foldwise.data.source import Notice
from foldwise.data.table import Part, Table
from foldwise.data.writing import write_table

__all__ = ["Notice", "Part", "Table", "open_table", "write_table"]
