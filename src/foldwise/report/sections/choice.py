"""How the model was chosen: the candidates, and the curves along complexity, penalty and degree."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.messages import Message
from foldwise.metrics.definitions import Metric
from foldwise.objectives.links import LOG
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, GREY, INK, RED, Axis, Mark, Plot, Series, band, dots, spans
from foldwise.report.layout import Exhibit, Grid, Section
from foldwise.report.naming import details, model_in_full, model_name
from foldwise.report.results import Results, Tried, ValidationCurve
from foldwise.report.sections import terms
from foldwise.report.words import sentences, shorten, with_range

MOST_CANDIDATES = 20
# The close view of the curve reaches this many standard errors from the best score.
CLOSE_VIEW = 8


def section(results: Results) -> Section:
    charts = [*exhibits(results), *terms.exhibits(results)]
    return Section(
        "choice",
        Message("section-choice", "How it was chosen"),
        list(filter(None, [_method(results), _scale(results)])),
        exhibits=[each for each in charts if each.name not in _left_out(results)],
        grids=[_candidate_grid(results)],
    )


def _left_out(results: Results) -> set[str]:
    """Charts that stay among the study's figures, but would add nothing here."""
    names = {"coefficients"}
    # The curve over degrees of freedom holds every penalty and degree, in their true order of complexity.
    if results.complexity_curve is not None:
        names |= {"penalty-curve", "degree-curve"}
    # Under any penalty but L1 every term survives, so that chart would be of another model.
    if all(each.survival is None for each in results.coefficients):
        names.add("stability")
    return names


def _method(results: Results) -> str:
    compared = Message(
        "choice-compared",
        "Candidates were compared by cross-validation on {rows:training row|training rows} ({validation}), "
        "with the seed {seed}.",
        rows=results.rows.train,
        validation=results.validation,
        seed=results.seed,
    )
    rules = {
        "paired": Message(
            "choice-rule-paired",
            "The choice is the simplest whose fold-by-fold difference from the best is within one "
            "standard error, counting no more than the best's own, and within 2% of the best's loss.",
        ),
        "1se": Message(
            "choice-rule-1se", "The choice is the simplest within one standard error of the best."
        ),
        "min": Message("choice-rule-min", "The choice is the one that scored best."),
    }
    series = Message(
        "choice-rule-series",
        "A series' folds are noisy, so there the additive forecast gives way only to one that is clearly "
        "better.",
    )
    has_series_rule = results.forecast is not None and results.rule != "min"
    chosen = Message("choice-here", "Here that is: {model}.", model=model_in_full(results.choice))
    unordered = Message(
        "choice-unordered", "A model with no known order of complexity can win only by the best mean score."
    )
    any_unordered = any(
        tried.complexity is None and tried.failure is None and tried.model not in ("baseline", "boosting")
        for tried in results.candidates
    )
    rule = sentences(rules[results.rule], series if has_series_rule else None)
    return sentences(compared, rule, _trees(results), chosen, unordered if any_unordered else None)


def _scale(results: Results) -> str:
    said = []
    if results.log_target:
        said.append(
            Message(
                "choice-log-target",
                "It is fitted to the logarithm of {target}, so its effects multiply.",
                target=shorten(results.target),
            )
        )
    elif results.task == "survival":
        said.append(
            Message(
                "choice-cox",
                "It is a Cox model. All rows share one hazard, which is the rate of the event among those "
                "who have not had it yet, and each column's effect multiplies that.",
            )
        )
    elif results.loss.link == LOG:
        said.append(
            Message(
                "choice-log-link",
                "It works on a log scale, so its effects multiply and no prediction is negative. "
                "It expects larger errors for larger values, as `--loss {loss}` does.",
                loss=results.loss.name,
            )
        )
    if results.exposure is not None:
        said.append(
            Message(
                "choice-exposure",
                "Each prediction is a rate times the row's {exposure}.",
                exposure=shorten(results.exposure),
            )
        )
    return sentences(*said)


def _candidate_grid(results: Results) -> Grid:
    def row(tried: Tried) -> tuple[str, ...]:
        name, gain = model_name(tried), with_range(tried.gain)
        if tried.failure is not None:
            return name, Message("candidate-failed", "Failed: {reason}", reason=tried.failure), "", ""
        if tried is results.choice:
            return (
                Message("candidate-chosen", "{model} (chosen)", model=name),
                details(tried),
                with_range(tried.cv),
                "",
            )
        if tried == results.best:
            name = Message("candidate-best", "{model} (best)", model=name)
        return name, details(tried), with_range(tried.cv), gain

    listed = [results.choice, *(tried for tried in results.candidates if tried != results.choice)]
    notes = [
        Message(
            "grid-candidates-note",
            "Each model is at its best setting. These scores took part in the choice, so they "
            "tend to look too good.",
        )
    ]
    if extra := results.diagnosis.extra_rungs:
        notes.append(
            Message(
                "grid-extra-rungs",
                "The last {n:model|models} could not be chosen: the diagnosis fitted them for comparison, to "
                "{rows:,} rows.",
                rows=results.diagnosis.sample_rows or results.rows.train,
                n=len(extra),
            )
        )
    header = (
        Message("header-model", "Model"),
        Message("header-settings", "Settings"),
        Message("header-cv", "Cross-validated {metric}", metric=results.metric.label),
        Message("header-gain", "Gain over the choice"),
    )
    title = Message("grid-candidates", "Candidates")
    return Grid(
        title, header, [row(tried) for tried in (*listed, *extra)], sentences(*notes), n_text=2, marked=0
    )


def _tried_trees(results: Results) -> bool:
    return any(tried.model == "boosting" for tried in results.candidates)


def _trees(results: Results) -> Message | None:
    if not _tried_trees(results) or len(results.candidates) < 3:
        return None
    if results.readable:
        return Message("choice-readable", "Trees were tried too, but --readable kept them out of the choice.")
    clearly = Message(
        "choice-trees",
        "Trees are chosen only where they beat the rest by two standard errors, or by over 2%.",
    )
    return None if results.rule == "min" else clearly


def exhibits(results: Results) -> Iterator[Exhibit]:
    metric = results.metric
    if curve := _drawable(results.complexity_curve):
        by_leaves = Message(
            "chart-complexity-trees", "The points far to the right are trees, placed by their leaves."
        )
        yield Exhibit(
            "complexity-curve",
            Message("chart-complexity", "From the simplest model to the richest"),
            sentences(_u_shape_reading(), by_leaves if _tried_trees(results) else None),
            _u_shape(curve, metric, True),
        )
    if rivals := _rivals(results):
        yield Exhibit(
            "candidates",
            Message("chart-candidates", "Each candidate at its best, against the choice"),
            Message(
                "chart-candidates-reading",
                "A dot right of the line scored better than the choice on the same folds. "
                "Where its 95% interval crosses the line, the difference may be chance.",
            ),
            _candidates(rivals, metric),
        )
    if curve := _drawable(results.penalty_curve):
        # Another library's estimator may not say which of its settings is the simplest.
        is_ordered = results.choice.complexity is not None or curve.setting == "rounds"
        richer = Message("chart-richer-right", "Models get richer to the right.") if is_ordered else None
        yield Exhibit(
            "cv-curve",
            Message("chart-cv-curve", "The cross-validated score, near its best"),
            sentences(
                richer,
                Message(
                    "chart-cv-curve-reading", "The band is one standard error of the folds to either side."
                ),
            ),
            _cv_curve(curve, metric),
        )
        yield Exhibit(
            "penalty-curve",
            Message("chart-penalty-curve", "Training against held-out rows, by penalty")
            if curve.setting in ("alpha", "C", "multiple")
            else Message("chart-setting-curve", "Training against held-out rows, by setting"),
            _u_shape_reading(),
            _u_shape(curve, metric, is_ordered),
        )
    if curve := _drawable(results.degree_curve):
        yield Exhibit(
            "degree-curve",
            Message("chart-degree-curve", "Training against held-out rows, by degree"),
            Message(
                "chart-degree-curve-reading",
                "A higher degree offers more terms. It is not always the richer model, "
                "since a penalty may keep only a few of them.",
            ),
            _u_shape(curve, metric, False),
        )


def _u_shape_reading() -> Message:
    return Message(
        "chart-u-shape-reading",
        "Where both scores are poor, the model is too simple. Where the training score goes on improving "
        "and the held-out score does not, it is learning noise.",
    )


def _drawable(curve: ValidationCurve | None) -> ValidationCurve | None:
    return curve if curve is not None and np.isfinite(curve.held_out).sum() > 1 else None


def _score_label(metric: Metric) -> Message:
    if metric.higher_is_better:
        return Message("axis-higher-better", "{metric} (higher is better)", metric=metric.label)
    return Message("axis-lower-better", "{metric} (lower is better)", metric=metric.label)


def _rivals(results: Results) -> list[Tried]:
    """The best first. The constant is left to the table, where it cannot flatten the others."""
    rivals = [
        tried
        for tried in results.candidates
        if tried.gain.value is not None and tried.model != "baseline" and tried != results.choice
    ]
    return sorted(rivals, key=lambda tried: -(tried.gain.value or 0.0))[:MOST_CANDIDATES]


def _candidates(rivals: list[Tried], metric: Metric) -> Plot:
    rows = np.arange(len(rivals))
    gain, low, high = axes.ends([tried.gain for tried in rivals])
    # One hopeless candidate must not squeeze the rest into a single line.
    sizes = np.nanmax(np.abs([gain, low, high]), axis=0)
    edge = -8 * float(np.median(sizes[: (len(sizes) + 1) // 2])) or -np.inf
    beyond = gain < edge
    marks: list[Mark] = [
        spans("x", rows, low, high),
        axes.choice_at(0.0),
        dots(gain[~beyond], rows[~beyond]),
    ]
    if beyond.any():
        label = Message("legend-beyond-scale", "worse than the scale shows")
        marks.append(dots(np.full(beyond.sum(), edge), rows[beyond], RED, label, "<"))
    x = Axis(Message("axis-gain", "gain in {metric}", metric=metric.label), within=(edge, np.inf))
    return axes.by_rows(x, [model_name(tried) for tried in rivals], marks)


def _cv_curve(curve: ValidationCurve, metric: Metric) -> Plot:
    best, chosen = curve.held_out[[curve.best, curve.chosen]]
    error = (curve.high[curve.best] - curve.low[curve.best]) / 2
    close = np.flatnonzero(np.abs(curve.held_out - best) <= np.fmax(CLOSE_VIEW * error, abs(chosen - best)))
    start, stop = max(close.min(initial=curve.chosen) - 1, 0), close.max(initial=curve.chosen) + 2
    shown = slice(start, stop)
    axis, x = axes.setting_axis(curve.setting, curve.values[shown])
    label = Message("legend-best", "best")
    marks = (
        band(x, curve.low[shown], curve.high[shown]),
        Series(x, curve.held_out[shown], BLUE, Message("legend-fold-mean", "mean of the folds")),
        Series(x[curve.best - start], best, GREY, label, dash=None, marker="D", size=8, hollow=True),
        dots(x[curve.chosen - start], chosen, INK, axes.chosen()),
    )
    return Plot(axis, Axis(_score_label(metric)), marks)


def _u_shape(curve: ValidationCurve, metric: Metric, richer_to_right: bool) -> Plot:
    axis, x = axes.setting_axis(curve.setting, curve.values)
    if metric.higher_is_better:
        lowest = -1.0 if curve.held_out[curve.chosen] > -1 else -np.inf
        y = Axis(_score_label(metric), within=(lowest, np.inf))
    else:
        y = axes.loss_axis(_score_label(metric), curve.held_out)
    lines = axes.held_out_and_training(x, curve.held_out, curve.training)
    plot = Plot(axis, y, [*lines, axes.choice_at(x[curve.chosen])])
    return axes.with_sides(plot, x, curve.best) if richer_to_right else plot
