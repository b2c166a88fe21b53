"""Measure the public surface of the installed foldwise, through its public names and commands alone.

surface.json is this module's output under the release, commit 08e0d5e. Never write it from a later commit.
"""

import inspect
import io
import json
import os
import re
import sys
import tempfile
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from release.tables import loans, new_loans
from sklearn.linear_model import LinearRegression

import foldwise as fw
from foldwise.cli import main

COMMANDS = ("demo", "fit", "predict", "drift", "score", "lab")
# The models and the rule are fixed, because the keys under `params` follow the choice.
FITS = {
    "regression": {"target": "spend", "models": "elasticnet", "degree": 2, "require": 5},
    "binary": {"target": "late", "models": "logistic-l1", "degree": 1, "min_recall": 0.8},
    "multiclass": {"target": "grade", "models": "logistic-l2", "degree": 1},
}
SHARED_OPTIONS = {"folds": 3, "test_size": 0.25, "rule": "min", "jobs": 1}
SCORED_COLUMNS = {
    "regression": "--predicted prediction",
    "binary": "--score probability_yes",
    "multiclass": "--score probability_high,probability_low,probability_middle",
}
# Their keys are the terms that a fit happened to keep, and the steps that it happened to skip.
KEYED_BY_OUTCOME = ("survival", "skipped")
# scikit-learn adds these for its metadata routing, and is free to change them.
ROUTING = re.compile(r"set_\w+_request|get_metadata_routing")


def run(command):
    """The standard output of a command that must succeed."""
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as errors:
        status = main(command.split())
    assert status == 0, f"foldwise {command}: {errors.getvalue()}"
    return output.getvalue()


def flags(command):
    """The flags that begin a row of the help, and not those that a description mentions."""
    with mock.patch.dict(os.environ, COLUMNS="400"):
        rows = run(f"{command} --help").splitlines()
    starts = (re.match(r"[│|][ *]{1,5}(--.*?)(  |$)", row) for row in rows)
    return {flag for start in starts if start for flag in re.findall(r"--[\w-]+", start[1])}


def key_paths(value, prefix=""):
    """The path to each leaf of a JSON value, and to each branch, such as `candidates[].cv.low`."""
    if isinstance(value, dict):
        for key, each in value.items():
            path = f"{prefix}.{key}" if prefix else key
            yield path
            if key not in KEYED_BY_OUTCOME:
                yield from key_paths(each, path)
    elif isinstance(value, list):
        for each in value:
            yield from key_paths(each, f"{prefix}[]")


def parameters(function):
    """Each parameter as Python writes it, without its annotation. A `/` marks one that has no keyword."""
    described = {"positional": [], "keyword": []}
    for each in inspect.signature(function).parameters.values():
        text = str(each.replace(annotation=each.empty))
        if each.kind is each.POSITIONAL_ONLY:
            text = f"/{text}"
        is_keyword = each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD)
        described["keyword" if is_keyword else "positional"].append(text)
    return described


class Surface:
    def __init__(self):
        self.names, self.parameters = {}, {}

    def add_names(self, label, names):
        self.names[label] = sorted({*self.names.get(label, ()), *names})

    def add_json(self, label, content):
        self.add_names(f"keys of {label}", key_paths(content))

    def add_object(self, label, instance):
        public = [name for name in dir(instance) if not name.startswith("_") and not ROUTING.fullmatch(name)]
        # Class methods are constructors for foldwise's own use.
        present = [name for name in public if not inspect.ismethod(getattr(type(instance), name, None))]
        present = [name for name in present if hasattr(instance, name)]
        self.add_names(f"attributes of {label}", present)
        for name in present:
            if inspect.ismethod(method := getattr(instance, name)):
                self.parameters[f"{label}.{name}"] = parameters(method)


def add_exports(surface):
    surface.add_names("foldwise.__all__", fw.__all__)
    for name in fw.__all__:
        exported = getattr(fw, name)
        if isinstance(exported, type) and issubclass(exported, Exception):
            surface.add_names(f"bases of {name}", (base.__name__ for base in exported.__mro__))
        elif name not in ("Model", "Study"):  # Only `fit` and `load` make these two.
            surface.parameters[name] = parameters(exported)
    surface.add_object("Candidate", fw.Candidate(LinearRegression()))
    for command in COMMANDS:
        surface.add_names(f"flags of {command}", flags(command))
    surface.add_names("flags of foldwise", flags(""))


def add_study(surface, task):
    # The id column stays in, so that there is always a finding.
    other_targets = {"spend", "balance", "late", "grade"} - {FITS[task]["target"]}
    study = fw.fit("loans.csv", drop=sorted(other_targets), **FITS[task], **SHARED_OPTIONS)
    surface.add_object("Study", study)
    surface.add_object("Model", study.model)
    surface.add_json(f"summary.json, {task}", study.summary())
    surface.add_names(f"figures, {task}", study.figures())
    tables = {"candidates": study.candidates, "coefficients": study.coefficients}
    tables |= {f"curves[{name}]": table for name, table in study.curves.items()}
    for name, table in tables.items():
        surface.add_names(f"columns of {name}, {task}", table.columns)
    study.model.save(f"{task}.json")

    drift = study.model.drift("new.csv")
    surface.add_object("Drift", drift)
    surface.add_object("Drift.columns[]", drift.columns[0])
    surface.add_object("Estimate", drift.now)


def add_commands(surface, task):
    target = FITS[task]["target"]
    surface.add_json(f"drift --json, {task}", json.loads(run(f"drift {task}.json new.csv --json")))
    predict = f"predict {task}.json new.csv --keep id,{target}"
    surface.add_json(f"predict --json, {task}", json.loads(run(f"{predict} --json --out {task}.csv")))
    surface.add_names(f"columns of predict, {task}", pl.read_csv(f"{task}.csv").columns)
    scored = run(f"score {task}.csv --truth {target} {SCORED_COLUMNS[task]} --json")
    surface.add_json(f"score --json, {task}", json.loads(scored))


def add_folders(surface):
    options = "--drop balance,late,grade --models ols --degree 1 --folds 3 --test-size 0 --no-diagnose"
    fitted = run(f"fit loans.csv --target spend {options} --json")
    surface.add_json("fit --json, nested", json.loads(fitted))
    surface.add_names("files of fit", os.listdir("foldwise-run"))
    run("score regression.csv --truth spend --predicted prediction --out scored")
    surface.add_names("files of score", os.listdir("scored"))
    surface.add_json("lab --json", json.loads(run("lab --draws 2 --json")))
    surface.add_names("files of lab", os.listdir("foldwise-lab"))


def add_estimators(surface):
    table = loans(60)
    X, y, labels = table.select("income", "debt"), table["spend"], table["late"]
    for name in ("Ridge", "Lasso", "ElasticNet", "Bridge", "Logistic", "SVM"):
        target = labels if name in ("Logistic", "SVM") else y
        surface.add_object(name, getattr(fw, name)(1.0).fit(X, target))
        searched = getattr(fw, name)([0.1, 1.0], cv=3).fit(X, target)
        surface.add_names(f"attributes of {name} after a search", (n for n in vars(searched) if n[0] != "_"))

    parts = fw.bias_variance(fw.Logistic(1.0), X.to_numpy(), labels, rounds=20)
    surface.add_object("bias_variance()", parts)
    surface.add_object("bias_variance().zero_one", parts.zero_one)
    surface.add_object("simulate()", fw.simulate(LinearRegression(), np.sin, draws=2))
    scores = fw.score(labels, score=table["spend"])
    surface.add_object("score()", scores)
    surface.add_object("Estimate", scores["auc"])


def measure():
    surface = Surface()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        loans().write_csv("loans.csv")
        new_loans().write_csv("new.csv")
        add_exports(surface)
        for task in FITS:
            add_study(surface, task)
            add_commands(surface, task)
        add_folders(surface)
        add_estimators(surface)
    return {"parameters": surface.parameters, "names": surface.names}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(measure(), indent=1, ensure_ascii=False) + "\n", "utf-8")
