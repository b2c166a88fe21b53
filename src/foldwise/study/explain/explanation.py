"""Add to the results what drives the model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from foldwise.learners.additive.mean import LEARNED, MeanPath
from foldwise.learners.cross_validation import Trial
from foldwise.learners.dataset import Chunk
from foldwise.learners.learner import ModelPath
from foldwise.learners.linear.learner import LinearPath
from foldwise.model.members import Linear
from foldwise.model.members.predictor import Predictor
from foldwise.objectives.links import from_logs
from foldwise.report.explanation import Driver, Effect, Importance, PairEffect
from foldwise.report.results import Diagnosis, Results
from foldwise.study.evaluate.coefficients import coefficient_table
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.explain.association import Association
from foldwise.study.explain.drivers import Changes
from foldwise.study.explain.effects import Effects
from foldwise.study.explain.hazards import hazard_inference, trends
from foldwise.study.explain.importance import MOST_COLUMNS, importance, shuffled_gains
from foldwise.study.explain.inference import inference

# Related columns are looked for around this many of the most important ones, on at most so many rows.
LEADING_COLUMNS, MOST_ROWS, MOST_TREE_ROWS = 10, 2_000, 1_000
MOST_DRIVERS, MOST_TRIED = 3, 3

Curves = TypeVar("Curves", Effect, PairEffect)


def explained(
    results: Results,
    held: OutOfFold,
    fitted: Trial[ModelPath],
    predictor: Predictor,
    rows: Chunk,
    forced: frozenset[str],
    diagnosis: Callable[[], Diagnosis],
) -> Results:
    """predictor: the fit of `fitted` to all its rows, as it is delivered. rows: a sample of those."""
    ranked, loss = importance(held, results.seed)
    columns = [each.column for each in ranked]
    results = replace(
        results,
        importance=ranked,
        importance_loss=held.sample.outcome.loss_metric.name,
        out_of_fold_loss=loss,
    )
    results = _with_drivers(results, held, predictor, rows)
    (member,) = predictor.members
    if not isinstance(member, Linear):
        return results
    path, inputs = fitted.path, fitted.path.data.inputs
    if isinstance(path, MeanPath):
        return _with_mean_effects(results, path, rows, columns)
    survival = (isinstance(path, LinearPath) and path.is_sparse and diagnosis().survival) or {}
    if path.is_readable:
        coefficients, intercepts = coefficient_table(member, inputs, path.outcome, rows, survival)
        results = replace(results, coefficients=coefficients, intercepts=intercepts)
    effects = Effects(member, inputs, rows, results.classes, path.covariance(fitted.at, member, rows))
    if results.event:
        intervals, method, controls = hazard_inference(fitted, forced)
        results = replace(
            results, trends=trends(held, [each.column for each in ranked if (each.gain.value or 0) > 0])
        )
    else:
        intervals, method, controls = inference(fitted, member, rows, forced)
    return replace(
        results,
        effects=effects.of_columns(columns),
        pairs=effects.of_pairs() if path.is_readable else (),
        curves_explain=None if path.is_readable else effects.share_explained(columns),
        inference=intervals,
        inference_method=method,
        controls=controls,
    )


def _with_mean_effects(results: Results, path: MeanPath, rows: Chunk, columns: list[str]) -> Results:
    """What each variable adds to the mean's prediction for an average row. Bands are averaged end by end."""

    def effects_of(part: ModelPath) -> Effects:
        member = part.fitted_member(LEARNED, part.splits.full)
        assert isinstance(member, Linear)
        return Effects(member, part.data.inputs, rows, (), part.covariance(LEARNED, member, rows))

    plain, logged = effects_of(path.plain), effects_of(path.logged)
    level = from_logs(np.array(logged.member.intercept))

    def averaged(own: Curves, other: Curves, *fields: str) -> Curves:
        known = {name: (getattr(own, name), getattr(other, name)) for name in fields}
        means: dict[str, Any] = {
            name: None if added is None or log is None else (added + level * np.expm1(log)) / 2
            for name, (added, log) in known.items()
        }
        return replace(own, **means)

    # The two have the same variables, whose pairs are only the slow changes of the seasons.
    curves = zip(plain.of_columns(columns), logged.of_columns(columns), strict=True)
    pairs = {each.names: each for each in logged.of_pairs()}
    return replace(
        results,
        effects=tuple(averaged(own, other, "effect", "low", "high") for own, other in curves),
        pairs=tuple(
            averaged(own, pairs[own.names], "effect") for own in plain.of_pairs() if own.names in pairs
        ),
    )


def _with_drivers(results: Results, held: OutOfFold, predictor: Predictor, rows: Chunk) -> Results:
    ranked = [each for each in results.importance if each.column in predictor.inputs.places][:MOST_COLUMNS]
    important = [each.column for each in ranked if (each.gain.value or 0) > 0]
    if not important:
        return results
    most = MOST_ROWS if held.trial.path.is_readable else MOST_TREE_ROWS
    if len(rows.y) > most:
        rows = rows.take(np.random.default_rng(results.seed).choice(len(rows.y), most, replace=False))
    association = Association(predictor.inputs, rows.values, [each.column for each in ranked])
    n_leading = min(len(important), LEADING_COLUMNS)
    sets = association.close_sets(n_leading)
    measured: dict[tuple[str, ...], Importance] = {(each.column,): each for each in ranked}
    if together := [each for each in sets if len(each) > 1]:
        measured |= shuffled_gains(held, together, results.seed)[0]
    # One wild row can blur a strong column's interval. So a set also stays if, in the median fold, it
    # outranks one that is sure.
    sets.sort(key=lambda each: -measured[each].median)
    while sets and (measured[sets[-1]].gain.low or 0) <= 0:
        sets.pop()
    changes = Changes(predictor, rows, association, important, results.seed)
    drivers: list[Driver] = []
    while sets and len(drivers) < MOST_DRIVERS:
        driver = Driver(own := sets.pop(0), measured[own].gain, changes.of(own))
        told = {name for each in (*drivers, driver) for name in each.columns}
        # A driver may have no room to vary until a related column moves along with it.
        free = [] if driver.change else [name for name in important if name not in told]
        for name in association.related(own[0], free)[:MOST_TRIED]:
            if change := changes.of(wider := (*own, name)):
                driver = Driver(wider, shuffled_gains(held, [wider], results.seed)[0][wider].gain, change)
                sets = [each for each in sets if name not in each]
                break
        drivers.append(driver)
    return replace(results, drivers=tuple(drivers), shared_credit=association.correlated_sets(n_leading))
