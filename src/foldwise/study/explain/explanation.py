"""Add to the results what drives the model."""

from dataclasses import replace

from foldwise.learners.cross_validation import Trial
from foldwise.learners.dataset import Chunk
from foldwise.learners.learner import ModelPath
from foldwise.learners.linear.learner import LinearPath
from foldwise.model.members import Linear
from foldwise.model.members.predictor import Member
from foldwise.report.results import Results
from foldwise.study.evaluate.coefficients import coefficient_table
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.explain.association import correlated_sets
from foldwise.study.explain.effects import Effects
from foldwise.study.explain.importance import MOST_COLUMNS, importance
from foldwise.study.explain.inference import inference

# Shared credit is looked for around this many of the most important columns.
LEADING_COLUMNS = 10


def explained(
    results: Results,
    held: OutOfFold,
    fitted: Trial[ModelPath],
    member: Member,
    rows: Chunk,
    forced: frozenset[str],
) -> Results:
    """member: the fit of `fitted` to all its rows, as it is delivered. rows: a sample of those."""
    ranked, loss = importance(held, results.seed)
    columns = [each.column for each in ranked]
    leading = [each.column for each in ranked[:LEADING_COLUMNS] if (each.gain.value or 0) > 0]
    others = columns[len(leading) : MOST_COLUMNS]
    results = replace(
        results,
        importance=ranked,
        importance_loss=held.sample.outcome.loss_metric.name,
        out_of_fold_loss=loss,
        shared_credit=correlated_sets(held.sample.inputs, held.rows.values, leading, others),
    )
    if not isinstance(member, Linear):
        return results
    path, inputs = fitted.path, fitted.path.data.inputs
    survival = (isinstance(path, LinearPath) and path.is_sparse and results.diagnosis.survival) or {}
    if path.is_readable:
        coefficients, intercepts = coefficient_table(member, inputs, path.outcome, rows, survival)
        results = replace(results, coefficients=coefficients, intercepts=intercepts)
    effects = Effects(member, inputs, rows, results.classes, path.covariance(fitted.at, member, rows))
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
