"""What may be replaced in an output folder, and what is cleared from it."""

import os
import subprocess
import sys
import threading

import pytest

from foldwise.core.errors import FoldwiseError
from foldwise.core.folder import write_together

OURS = b'{"foldwise": "1"}'
KILLED_RUN = """
import os, pathlib, sys
from foldwise.core.folder import write_together

move = os.replace
os.replace = lambda *paths: (move(*paths), os._exit(9))
write_together(pathlib.Path(sys.argv[1]), {"model.json": b"new"})
"""


def test_a_killed_runs_folder_goes_once_its_files_are_replaced(tmp_path):
    write_together(tmp_path, {"model.json": OURS})
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path]).returncode == 9
    [abandoned] = tmp_path.glob(".foldwise-*")
    write_together(tmp_path, {"score.json": OURS})
    assert (abandoned / "old-model.json").read_bytes() == OURS
    write_together(tmp_path, {"model.json": OURS})
    assert not abandoned.exists()


def test_a_second_writer_waits_until_the_first_has_moved_all_its_files(tmp_path, monkeypatch):
    first, second = (dict.fromkeys(("a.json", "b.json"), OURS + mark) for mark in (b"1", b"2"))
    other, move = threading.Thread(target=write_together, args=[tmp_path, second]), os.replace

    def move_and_let_the_other_in(source, destination):
        move(source, destination)
        if other.ident is None:
            other.start()
            other.join(timeout=0.5)

    monkeypatch.setattr(os, "replace", move_and_let_the_other_in)
    write_together(tmp_path, first)
    other.join()
    assert {path.name: path.read_bytes() for path in tmp_path.glob("*.json")} == second


def test_only_our_own_held_out_rows_are_replaced(tmp_path):
    write_together(tmp_path, {"held-out.csv": b"row,part,fold,truth,prediction,weight\n"})
    write_together(tmp_path, {"held-out.csv": b"row,x,y\n"})
    with pytest.raises(FoldwiseError, match="not written by foldwise"):
        write_together(tmp_path, {"held-out.csv": None})
