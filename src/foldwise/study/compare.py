"""`fw.compare`: the paired difference of two runs, on the test rows that they share or on new ones."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from foldwise.core.arrays import Array
from foldwise.core.columns import folded
from foldwise.core.errors import FoldwiseWarning, suggestion, user_error
from foldwise.core.estimate import Estimate
from foldwise.core.messages import Message
from foldwise.core.options import Options
from foldwise.data.variables import codes_of
from foldwise.data.writing import csv_text
from foldwise.metrics.definitions import METRICS, metric_label, metric_named
from foldwise.metrics.measures import paired_differences
from foldwise.metrics.sample import Predictions
from foldwise.metrics.scorecard import plain_estimates
from foldwise.model.drift.monitor import Labelled
from foldwise.model.model import Model, load
from foldwise.objectives.links import probabilities, scores_from_probabilities
from foldwise.objectives.losses import loss_named
from foldwise.report.words import with_range
from foldwise.study.study import HELD_OUT, Study

# Beside the row and its truth, what both runs must agree on for their rows to be paired.
SHARED_COLUMNS = ("fold", "weight", "group", "time")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[str, Estimate]):
    """Metric name -> the second run's score less the first's. `metric` is the first run's own."""

    differences: Mapping[str, Estimate]
    metric: str
    n_rows: int

    def __getitem__(self, name: str) -> Estimate:
        key = str(name).strip().lower().replace("_", "-")
        if key not in self.differences:
            raise KeyError(
                Message(
                    "compare-no-metric",
                    "Both runs have no {name!r}. {hint}",
                    name=name,
                    hint=suggestion(key, self),
                )
            )
        return self.differences[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.differences)

    def __len__(self) -> int:
        return len(self.differences)

    def sentence(self, metric: str | None = None) -> str:
        """Which run is better on a metric, by default the one that the first run chose on."""
        name = metric or self.metric
        difference = self[name]
        about = {"metric": metric_label(name), "difference": with_range(difference)}
        if difference.low is None or difference.high is None:
            return Message(
                "compare-undefined", "The runs cannot be compared on {metric}: {difference}.", **about
            )
        if difference.low <= 0 <= difference.high:
            return Message(
                "compare-tie",
                "Neither run is clearly better on {metric}: B minus A is {difference}.",
                **about,
            )
        higher_is_better = name not in METRICS or METRICS[name].higher_is_better
        better = "B" if (difference.low > 0) == higher_is_better else "A"
        return Message(
            "compare-winner",
            "Run {run} is better on {metric}: B minus A is {difference}.",
            run=better,
            **about,
        )

    def summary(self) -> dict[str, Any]:
        """Plain data, ready for JSON."""
        return {
            "rows": self.n_rows,
            "metric": self.metric,
            "sentence": self.sentence(),
            "differences": plain_estimates(self.differences),
        }

    def __repr__(self) -> str:
        title = Message(
            "compare-title",
            "B minus A on the same {count:test row|test rows}, with 95% intervals",
            count=self.n_rows,
        )
        lines = (f"  {name:<18} {with_range(estimate)}" for name, estimate in self.items())
        return "\n".join([self.sentence(), "", title, *lines])


def compare(
    a: Study | Model | str | os.PathLike[str],
    b: Study | Model | str | os.PathLike[str],
    *,
    on: Any = None,
    trust: Sequence[str] = (),
    **reading: Any,
) -> Comparison:
    """b - a on every metric, with intervals that pair the rows.

    Each is a `Study`, or the folder of a run that was made with `--held-out`, and their test rows are used.

    on: new rows with their target, to use instead. Any run will then do, and so will a `Model` or its file.
    trust, reading: as for `load` and `Model.predict`.
    """
    options = Options.of(reading)
    if on is not None:
        comparison, notices = compare_on(a, b, on, trust, options)
        for notice in notices:
            warnings.warn(notice, FoldwiseWarning, stacklevel=2)
        return comparison
    first, second = _Run.of(a), _Run.of(b)
    if "survival" in (first.summary.get("task"), second.summary.get("task")):
        raise user_error(
            "compare-events-need-rows",
            "Models of a time to an event are compared on new rows. Give them with --on.",
        )
    _require_same_rows(first, second)
    betas = sorted({1.0, *(metric_named(run.summary["metric"]).beta or 1.0 for run in (first, second))})
    differences = paired_differences(*(run.predictions(first.classes, betas) for run in (first, second)))
    metric = first.summary["metric"] if first.summary["metric"] in differences else next(iter(differences))
    return Comparison(differences, metric, first.rows.height)


def compare_on(
    a: Study | Model | str | os.PathLike[str],
    b: Study | Model | str | os.PathLike[str],
    rows: Any,
    trust: Sequence[str],
    options: Options,
) -> tuple[Comparison, list[str]]:
    """Two models on new rows, and notices on those rows."""
    metrics, read, notices = [], [], []
    for run in (a, b):
        model = (
            run.model if isinstance(run, Study) else run if isinstance(run, Model) else load(run, trust=trust)
        )
        monitor, prediction = model._monitored(rows, options)
        labelled = monitor.read(prediction)[1]
        if labelled is None or not labelled.scored.any():
            raise user_error(
                "compare-needs-target",
                "{table} has no row to score. Give rows that hold the target {target!r}.",
                table=prediction.table.name,
                target=monitor.target.name,
            )
        metrics.append(monitor.expected.metric)
        read.append(labelled)
        notices += [*prediction.notices(), *labelled.notices]
    first, second = _paired(*read)
    betas = sorted({1.0, *first.betas, *second.betas})
    differences = paired_differences(replace(first, betas=betas), replace(second, betas=betas))
    if first.grid and second.grid and first.grid.cuts != second.grid.cuts:
        del differences["deviance"]  # Each is measured on stretches of its own.
    metric = metrics[0] if metrics[0] in differences else next(iter(differences))
    return Comparison(differences, metric, len(first.y)), list(dict.fromkeys(notices))


def _paired(a: Labelled, b: Labelled) -> tuple[Predictions, Predictions]:
    """The rows that both can score, in the first model's class numbers, and drawn as either model knows."""
    first, second = (each.rows.take(a.scored & b.scored) for each in (a, b))
    if a.target != b.target or {*first.classes} != {*second.classes}:
        raise user_error(
            "compare-other-target",
            "The two models predict different things, so their scores cannot be paired. Give models of "
            "the same target, with the same classes.",
        )
    if (first.grid or second.grid) and not (
        first.grid
        and second.grid
        and first.grid.horizon == second.grid.horizon
        and np.array_equal(first.y, second.y)
    ):
        raise user_error(
            "compare-other-event",
            "The two models differ in their event or horizon, so their scores cannot be paired. "
            "Fit both with the same --event and --horizon.",
        )
    if first.classes != second.classes:
        assert second.scores is not None
        order = [second.classes.index(label) for label in first.classes]
        scores = scores_from_probabilities(probabilities(second.scores)[:, order])
        decided = np.argsort(order)[second.decisions]
        second = replace(second, y=first.y, classes=first.classes, scores=scores, decided=decided)
    drawn = {
        name: getattr(second if getattr(first, name) is None else first, name)
        for name in ("weight", "groups", "times", "exposure")
    }
    return replace(first, **drawn), replace(second, **drawn)


@dataclass(frozen=True)
class _Run:
    """rows: the test rows of its held-out table, with every cell as the file spells it."""

    summary: Mapping[str, Any]
    rows: pl.DataFrame

    @classmethod
    def of(cls, run: Study | Model | str | os.PathLike[str]) -> Self:
        if isinstance(run, Model):
            raise user_error(
                "compare-model-needs-rows", "A model keeps no test rows. Give new rows with on=."
            )
        if isinstance(run, Study):
            return cls(run.summary(), _as_written(run.held_out.filter(part="test")))
        path = Path(run).expanduser()
        folder = path.parent if path.is_file() else path
        if (folder / "summary.json").is_file() and not (folder / HELD_OUT).is_file():
            raise user_error(
                "compare-needs-held-out",
                "{folder} has no {name}. Fit both runs again with --held-out, or give --on.",
                folder=str(folder),
                name=HELD_OUT,
            )
        try:
            summary = json.loads((folder / "summary.json").read_bytes())
            found = cls(
                summary, pl.read_csv((folder / HELD_OUT).read_bytes(), infer_schema=False).filter(part="test")
            )
            predictions = found.predictions(found.classes, [1.0]).counted()
            if (
                predictions.scores is None
                or np.isnan(predictions.scores).any()
                or np.isnan(predictions.y).any()
            ):
                raise ValueError("a cell is empty")
        except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
            raise user_error(
                "compare-not-a-run",
                "{folder} does not hold a run as foldwise wrote it. Give the folder that "
                "`foldwise fit --held-out` wrote, with its files unchanged.",
                folder=str(folder),
            ) from error
        return found

    @property
    def classes(self) -> list[str]:
        """In class-number order, so that of two the second is the positive."""
        return sorted(self.summary["classes"], key=lambda label: label == self.summary["positive"])

    def predictions(self, classes: list[str], betas: list[float]) -> Predictions:
        rows, deviance = self.rows, self.summary["deviance"]
        drawn: dict[str, Any] = {
            "weight": self._numbers("weight"),
            "folds": self._numbers("fold"),
            "groups": rows["group"].rank("dense").to_numpy() if "group" in rows else None,
            # Dates sort as they are spelled, and numbers do not.
            "times": _ranks(rows["time"]) if "time" in rows else None,
        }
        if not classes:
            loss = deviance and loss_named(deviance["loss"], power=deviance["power"])
            truth, predicted = (rows[name].cast(pl.Float64).to_numpy() for name in ("truth", "prediction"))
            return Predictions(
                truth, predicted[:, None], loss=loss, exposure=self._numbers("exposure"), **drawn
            )
        spelled = [folded(label) for label in _as_written(pl.DataFrame({"label": classes}))["label"]]
        truth, decided = (
            codes_of(rows[name].replace({each: folded(each) for each in rows[name].unique()}), spelled)
            for name in ("truth", "prediction")
        )
        if min(truth.min(), decided.min()) < 0:
            raise ValueError("a label is not among the classes")
        chances = np.column_stack([rows[f"probability_{label}"].cast(pl.Float64) for label in classes])
        return Predictions(truth, scores_from_probabilities(chances), classes, decided, betas=betas, **drawn)

    def _numbers(self, name: str) -> Array | None:
        if name not in self.rows or not self.rows[name].count():
            return None
        return self.rows[name].cast(pl.Float64).to_numpy()


def _ranks(times: pl.Series) -> Array:
    numbers = times.cast(pl.Float64, strict=False)
    return (times if numbers.has_nulls() else numbers).rank("dense").to_numpy()


def _as_written(table: pl.DataFrame) -> pl.DataFrame:
    return pl.read_csv("".join(csv_text([table])).encode(), infer_schema=False)


def _agree(a: _Run, b: _Run, name: str) -> bool:
    """A spreadsheet that saves the file again keeps 15 digits, and writes 7.0 as 7 and true as TRUE."""
    if name not in a.rows or name not in b.rows:
        return (name in a.rows) == (name in b.rows)
    first, second = (run.rows[name].str.to_lowercase() for run in (a, b))
    if len(first) != len(second):
        return False
    x, y = (cells.cast(pl.Float64, strict=False).to_numpy() for cells in (first, second))
    return bool((first.eq_missing(second).to_numpy() | np.isclose(x, y, rtol=1e-14, atol=0)).all())


def _require_same_rows(a: _Run, b: _Run) -> None:
    if not (_agree(a, b, "row") and _agree(a, b, "truth") and {*a.classes} == {*b.classes}):
        raise user_error(
            "compare-other-rows",
            "The two runs were tested on different rows, so their scores cannot be paired. Fit both to "
            "the same table and target, with the same --seed, --test-size, --group and --time, or give "
            "both the same --test file. Or compare them on new rows, with --on.",
        )
    for name in SHARED_COLUMNS:
        if not _agree(a, b, name):
            raise user_error(
                "compare-other-draw",
                "The two runs differ in the {column!r} of their test rows, so their scores cannot be "
                "paired. Fit both with the same --seed, --folds, --weight, --group and --time.",
                column=name,
            )
