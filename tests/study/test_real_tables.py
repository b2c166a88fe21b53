import pytest

import foldwise as fw


def summary(data, file, target, **options):
    return fw.fit(data / file, target, diagnose=False, **options).summary()


def test_auto_gives_the_published_leave_one_out_errors(data):
    found = summary(
        data,
        "Auto.csv",
        "mpg",
        features="horsepower",
        models="ols",
        degree=5,
        folds="loo",
        test_size=0,
        metric="mse",
    )
    errors = [each["cv"]["value"] for each in found["candidates"] if each["model"] == "ols"]
    assert errors == pytest.approx([24.23151, 19.24821, 19.33498, 19.42443, 19.03321], abs=1e-5)
    assert (found["choice"]["degree"], found["test_method"]) == (2, "nested-cv")


def test_telco(data):
    found = summary(data, "Telco-Customer-Churn.csv", "Churn", metric="f2")
    assert found["positive"] == "Yes"
    assert [found["columns"][name] for name in ("customerID", "TotalCharges")] == ["ignored", "number"]
    assert found["test"]["auc"]["value"] == pytest.approx(0.84, abs=0.02)
    assert found["test"]["f2"]["value"] == pytest.approx(0.75, abs=0.02)
    assert found["baseline"]["f2"] == pytest.approx(0.64, abs=0.005)


@pytest.mark.parametrize(
    ("file", "target", "rows", "metric", "least"),
    [
        ("AmesHousing.txt", "SalePrice", 2930, "r2", 0.78),
        ("Hitters.csv", "Salary", 263, "r2", 0.3),
        ("penguins.csv", "species", 344, "accuracy", 0.94),
        ("riboflavin.csv", "y", 71, "r2", 0.4),
    ],
)
def test_tables_run_with_no_cleaning(data, file, target, rows, metric, least):
    found = summary(data, file, target)
    assert found["rows"]["used"] == rows
    assert found["test"][metric]["value"] > least


def test_new_patients_are_not_like_shuffled_rows(data):
    options = {"drop": "motor_UPDRS", "models": "boosting", "folds": 3, "test_size": 0.25}
    shuffled = summary(data, "parkinsons_updrs.data", "total_UPDRS", **options)
    grouped = summary(data, "parkinsons_updrs.data", "total_UPDRS", group="subject#", **options)
    assert shuffled["test"]["r2"]["value"] > 0.9
    assert any(each["code"] == "identifier" and "--group" in each["message"] for each in shuffled["findings"])
    assert grouped["test"]["r2"]["value"] < 0.1
