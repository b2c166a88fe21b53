"""`foldwise predict` and `foldwise drift`."""

import sys
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from foldwise.cli.flags import Data, ReadingFlags, given, split_lists
from foldwise.cli.output import console, notices, print_json, until_pipe_closes
from foldwise.core.errors import user_error
from foldwise.core.folder import check_replaceable, is_ours
from foldwise.core.messages import Message
from foldwise.core.options import Options
from foldwise.model.names import PREDICTION, free_name
from foldwise.report.words import printable

if TYPE_CHECKING:
    import polars as pl

    from foldwise.model.explanation import Toward
    from foldwise.model.intervals import Intervals
    from foldwise.model.members import Predictor
    from foldwise.model.prediction import Prediction


def predict(
    model: Path,
    data: Data = "",
    /,
    *,
    ahead: int | None = None,
    out: Path | None = None,
    keep: list[str] | None = None,
    interval: float | None = None,
    horizon: float | None = None,
    reasons: int = 0,
    toward: str | None = None,
    threshold: float | None = None,
    top: float | None = None,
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
    ahead
        In place of DATA, forecast the next N periods, where the time column is the only input.
    out
        A .csv or .parquet file. Earlier predictions are replaced only if no column would be lost.
        Default: CSV on standard output.
    keep
        Columns to copy through, such as an id.
    interval
        For a number, add `low` and `high`: a range that should hold this share of true values, such as 0.9.
    horizon
        Of a model with --event, the time by which the risk is wanted. Default: the one of the fit.
    reasons
        Add the N input columns that move each row's score most, as reason_1, effect_1 and so on.
    toward
        Give only reasons that push toward this class, or high, low or any. Default: the predicted class, or
        any for a number.
    threshold
        Of two classes, predict the positive where its probability is above this, not the saved threshold.
    top
        Of two classes, predict the positive for this share of the rows: those most likely to be so.
    strict
        Exit with 1 if a column is so far from training that its units are in doubt.
    json
        Print the predictions as a JSON list of rows in place of CSV.
    trust
        Full names of further types that the model's .skops file may hold.
    """
    import numpy as np

    from foldwise.data.writing import write_table, written_names
    from foldwise.model.cuts import cut_at, cut_for_top
    from foldwise.model.explanation import toward_named
    from foldwise.model.horizon import next_rows
    from foldwise.model.model import load

    loaded = load(model, trust=split_lists(trust))
    predictor = loaded.predictor
    if horizon is not None:
        predictor = replace(predictor, outcome=predictor.outcome.by_horizon(horizon))
    _check_requests(predictor, reasons, threshold, top)
    if toward is not None and not reasons:
        raise user_error("toward-needs-reasons", "--toward chooses the reasons. Add --reasons 3.")
    way = toward_named(predictor.outcome, toward)
    intervals = None if interval is None else loaded._intervals(interval)
    if (ahead is None) != bool(data):
        raise user_error(
            "data-or-ahead", "Give either a file of new rows, or --ahead with a number of periods."
        )
    span = loaded.intervals.spread.horizon if loaded.intervals else None
    rows = data if ahead is None else next_rows(predictor, span, ahead)
    keep = keep if ahead is None else loaded.columns
    prediction = loaded._prediction(rows, Options.of(given(flags)), keep=keep or ())
    kept = prediction.table.find_all(keep or ())
    if out is not None:
        check_replaceable(out, prediction.table.paths, lambda path: PREDICTION in written_names(path))
    cut = predictor.outcome.cut if threshold is None else cut_at(threshold)
    ties: list[Message] = []
    if top is not None:
        # The cut depends on every row, so it takes a pass of its own, which keeps one number a row.
        scores = np.concatenate([batch.scores[:, 0] for batch in prediction.finite_batches()])
        cut, ties = cut_for_top(scores, top)
    predictor = replace(predictor, outcome=predictor.outcome.cut_at(cut))
    batches = _predictions(predictor, prediction, kept, intervals, reasons, way)
    if out is not None and out.exists():
        first = next(batches)
        _check_nothing_is_lost(out, first.columns)
        batches = chain([first], batches)
    frames = list(batches) if json else batches
    if out is not None or not json:
        with until_pipe_closes():
            write_table(map(_spelled_out, frames) if out is None and sys.stdout.isatty() else frames, out)
    if json:
        print_json([row for frame in frames for row in frame.to_dicts()])
    if strict:
        # The gate covers every row, even if the reader left early.
        deque(batches, maxlen=0)
    notices([*prediction.notices(), *ties, *(intervals.notices() if intervals else ())])
    return int(strict and bool(prediction.gross_shifts()))


def _check_requests(predictor: "Predictor", reasons: int, threshold: float | None, top: float | None) -> None:
    if reasons < 0:
        raise user_error("reasons-negative", "--reasons is {value}. Give a count, such as 3.", value=reasons)
    if reasons:
        predictor.linear_members()
    if threshold is not None and top is not None:
        raise user_error("threshold-and-top", "--threshold and --top each set the cut. Give just one.")
    if (threshold is not None or top is not None) and predictor.outcome.threshold is None:
        raise user_error(
            "cut-needs-two-classes",
            "{flag} needs a model of two classes, and {target!r} is not such a target. Leave it out.",
            flag="--top" if threshold is None else "--threshold",
            target=predictor.outcome.name,
        )
    if threshold is not None and not 0 <= threshold <= 1:
        raise user_error(
            "threshold-range",
            "--threshold is {value:g}. Give a probability from 0 to 1, such as 0.3.",
            value=threshold,
        )
    if top is not None and not 0 < top <= 1:
        raise user_error(
            "top-range",
            "--top is {value:g}. Give a share above 0 and up to 1, such as 0.1 for a tenth.",
            value=top,
        )


def _check_nothing_is_lost(out: Path, columns: Sequence[str]) -> None:
    from foldwise.data.writing import written_names

    if is_ours(out):
        raise user_error(
            "output-is-held-out", "{path} holds a run's held-out predictions. Choose another --out.", path=out
        )
    # In a CSV file, a name that looks like a formula is written after an apostrophe.
    old, new = (Counter(name.removeprefix("'") for name in names) for names in (written_names(out), columns))
    if lost := list(old - new):
        raise user_error(
            "output-holds-more",
            "{path} holds {columns:list}, which this run would not write. Move it, or choose another --out.",
            path=out,
            columns=lost,
        )


def _predictions(
    predictor: "Predictor",
    prediction: "Prediction",
    keep: Sequence[str],
    intervals: "Intervals | None",
    n_reasons: int,
    toward: "Toward",
) -> Iterator["pl.DataFrame"]:
    import polars as pl

    from foldwise.model.explanation import reasons

    texts = prediction.table.text_batches(keep) if keep else None
    for batch in prediction.finite_batches():
        results = [predictor.outcome.predictions(batch.scores, batch.exposure)]
        if predictor.outcome.classes:
            results += list(predictor.outcome.sorted_probabilities(batch.scores).T)
        columns = dict(zip(predictor.prediction_columns, map(pl.Series, results), strict=True))
        if intervals:
            columns |= dict(zip(("low", "high"), map(pl.Series, intervals(batch).T), strict=True))
        if n_reasons:
            columns |= reasons(predictor, batch, n_reasons, toward)
        kept: dict[str, pl.Series] = {}
        for column in next(texts) if texts else ():
            kept[free_name(column.name, {*columns, *kept})] = column
        yield pl.DataFrame(kept | columns)


def _spelled_out(frame: "pl.DataFrame") -> "pl.DataFrame":
    """For a terminal, which would act on an escape code in a label or a name."""
    import polars as pl

    columns: dict[str, pl.Series] = {}
    for column in frame.get_columns():
        texts = column.drop_nulls().unique() if column.dtype == pl.String else ()
        changes = {text: shown for text in texts if (shown := printable(text)) != text}
        columns[free_name(printable(column.name), columns)] = column.replace(changes) if changes else column
    return pl.DataFrame(columns)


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
    """Tell whether new rows resemble the training rows and, if they hold the target, score as the test did.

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
    from foldwise.report.terminal import show_drift

    found, noticed = load(model, trust=split_lists(trust))._drift(data, Options.of(given(flags)))
    notices(noticed)
    if json:
        print_json(found.summary())
    else:
        show_drift(found, console())
    return int(fail and found.drifted)
