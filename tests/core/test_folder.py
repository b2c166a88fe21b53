"""What may be replaced in an output folder, and what is cleared from it."""

import subprocess
import sys

import pytest

from foldwise.core.atomic import scratch_prefix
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
    [abandoned] = tmp_path.iterdir()
    (running := tmp_path / f"{scratch_prefix()}busy").mkdir()
    write_together(tmp_path, {"score.json": OURS})
    assert (abandoned / "old-model.json").read_bytes() == OURS
    write_together(tmp_path, {"model.json": OURS})
    assert running.exists() and not abandoned.exists()


def test_only_our_own_held_out_rows_are_replaced(tmp_path):
    write_together(tmp_path, {"held-out.csv": b"row,part,fold,truth,prediction,weight\n"})
    write_together(tmp_path, {"held-out.csv": b"row,x,y\n"})
    with pytest.raises(FoldwiseError, match="not written by foldwise"):
        write_together(tmp_path, {"held-out.csv": None})
