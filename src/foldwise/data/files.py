"""Find the input files, and get at their bytes."""

import glob
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from foldwise.core.errors import FoldwiseError, suggestion, system_cause, user_error
from foldwise.core.messages import Message

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".dat", ".parquet", ".pq", ".xlsx", ".xls", ".gz"}
_TABLE_SUFFIXES |= {".sav", ".zsav", ".dta", ".sas7bdat", ".xpt", ".arff"}
_GZIP = b"\x1f\x8b"
# For what must be unpacked whole: a workbook, or a gzip file or standard input that is not streamed.
MAX_UNPACKED = 2 << 30


@dataclass(frozen=True)
class File:
    """A file on disk, or the bytes of one that cannot be read twice."""

    name: str
    content: Path | bytes
    # To notice a file that grows or shrinks between passes, or a worker's copy that differs.
    size_on_disk: int = 0

    def changed(self) -> FoldwiseError:
        return user_error(
            "file-changed",
            "{name} changed while it was being read. Run again once it is complete.",
            name=self.name,
        )

    def check_unchanged(self) -> None:
        if isinstance(self.content, Path) and self.content.stat().st_size != self.size_on_disk:
            raise self.changed()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, unpacked if they are gzip."""
        with reading_errors(self.name):
            self.check_unchanged()
            with (
                self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content) as raw
            ):
                packed = raw.read(2) == _GZIP
                raw.seek(0)
                yield cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if packed else raw

    @property
    def packed(self) -> bool:
        with self.open() as stream:
            return isinstance(stream, gzip.GzipFile)

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def size(self, most: int) -> int:
        """The unpacked size, counted without keeping anything, and only until it passes `most`."""
        with self.open() as stream:
            if not isinstance(stream, gzip.GzipFile):
                return stream.seek(0, os.SEEK_END)
            size = 0
            while size <= most and (block := stream.read(1 << 20)):
                size += len(block)
            return size

    def whole(self) -> bytes:
        if self.packed:
            check_unpacked(self.name, self.size(MAX_UNPACKED))
        return self.head(-1)


def check_unpacked(name: str, size: int) -> None:
    if size > MAX_UNPACKED:
        raise user_error(
            "unpacks-too-large",
            "{name} unpacks to more than the limit of {gigabytes:g} GB. "
            "Save it as a plain CSV or Parquet file, which can be streamed.",
            name=name,
            gigabytes=MAX_UNPACKED / 2**30,
        )


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise user_error(
            "damaged-gzip", "{name} is a damaged or cut-off gzip file. Copy or pack it again.", name=name
        ) from error
    except OSError as error:
        raise user_error(
            "cannot-read-table",
            "Cannot read {name}: {cause}. Check the path.",
            name=name,
            cause=system_cause(error),
        ) from error


def _drained(name: str, stream: IO[bytes]) -> File:
    content = io.BytesIO()
    while block := stream.read(1 << 20):
        check_unpacked(name, content.tell() + len(block))
        content.write(block)
    return File(name, content.getvalue())


def find_files(source: str) -> list[File]:
    """The file, the files that match a pattern, or the tables in a folder; sorted by name."""
    if "://" in source:
        raise user_error(
            "source-is-address",
            "{source} is an address, and only local files are read. Download it first.",
            source=source,
        )
    if not source or "\0" in source:
        raise user_error(
            "no-file-name", "{source!r} is no file name. Give a path, or - for standard input.", source=source
        )
    with reading_errors(source):
        if source == "-":
            return [_drained(Message("standard-input", "standard input"), sys.stdin.buffer)]
        path = Path(os.path.expanduser(source))
        if path.exists() and not (path.is_file() or path.is_dir()):
            with path.open("rb") as pipe:
                return [_drained(path.name, pipe)]
        return [File(_shown(part), part.resolve(), part.stat().st_size) for part in _paths(path)]


def _shown(path: Path) -> str:
    """The name as valid text, whatever bytes it is made of."""
    return path.name.encode(errors="replace").decode()


def _paths(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        # Writers leave _SUCCESS, .crc and lock files beside the parts.
        inside = [part for part in path.iterdir() if not part.name.startswith((".", "_", "~$"))]
        parts = [part for part in inside if part.is_file() and part.suffix.lower() in _TABLE_SUFFIXES]
        if any(part.is_dir() and "=" in part.name for part in inside):
            raise user_error(
                "partitioned-folder",
                "{path} is split into key=value folders, whose keys are not in the files. "
                "Write the keys as columns, or do without them by giving '{path}/**/*.parquet'.",
                path=path,
            )
        if not parts:
            raise user_error(
                "no-table-in-folder",
                "The folder {path} holds no CSV, Parquet or Excel file. Name a file.",
                path=path,
            )
        return sorted(parts)
    parts = [Path(match) for match in glob.glob(str(path), recursive=True) if os.path.isfile(match)]
    if not parts:
        nearby = sorted(os.listdir(path.parent)) if path.parent.is_dir() else []
        hint = suggestion(path.name, nearby)
        if hint.code != "did-you-mean":
            hint = Message("check-the-path", "Check the path.")
        raise user_error("no-such-file", "There is no file {path}. {hint}", path=path, hint=hint)
    return sorted(parts)
