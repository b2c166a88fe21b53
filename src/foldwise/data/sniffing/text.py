"""A file's bytes as lines of text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TextIO

import chardet

from foldwise.core.errors import FoldwiseError
from foldwise.core.messages import Message
from foldwise.data import limits
from foldwise.data.files import File
from foldwise.data.source import Notice

SAMPLE_BYTES = 4 << 20
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp949", "cp1252")
_WORD_BEYOND_ASCII = re.compile(rb"([\x80-\xff]+)[\x80-\xff\w]*")
_WORDS_SEEN = 100_000


def _telling_bytes(content: bytes) -> bytes:
    """One word for each run of bytes beyond ASCII. chardet expects prose, and repeated labels mislead it."""
    if b"\0" in content:  # UTF-16 cannot be cut at any byte.
        return content
    words: dict[bytes, bytes] = {}
    for word in islice(_WORD_BEYOND_ASCII.finditer(content), _WORDS_SEEN):
        words.setdefault(word[1], content[max(word.start() - 1, 0) : word.end() + 1])
    return b"".join(words.values())


def encoding_of(file: File, whole: bool) -> tuple[str, list[Notice]]:
    """Judged on the `whole` file, or else on its start. There is a notice if it is a guess."""
    content = file.head(-1 if whole else SAMPLE_BYTES)
    sample = _telling_bytes(content)
    found = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    encoding = found["encoding"] or "utf-8"
    if encoding.startswith("utf"):
        return encoding, []
    text = content.decode(encoding, errors="replace")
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
            raise FoldwiseError(
                Message(
                    "no-such-encoding",
                    "There is no encoding {encoding!r}. Try utf-8, cp1252 or cp949.",
                    encoding=encoding,
                )
            ) from error
        try:
            yield text
        except UnicodeError as error:
            raise FoldwiseError(
                Message(
                    "undecodable",
                    "{name} holds binary data, or text that is not {encoding}. Name its encoding with "
                    "--encoding, or copy the file again if it is cut off.",
                    name=file.name,
                    encoding=encoding,
                )
            ) from error


def not_text(name: str) -> FoldwiseError:
    return FoldwiseError(
        Message(
            "binary-file",
            "{name} holds binary data, and is no .xlsx workbook or Parquet file. Save it as one of these or "
            "as CSV. If it is text, remove any NUL characters, or name its encoding with --encoding.",
            name=name,
        )
    )


def refuse_other_formats(name: str, text: str) -> None:
    """Judged on the file's start. Each of these would otherwise read as a table of nonsense."""
    if "\0" in text or len(_CONTROL.findall(text[:2000])) > len(text[:2000]) / 50:
        raise not_text(name)
    for kind, pattern in {"JSON": r'\[?\s*\{\s*"', "XML": r"(?i)<(!doctype|html|\?xml|table)"}.items():
        if re.match(pattern, text[:2000].lstrip()):
            held = Message("web-page", "a web page or XML") if kind == "XML" else kind
            raise FoldwiseError(
                Message(
                    "not-a-table",
                    "{name} holds {kind}, not a table. Save the table as CSV, .xlsx or Parquet.",
                    name=name,
                    kind=held,
                )
            )


def read_line(name: str, stream: TextIO) -> str:
    line = stream.readline(limits.MAX_LINE)
    if "\0" in line:
        raise not_text(name)
    if len(line) == limits.MAX_LINE:
        raise FoldwiseError(
            Message(
                "line-too-long",
                "{name} has a line of over {most:,} characters. Give each row a line of its own.",
                name=name,
                most=limits.MAX_LINE,
            )
        )
    return line


def read_lines(name: str, stream: TextIO) -> Iterator[str]:
    """Unlike iterating over the stream, this leaves `tell` working."""
    return (line.removeprefix("\ufeff") for line in iter(partial(read_line, name, stream), ""))
