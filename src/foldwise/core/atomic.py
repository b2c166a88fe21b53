"""Write a file so that it is either whole or not changed at all."""

import os
import re
import shutil
import socket
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from foldwise.core.errors import FoldwiseError, system_cause
from foldwise.core.messages import Message


def _host_prefix() -> str:
    return f".foldwise-{zlib.crc32(socket.gethostname().encode()):08x}-"


def scratch_prefix() -> str:
    """Starts the name of each hidden file or folder, and says which machine and process made it."""
    return f"{_host_prefix()}{os.getpid()}-"


def clear_abandoned(folder: Path, replaced: Collection[str] = ()) -> None:
    """Remove what killed runs on this machine left behind.

    Such a folder may hold the only copy of earlier output, so it stays until that has been `replaced`.
    """
    import psutil

    for path in folder.glob(f"{_host_prefix()}*"):
        process = re.match("([0-9]{1,9})-", path.name.removeprefix(_host_prefix()))
        if not process or psutil.pid_exists(int(process[1])):
            continue
        with suppress(OSError):
            if not path.is_dir():
                path.unlink()
            elif all(old.name.removeprefix("old-") in replaced for old in path.glob("old-*")):
                shutil.rmtree(path)


@contextmanager
def atomic_write(destination: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `destination` once the block has ended without an error."""
    target = Path(os.path.realpath(destination))
    temporary = target.with_name(f"{scratch_prefix()}{uuid4().hex}.tmp")
    try:
        if target.exists() and not target.is_file():
            raise FoldwiseError(
                Message(
                    "not-a-regular-file",
                    "Cannot write {path}: it is not a regular file. Give a file's name.",
                    path=destination,
                )
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
        clear_abandoned(target.parent)
    except OSError as error:
        raise FoldwiseError(
            Message(
                "cannot-write-file",
                "Cannot write {path}: {cause}. Check the folder and its free space.",
                path=destination,
                cause=system_cause(error),
            )
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
