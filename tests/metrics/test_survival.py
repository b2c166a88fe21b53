"""Times to an event: each statistic against a slow, obvious one, and against R's survival package."""

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.cli import main
from foldwise.metrics.event_scorecard import event_scorecard
from foldwise.metrics.sample import Predictions, Sample
from foldwise.metrics.survival import Censoring, concordance, row_deviances
from foldwise.objectives.survival import Grid, RiskSets, durations, events, signed

TIED = signed(np.array([2.0, 3, 3, 5, 7, 8, 9, 9]), np.array([1, 1, 0, 1, 0, 1, 0, 1]))
TIED_X = np.array([1.0, 1, 1, 0, 1, 0, 0, 0])


def drawn(n, seed=0, slope=1.0, censoring=1.0, digits=9):
    """The truth, and the true log hazard ratios. The baseline hazard is 1."""
    rng = np.random.default_rng(seed)
    score = slope * rng.normal(size=n)
    event, lost = rng.exponential(np.exp(-score)), rng.exponential(1 / censoring, n)
    return signed(np.minimum(event, lost).round(digits), event <= lost), score


def plain(n):
    return Sample(np.ones(n))


def test_ties_and_censoring_give_the_values_of_r():
    assert concordance(plain(8), TIED, TIED_X).estimate.value == pytest.approx(0.675)
    sets = RiskSets(TIED)
    assert dict(zip(sets.times, sets.kaplan_meier(), strict=True))[8] == pytest.approx(0.4)
    assert [Censoring(plain(8), TIED, at).risk().value for at in (3, 8)] == pytest.approx([0.25, 0.6])


def test_concordance_counts_every_pair_once_within_its_fold():
    y, score = drawn(120, digits=1)
    score, rng = score.round(1), np.random.default_rng(1)
    sample = Sample.of(120, rng.uniform(0.2, 3, 120), None, rng.integers(3, size=120))
    time, ended = durations(y), events(y)
    outlasts = (time[None] > time[:, None]) | ((time[None] == time[:, None]) & ~ended[None])
    pairs = (
        np.outer(sample.weight * ended, sample.weight) * outlasts * (sample.folds == sample.folds[:, None])
    )
    right = (pairs * (1 + np.sign(score[:, None] - score)) / 2).sum() / pairs.sum()
    assert concordance(sample, y, score).estimate.value == pytest.approx(right)


def test_the_observed_risk_is_kaplan_meiers_with_greenwoods_variance():
    y, _ = drawn(300, digits=1)
    sets, censoring = RiskSets(y), Censoring(plain(300), y, 0.8)
    early, at_risk = sets.times <= 0.8, sets.at_risk(np.ones(300))
    free = sets.kaplan_meier()[early][-1]
    greenwood = free**2 * (sets.n_events[early] / at_risk[early] / (at_risk - sets.n_events)[early]).sum()
    values = censoring.values(censoring.had_event)
    assert values.mean() == pytest.approx(1 - free)
    assert values.var() / 300 == pytest.approx(greenwood, rel=0.05)


def test_the_brier_score_is_that_of_the_rows_before_they_were_censored():
    (y, score), (whole, _) = drawn(20_000), drawn(20_000, censoring=1e-9)
    risk = -np.expm1(-np.exp(score))
    card = event_scorecard(Predictions(y, risk[:, None], grid=Grid((0, 1), (), 1)), {})
    brier = card.metrics["brier"]
    assert brier.low < np.mean(np.square((whole <= 1) - risk)) < brier.high < brier.low + 0.015


def test_no_risk_is_observed_beyond_the_follow_up():
    y = signed(np.arange(1.0, 7), np.array([1, 0, 1, 1, 0, 0]))
    card = event_scorecard(Predictions(y, np.full((6, 1), 0.5), grid=Grid((0, 7), (), 7)), {})
    assert card.metrics["brier"].value is None and card.risks.overall.observed.value is None


@pytest.mark.parametrize("censoring", [1e-9, 1.0])
def test_the_true_model_has_the_least_deviance_though_each_has_its_own_baseline(censoring):
    y, score = drawn(5_000, censoring=censoring)
    grid, models = Grid.of(y, 0.5), np.outer(score, [0, 0.8, 1, 1.2])
    baselines = grid.baselines(RiskSets(y), models)
    losses = [
        row_deviances(grid, y, np.outer(np.exp(models[:, at]), baselines[at])).mean() for at in range(4)
    ]
    assert np.argmin(losses) == 2 and losses[0] > 1.08 * losses[2]


def test_the_deviance_is_finite_before_the_first_event_and_after_the_last():
    y, _ = drawn(400)
    grid, middle = Grid.of(y, 0.5), y[~events(y) | ((y > 0.2) & (y < 0.5))]
    baseline = grid.baselines(RiskSets(middle), np.zeros((len(middle), 1)))
    losses = row_deviances(grid, np.array([0.0, -0.0, 0.01, 1.5, 1e6, -1e6]), np.tile(baseline, (6, 1)))
    assert losses[1] == 0 and (losses >= 0).all() and losses.max() < 20


@pytest.mark.parametrize("n", [12, 100, 3_000])
def test_the_grid_holds_no_ones_time(n):
    y, _ = drawn(n)
    grid = Grid.of(y, 0.1234)
    assert not np.isin(grid.times, durations(y)).any() and grid.times[-1] <= durations(y).max()
    steps = np.diff(np.searchsorted(np.sort(y[events(y)]), np.setdiff1d(grid.times, [0.1234])))
    assert len(grid.times) <= 32 and steps.min() >= min(5, events(y).sum() - 1)


def test_score_takes_any_models_risks_or_ranks(tmp_path, capsys):
    y, score = drawn(300)
    table = {
        "days": durations(y),
        "end": np.where(events(y), "dead", "alive"),
        "risk": -np.expm1(-np.exp(score)),
    }
    risks, ranks = (
        fw.score(table["days"], score=each, event=table["end"], horizon=1) for each in (table["risk"], score)
    )
    assert risks["concordance"] == ranks["concordance"] and risks["concordance"].low > 0.65
    assert risks["brier"].high < risks.summary()["baseline"]["brier"] and ranks["brier"].value is None
    assert "below 0.5" in fw.score(table["days"], score=-score, event=table["end"]).notices[0]
    pl.DataFrame(table).write_csv(tmp_path / "t.csv")
    command = ["score", str(tmp_path / "t.csv"), "--truth", "days", "--event", "end", "--score", "risk"]
    assert main(command) == 0 and "median duration" in capsys.readouterr().err
    assert main([*command, "--threshold", "0.5"]) == 2
