"""`foldwise predict` and `foldwise drift`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from foldwise.cli.fitting import Data
from foldwise.cli.flags import ReadingFlags, given
from foldwise.cli.output import as_json, console, notices
from foldwise.core.errors import FoldwiseError
from foldwise.core.plan import Options

if TYPE_CHECKING:
    import polars as pl

    from foldwise.model.prediction import Prediction


def predict(
    model: Path,
    data: Data,
    /,
    *,
    out: Path | None = None,
    keep: list[str] | None = None,
    strict: bool = False,
    json: bool = False,
    trust: list[str] | None = None,
    flags: ReadingFlags | None = None,  # type: ignore[valid-type]
) -> int:
    """Write a prediction for each row of a table, in order.

    Example: `foldwise predict run/model.json new.csv --keep customerID --out predictions.csv`

    Parameters
    ----------
    model
        The model.json that `fit` wrote.
    data
        The new rows. Columns are matched by name.
    out
        A .csv or .parquet file. Default: CSV on standard output.
    keep
        Columns to copy through, such as an id.
    strict
        Exit with 1 if a column is so far from training that its units are in doubt.
    json
        Print the predictions as a JSON list of rows in place of CSV.
    trust
        Full names of further types that the model's .skops file may hold.
    """
    from foldwise.model.prediction import Prediction
    from foldwise.model.storage import load
    from foldwise.tables import write_table

    contents, kept = load(model, trust=_split(trust))._contents, _split(keep)
    prediction = Prediction(contents, data, Options.of(given(flags)), keep=kept)
    inputs = (*prediction.table.paths, model / "model.json" if model.is_dir() else model)
    if out is not None and out.exists() and any(out.samefile(path) for path in inputs):
        raise FoldwiseError(f"{out} is an input and would be overwritten. Choose another --out.")
    batches = _predictions(prediction, kept)
    if json:
        frames = list(batches)
        batches = iter(frames)
        print(as_json([row for frame in frames for row in frame.to_dicts()]), end="")
    if out is not None or not json:
        write_table(batches, out)
    notices(prediction.notices())
    return int(strict and bool(prediction.gross_shifts()))


def _split(lists: Sequence[str] | None) -> list[str]:
    return [name for entry in lists or () for name in entry.split(",") if name.strip()]


def _predictions(prediction: "Prediction", keep: Sequence[str]) -> Iterator["pl.DataFrame"]:
    import polars as pl

    contents, texts = prediction.contents, prediction.table.text_batches(keep) if keep else None
    for _, scores in prediction.batches():
        columns = {"prediction": contents.predictions(scores)}
        if classes := sorted(contents.target.classes):
            columns |= dict(
                zip(
                    (f"probability_{label}" for label in classes),
                    contents.sorted_probabilities(scores).T,
                    strict=True,
                )
            )
        frame = pl.DataFrame(columns)
        if texts is not None:
            kept = next(texts)
            frame = kept.rename({name: f"{name}_input" for name in kept.columns if name in columns}).hstack(
                frame
            )
        yield frame


def drift(
    model: Path,
    data: Data,
    /,
    *,
    fail: bool = False,
    json: bool = False,
    trust: list[str] | None = None,
    flags: ReadingFlags | None = None,  # type: ignore[valid-type]
) -> int:
    """Tell whether new rows still resemble the training rows and, if they hold the target, score as promised.

    Example: `foldwise drift run/model.json march.csv`

    Parameters
    ----------
    model
        The model.json that `fit` wrote.
    data
        The new rows.
    fail
        Exit with 1 if there is drift.
    json
        Print the result as JSON.
    trust
        Full names of further types that the model's .skops file may hold.
    """
    from foldwise.model.monitoring import measure_drift
    from foldwise.model.storage import load
    from foldwise.report.terminal import show_drift

    found, noticed = measure_drift(load(model, trust=_split(trust))._contents, data, Options.of(given(flags)))
    notices(noticed)
    if json:
        print(as_json(found.summary()), end="")
    else:
        show_drift(found, console())
    return int(fail and found.drifted)
