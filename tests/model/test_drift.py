import json
import subprocess
import sys
from dataclasses import asdict, replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.drift_alarms import alarm_rates, kinds_of, mixed
from foldwise.core.errors import FoldwiseError
from foldwise.core.estimate import Estimate
from foldwise.model.drift import compare, gross_shifts
from foldwise.model.drift.columns import ranks_differ, shares_differ
from foldwise.model.drift.reference import Reference
from foldwise.model.format.layout import StoredReference

pytestmark = pytest.mark.filterwarnings("error")


def people(n, seed):
    random = np.random.default_rng(seed)
    columns = {"age": random.normal(40, 10, n), "income": random.lognormal(10, 0.6, n)}
    return pl.DataFrame({**columns, "plan": random.choice(["basic", "plus", "학생"], n)})


def remembered(frame, **options):
    return Reference.of(frame, kinds_of(frame), **options)


REFERENCE = remembered(people(1000, 0))


def drift_of(frame, reference=REFERENCE, **effects):
    return compare(reference, reference.tally().add(frame), effects)


def gross(frame, reference=REFERENCE):
    return gross_shifts(reference, reference.tally().add(frame))


def test_reference_survives_json_and_does_not_grow_with_the_rows():
    def stored(reference):
        return StoredReference.model_validate(reference).model_dump_json()

    assert json.loads(stored(REFERENCE)) == json.loads(json.dumps(asdict(REFERENCE)))
    assert len(stored(remembered(people(50_000, 0)))) < 1.2 * len(stored(REFERENCE))


def test_batches_give_the_tally_of_the_whole():
    random = np.random.default_rng(0)
    reference, new = remembered(mixed(random, 200, 8)), mixed(random, 300, 8)
    tally = reference.tally().add(new[:100]).add(new[:0]).add(new[100:])
    for part, whole in zip(
        compare(reference, tally, {}).columns, drift_of(new, reference).columns, strict=True
    ):
        assert part.shift == pytest.approx(whole.shift)
        assert replace(part, shift=0) == replace(whole, shift=0)


def test_shifted_columns_are_ranked_by_effect_and_carry_their_evidence():
    old, new = (
        people(1000, 0),
        people(500, 1).with_columns(pl.col("age") + 25, pl.col("plan").replace("plus", "max")),
    )
    drift = drift_of(new, age=0.2, plan=-0.6, income=0.9)
    plan, age, income = drift.columns
    assert (drift.drifted, drift.shifted, income.drifted) == (True, (plan, age), False)
    assert (plan.new_categories, plan.outside) == (("max",), (new["plan"] == "max").mean())
    assert age.shift == pytest.approx((new["age"].mean() - old["age"].mean()) / old["age"].std(ddof=0))
    assert age.outside == pytest.approx((new["age"] > old["age"].max()).mean())
    assert "'max'" in str(drift)
    assert json.loads(json.dumps(drift.summary(), allow_nan=False)) == drift.summary()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ((pl.col("age") - 40) * 2 + 40, "spread"),
        (pl.when(pl.int_range(500) % 5 > 0).then("age"), "missing in 20%"),
        (pl.lit(None, pl.String).alias("plan"), "missing in 100%"),
    ],
)
def test_changes_that_leave_the_mean_alone_are_found(change, words):
    (column,) = drift_of(people(500, 1).with_columns(change)).shifted
    assert words in column.message


def test_a_sure_but_tiny_change_counts_only_if_it_moves_the_predictions():
    reference, new = remembered(people(100_000, 0)), people(100_000, 1).with_columns(pl.col("age") + 0.5)
    quiet = drift_of(new, reference)
    assert quiet.columns[0].p_value < 1e-6
    assert not quiet.drifted
    assert drift_of(new, reference, age=0.2).drifted


def test_later_dates_are_no_drift_even_if_they_move_the_predictions():
    days = pl.DataFrame({"day": [datetime(2020, 1, 1) + timedelta(day) for day in range(400)]})
    reference = Reference.of(days[:300], {"day": "date"})
    assert not drift_of(days[300:], reference).drifted
    moved = drift_of(days[300:], reference, day=0.5)
    assert not moved.drifted
    assert "to 2020-12-15" in moved.columns[0].message


def test_later_dates_get_no_notice_unless_they_are_a_code():
    month = pl.DataFrame({"day": [datetime(2020, 1, day) for day in range(1, 32)]})
    reference = Reference.of(month, {"day": "date"})
    for year, notices in [(2030, 0), (9999, 1), (1970, 1)]:
        later = pl.DataFrame({"day": [datetime(year, 1, 1)] * 5})
        assert len(gross_shifts(reference, reference.tally().add(later))) == notices


@pytest.mark.parametrize(("then", "now"), [(1.0, 2.0), (None, 2.0), (1e-300, 1e300), (0.0, None)])
def test_constant_and_empty_columns(then, now):
    then, now = (pl.DataFrame({"x": [value] * 50}, {"x": pl.Float64}) for value in (then, now))
    assert not drift_of(then, remembered(then)).drifted
    assert json.loads(json.dumps(drift_of(now, remembered(then)).summary(), allow_nan=False))["drifted"]


def test_new_groups_are_not_drift():
    def visits(seed):
        return people(30, seed).select(pl.all().gather(np.arange(30).repeat(50)))

    def alarms(**options):
        return sum(
            drift_of(visits(100 + seed), remembered(visits(seed), **options)).drifted for seed in range(40)
        )

    assert alarms(n_effective=30) <= 3 < 30 < alarms()


@pytest.mark.parametrize(("metric", "worse", "better"), [("auc", 0.6, 0.95), ("rmse", 0.95, 0.6)])
def test_a_worse_score_is_drift(metric, worse, better):
    calm = replace(drift_of(people(500, 1)), metric=metric, promised=Estimate(0.8, 0.75, 0.85))
    now = [
        Estimate(value, value - half, value + half)
        for value, half in [(worse, 0.02), (worse, 0.2), (better, 0.02)]
    ]
    assert [replace(calm, now=each).drifted for each in [*now, Estimate.undefined("why")]] == [
        True,
        False,
        False,
        False,
    ]
    assert "worse" in str(replace(calm, now=now[0]))


@pytest.mark.parametrize(("rows", "factor"), [(1, 1000), (500, 1000), (20, 1 / 1000)])
def test_wrong_units_are_a_gross_shift(rows, factor):
    (notice,) = gross(people(rows, 1).with_columns(pl.col("income") * factor))
    assert notice.startswith("'income'")


def test_a_column_that_starts_at_zero_and_shrinks_is_a_gross_shift():
    def with_zeros(seed):
        return people(500, seed).with_columns(pl.col("income") * (pl.int_range(500) % 20 > 0))

    (notice,) = gross(with_zeros(1).with_columns(pl.col("income") / 1000), remembered(with_zeros(0)))
    assert notice.startswith("'income'")


def test_the_stability_index_is_the_textbook_one():
    old = people(1000, 0)
    new = (
        people(2000, 1)
        .with_columns(pl.col("age") + 5)
        .filter(pl.col("plan").ne("plus") | (pl.col("age") > 45))
    )
    deciles = np.quantile(old["age"], np.arange(1, 10) / 10, method="lower")
    bins = {
        "age": [np.searchsorted(deciles, rows["age"]) for rows in (old, new)],
        "plan": [rows["plan"].rank("dense").to_numpy() - 1 for rows in (old, new)],
    }
    found = {column.name: column.psi for column in drift_of(new).columns}
    for name, each in bins.items():
        then, now = (np.bincount(codes) / len(codes) for codes in each)
        assert found[name] == pytest.approx(stats.entropy(then, now) + stats.entropy(now, then))


def test_a_score_is_worse_by_one_test_of_the_difference_though_the_intervals_meet():
    calm = replace(drift_of(people(500, 1)), metric="rmse", promised=Estimate(10, 9, 11))
    # The standard error of the difference is 0.72, and the one-sided 1% point is 2.33 times that.
    worse = [replace(calm, now=Estimate(now, now - 1, now + 1)).score_worsened for now in (11.65, 11.7)]
    assert worse == [False, True]


def test_a_subset_or_one_wild_value_is_no_gross_shift():
    new = people(500, 1)
    assert not gross(new.filter(pl.col("age") > 45, pl.col("plan") == "plus"))
    assert not gross(new.with_columns(new["income"].scatter(0, 1e9)))


def test_alarms_are_rare_on_clean_rows_and_half_an_sd_is_found():
    false_alarms, gross_alarms, _ = alarm_rates(n_train=80, n_new=200, n_columns=8, replications=200)
    assert false_alarms <= 0.05
    assert gross_alarms <= 0.01
    assert alarm_rates(n_train=500, n_new=500, n_columns=8, replications=60)[2] >= 0.9


@pytest.mark.parametrize(
    ("then", "now"), [((0, 80), (30, 200)), ((10, 1000), (1, 1)), ((200, 500), (270, 500))]
)
def test_shares_follow_fishers_exact_test(then, now):
    exact = stats.fisher_exact([[k, n - k] for k, n in (then, now)]).pvalue
    assert exact / 2 < shares_differ(*then, *now, worth=1) < exact * 10


def test_ranks_follow_wilcoxons_test():
    then, now = np.array([30, 40, 20, 10]), np.array([20, 35, 30, 25])
    exact = stats.mannwhitneyu(
        *(np.repeat(np.arange(4), counts) for counts in (then, now)), use_continuity=False
    )
    assert ranks_differ(then, now, worth=1) == pytest.approx(exact.pvalue, rel=0.05)


def test_bad_input_is_named():
    with pytest.raises(FoldwiseError, match="lack 'plan'"):
        drift_of(people(5, 1).drop("plan"))
    with pytest.raises(FoldwiseError, match="no new rows"):
        drift_of(people(5, 1)[:0])


def test_drift_imports_nothing_slow():
    code = (
        "import sys, foldwise.model.drift; print({'scipy', 'numba', 'sklearn', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
