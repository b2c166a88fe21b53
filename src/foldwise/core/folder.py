"""Write output whole or not at all, and never over a file that belongs to the user."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from foldwise.core.errors import system_cause, user_error

# How foldwise's files start: a model, other JSON, a page, the estimators' zip archive, and held-out rows.
_SIGNATURE = re.compile(
    rb'\{\s*"format": ?"foldwise-model"|\{\s*"foldwise": "'
    rb'|<!DOCTYPE html>.*<meta name="generator" content="foldwise">|PK\x03\x04.{26}foldwise'
    rb"|row,part,fold,truth,prediction[,\r\n]",
    re.DOTALL,
)
_HEAD_BYTES = 256
# The start of a hidden folder's name, while its files are being written.
SCRATCH = ".foldwise-"
_STAGING = f"{SCRATCH}staging-"
# It stays in the folder. If it were removed, two writers could each lock a different file of this name.
LOCK = ".foldwise.lock"


def check_destination(folder: Path, names: Iterable[str], inputs: Collection[Path] = ()) -> None:
    """Refuse to replace an input, or any file that foldwise did not write."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise user_error(
            "folder-not-writable",
            "Cannot write to {folder}: {nearest} is not a writable folder. Choose another --out.",
            folder=folder,
            nearest=nearest,
        )
    for path in (folder / name for name in names):
        check_replaceable(path, inputs, is_ours)


def check_replaceable(path: Path, inputs: Collection[Path], is_own: Callable[[Path], bool]) -> None:
    if not path.exists():
        return
    if any(path.samefile(each) for each in inputs if each.exists()):
        raise user_error(
            "output-is-input", "{path} is an input and would be overwritten. Choose another --out.", path=path
        )
    if not path.is_file() or (path.stat().st_size and not is_own(path)):
        raise user_error(
            "output-not-ours",
            "{path} was not written by foldwise. Move it, or choose another --out.",
            path=path,
        )


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_SIGNATURE.match(file.read(_HEAD_BYTES)))


@contextmanager
def atomic_write(destination: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `destination` once the block has ended without an error."""
    target = Path(os.path.realpath(destination))
    try:
        if target.exists() and not target.is_file():
            raise user_error(
                "not-a-regular-file",
                "Cannot write {path}: it is not a regular file. Give a file's name.",
                path=destination,
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=target.parent) as scratch:
            with _replacement(target, new := Path(scratch, "new")) as file:
                yield file
            os.replace(new, target)
    except OSError as error:
        raise user_error(
            "cannot-write-file",
            "Cannot write {path}: {cause}. Check the folder and its free space.",
            path=destination,
            cause=system_cause(error),
        ) from error


def write_together(folder: Path, files: Mapping[str, bytes | None], inputs: Collection[Path] = ()) -> None:
    """Write the files, and remove those mapped to None.

    All are on disk before any old file moves, and the old ones all leave before a new one arrives. So a fault
    restores the old set, and even a kill never leaves old and new side by side. Writers take turns.
    """
    from filelock import FileLock

    check_destination(folder, ())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK, mode=0o666):
            check_destination(folder, files, inputs)
            _replace_all(folder, files)
            _clear_abandoned(folder, replaced=files)
    except OSError as error:
        raise user_error(
            "cannot-write-folder",
            "Cannot write to {folder}: {cause}. Earlier output is intact.",
            folder=folder,
            cause=system_cause(error),
        ) from None


def _replace_all(folder: Path, files: Mapping[str, bytes | None]) -> None:
    staging = Path(tempfile.mkdtemp(prefix=_STAGING, dir=folder))
    try:
        _swap_in(folder, files, staging)
    except BaseException as error:
        if any(staging.glob("old-*")):
            raise user_error(
                "writing-cut-short",
                "Writing to {folder} was cut short. The earlier files are in {staging}: move them back.",
                folder=folder,
                staging=staging,
            ) from error
        shutil.rmtree(staging, ignore_errors=True)
        raise


def _clear_abandoned(folder: Path, replaced: Collection[str]) -> None:
    """Under the lock, no staging folder is in use.

    One that a killed run left may hold the only copy of earlier files, so it stays until those are replaced.
    """
    for staging in folder.glob(f"{_STAGING}*"):
        if all(old.name.removeprefix("old-") in replaced for old in staging.glob("old-*")):
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _replacement(old: Path, new: Path) -> Iterator[BinaryIO]:
    """A new file with the permissions of the old one, if there is one. It is on disk when the block ends."""
    with new.open("xb") as file:
        if old.exists():
            shutil.copymode(old, new)
        yield file
        file.flush()
        os.fsync(file.fileno())


def _swap_in(folder: Path, files: Mapping[str, bytes | None], staging: Path) -> None:
    moves = [(folder / name, staging / f"old-{name}") for name in files if (folder / name).exists()]
    for name, content in files.items():
        if content is not None:
            with _replacement(folder / name, new := staging / f"new-{name}") as file:
                file.write(content)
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
