"""The user's handle on what `fit` found."""

import html
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import polars as pl

from foldwise.core.catalogue import current_language
from foldwise.core.errors import user_error
from foldwise.core.folder import is_ours, write_together
from foldwise.core.language import speaking
from foldwise.core.messages import in_english
from foldwise.data.writing import csv_text
from foldwise.model.members.linear import Linear
from foldwise.model.model import Model
from foldwise.report.results import Results
from foldwise.report.summary import plain, summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HELD_OUT = "held-out.csv"
OUTPUTS = ("model.json", "model.skops", "summary.json", "report.html")

Method = TypeVar("Method", bound=Callable[..., Any])


def _in_its_language(method: Method) -> Method:
    """A study words everything in the language in which it was fitted."""

    @wraps(method)
    def spoken(study: "Study", *arguments: Any, **keywords: Any) -> Any:
        with speaking(study._language):
            return method(study, *arguments, **keywords)

    return cast(Method, spoken)


class Study:
    """`print(study)` gives the verdict, and a notebook shows the report. Tables are polars dataframes."""

    def __init__(
        self, results: Results, model: Model, inputs: Sequence[Path], held_out: pl.DataFrame | None
    ) -> None:
        self._results, self._model, self._inputs = results, model, inputs
        self._held_out, self._language = held_out, current_language()

    @property
    def model(self) -> Model:
        return self._model

    @_in_its_language
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return summary(self._results)

    @property
    def candidates(self) -> pl.DataFrame:
        """The best of each model and degree. `gain` is its paired lead over the choice."""
        rows = [
            {
                **{name: getattr(each, name) for name in ("model", "degree", "terms", "complexity")},
                "params": json.dumps(plain(each.params)),
                "cv": each.cv.value,
                "cv_low": each.cv.low,
                "cv_high": each.cv.high,
                "gain": each.gain.value,
                "gain_low": each.gain.low,
                "gain_high": each.gain.high,
                "failure": each.failure,
                "loss": each.loss,
            }
            for each in self._results.candidates
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    @property
    def coefficients(self) -> pl.DataFrame:
        """The non-zero coefficients of a linear choice, for one unit and for one standard deviation."""
        schema = {
            "term": pl.String,
            "value": pl.Float64,
            "per_sd": pl.Float64,
            "label": pl.String,
            "survival": pl.Float64,
        }
        return pl.DataFrame(
            [[getattr(each, name) for name in schema] for each in self._results.coefficients],
            schema,
            orient="row",
        )

    @property
    def curves(self) -> dict[str, pl.DataFrame]:
        """Those that apply of penalty, degree, complexity, learning, and the two of bias and variance."""
        results, diagnosis = self._results, self._results.diagnosis
        curves = {
            "penalty": results.penalty_curve,
            "degree": results.degree_curve,
            "complexity": results.complexity_curve,
            "learning": diagnosis.learning,
            "bias-variance-penalty": diagnosis.along_penalty,
            "bias-variance-degree": diagnosis.across_degrees,
        }
        tables = {}
        for name, curve in curves.items():
            if curve is not None:
                parts = asdict(curve)
                columns = {
                    parts["setting"] if key == "values" else key: each
                    for key, each in parts.items()
                    if hasattr(each, "shape")
                }
                tables[name] = pl.DataFrame(columns, nan_to_null=True)
        return tables

    @property
    def importance(self) -> pl.DataFrame:
        """How much the out-of-fold loss rises when each column is shuffled, the most important first."""
        rows = [
            (each.column, each.gain.value, each.gain.low, each.gain.high) for each in self._results.importance
        ]
        schema = {"column": pl.String, "importance": pl.Float64, "low": pl.Float64, "high": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    @property
    @_in_its_language
    def effects(self) -> pl.DataFrame:
        """What each column adds to the score: along a number's curve, at each level, and by leading words.

        `value` is text, since it holds both numbers and levels; null stands for a missing value. `part` names
        the part of a date, and `label` the class where there are more than two.
        """
        results = self._results
        if not isinstance(self._model.predictor.members[0], Linear):
            raise user_error(
                "effects-of-foreign",
                "{model} is another library's estimator, so its effects cannot be read from it. "
                "Use study.importance, or fit a linear or additive model.",
                model=results.choice.model,
            )
        rows = []
        for each in results.effects:
            bands = [
                [None] * len(each.values) if end is None else end.tolist() for end in (each.low, each.high)
            ]
            values = (None if value is None else str(in_english(value)) for value in each.values)
            points = zip(values, each.effect.tolist(), *bands, strict=True)
            rows += [(each.column, *point, each.part, each.label) for point in points]
        numbers = dict.fromkeys(("effect", "low", "high"), pl.Float64)
        schema = {"column": pl.String, "value": pl.String, **numbers, "part": pl.String, "label": pl.String}
        return pl.DataFrame(rows, schema, orient="row")

    @property
    @_in_its_language
    def held_out(self) -> pl.DataFrame:
        """Each row's prediction by a model that never saw it."""
        if self._held_out is None:
            raise user_error(
                "held-out-not-kept",
                "The table was streamed, so its held-out rows were not kept. Fit again with held_out=True.",
            )
        return self._held_out

    @_in_its_language
    def figures(self) -> dict[str, "Figure"]:
        """Each chart of the report, by name."""
        from foldwise.report.drawing.figure import figure
        from foldwise.report.page import exhibits

        return {
            each.name: figure(each.plot, each.title)
            for each in exhibits(self._results, self._model.predictor)
        }

    @_in_its_language
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write model.json, summary.json, report.html and any held-out.csv: all of them, or none."""
        folder = Path(folder)
        files = {
            "report.html": self._page().encode(),
            **self._model._files("model.json"),
            "summary.json": (json.dumps(self.summary(), indent=2, ensure_ascii=False) + "\n").encode(),
        }
        if "held_out" in self._results.given:
            files[HELD_OUT] = "".join(csv_text([self.held_out])).encode()
        elif (old := folder / HELD_OUT).is_file() and is_ours(old):
            files[HELD_OUT] = None  # It describes an earlier run.
        write_together(folder, files, self._inputs)

    @_in_its_language
    def _page(self) -> str:
        from foldwise.report.page import study_page

        return study_page(self._results, self._model)

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles out of the notebook's.
        style, page = "width: 100%; height: 760px; border: 0", html.escape(self._page())
        about = f'title="foldwise report" sandbox="allow-scripts" style="{style}"'
        return f'<iframe {about} srcdoc="{page}"></iframe>'

    @_in_its_language
    def __repr__(self) -> str:
        from foldwise.report.verdict import verdict

        return str(verdict(self._results))
