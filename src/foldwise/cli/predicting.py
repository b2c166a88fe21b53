"""`foldwise predict` and `foldwise drift`."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from foldwise.cli.flags import Data, ReadingFlags, given
from foldwise.cli.output import console, notices, print_json, until_pipe_closes
from foldwise.core.folder import check_replaceable
from foldwise.core.options import Options

if TYPE_CHECKING:
    import polars as pl

    from foldwise.model.prediction import Prediction

PREDICTION, PROBABILITY_PREFIX = "prediction", "probability_"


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
    flags: ReadingFlags | None = None,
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
        A .csv or .parquet file, new or of earlier predictions. Default: CSV on standard output.
    keep
        Columns to copy through, such as an id.
    strict
        Exit with 1 if a column is so far from training that its units are in doubt.
    json
        Print the predictions as a JSON list of rows in place of CSV.
    trust
        Full names of further types that the model's .skops file may hold.
    """
    from foldwise.model.model import load
    from foldwise.model.prediction import Prediction
    from foldwise.tables.writing import write_table, written_names

    contents = load(model, trust=_split(trust))._contents
    prediction = Prediction(contents, data, Options.of(given(flags)), keep=keep or ())
    batches = _predictions(prediction, prediction.table.find_all(keep or ()))
    if out is not None:
        check_replaceable(out, prediction.table.paths, lambda path: PREDICTION in written_names(path))
    frames = list(batches) if json else batches
    if out is not None or not json:
        with until_pipe_closes():
            write_table(frames, out)
    if json:
        print_json([row for frame in frames for row in frame.to_dicts()])
    if strict:
        # The gate covers every row, even if the reader left early.
        deque(batches, maxlen=0)
    notices(prediction.notices())
    return int(strict and bool(prediction.gross_shifts()))


def _split(lists: Sequence[str] | None) -> list[str]:
    return [name.strip() for entry in lists or () for name in entry.split(",") if name.strip()]


def _predictions(prediction: "Prediction", keep: Sequence[str]) -> Iterator["pl.DataFrame"]:
    import polars as pl

    contents, texts = prediction.contents, prediction.table.text_batches(keep) if keep else None
    labels = [f"{PROBABILITY_PREFIX}{label}" for label in sorted(contents.target.classes)]
    for scores in prediction.finite_scores():
        columns = {PREDICTION: contents.predictions(scores)}
        if labels:
            columns |= dict(zip(labels, contents.sorted_probabilities(scores).T, strict=True))
        kept: dict[str, pl.Series] = {}
        for column in next(texts) if texts else ():
            name = column.name
            while name in columns or name in kept:
                name += "_input"
            kept[name] = column
        yield pl.DataFrame({**kept, **columns})


def drift(
    model: Path,
    data: Data,
    /,
    *,
    fail: bool = False,
    json: bool = False,
    trust: list[str] | None = None,
    flags: ReadingFlags | None = None,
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
    from foldwise.model.model import load
    from foldwise.model.monitoring import measure_drift
    from foldwise.report.terminal import show_drift

    found, noticed = measure_drift(load(model, trust=_split(trust))._contents, data, Options.of(given(flags)))
    notices(noticed)
    if json:
        print_json(found.summary())
    else:
        show_drift(found, console())
    return int(fail and found.drifted)
