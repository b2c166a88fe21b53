"""Write tests/fixtures/format-1. Only the release, commit 08e0d5e, may run this: its files are the point."""

import json
import sys
import warnings
from pathlib import Path

from release.tables import FEATURES, loans, new_loans

import foldwise as fw

CASES = {
    "products": {"target": "spend", "models": "ridge"},
    "log-target": {"target": "balance", "models": "ridge", "degree": 1, "log_target": True},
    "ensemble": {"target": "late", "models": "logistic-l2", "degree": 1, "ensemble": True, "metric": "f2"},
    "log-target-ensemble": {"target": "balance", "models": "lasso", "log_target": True, "ensemble": True},
    "three-classes": {"target": "grade", "models": "logistic-l2", "degree": 1},
    "svm": {"target": "late", "models": "svm", "degree": 1},
    "boosting": {"target": "late", "models": "boosting"},
}


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    rows = folder / "rows.csv"
    new_loans().write_csv(rows)
    for name, options in CASES.items():
        study = fw.fit(loans(), features=FEATURES, folds=3, rule="min", diagnose=False, jobs=1, **options)
        model = study.model
        model.save(folder / f"{name}.json")
        with warnings.catch_warnings(action="ignore", category=fw.FoldwiseWarning):
            expected = {
                "classes": model.classes,
                "columns": model.columns,
                "threshold": model.threshold,
                "predictions": model.predict(rows).tolist(),
                "probabilities": model.predict_proba(rows).tolist() if model.classes else None,
                "drift": model.drift(rows).summary(),
            }
        (folder / f"{name}-expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
