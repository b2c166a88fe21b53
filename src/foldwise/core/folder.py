"""Replace a set of output files together, or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from foldwise.core.errors import FoldwiseError

# Every file that foldwise writes names it near the top, but for the estimators' zip archive.
_SIGNATURE, _HEAD_BYTES = b"foldwise", 4096


def check_destination(folder: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse to replace an input, or any file that foldwise did not write."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise FoldwiseError(
            f"Cannot write to {folder}: {nearest} is not a writable folder. Choose another --out."
        )
    for path in (folder / name for name in names):
        if not path.exists():
            continue
        if any(path.samefile(each) for each in inputs if each.exists()):
            raise FoldwiseError(f"{path} is an input and would be overwritten. Choose another --out.")
        if not (path.is_file() and _is_ours(path)):
            raise FoldwiseError(f"{path} was not written by foldwise. Move it, or choose another --out.")


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return not head or _SIGNATURE in head.lower() or (path.suffix == ".skops" and head.startswith(b"PK"))


def write_together(folder: Path, files: Mapping[str, bytes | None], inputs: Iterable[Path] = ()) -> None:
    """Write the files, and remove those mapped to None.

    All are on disk before any old file moves, and the old ones all leave before a new one arrives. So a fault
    restores the old set, and even a kill never leaves old and new side by side.
    """
    check_destination(folder, files, inputs)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".foldwise-", dir=folder))
        try:
            _swap_in(folder, files, staging)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise FoldwiseError(
            f"Cannot write to {folder}: {error.strerror or error}. Earlier output is intact."
        ) from None


def _swap_in(folder: Path, files: Mapping[str, bytes | None], staging: Path) -> None:
    moves = [(folder / name, staging / f"old-{name}") for name in files if (folder / name).exists()]
    for name, content in files.items():
        if content is not None:
            with (staging / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            moves.append((staging / name, folder / name))
    started = []
    try:
        for source, destination in moves:
            started.append((source, destination))
            os.replace(source, destination)
    except BaseException:
        for source, destination in reversed(started):
            if not source.exists():
                os.rename(destination, source)
        raise
