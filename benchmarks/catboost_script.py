"""The script that a user would write in place of `foldwise fit`: read the file, and fit CatBoost once.

python benchmarks/catboost_script.py TABLE TARGET
"""

import sys

import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor


def main(path: str, target: str) -> None:
    table = pd.read_csv(path)
    X, y = table.drop(columns=target), table[target]
    categories = list(X.select_dtypes(exclude="number"))
    X[categories] = X[categories].fillna("missing").astype(str)
    kind = CatBoostRegressor if pd.api.types.is_numeric_dtype(y) and y.nunique() > 2 else CatBoostClassifier
    kind(cat_features=categories, verbose=False, allow_writing_files=False).fit(X, y)


if __name__ == "__main__":
    main(*sys.argv[1:])
