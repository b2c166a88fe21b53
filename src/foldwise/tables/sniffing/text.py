"""A file's bytes as lines of text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO

from charset_normalizer import from_bytes

from foldwise.core.errors import FoldwiseError
from foldwise.tables import limits
from foldwise.tables.files import File
from foldwise.tables.source import Notice

SAMPLE_BYTES = 4 << 20
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_OTHER_FORMATS = {"JSON": r'\[?\s*\{\s*"', "a web page or XML": r"(?i)<(!doctype|html|\?xml|table)"}


def encoding_of(file: File, whole: bool) -> tuple[str, list[Notice]]:
    """Judged on the `whole` file, or else on its start."""
    content = file.head(-1 if whole else SAMPLE_BYTES)
    if not whole and len(content) == SAMPLE_BYTES:
        # An even length that ends on a low byte cuts no character in two.
        content = content[: next((end for end in range(len(content), 0, -2) if content[end - 1] < 48), None)]
    # With ascii listed, clean UTF-8 is accepted at once. Tables are no prose, hence the high threshold.
    encodings = ["ascii", "utf_8", "utf_16", "cp949", "cp1252"]
    match = from_bytes(content, cp_isolation=encodings, threshold=1.0, preemptive_behaviour=False).best()
    if match is None:
        raise not_text(file.name)
    if not match.encoding.startswith("cp"):
        return match.encoding.replace("ascii", "utf_8"), []
    example = re.search(r"\w{0,12}[^\0-\x7f]{1,12}\w{0,12}", str(match))
    shown = f", which gives {example[0]!r}" if example else ""
    return match.encoding, [
        Notice(f"Read the text as {match.encoding}{shown}. If that is wrong, use --encoding.")
    ]


@contextmanager
def open_text(file: File, encoding: str) -> Iterator[TextIO]:
    """Every kind of line end reads as a line feed."""
    with file.open() as stream:
        try:
            text = io.TextIOWrapper(stream, encoding)
        except (LookupError, ValueError) as error:
            raise FoldwiseError(f"There is no encoding {encoding!r}. Try utf-8, cp1252 or cp949.") from error
        try:
            yield text
        except UnicodeError as error:
            raise FoldwiseError(
                f"{file.name} holds bytes that are not {encoding} text. Name its encoding with --encoding, "
                "or copy the file again if it is cut off."
            ) from error


def not_text(name: str) -> FoldwiseError:
    return FoldwiseError(
        f"{name} holds binary data, and is no .xlsx workbook or Parquet file. Save it as one of these or as "
        "CSV. If it is text, remove any NUL characters, or name its encoding with --encoding."
    )


def refuse_other_formats(name: str, text: str) -> None:
    """Judged on the file's start. Each of these would otherwise read as a table of nonsense."""
    if "\0" in text or len(_CONTROL.findall(text[:2000])) > len(text[:2000]) / 50:
        raise not_text(name)
    for kind, pattern in _OTHER_FORMATS.items():
        if re.match(pattern, text[:2000].lstrip()):
            raise FoldwiseError(f"{name} holds {kind}, not a table. Save the table as CSV, .xlsx or Parquet.")


def read_line(name: str, stream: TextIO) -> str:
    line = stream.readline(limits.MAX_LINE)
    if "\0" in line:
        raise not_text(name)
    if len(line) == limits.MAX_LINE:
        raise FoldwiseError(
            f"{name} has a line of over {limits.MAX_LINE:,} characters. Give each row a line of its own."
        )
    return line


def read_lines(name: str, stream: TextIO) -> Iterator[str]:
    """Unlike iterating over the stream, this leaves `tell` working."""
    return (line.removeprefix("\ufeff") for line in iter(partial(read_line, name, stream), ""))
