"""The model file: versioned JSON with a checksum, and no pickle."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from foldwise.core.errors import FoldwiseError, system_cause, user_error
from foldwise.core.messages import Message
from foldwise.core.version import __version__
from foldwise.model.format import estimator_file
from foldwise.model.format.conversion import restored_model
from foldwise.model.format.layout import VERSION, StoredModel
from foldwise.model.format.migration import MIGRATIONS
from foldwise.model.members import Foreign
from foldwise.model.members.predictor import Member

FORMAT = "foldwise-model"
MOST_BYTES = 256 * 2**20


def model_files(stored: StoredModel, members: Sequence[Member], name: str) -> dict[str, bytes | None]:
    """File name -> content. With no estimators their file maps to None, so that an old one goes."""
    body = stored.model_dump(mode="json")
    header: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "foldwise": __version__,
        "sha256": digest(body),
    }
    estimators = [member.estimator for member in members if isinstance(member, Foreign)]
    if estimators:
        header["scikit-learn"] = estimator_file.library_version()
    text = to_json({**header, "model": body}) + b"\n"
    if len(text) > MOST_BYTES:
        raise user_error(
            "model-too-large-to-save",
            "The model takes more than {limit} MB, which is the limit. "
            "Use fewer columns, or leave out --ensemble.",
            limit=MOST_BYTES >> 20,
        )
    archive = estimator_file.dump(estimators, header["sha256"]) if estimators else None
    return {_archive_name(name): archive, name: text}


def model_path(path: str | os.PathLike[str]) -> Path:
    """The file itself, or a folder's model.json."""
    given = Path(path).expanduser()
    return given / "model.json" if given.is_dir() else given


def read_model(path: Path, trust: Iterable[str] = ()) -> dict[str, Any]:
    """The fields of a `Model`."""
    file = _read(path)
    with _faults_as_damage(path):
        body = file["model"]
        is_intact = digest(body) == file["sha256"]
    if not is_intact:
        raise _damaged(path, Message("model-damage-checksum", "its checksum does not match"))
    with _faults_as_damage(path):
        for version in range(int(file["version"]), VERSION):
            body = MIGRATIONS[version](body)
        stored = StoredModel.model_validate(body)
    estimators = []
    if count := sum(member.kind == "estimator" for member in stored.predictor.members):
        archive = path.with_name(_archive_name(path.name))
        estimators = estimator_file.read(archive, file, count, trust)
    with _faults_as_damage(path):
        return restored_model(stored, estimators)


def digest(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True, allow_nan=False).encode()).hexdigest()


def _archive_name(name: str) -> str:
    return name.removesuffix(".json") + ".skops"


@contextmanager
def _faults_as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise _damaged(path, Message("model-damage-part", "a part of it is missing or wrong")) from error


def _damaged(path: Path, cause: Message) -> FoldwiseError:
    return user_error(
        "model-damaged",
        "{path} is damaged: {cause}. Restore the file, or run `foldwise fit` again.",
        path=path,
        cause=cause,
    )


def _read(path: Path) -> dict[str, Any]:
    content = _read_bytes(path)
    try:
        file = json.loads(content)
    except (ValueError, RecursionError):
        if FORMAT.encode() in content[:100] or path.suffix == ".json":
            raise _damaged(path, Message("model-damage-json", "it is not whole JSON")) from None
        file = None
    if not isinstance(file, dict) or file.get("format") != FORMAT:
        raise user_error(
            "not-a-model", "{path} is not a foldwise model. Give the model.json that `fit` wrote.", path=path
        )
    if file.get("version") not in (*MIGRATIONS, VERSION):
        raise user_error(
            "model-version-unknown",
            "{path} has format version {found!r}, and this foldwise reads up to version {known}. "
            "If a newer release wrote it, upgrade foldwise.",
            path=path,
            found=file.get("version"),
            known=VERSION,
        )
    return file


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size <= MOST_BYTES:
            return path.read_bytes()
    except OSError as error:
        raise user_error(
            "model-unreadable",
            "Cannot read {path}: {cause}. Give the model.json that `fit` wrote.",
            path=path,
            cause=system_cause(error),
        ) from None
    raise user_error(
        "model-too-large-to-load",
        "{path} is larger than {limit} MB, the limit for a model. Check the path.",
        path=path,
        limit=MOST_BYTES >> 20,
    )
