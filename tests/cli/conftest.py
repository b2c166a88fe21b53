import json
import shlex
import shutil
from dataclasses import dataclass

import pytest
from shops import FEATURES, QUICK, shops

import foldwise as fw
from foldwise.cli import main


@dataclass
class Ending:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, *words):
        assert (self.status, self.out) == (2, ""), self.err
        message = self.err.splitlines()[-1]
        assert message.startswith("Error: ")
        assert all(word in message for word in words), message


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, where a traceback would fail the test."""

    def run(command):
        capsys.readouterr()
        status = main(shlex.split(command))
        return Ending(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    shops().write_csv(folder / "shops.csv")
    shops(40, seed=1).write_csv(folder / "new.csv")
    options = {**QUICK, "features": FEATURES, "rule": "min"}
    fw.fit(folder / "shops.csv", "sales", **options | {"degree": 2}, models="ridge").save(folder / "run")
    fw.fit(folder / "shops.csv", "closed", **options, models="logistic-l2").model.save(folder / "closed.json")
    return folder


@pytest.fixture(autouse=True)
def here(prepared, tmp_path, monkeypatch):
    """A current folder with shops.csv, new.csv, the output of a regression in run/, and closed.json."""
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def files(here):
    """Takes a snapshot of every file and folder, hidden ones too."""
    return lambda: {path: path.is_file() and path.read_bytes() for path in here.rglob("*")}
