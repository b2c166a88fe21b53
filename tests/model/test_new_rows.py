"""Exposure, and rows beyond the training range."""

import warnings

import numpy as np
import polars as pl
import pytest
from handmade import handmade, line, member

import foldwise as fw
from foldwise.core.columns import Column
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import loss_named

CLAIMS = pl.DataFrame({"x": [0.0, 0, 0, 1, 1, 1], "years": [1.0, 2, 5, 0.5, 1, 2.5], "y": [1, 0, 3, 1, 2, 3]})


def rates(metric="deviance"):
    """The Poisson fit to CLAIMS, whose rates are 0.5 and 1.5."""
    extras = {"exposure": Column("years", "number"), "loss": loss_named("poisson")}
    return handmade(
        CLAIMS[["x"]], member([line()], [np.log(3)], np.log(0.5)), link=LOG, metric=metric, extras=extras
    )


def test_the_exposure_multiplies_the_prediction(tmp_path):
    rates().save(tmp_path)
    model = fw.load(tmp_path)
    assert model == rates() and model.columns == ["x", "years"]
    assert model.predict({"x": [1, 1, 1], "years": [4.0, 0.25, 0]}) == pytest.approx([6, 0.375, 0])


@pytest.mark.parametrize("method", ["predict", "explain", "drift"])
@pytest.mark.parametrize(
    ("years", "words"),
    [
        (None, "lacks the exposure column 'years'"),
        ([1, None], "'years' .* missing in data row 2"),
        ([1, -3], "'years' .* -3 in data row 2"),
    ],
)
def test_a_bad_exposure_is_named(method, years, words):
    with pytest.raises(fw.FoldwiseError, match=words):
        getattr(rates(), method)({"x": [0, 1]} | ({"years": years} if years else {}))


def test_a_bad_exposure_is_counted_across_batches(tmp_path):
    pl.DataFrame({"x": [0] * 600, "years": [1] * 599 + [-1]}).write_csv(tmp_path / "new.csv")
    with pytest.raises(fw.FoldwiseError, match="data row 600"):
        rates().predict(tmp_path / "new.csv", memory_limit="2kB")


def test_drift_scores_with_the_exposure():
    idle = pl.concat([CLAIMS, pl.DataFrame({"x": [1.0], "years": [0.0], "y": [0]})])
    for rows in (CLAIMS, idle):
        assert rates().drift(rows).now.value == pytest.approx(2.867455 / 6, abs=1e-6)
        assert rates("d2").drift(rows).now.value == pytest.approx(0.508517, abs=1e-6)
    assert "eviance is now 0.4779" in str(rates().drift(CLAIMS))


@pytest.mark.parametrize(("years", "y", "words"), [(1, -1, "values of 0 or more"), (0, 2, "no exposure")])
def test_drift_refuses_a_target_that_cannot_be(years, y, words):
    with pytest.raises(fw.FoldwiseError, match=f"'y' .* data row 2.*{words}"):
        rates().drift({"x": [0, 1], "years": [1, years], "y": [1, y]})


def test_rows_outside_the_range_are_counted_in_the_columns_that_matter():
    training = {name: [0.0, 10] for name in ("a", "b", "unused")}
    model = handmade(training, member([line(0, 0.0, (0.0, 10.0)), line(1)], [1, 1], 0))
    rows = {"a": [11, 5, None, 12, 10], "b": [-1, 11, 5, 12, 0], "unused": [5, 5, 11, 5, 5]}
    with pytest.warns(fw.FoldwiseWarning, match="3 rows lie outside the training range, in 'b', 'a'[.]"):
        assert model.predict(rows).tolist() == [9, 16, 5, 22, 10]


def test_the_range_is_that_of_all_the_training_rows_and_not_of_their_sample():
    model = handmade(
        {"x": [1.0, 9]}, member([line()], [1], 0), extras={"training_ranges": {"x": (0.0, 10.0)}}
    )
    with warnings.catch_warnings(action="error"):
        assert model.predict({"x": [0, 10]}).tolist() == [0, 10]
