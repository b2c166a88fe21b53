"""Save a model of each kind, with the numbers that it gives. CONTRIBUTING.md says when to run this."""

import json
import sys
import warnings
from pathlib import Path

from release.tables import AS_TYPED, FEATURES, loans, new_loans
from sklearn.pipeline import make_pipeline

import foldwise as fw

SHARED = {"features": FEATURES, "folds": 3, "rule": "min", "test_size": 0.2, "diagnose": False, "jobs": 1}
FEW = ["age", "income", "region"]
CASES = {
    "additive": {"target": "spend", "models": "additive", "loss": "squared", "pairs": 2},
    "additive-two-classes": {"target": "late", "models": "additive", "pairs": 0, "cost_ratio": 3},
    "many-classes": {"target": "stars", "task": "multiclass", "models": "additive", "features": FEW},
    "exposure": {"target": "claims", "exposure": "years", "models": "additive", "features": FEW},
    "ensemble": {"target": "grade", "models": "logistic-l2", "degree": 1, "ensemble": True, "features": FEW},
    "time": {"target": "spend", "time": "opened", "models": "lasso", "degree": 1, "loss": "squared"},
    "boosting": {"target": "claims", "models": "boosting", "loss": "poisson", "features": FEW},
    "products": {"target": "spend", "models": "ridge", "degree": 2, "loss": "squared"},
    "roots-and-pooled-levels": {
        "target": "spend",
        "models": "ridge",
        "loss": "squared",
        "features": ["age", "income", "debt", "branch"],
        "n_rows": 1000,
    },
    "log-target-with-ceiling": {"target": "balance", "models": "ridge", "log_target": True, "features": FEW},
    "svm": {"target": "late", "models": "svm", "degree": 1},
    "cells-as-typed": {"target": "fee", "models": "ols", "loss": "squared", "features": AS_TYPED},
    "own-estimator": {"target": "balance", "models": [fw.Candidate(fw.GLM("gamma", 0.01))], "features": FEW},
    "own-additive": {
        "target": "spend",
        "models": [fw.Candidate(fw.AdditiveRegressor(pairs=2), raw=True)],
        "features": ["age", "debt", "owner"],
    },
    "own-additive-pipeline": {
        "target": "grade",
        "models": [fw.Candidate(make_pipeline(fw.AdditiveClassifier(pairs=0)))],
        "features": FEW,
    },
}


def fitted(n_rows=400, **options):
    table = loans(n_rows).drop_nulls(options.get("time", "id"))
    return fw.fit(table, **SHARED | options).model


def numbers_of(model, rows, has_reasons):
    drift = model.drift(rows).summary()
    return {
        "classes": model.classes,
        "columns": model.columns,
        "threshold": model.threshold,
        "predictions": model.predict(rows).tolist(),
        "probabilities": model.predict_proba(rows).tolist() if model.classes else None,
        "ranges": None if model.classes else model.predict_interval(rows, 0.9).tolist(),
        "reasons": model.explain(rows).to_dict(as_series=False) if has_reasons else None,
        "drift": {
            "metric": drift["metric"],
            "promised": drift["promised"],
            "now": {"value": drift["now"]["value"]},
        },
    }


def write(folder):
    folder.mkdir(parents=True)
    rows = folder / "rows.csv"
    new_loans().write_csv(rows)
    for name, options in CASES.items():
        model = fitted(**options)
        model.save(folder / f"{name}.json")
        with warnings.catch_warnings(action="ignore", category=fw.FoldwiseWarning):
            expected = numbers_of(model, rows, has_reasons=not (folder / f"{name}.skops").exists())
        (folder / f"{name}-expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
