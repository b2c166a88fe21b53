"""Results written by hand, so that wording and layout can be tried on cases that are slow or rare to fit."""

from dataclasses import replace

import numpy as np
from handmade import handmade, member

from foldwise.core.estimate import Estimate
from foldwise.metrics.definitions import metric_label, metric_named
from foldwise.metrics.scorecard import scorecard
from foldwise.report import results as r
from foldwise.report.explanation import Change, Driver, Effect, Importance, Inference, PairEffect

AWKWARD = (
    "<script>alert(1)</script>",
    "$x^{$ costs $5",
    "절도 검거 건수",
    "[bold red]loud[/] :smile:",
    "\x1b[2Jwipe\u202e",
    "_hidden {0} {{ 7*7 }}",
    "a_very_long_name_" * 12,
    "W" * 90,
    "🙂 ไทย",
)


def card(classes=(), rows=400, **options):
    rng = np.random.default_rng(0)
    if not classes:
        y = rng.normal(50, 10, rows)
        return scorecard(y, (y + rng.normal(0, 4, rows))[:, None])
    y = rng.permutation(np.arange(rows) % len(classes))
    scores = rng.normal(size=(rows, len(classes))) + 2.5 * np.eye(len(classes))[y]
    scores = scores[:, 1:] - scores[:, :1] if len(classes) == 2 else scores
    return scorecard(y, scores, classes=classes, betas=(1.0, 2.0), **options)


def around(value, reach):
    return Estimate(value, value - reach, value + reach)


def results(classes=(), names=("age", "income", "region = north"), metric=None, **changes):
    names = list(names)
    alphas, degrees = np.geomspace(10, 1e-3, 30), np.arange(1.0, 4)
    held_out, training = 4 + np.square(np.log10(alphas) + 1), 3.5 + alphas**0.6
    variance = np.linspace(0.1, 2, 30)
    choice = r.Tried("lasso", 1, {"alpha": 0.2}, len(names), 3.0, around(4.1, 0.3), around(0.0, 0.0))
    best = r.Tried("ridge", 2, {"alpha": 3.0}, 9, 7.5, around(4.0, 0.3), around(0.1, 0.2))
    constant = r.Tried("baseline", 0, {}, 0, 0.0, around(10.0, 1.0), around(-5.9, 1.0))
    nothing = Estimate.undefined("it failed")
    failed = r.Tried(names[0], 1, {}, None, None, nothing, nothing, failure=f"ValueError: {names[-1]}")
    sizes = [(-1) ** k * 3 / (k + 1) for k in range(len(names))]
    few = np.array([5.0, 4.0, 4.5])
    diagnosis = r.Diagnosis(
        gap=r.Gap(metric_label("mse"), 15.5, 16.8, around(1.3, 2.0), 0.9),
        along_penalty=r.Decomposition(
            metric_label("mse"), "alpha", alphas, held_out, variance, held_out - variance, 12
        ),
        learning=r.LearningCurve(
            metric_label("mse"),
            np.array([200.0, 400, 1440]),
            np.array([20.0, 18, 16.8]),
            np.array([12.0, 14, 15.5]),
            around(0.02, 0.01),
        ),
        trees=r.TreeGain(metric_label("mse"), around(-0.1, 0.04)),
        survival={name: 1 / (1 + k / 9) for k, name in enumerate(names)},
        prior=r.Prior(None, 0.8),
        skipped={"across_degrees": "only one degree was tried"},
    )
    plain = r.Results(
        source="table.csv",
        target="outcome",
        task="regression" if not classes else "binary" if len(classes) == 2 else "multiclass",
        classes=tuple(classes),
        rows=r.RowCounts(2010, 2000, 1600, 400),
        columns={"outcome": "target", "id": "ignored", **dict.fromkeys(names, "number")},
        set_aside={"id": "an identifier"},
        metric=metric_named(metric or ("log-loss" if classes else "rmse")),
        rule="paired",
        validation="10 folds",
        choice=choice,
        best=best,
        candidates=(constant, best, failed),
        threshold=None,
        test=card(classes),
        test_method="holdout",
        test_description="400 sealed rows",
        requirement=None,
        penalty_curve=r.ValidationCurve(
            "alpha", alphas, held_out, held_out - 0.2, held_out + 0.2, training, 12, 14
        ),
        degree_curve=r.ValidationCurve("degree", degrees, few, few - 0.2, few + 0.2, 5.5 - degrees, 0, 1),
        coefficients=tuple(r.Coefficient(n, (n,), s / 7, s) for n, s in zip(names, sizes, strict=True)),
        intercepts=(12.5,) * (len(classes) if len(classes) > 2 else 1),
        coefficient_unit="outcome",
        paths=r.CoefficientPaths(tuple(names[:40]), np.outer(np.linspace(0, 2, 30), sizes[:40]), len(names)),
        diagnosis=diagnosis,
        findings=(),
        inputs=tuple(names),
        notices=("10 rows have no target and were dropped.",),
    )
    return replace(plain, **changes)


def explained(of, number="age", category="region", levels=("north", "south", "rare")):
    """With a curve that rises by 0.01 a unit, levels worth log 3, 0 and 5, and a pair of the two."""
    x = np.arange(0.0, 101, 5)
    rising, shares = np.append(0.01 * (x - 50), 0.2), np.append(np.full(21, 0.98 / 21), 0.02)
    steps = np.array([np.log(3), 0.0, 5.0])
    label = of.classes[0] if len(of.classes) > 2 else None
    effects = (
        Effect(
            number, number, "number", (*x.tolist(), None), rising, rising - 0.1, rising + 0.1, shares, label
        ),
        Effect(category, category, "category", levels, steps, None, None, np.array([0.5, 0.49, 0.01]), label),
    )
    joint = np.outer([-1.0, 0, 1], [0.3, -0.3, 0])
    pair = PairEffect(
        (number, category), ("number", "category"), (0.0, 50.0, None), levels, joint, np.tri(3) / 6, label
    )
    class_told = label or of.positive
    gains = {category: around(3.0, 1.0), number: around(2.0, 1.0), "noise": around(0.1, 0.2)}
    return replace(
        of,
        importance=tuple(Importance(column, gain) for column, gain in gains.items()),
        out_of_fold_loss=10.0,
        shared_credit=((number, category),),
        drivers=(
            Driver(
                (category,),
                gains[category],
                Change(category, category, "category", (levels[1], levels[0]), (0.12, 0.41), class_told),
            ),
            Driver(
                (number,),
                gains[number],
                Change(number, number, "number", (10.0, 90.0), (0.2, 0.3), class_told),
            ),
        ),
        effects=effects,
        pairs=(pair,),
        inference=(
            Inference(f"{category} = {levels[0]}", 1.1, 0.9, 1.3, 0.1, 3.0, 2.46, 3.67, levels[1]),
            Inference(number, None, None, None, None),
        ),
        interval_coverage={} if of.classes else {0.8: around(0.79, 0.04), 0.9: around(0.91, 0.03)},
    )


def model(of):
    """Its average row is predicted 50, or has even chances."""
    average = [0.0 if of.classes else 50.0] * len(of.intercepts)
    return handmade({"x": [0.0, 1.0]}, member([], np.zeros((len(average), 0)), average), classes=of.classes)


def awkward(n_classes=20, n_columns=4000):
    """Every kind of troublesome text in every place that takes a user's text."""
    names = [*AWKWARD, *(f"gene_{k}" for k in range(n_columns - len(AWKWARD)))]
    everything = " ".join(AWKWARD)
    of = results(
        names[:n_classes],
        names,
        source=everything,
        target=everything,
        coefficient_unit=AWKWARD[0],
        set_aside=dict.fromkeys(AWKWARD, "free text"),
        findings=(r.Finding("leak", everything, f"Drop {AWKWARD[0]}.", AWKWARD),),
        notices=AWKWARD,
    )
    of = explained(of, AWKWARD[0], AWKWARD[6], AWKWARD[1:3] + AWKWARD[7:8])
    flat = (
        replace(each, effect=0 * each.effect, label=label) for each in of.effects for label in of.classes[1:]
    )
    return replace(of, effects=(*of.effects, *flat))
