"""Write a file so that it is either whole or not changed at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from foldwise.core.errors import FoldwiseError


@contextmanager
def atomic_write(destination: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `destination` once the block has ended without an error."""
    target = Path(os.path.realpath(destination))
    temporary = target.with_name(f".foldwise-{uuid4().hex}.tmp")
    try:
        if target.exists() and not target.is_file():
            raise FoldwiseError(f"Cannot write {destination}: it is not a regular file. Give a file's name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise FoldwiseError(
            f"Cannot write {destination}: {error.strerror or error}. Check the folder and its free space."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
