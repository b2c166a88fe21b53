"""The user's handle on what `fit` found."""

import html
import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from foldwise.assess.results import Results
from foldwise.assess.summary import plain, summary
from foldwise.core.folder import write_together
from foldwise.model.contents import Contents
from foldwise.model.model import Model
from foldwise.model.storage import model_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OUTPUTS = ("model.json", "model.skops", "summary.json", "report.html")


class Study:
    """`print(study)` gives the verdict, and a notebook shows the report. Tables are polars dataframes."""

    def __init__(self, results: Results, contents: Contents, inputs: Sequence[Path]) -> None:
        self._results, self._contents, self._inputs = results, contents, inputs

    @property
    def model(self) -> Model:
        return Model(self._contents)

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
        """Where they apply: penalty, degree, learning, bias-variance-penalty and bias-variance-degree."""
        results, diagnosis = self._results, self._results.diagnosis
        curves = {
            "penalty": results.penalty_curve,
            "degree": results.degree_curve,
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

    def figures(self) -> dict[str, "Figure"]:
        """Each chart of the report, by name."""
        from foldwise.report.charts import figures

        return figures(self._results)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write model.json, summary.json and report.html: all of them, or on any fault none."""
        files = {
            **model_files(self._contents, "model.json"),
            "summary.json": (json.dumps(self.summary(), indent=2, ensure_ascii=False) + "\n").encode(),
            "report.html": self._page().encode(),
        }
        write_together(Path(folder), files, self._inputs)

    def _page(self) -> str:
        from foldwise.report.page import study_page

        return study_page(self._results)

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles out of the notebook's.
        style, page = "width: 100%; height: 760px; border: 0", html.escape(self._page())
        return f'<iframe title="foldwise report" sandbox style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        from foldwise.report.verdict import verdict

        return str(verdict(self._results))
