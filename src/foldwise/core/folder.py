"""Replace a set of output files together, or not at all."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from foldwise.core.errors import FoldwiseError

# How foldwise's files start: a model, other JSON, a page, and the estimators' zip archive.
_SIGNATURE = re.compile(
    rb'\{\s*"format": "foldwise-model"|\{\s*"foldwise": "'
    rb'|<!DOCTYPE html>.*<meta name="generator" content="foldwise">|PK\x03\x04.{26}foldwise',
    re.DOTALL,
)
_HEAD_BYTES = 256


def check_destination(folder: Path, names: Iterable[str], inputs: Collection[Path] = ()) -> None:
    """Refuse to replace an input, or any file that foldwise did not write."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise FoldwiseError(
            f"Cannot write to {folder}: {nearest} is not a writable folder. Choose another --out."
        )
    for path in (folder / name for name in names):
        check_replaceable(path, inputs, _is_ours)


def check_replaceable(path: Path, inputs: Collection[Path], is_ours: Callable[[Path], bool]) -> None:
    if not path.exists():
        return
    if any(path.samefile(each) for each in inputs if each.exists()):
        raise FoldwiseError(f"{path} is an input and would be overwritten. Choose another --out.")
    if not path.is_file() or (path.stat().st_size and not is_ours(path)):
        raise FoldwiseError(f"{path} was not written by foldwise. Move it, or choose another --out.")


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_SIGNATURE.match(file.read(_HEAD_BYTES)))


def write_together(folder: Path, files: Mapping[str, bytes | None], inputs: Collection[Path] = ()) -> None:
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
        except BaseException as error:
            if any(staging.glob("old-*")):
                raise FoldwiseError(
                    f"Writing to {folder} was cut short. The earlier files are in {staging}: move them back."
                ) from error
            shutil.rmtree(staging, ignore_errors=True)
            raise
        shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise FoldwiseError(
            f"Cannot write to {folder}: {error.strerror or error}. Earlier output is intact."
        ) from None


def _swap_in(folder: Path, files: Mapping[str, bytes | None], staging: Path) -> None:
    moves = [(folder / name, staging / f"old-{name}") for name in files if (folder / name).exists()]
    for name, content in files.items():
        if content is not None:
            with (new := staging / f"new-{name}").open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if (folder / name).exists():
                shutil.copymode(folder / name, new)
            moves.append((new, folder / name))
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
