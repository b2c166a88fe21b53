"""Add to the results what drives the model."""

from dataclasses import replace

from foldwise.model.members import Linear
from foldwise.report.results import Results
from foldwise.study.evaluate.final import Final
from foldwise.study.evaluate.out_of_fold import OutOfFold
from foldwise.study.explain.association import correlated_sets
from foldwise.study.explain.effects import Effects
from foldwise.study.explain.importance import MOST_COLUMNS, importance
from foldwise.study.explain.inference import inference

# Shared credit is looked for around this many of the most important columns.
LEADING_COLUMNS = 10


def explained(results: Results, held: OutOfFold, final: Final, forced: frozenset[str]) -> Results:
    scoring = replace(held.pick.entry.scoring, metric=held.loss_metric)
    ranked, loss = importance(held, scoring)
    columns = [each.column for each in ranked]
    leading = [each.column for each in ranked[:LEADING_COLUMNS] if (each.gain.value or 0) > 0]
    others = columns[len(leading) : MOST_COLUMNS]
    results = replace(
        results,
        importance=ranked,
        importance_loss=scoring.metric.name,
        out_of_fold_loss=loss,
        shared_credit=correlated_sets(held.sample.reader.inputs, held.rows.values, leading, others),
    )
    pick, member = final.pick, final.member
    if not isinstance(member, Linear):
        return results
    covariance = pick.entry.covariance(pick.candidate, member, final.rows)
    effects = Effects(member, final.inputs, final.rows, results.classes, covariance)
    rows, method = inference(pick, member, final.rows, forced)
    return replace(
        results,
        effects=effects.of_columns(columns),
        pairs=effects.of_pairs(),
        inference=rows,
        inference_method=method,
    )
