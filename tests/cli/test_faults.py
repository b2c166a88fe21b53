"""Interruptions, full disks, closed pipes, and other people's files."""

import errno
import os
import shutil
import subprocess
import sys
import zipfile
from itertools import count
from pathlib import Path

import polars as pl
import pytest
from shops import FIT, shops

import foldwise as fw
from foldwise.core.folder import LOCK, write_together

FULL = OSError(errno.ENOSPC, "No space left on device")
OLD = dict.fromkeys(("a.json", "b.json", "gone.json"), b'{"foldwise": "old"}')
NEW = {"a.json": b'{"foldwise": "new"}', "b.json": b'{"foldwise": "new"}', "gone.json": None}


def fail(monkeypatch, name, error, on_call=0, after=False):
    real, calls = getattr(os, name), count()

    def failing(*arguments):
        due = next(calls) == on_call
        if after or not due:
            real(*arguments)
        if due:
            raise error

    monkeypatch.setattr(os, name, failing)


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], timeout=600, **options)


@pytest.mark.parametrize(
    "command",
    [f"{FIT} --out run", "predict run shops.csv --out p.csv", "predict run shops.csv --out p.parquet"],
)
@pytest.mark.parametrize(("error", "status"), [(FULL, 2), (KeyboardInterrupt(), 130)])
def test_a_full_disk_or_ctrl_c_leaves_earlier_output(cli, files, monkeypatch, command, error, status):
    for name in ("p.csv", "p.parquet"):
        assert cli(f"predict run new.csv --out {name}").status == 0
    before = files()
    fail(monkeypatch, "fsync", error)
    assert cli(command).status == status
    assert files() == before


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("move", range(5))
def test_ctrl_c_at_any_move_restores_the_old_files(files, monkeypatch, move, after):
    write_together(Path("out"), OLD)
    before = files()
    fail(monkeypatch, "replace", KeyboardInterrupt(), move, after)
    with pytest.raises(KeyboardInterrupt):
        write_together(Path("out"), NEW)
    assert files() == before


def test_old_files_that_cannot_be_moved_back_are_kept(monkeypatch):
    write_together(Path("out"), OLD)
    fail(monkeypatch, "replace", FULL, 3)
    fail(monkeypatch, "rename", FULL)
    with pytest.raises(fw.FoldwiseError, match=r"earlier files are in .*\.foldwise-"):
        write_together(Path("out"), NEW)
    assert {path.name: path.read_bytes() for path in Path("out").glob(".*/old-*")} == {
        f"old-{name}": content for name, content in OLD.items()
    }


def test_a_kill_at_any_move_mixes_nothing_and_loses_nothing(monkeypatch):
    """A kill leaves the folder as it is at that instant, so every instant is looked at."""
    write_together(Path("out"), OLD)
    real, moves = os.replace, []

    def watched(source, destination):
        real(source, destination)
        moves.append(source)
        assert len({path.read_bytes() for path in Path("out").glob("*.json")}) <= 1
        assert [path.read_bytes() for path in Path("out").rglob("*.json")].count(OLD["a.json"]) == 3

    monkeypatch.setattr(os, "replace", watched)
    write_together(Path("out"), NEW)
    assert len(moves) == 5
    assert sorted(os.listdir("out")) == [LOCK, "a.json", "b.json"]


@pytest.mark.parametrize("name", ["summary.json", "report.html", "model.json", "model.skops"])
def test_fit_leaves_a_file_that_it_did_not_write(cli, files, name):
    if name.endswith(".skops"):
        with zipfile.ZipFile(Path("run", name), "w") as archive:
            archive.writestr("schema.json", "{}")
    else:
        Path("run", name).write_text('{"note": "compare with foldwise"}')
    before = files()
    cli(f"{FIT} --out run").refused(name, "not written by foldwise")
    assert files() == before


def test_fit_replaces_its_own_files_only_and_keeps_their_permissions(cli):
    Path("run/notes.txt").write_text("mine")
    Path("run/model.json").chmod(0o600)
    mode, old = Path("run/model.json").stat().st_mode, Path("run/model.json").read_bytes()
    assert cli(f"{FIT} --out run").status == 0
    assert sorted(os.listdir("run")) == [LOCK, "model.json", "notes.txt", "report.html", "summary.json"]
    assert Path("run/model.json").read_bytes() != old
    assert Path("run/model.json").stat().st_mode == mode


def test_no_input_or_other_table_is_overwritten(cli, files):
    shutil.copy("shops.csv", "run/report.html")
    Path("link.csv").symlink_to("new.csv")
    shops().write_parquet("mine.parquet")
    shutil.copy("shops.csv", "diabetes.csv")
    before = files()
    cli("fit run/report.html --target sales --out run").refused("is an input")
    cli(f"{FIT} --out shops.csv").refused("not a writable folder")
    cli("predict run new.csv --out new.csv").refused("is an input")
    cli("predict run new.csv --out link.csv").refused("is an input")
    cli("predict run new.csv --out shops.csv").refused("not written by foldwise")
    cli("predict run new.csv --out mine.parquet").refused("not written by foldwise")
    cli("demo --out .").refused("diabetes.csv")
    assert files() == before


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        yield pipe


def test_a_closed_pipe_ends_quietly(closed_pipe):
    done = python("-m", "foldwise", "predict", "run", "new.csv", stdout=closed_pipe, stderr=subprocess.PIPE)
    assert done.returncode == 0
    assert all(line.startswith(b"Note: ") for line in done.stderr.splitlines())


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (f"{FIT} --require 0.001", 1),
        ("drift run far.csv --fail --json", 1),
        ("predict run far.csv --strict --memory-limit 20kB", 1),
        ("predict run absent.csv", 2),
        ("--help", 0),
    ],
)
def test_a_closed_pipe_does_not_change_the_status(cli, closed_pipe, monkeypatch, command, status):
    rows = shops(300, seed=1)
    pl.concat([rows, rows.with_columns(pl.col("size") * 1000)]).write_csv("far.csv")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed_pipe)
        patch.setattr(sys, "stderr", closed_pipe)
        assert cli(command).status == status


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output(cli, monkeypatch):
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        cli("predict run new.csv").refused("No space left")


def test_a_read_only_install_runs(here):
    """Plain files stand where the caches would go, which stops even an administrator from writing them."""
    package = shutil.copytree(
        Path(fw.__file__).parent, here / "site/foldwise", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    blocked = str(here / "shops.csv")
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(package.parent), "HOME": blocked, "XDG_CACHE_HOME": blocked}
    script = (
        "import sys, foldwise.learners.linear.squared.lasso as lasso, foldwise.cli as cli;"
        f"assert lasso.__file__.startswith({str(package)!r});"
        "sys.exit(cli.main(['predict', 'run', 'new.csv']))"
    )
    done = python("-c", script, env=environment, capture_output=True)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 41), done.stderr
