"""Time and peak memory of whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

SECONDS_BETWEEN_LOOKS = 0.05


@dataclass(frozen=True)
class Cost:
    """Wall and CPU seconds, and peak memory. All three include the processes that the command starts."""

    wall: float
    cpu: float
    megabytes: float


def measure(*arguments: str | Path, settings: Mapping[str, str] = {}) -> Cost:
    """Run Python with the arguments, and with the settings added to its environment."""
    before, start, peak = os.times(), time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(
            [sys.executable, *arguments], stdout=output, stderr=output, env={**os.environ, **settings}
        )
        while process.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
                process.wait(SECONDS_BETWEEN_LOOKS)
        wall, after = time.perf_counter() - start, os.times()
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{arguments} failed:\n{output.read().decode()}")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(wall, cpu, peak / 1e6)


def in_turns(one: Callable[[], Cost], other: Callable[[], Cost], rounds: int) -> tuple[float, float]:
    """Each one's median wall time. They take turns, since a machine's speed drifts."""
    own, others = zip(*[(one().wall, other().wall) for _ in range(rounds)], strict=True)
    return median(own), median(others)


def fit(table: Path, target: str, *options: str, settings: Mapping[str, str] = {}) -> Cost:
    """A default `foldwise fit`, with its diagnosis and report."""
    with tempfile.TemporaryDirectory() as out:
        command = "fit", table, "--target", target, "--out", out, *options
        return measure("-m", "foldwise", *command, settings=settings)
