"""The time to predict one row that comes as a dict, against a scikit-learn pipeline of a like model.

python -m benchmarks.one_row [TABLE ...]
"""

import sys
import time
import warnings

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer
from threadpoolctl import threadpool_limits

import foldwise as fw
from benchmarks.defaults import has_classes
from benchmarks.tables import TABLES

ROWS = 200
PEERS = {
    "additive": (Ridge, LogisticRegression, [SplineTransformer]),
    "boosting": (HistGradientBoostingRegressor, HistGradientBoostingClassifier, []),
}


def pipeline(model: str, for_classes: bool):
    *estimators, steps = PEERS[model]
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), *(step() for step in steps)),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(columns, estimators[for_classes]())


def milliseconds(predict, rows: list) -> float:
    """The median CPU time."""
    times = []
    for row in rows:
        start = time.process_time()
        predict(row)
        times.append(time.process_time() - start)
    return 1_000 * float(np.median(times))


def main(names: list[str]) -> None:
    print("| Table | Model | foldwise | The pipeline | Ratio |\n|---|---|--:|--:|--:|")
    for name in names:
        frame, target = TABLES[name].frame(), TABLES[name].target
        X, rows = frame.drop(target).to_pandas(), frame.drop(target).head(ROWS).to_dicts()
        for model in PEERS:
            own = fw.fit(frame, target, models=model, diagnose=False).model
            peer = pipeline(model, has_classes(frame[target])).fit(X, frame[target].to_numpy())
            # The pipeline is given its row as a frame that is made already.
            with threadpool_limits(1):
                ours = milliseconds(own.predict, rows)
                theirs = milliseconds(peer.predict, [X.iloc[[at]] for at in range(ROWS)])
            print(f"| {name} | {model} | {ours:.2f} ms | {theirs:.2f} ms | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1:] or ["telco", "saratoga"])
