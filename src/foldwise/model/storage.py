"""The model file: versioned JSON with a checksum, and no pickle."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from foldwise.core.errors import FoldwiseError
from foldwise.core.version import __version__
from foldwise.model import estimator_file
from foldwise.model.contents import Contents
from foldwise.model.members import Foreign
from foldwise.model.model import Model

FORMAT, VERSION = "foldwise-model", 1
MOST_BYTES = 256 * 2**20
_CONTENTS = TypeAdapter(Contents)


def model_files(contents: Contents, name: str) -> dict[str, bytes | None]:
    """File name -> content. With no estimators their file maps to None, so that an old one goes."""
    body = _CONTENTS.dump_python(contents, mode="json")
    header: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "foldwise": __version__,
        "sha256": _digest(body),
    }
    estimators = [member.estimator for member in contents.predictor.members if isinstance(member, Foreign)]
    if estimators:
        header["scikit-learn"] = estimator_file.library_version()
    text = (json.dumps({**header, "model": body}, ensure_ascii=False, allow_nan=False) + "\n").encode()
    if len(text) > MOST_BYTES:
        raise FoldwiseError(
            f"The model takes more than {MOST_BYTES >> 20} MB, which is the limit. "
            "Use fewer columns, or leave out --ensemble."
        )
    archive = estimator_file.dump(estimators, header["sha256"]) if estimators else None
    return {_archive_name(name): archive, name: text}


def model_path(path: str | os.PathLike[str]) -> Path:
    """The file itself, or a folder's model.json."""
    given = Path(path).expanduser()
    return given / "model.json" if given.is_dir() else given


def load(path: str | os.PathLike[str], *, trust: Iterable[str] = ()) -> Model:
    """Open a model.json, or the folder that holds one.

    trust: full names of further types, such as your own estimator's, that its .skops file may hold.
    """
    path = model_path(path)
    stored = _read(path)
    try:
        if _digest(stored["model"]) != stored["sha256"]:
            raise _damaged(path, "its checksum does not match")
        contents = _CONTENTS.validate_python(stored["model"])
    except (KeyError, RecursionError, ValidationError) as error:
        raise _damaged(path, "a part of it is missing or wrong") from error
    members = contents.predictor.members
    if any(isinstance(member, Foreign) for member in members):
        estimators = estimator_file.read(
            path.with_name(_archive_name(path.name)), stored["sha256"], stored.get("scikit-learn"), trust
        )
        members = tuple(
            replace(member, estimator=estimator) if isinstance(member, Foreign) else member
            for member, estimator in zip(members, estimators, strict=True)
        )
    return Model(replace(contents, predictor=replace(contents.predictor, members=members)))


def _archive_name(name: str) -> str:
    return name.removesuffix(".json") + ".skops"


def _digest(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _damaged(path: Path, cause: str) -> FoldwiseError:
    return FoldwiseError(f"{path} is damaged: {cause}. Restore the file, or run `foldwise fit` again.")


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise FoldwiseError(
                f"{path} is larger than {MOST_BYTES >> 20} MB, the limit for a model. Check the path."
            )
        content = path.read_bytes()
    except OSError as error:
        raise FoldwiseError(
            f"Cannot read {path}: {error.strerror}. Give the model.json that `fit` wrote."
        ) from None
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError):
        if FORMAT.encode() in content[:100] or path.suffix == ".json":
            raise _damaged(path, "it is not whole JSON") from None
        stored = None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise FoldwiseError(f"{path} is not a foldwise model. Give the model.json that `fit` wrote.")
    if stored.get("version") != VERSION:
        raise FoldwiseError(
            f"{path} has format version {stored.get('version')!r}, and this foldwise reads "
            f"version {VERSION}. If a newer release wrote it, upgrade foldwise."
        )
    return stored
