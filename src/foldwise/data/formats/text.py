"""A file's bytes as lines of text."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO

import charset_normalizer

from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.messages import Message
from foldwise.data.files import File
from foldwise.data.source import Notice

SAMPLE_BYTES = 4 << 20
MAX_LINE = 32 << 20
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
# Korean text always holds such a pair. Without one, the °C of Windows-1252 would pass for a rare syllable.
_KOREAN_PAIR = re.compile(rb"[\x81-\xfe]{2}")


def encoding_of(file: File, whole: bool) -> tuple[str, list[Notice]]:
    """Judged on the `whole` file, or else on its start. There is a notice if it is a guess."""
    content = file.head(-1 if whole else SAMPLE_BYTES)
    if not whole and len(content) == SAMPLE_BYTES and b"\0" not in content:
        # The start may end inside a character.
        content = content.rstrip(bytes(range(128, 256)))
    may_be_korean = not content.isascii() and _KOREAN_PAIR.search(content)
    allowed = ["utf_8", "utf_16", "cp1252", *(["cp949"] if may_be_korean else [])]
    # A table is no prose, so no encoding is ruled out for giving odd text. The likeliest comes first.
    matches = charset_normalizer.from_bytes(content, cp_isolation=allowed, threshold=math.inf)
    fitting = [codecs.lookup(name).name for match in matches for name in match.could_be_from_charset]
    encoding = "utf-8" if "utf-8" in fitting or not fitting else fitting[0]
    if encoding.startswith("utf"):
        return encoding, []
    text = content.decode(encoding)
    example = re.search(r"\w{0,12}[^\0-\x7f]{1,12}\w{0,12}", text)
    notice = Message(
        "encoding-guessed",
        "Read the text as {encoding}, which gives {example!r}. If that is wrong, use --encoding.",
        encoding=encoding,
        example=example[0] if example else text[:12],
    )
    return encoding, [Notice(notice)]


@contextmanager
def open_text(file: File, encoding: str) -> Iterator[TextIO]:
    """Every kind of line end reads as a line feed."""
    with file.open() as stream:
        try:
            text = io.TextIOWrapper(stream, encoding)
        except (LookupError, ValueError) as error:
            raise user_error(
                "no-such-encoding",
                "There is no encoding {encoding!r}. Try utf-8, cp1252 or cp949.",
                encoding=encoding,
            ) from error
        try:
            yield text
        except UnicodeError as error:
            raise user_error(
                "undecodable",
                "{name} holds binary data, or text that is not {encoding}. Name its encoding with "
                "--encoding, or copy the file again if it is cut off.",
                name=file.name,
                encoding=encoding,
            ) from error


def not_text(name: str) -> FoldwiseError:
    return user_error(
        "binary-file",
        "{name} holds binary data, and is no .xlsx workbook or Parquet file. Save it as one of these or "
        "as CSV. If it is text, remove any NUL characters, or name its encoding with --encoding.",
        name=name,
    )


def refuse_other_formats(name: str, text: str) -> None:
    """Judged on the file's start. Each of these would otherwise read as a table of nonsense."""
    if "\0" in text or len(_CONTROL.findall(text[:2000])) > len(text[:2000]) / 50:
        raise not_text(name)
    for kind, pattern in {"JSON": r'\[?\s*\{\s*"', "XML": r"(?i)<(!doctype|html|\?xml|table)"}.items():
        if re.match(pattern, text[:2000].lstrip()):
            held = Message("web-page", "a web page or XML") if kind == "XML" else kind
            raise user_error(
                "not-a-table",
                "{name} holds {kind}, not a table. Save the table as CSV, .xlsx or Parquet.",
                name=name,
                kind=held,
            )


def read_line(name: str, stream: TextIO) -> str:
    line = stream.readline(MAX_LINE)
    if "\0" in line:
        raise not_text(name)
    if len(line) == MAX_LINE:
        raise user_error(
            "line-too-long",
            "{name} has a line of over {most:,} characters. Give each row a line of its own.",
            name=name,
            most=MAX_LINE,
        )
    return line


def read_lines(name: str, stream: TextIO) -> Iterator[str]:
    """Unlike iterating over the stream, this leaves `tell` working."""
    return (line.removeprefix("\ufeff") for line in iter(partial(read_line, name, stream), ""))
