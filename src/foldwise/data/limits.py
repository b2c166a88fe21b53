"""How large a table may be, and how large its batches are."""

from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message

MAX_COLUMNS = 100_000
MAX_LINE = 32 << 20
# For what must be unpacked whole: a workbook, or a gzip file or standard input that is not streamed.
MAX_UNPACKED = 2 << 30
MAX_SHEET_CELLS = 100_000_000
# A column with more spellings than this holds ids or free text, where case may matter.
MAX_SPELLINGS = 10_000
# A streamed file is cut into parts of this many batches, so that workers can share it.
BATCHES_PER_PART = 8
# Longer batches are no quicker, and would leave memory for fewer threads.
MOST_BATCH_ROWS = 100_000


def check_width(name: str, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise FoldwiseError(
            Message(
                "too-many-columns",
                "{name} has {columns:,} columns, and the limit is {most:,}. "
                "Keep fewer, or check that each row has a line of its own.",
                name=name,
                columns=n_columns,
                most=MAX_COLUMNS,
            )
        )


def check_unpacked(name: str, size: int) -> None:
    if size > MAX_UNPACKED:
        raise FoldwiseError(
            Message(
                "unpacks-too-large",
                "{name} unpacks to more than the limit of {gigabytes:g} GB. "
                "Save it as a plain CSV or Parquet file, which can be streamed.",
                name=name,
                gigabytes=MAX_UNPACKED / 2**30,
            )
        )


def batch_rows(memory_limit: int, n_columns: int) -> int:
    """The rows that fill a tenth of the limit as float64."""
    return min(max(1, memory_limit // (10 * 8 * n_columns)), MOST_BATCH_ROWS)
