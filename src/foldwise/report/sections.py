"""The evidence of a study, in the order in which a reader asks for it."""

from collections.abc import Iterator

from foldwise.assess.results import Results, Tried
from foldwise.core.errors import plural
from foldwise.report import charts
from foldwise.report.charts import diagnosis, search, terms
from foldwise.report.grid import Grid
from foldwise.report.layout import Section
from foldwise.report.naming import details, metric_label, model_in_full, model_name
from foldwise.report.score_grids import class_grid, metric_grid
from foldwise.report.verdict import finding_label
from foldwise.report.words import (
    number,
    part_of,
    percent,
    percent_with_range,
    sentence,
    series,
    shorten,
    with_range,
)

MOST_LISTED = 200
# A longer table starts folded, so that it does not bury what follows it.
MOST_UNFOLDED = 25

_RULES = {
    "paired": "The choice is the simplest whose fold-by-fold difference from the best is within one "
    "standard error, counting no more than the best's own.",
    "1se": "The choice is the simplest within one standard error of the best.",
    "min": "The choice is the one that scored best.",
}
_PARTS = {
    "gap": "the gap",
    "along_penalty": "bias and variance by penalty",
    "across_degrees": "bias and variance by degree",
    "error_rate": "the parts of the error rate",
    "learning": "the learning curve",
    "yardstick": "the richer model",
    "survival": "the stability of terms",
    "prior": "the prior",
}


def sections(results: Results) -> Iterator[Section]:
    if results.findings:
        points = [(finding_label(finding), finding.message) for finding in results.findings]
        yield Section("findings", "What needs a look", points=points)
    yield _test(results)
    if exhibits := list(terms.exhibits(results)):
        yield Section("terms", "What it rests on", exhibits=exhibits, grids=[_coefficients(results)])
    yield _search(results)
    points, exhibits = list(_reasons(results)), list(diagnosis.exhibits(results))
    if points or exhibits:
        yield Section("diagnosis", "Why it errs", points=points, exhibits=exhibits)
    yield _table(results)


def _test(results: Results) -> Section:
    if results.test_method == "nested-cv":
        method = "Each row was predicted by a model that was prepared, tuned and chosen without it."
    else:
        method = "Nothing was learned or chosen from them."
    if results.refit_all and results.test_method != "nested-cv":
        method += (
            " The saved model was then refitted on every row, so the scores are of the model before that."
        )
    return Section(
        "test",
        "How well it predicts",
        [f"These scores come from {results.test_description}. {method}"],
        exhibits=list(charts.of_test_rows(results)),
        grids=[metric_grid(results.test, results.metric.name), class_grid(results.test)],
    )


def _search(results: Results) -> Section:
    def row(tried: Tried, name: str) -> tuple[str, ...]:
        if tried.failure is not None:
            return name, f"Failed: {tried.failure}", "", ""
        gain = "" if tried is results.choice else with_range(tried.gain)
        return name, details(tried), with_range(tried.cv), gain

    rows = [row(results.choice, f"{model_name(results.choice)} (chosen)")]
    rows += [
        row(tried, model_name(tried) + " (best)" * (tried == results.best))
        for tried in results.candidates
        if tried != results.choice
    ]
    note = "Each model is at its best setting. These scores took part in the choice, so they tend to flatter."
    if any(tried.params.get("roots") for tried in results.candidates):
        note += " With roots, skewed columns also enter as their square roots."
    if any(tried.params.get("pools_rare") for tried in (results.choice, *results.candidates)):
        note += " Where it helped, categories with under 10 rows were pooled."
    header = ("Model", "Settings", f"Cross-validated {results.metric.label}", "Gain over the choice")
    text = (
        f"Candidates were compared on {plural(results.rows.train, 'training row')} ({results.validation}). "
        f"{_RULES[results.rule]} Here that is {model_in_full(results.choice)}."
    )
    if any(
        tried.complexity is None and tried.failure is None and tried.model != "baseline"
        for tried in results.candidates
    ):
        text += " A model with no known order of complexity can win only by the best mean score."
    grid = Grid("Candidates", header, rows, note, n_text=2, marked=0)
    return Section(
        "choice", "How it was chosen", [text], exhibits=list(search.exhibits(results)), grids=[grid]
    )


def _coefficients(results: Results) -> Grid:
    shown = results.coefficients[:MOST_LISTED]
    by_class = any(each.label is not None for each in shown)
    resampled = any(each.survival is not None for each in shown)
    rows = [
        (
            each.term,
            *[each.label or ""] * by_class,
            number(each.value, 4),
            number(each.per_sd),
            *["" if each.survival is None else percent(each.survival)] * resampled,
        )
        for each in shown
    ]
    header = ("Term", *["Class"] * by_class, "Per unit", "Per standard deviation", *["Survives"] * resampled)
    note = f"Each is the change in {results.coefficient_unit} for one more of the term's own units."
    if len(results.intercepts) == 1:
        note += f" The intercept is {number(results.intercepts[0], 4)}."
    elif results.intercepts:
        pairs = zip(results.intercepts, results.classes, strict=True)
        intercepts = (f"{number(value, 4)} for {shorten(label)}" for value, label in pairs)
        note += f" The intercepts are {series(intercepts, MOST_UNFOLDED)}."
    title = "Coefficients" + part_of(len(shown), len(results.coefficients))
    return Grid(title, header, rows, note, n_text=1 + by_class, folded=len(rows) > MOST_UNFOLDED)


def _reasons(results: Results) -> Iterator[tuple[str, str]]:
    found = results.diagnosis
    if gap := found.gap:
        text = (
            f"{metric_label(gap.loss)} is {number(gap.e_in)} on the rows that the model was fitted to and "
            f"{number(gap.e_out)} on held-out rows: a gap of {with_range(gap.gap)}."
        )
        if gap.optimism is not None:
            text += f" Its effective degrees of freedom predict {number(gap.optimism)}."
        yield "The gap", f"The {text}"
    if parts := found.error_rate:
        text = (
            f"Taking the likeliest class, the error rate of {number(parts.error)} is {number(parts.bias)} "
            f"from rows that most refits get wrong, plus {number(parts.variance_unbiased)} where refits "
            f"stray from a right answer, minus {number(parts.variance_biased)} where they stray into one."
        )
        yield "Wrong labels", text
    if learning := found.learning:
        gains = series(
            f"{percent_with_range(gain)} with {times}× the rows" for times, gain in learning.gain.items()
        )
        yield "More rows", f"The {metric_label(learning.loss)} should fall by {gains}."
    if yardstick := found.yardstick:
        text = (
            f"On the same folds, the {metric_label(yardstick.loss)} of gradient boosting is "
            f"{number(yardstick.boosting_loss)} and that of the choice {number(yardstick.choice_loss)}: "
            f"a gain of {percent_with_range(yardstick.gain)}. {yardstick.method}"
        )
        yield "A richer model", text
    if prior := found.prior:
        kinds = {
            "a Gaussian prior with standard deviation": prior.gaussian_sd,
            "a Laplace prior with scale": prior.laplace_scale,
        }
        beliefs = " times ".join(f"{kind} {number(size)}" for kind, size in kinds.items() if size is not None)
        yield "The penalty", f"It equals {beliefs} on each coefficient, taken per standard deviation."
    if found.sample_rows is not None:
        yield "Rows used", f"The resampled parts used {found.sample_rows:,} of the training rows."
    skipped = {name: why for name, why in found.skipped.items() if results.classes or name != "error_rate"}
    for reason in dict.fromkeys(skipped.values()):
        names = [_PARTS.get(name, name) for name, why in skipped.items() if why == reason]
        yield "Not shown", f"{sentence(series(names, len(names)))} {sentence(reason)}"


def _table(results: Results) -> Section:
    counts = results.rows
    text = f"Of {plural(counts.read, 'row')} read from {results.source}, {counts.used:,} were used"
    text += {
        "nested-cv": ".",
        "holdout": f": {counts.train:,} to train and {counts.test:,} to test.",
        "test-file": f" to train, and {counts.test:,} more from the test file to test.",
    }[results.test_method]
    # Columns with a role or a reason come first, so that thousands of plain ones cannot push them out.
    names = sorted(results.columns, key=lambda name: results.columns[name] in ("number", "category", "date"))
    rows = [(name, results.columns[name], results.set_aside.get(name, "")) for name in names[:MOST_LISTED]]
    title = "Columns" + part_of(len(rows), len(names))
    grid = Grid(
        title, ("Column", "Read as", "Why set aside"), rows, n_text=3, folded=len(rows) > MOST_UNFOLDED
    )
    return Section(
        "table", "The table", [f"{text} The seed was {results.seed}."], grids=[grid], notes=results.notices
    )
