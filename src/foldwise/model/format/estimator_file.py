"""scikit-learn estimators, stored through skops beside the model file."""

import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from foldwise.core.errors import FoldwiseError, FoldwiseWarning, user_error
from foldwise.core.messages import Message
from foldwise.model.format.migration import node_from_version_2

# Beyond what skops trusts by itself: foldwise's estimators, and common parts of scikit-learn's.
TRUSTED = (
    *(f"foldwise.estimators.regression.{name}" for name in ("Bridge", "ElasticNet", "Lasso", "Ridge")),
    *(f"foldwise.estimators.classification.{name}" for name in ("Logistic", "SVM")),
    *(f"foldwise.estimators.additive.Additive{name}" for name in ("Classifier", "Regressor")),
    "foldwise.estimators.glm.GLM",
    "numpy.dtype",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.feature_selection._univariate_selection.f_regression",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.tree._tree.Tree",
)
MOST_UNPACKED_BYTES = 8 * 2**30
_SCHEMA = "schema.json"


def library_version() -> str:
    return version("scikit-learn")


def dump(estimators: list[Any], model_digest: str) -> bytes:
    import skops.io

    try:
        archive = _repeatable(skops.io.dumps({"model": model_digest, "estimators": estimators}))
        # skops stores a lambda without complaint, and fails only when it is loaded.
        skops.io.loads(archive, trusted=skops.io.get_untrusted_types(data=archive))
    except Exception as error:  # skops passes on whatever an unusual object raises
        raise user_error(
            "estimator-cannot-be-stored",
            "skops cannot store {estimator}: {cause}. Use parts that can be imported by name, and no lambda.",
            estimator=type(estimators[0]).__name__,
            cause=str(error),
        ) from error
    return archive


def _repeatable(archive: bytes) -> bytes:
    """Without the clock and the memory addresses that skops puts in, and marked as foldwise's."""
    numbers: dict[str, int] = {}

    def number(address: str) -> int:
        return numbers.setdefault(address, len(numbers) + 1)

    def renamed(name: str) -> str:
        return f"{number(name)}{Path(name).suffix}"

    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(result, "w") as new:
        schema = re.sub(r'(?<="__id__": )\d+', lambda at: str(number(at[0])), old.read(_SCHEMA).decode())
        schema = re.sub(r'(?<="file": ")[^"]+', lambda at: renamed(at[0]), schema)
        new.writestr(zipfile.ZipInfo("foldwise"), b"")
        new.writestr(zipfile.ZipInfo(_SCHEMA), schema, zipfile.ZIP_DEFLATED)
        for name in old.namelist():
            if name != _SCHEMA:
                new.writestr(zipfile.ZipInfo(renamed(name)), old.read(name), zipfile.ZIP_DEFLATED)
    return result.getvalue()


def read(path: Path, header: Mapping[str, Any], count: int, trust: Iterable[str]) -> list[Any]:
    """The `count` estimators of the model whose file has that header."""
    import skops.io

    saved_with = header.get("scikit-learn")
    trusted = {*TRUSTED, *([trust] if isinstance(trust, str) else trust)}
    if not path.is_file():
        raise user_error(
            "archive-missing",
            "{path} is missing. It holds the model's estimator: keep it beside the model file.",
            path=path,
        )
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise ValueError(
                    Message(
                        "archive-too-large",
                        "it unpacks to more than {limit} GB",
                        limit=MOST_UNPACKED_BYTES >> 30,
                    )
                )
            content = _from_version_2(archive) if header["version"] == 2 else path.read_bytes()
        unknown = sorted(set(skops.io.get_untrusted_types(data=content)) - trusted)
        with warnings.catch_warnings(action="ignore"):
            stored = None if unknown else skops.io.loads(content, trusted=sorted(trusted))
    except Exception as error:  # a damaged archive or a changed library can fail in any way
        raise FoldwiseError(_cannot_load(path, str(error), saved_with)) from error
    if unknown:
        raise user_error(
            "archive-not-trusted",
            "{path} holds types that are not trusted: {types}. Loading them can run code. "
            "If you know where the file came from, name them with --trust, or trust=[...] in Python.",
            path=path,
            types=", ".join(unknown),
        )
    if (
        not isinstance(stored, dict)
        or stored.get("model") != header["sha256"]
        or len(stored["estimators"]) != count
    ):
        raise user_error(
            "archive-of-another-model",
            "{path} belongs to another model. Keep each model file with its own .skops file.",
            path=path,
        )
    if saved_with != library_version():
        message = Message(
            "archive-version-differs",
            "{name} was saved with scikit-learn {saved}, and this is {installed}. Check its predictions.",
            name=path.name,
            saved=saved_with,
            installed=library_version(),
        )
        warnings.warn(message, FoldwiseWarning, stacklevel=4)
    return list(stored["estimators"])


def _from_version_2(old: zipfile.ZipFile) -> bytes:
    schema = json.loads(old.read(_SCHEMA), object_hook=node_from_version_2)
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as new:
        new.writestr(_SCHEMA, json.dumps(schema))
        for name in old.namelist():
            if name != _SCHEMA:
                new.writestr(name, old.read(name))
    return result.getvalue()


def _cannot_load(path: Path, cause: str, saved_with: str | None) -> Message:
    if saved_with == library_version():
        return Message(
            "archive-damaged",
            "Cannot load {path}: {cause}. Restore the file, or fit again.",
            path=path,
            cause=cause,
        )
    return Message(
        "archive-needs-version",
        "Cannot load {path}: {cause}. It was saved with scikit-learn {saved}, and this is {installed}. "
        "Install that, or fit again.",
        path=path,
        cause=cause,
        saved=saved_with,
        installed=library_version(),
    )
