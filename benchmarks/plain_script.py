"""The script that a user would write in place of `foldwise fit`: one path, and a score on held-out rows.

python benchmarks/plain_script.py TABLE TARGET [COLUMN TO DROP ...]
"""

import sys

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FOLDS = 10


def main(path: str, target: str, *drop: str) -> None:
    table = pd.read_csv(path, sep="," if path.endswith(".csv") else "\t", na_values=[" "])
    X, y = table.drop(columns=[target, *drop]), table[target]
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    columns = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        sparse_threshold=0,
    )
    is_number = pd.api.types.is_numeric_dtype(y)
    model = LassoCV(cv=FOLDS) if is_number else LogisticRegressionCV(cv=FOLDS, scoring="neg_log_loss")
    print(make_pipeline(columns, StandardScaler(), model).fit(X_train, y_train).score(X_test, y_test))


if __name__ == "__main__":
    main(*sys.argv[1:])
