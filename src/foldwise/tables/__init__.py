"""Files to typed columns."""

from foldwise.tables.opening import open_table
from foldwise.tables.source import Notice
from foldwise.tables.table import Part, Table
from foldwise.tables.writing import write_table

__all__ = ["Notice", "Part", "Table", "open_table", "write_table"]
