"""Progress, Ctrl-C, and the limits of a container."""

import io
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from rich.console import Console
from shops import FIT

from foldwise.cli import progress
from foldwise.core import memory
from foldwise.core.options import Options
from foldwise.core.threads import map_threads

MB = 2**20


@pytest.fixture
def clock(monkeypatch):
    """Its one item is the time, in seconds."""
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    return now


def test_the_time_left_follows_the_pace_of_the_stage(clock):
    tracker = progress.Tracker()
    clock[0] = 100
    tracker.step("Fold 1")
    clock[0] = 130
    assert tracker.state() == (0, "[02:10] Fold 1")
    tracker.step("Fold 2", 0.25)
    clock[0] = 140
    assert tracker.state() == (0.25, "[02:20] Fold 2 (about 01:20 left)")
    clock[0] = 3_800
    assert tracker.state() == (0.25, "[1:03:20] Fold 2")
    tracker.step("Testing")
    assert tracker.state() == (0, "[1:03:20] Testing")


def test_a_long_pass_gives_its_own_time_left(clock):
    tracker = progress.Tracker()
    tracker.rows(2, 0, 5_000)
    clock[0] = 4
    assert tracker.state() == (0, "[00:04] Starting")
    tracker.rows(2, 1_000, 5_000)
    assert tracker.state() == (0.2, "[00:04] Starting: pass 2, 1,000 of 5,000 rows (about 00:16 left)")
    tracker.rows(2, 5_000, 5_000)
    assert tracker.state() == (0, "[00:04] Starting")


@pytest.mark.parametrize("jobs", [1, 2])
def test_only_the_outermost_work_is_counted(monkeypatch, jobs):
    heard = []
    monkeypatch.setattr(progress.Tracker, "parts", lambda _, *count: heard.append(count))
    with progress.progress_bar():
        found = map_threads(lambda n: sum(map_threads(abs, range(n), 1)), [3, 4, 5], jobs)
    assert (found, heard) == ([3, 6, 10], [(done, 3) for done in range(4)])


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_step_that_lasts_is_shown(monkeypatch, is_terminal):
    shown = threading.Event()

    class Screen(io.StringIO):
        def write(self, text):
            if "Fitting [b]" in text:
                shown.set()
            return super().write(text)

    screen = Console(file=Screen(), force_terminal=is_terminal, _environ={"TERM": "xterm"})
    for name in ("progress", "output"):
        monkeypatch.setattr(f"foldwise.cli.{name}.console", lambda stderr: screen)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.01)
    with progress.progress_bar() as heard:
        heard.step("Fitting [b]")
        assert shown.wait(60)
    assert ("\x1b" in screen.file.getvalue()) == is_terminal


def test_the_verdict_is_printed_before_the_report_is_made(cli, capsys, monkeypatch):
    printed = []
    monkeypatch.setattr("foldwise.Study.save", lambda *_: printed.append(capsys.readouterr().out))
    assert cli(FIT).status == 0
    assert "Test score" in printed[0]


# Like a compiled solver, this library call lets other threads run but never looks for a signal.
ENDLESS_COMMAND = """
import hashlib, os, signal, threading
from foldwise.cli.process import own_process
with own_process():
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot send itself Ctrl-C there")
def test_ctrl_c_ends_a_command_that_is_inside_compiled_code():
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler){ENDLESS_COMMAND}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (130, "Stopped. No output file was left half written.\n")


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": 40 * MB}),
        ("0::/a/b:c", {"a/b:c/memory.max": "max", "a/memory.max": 40 * MB, "other/memory.max": MB}),
        ("0::/a/b", {"a/b/memory.max": 40 * MB, "a/memory.max": 80 * MB}),
        ("4:memory:/docker/1f\n2:cpu,cpuacct:/\n0::/", {"memory/memory.limit_in_bytes": 40 * MB}),
        (
            "4:memory:/job",
            {"memory/job/memory.limit_in_bytes": 40 * MB, "memory/memory.limit_in_bytes": 2**62},
        ),
    ],
)
def test_the_default_memory_limit_is_a_quarter_of_a_containers(monkeypatch, groups, limits):
    for name, content in {"groups": groups, **limits}.items():
        Path("system", name).parent.mkdir(parents=True, exist_ok=True)
        Path("system", name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", Path("system/groups"))
    monkeypatch.setattr(memory, "MOUNT", Path("system"))
    assert Options().memory_bytes == 10 * MB
    assert Options(memory_limit="1GB").memory_bytes == 10**9
    Path("system/groups").unlink()
    assert Options().memory_bytes > 10 * MB
