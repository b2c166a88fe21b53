"""How much memory this process may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

OWN_GROUPS, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The controller that holds the limit, which version 2 of cgroups leaves blank, and the limit's file.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def available_bytes() -> int:
    """The machine's free memory, or a container's limit where that is less; psutil knows only the first."""
    import psutil

    return min([int(psutil.virtual_memory().available), *_group_limits()])


def _group_limits() -> Iterator[int]:
    """Those of this process's control group, and of every group above it."""
    for line in OWN_GROUPS.read_bytes().splitlines() if OWN_GROUPS.exists() else ():
        _, controller, name = line.decode(errors="replace").split(":", 2)
        if controller not in _LIMIT_FILES:
            continue
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            # A container may see only the top folder, and a group with no limit has "max" in its file.
            with suppress(OSError, ValueError):
                yield int((MOUNT / controller / folder / _LIMIT_FILES[controller]).read_text())
