"""What directions and bands cost on FICO's credit table, and optbinning's scorecard beside them.

python -m benchmarks.scorecard    (needs optbinning and pandas)
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

import foldwise as fw
from benchmarks.tables import data_folder

TARGET, BANDS = "RiskPerformance", 6
# The way that the risk goes, by what each column means.
INCREASING = [
    *("NumTrades60Ever2DerogPubRec", "NumTrades90Ever2DerogPubRec", "NumTradesOpeninLast12M"),
    *("NumInqLast6M", "NumInqLast6Mexcl7days", "NetFractionRevolvingBurden", "NetFractionInstallBurden"),
    "NumBank2NatlTradesWHighUtilization",
]
DECREASING = [
    *("ExternalRiskEstimate", "MSinceOldestTradeOpen", "MSinceMostRecentTradeOpen", "AverageMInFile"),
    *("NumSatisfactoryTrades", "PercentTradesNeverDelq", "MSinceMostRecentDelq"),
    "MSinceMostRecentInqexcl7days",
]
DIRECTED = {"increasing": INCREASING, "decreasing": DECREASING}


def foldwise(train: pd.DataFrame, test: pd.DataFrame, **options: Any) -> np.ndarray:
    study = fw.fit(train, TARGET, test=test, diagnose=False, jobs=1, **options)
    return study.model.predict_proba(test)[:, 1]


def optbinning(train: pd.DataFrame, test: pd.DataFrame, directed: bool) -> np.ndarray:
    """Under the same limits on its bands, and with an effect for each special code."""
    from optbinning import BinningProcess, Scorecard

    trends = dict.fromkeys(INCREASING, "ascending") | dict.fromkeys(DECREASING, "descending")
    X = train.drop(columns=TARGET)
    binning = BinningProcess(
        list(X.columns),
        max_n_bins=BANDS,
        min_bin_size=0.03,
        special_codes={str(code): [code] for code in (-7, -8, -9)},
        binning_fit_params={name: {"monotonic_trend": trend} for name, trend in trends.items() if directed},
    )
    card = Scorecard(binning, LogisticRegression(max_iter=1_000))
    card.fit(X, train[TARGET], metric_special="empirical", metric_missing="empirical")
    return card.predict_proba(test[X.columns])[:, 1]


SIDES: dict[str, Callable[[pd.DataFrame, pd.DataFrame], np.ndarray]] = {
    "foldwise": foldwise,
    "with directions": partial(foldwise, **DIRECTED),
    "`--bands 6`": partial(foldwise, bands=BANDS),
    "`--bands 6` with directions": partial(foldwise, bands=BANDS, **DIRECTED),
    "optbinning": partial(optbinning, directed=False),
    "optbinning with directions": partial(optbinning, directed=True),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.read_csv(data_folder() / "heloc.csv")
    table[TARGET] = y = (table[TARGET] == "Bad").astype(int)
    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(table, y))
    print("| Model | Log-loss | AUC |\n|---|--:|--:|")
    for name, side in SIDES.items():
        risk = np.empty(len(table))
        for train, test in folds:
            risk[test] = side(table.iloc[train], table.iloc[test])
        print(f"| {name} | {log_loss(y, risk):.4f} | {roc_auc_score(y, risk):.4f} |", flush=True)
