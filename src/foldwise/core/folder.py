"""Replace a set of output files together, or not at all."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from foldwise.core.atomic import clear_abandoned, scratch_prefix
from foldwise.core.errors import FoldwiseError, system_cause
from foldwise.core.messages import Message

# How foldwise's files start: a model, other JSON, a page, the estimators' zip archive, and held-out rows.
_SIGNATURE = re.compile(
    rb'\{\s*"format": "foldwise-model"|\{\s*"foldwise": "'
    rb'|<!DOCTYPE html>.*<meta name="generator" content="foldwise">|PK\x03\x04.{26}foldwise'
    rb"|row,part,fold,truth,prediction[,\r\n]",
    re.DOTALL,
)
_HEAD_BYTES = 256


def check_destination(folder: Path, names: Iterable[str], inputs: Collection[Path] = ()) -> None:
    """Refuse to replace an input, or any file that foldwise did not write."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise FoldwiseError(
            Message(
                "folder-not-writable",
                "Cannot write to {folder}: {nearest} is not a writable folder. Choose another --out.",
                folder=folder,
                nearest=nearest,
            )
        )
    for path in (folder / name for name in names):
        check_replaceable(path, inputs, is_ours)


def check_replaceable(path: Path, inputs: Collection[Path], is_own: Callable[[Path], bool]) -> None:
    if not path.exists():
        return
    if any(path.samefile(each) for each in inputs if each.exists()):
        raise FoldwiseError(
            Message(
                "output-is-input",
                "{path} is an input and would be overwritten. Choose another --out.",
                path=path,
            )
        )
    if not path.is_file() or (path.stat().st_size and not is_own(path)):
        raise FoldwiseError(
            Message(
                "output-not-ours",
                "{path} was not written by foldwise. Move it, or choose another --out.",
                path=path,
            )
        )


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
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
        staging = Path(tempfile.mkdtemp(prefix=scratch_prefix(), dir=folder))
        try:
            _swap_in(folder, files, staging)
        except BaseException as error:
            if any(staging.glob("old-*")):
                raise FoldwiseError(
                    Message(
                        "writing-cut-short",
                        "Writing to {folder} was cut short. The earlier files are in {staging}: "
                        "move them back.",
                        folder=folder,
                        staging=staging,
                    )
                ) from error
            shutil.rmtree(staging, ignore_errors=True)
            raise
        shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise FoldwiseError(
            Message(
                "cannot-write-folder",
                "Cannot write to {folder}: {cause}. Earlier output is intact.",
                folder=folder,
                cause=system_cause(error),
            )
        ) from None
    clear_abandoned(folder, replaced=files)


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
