"""How the model was chosen among the candidates."""

from foldwise.core.messages import Message
from foldwise.objectives.links import LOG
from foldwise.report.charts import search, terms
from foldwise.report.grid import Grid
from foldwise.report.layout import Section
from foldwise.report.naming import details, model_in_full, model_name
from foldwise.report.results import Results, Tried
from foldwise.report.words import sentences, shorten, with_range


def section(results: Results) -> Section:
    exhibits = [*search.exhibits(results), *terms.exhibits(results)]
    return Section(
        "choice",
        Message("section-choice", "How it was chosen"),
        list(filter(None, [_method(results), _scale(results)])),
        exhibits=[each for each in exhibits if each.name not in _left_out(results)],
        grids=[_candidates(results)],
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
            "standard error, counting no more than the best's own. It must not lose steadily, either.",
        ),
        "1se": Message(
            "choice-rule-1se", "The choice is the simplest within one standard error of the best."
        ),
        "min": Message("choice-rule-min", "The choice is the one that scored best."),
    }
    chosen = Message("choice-here", "Here that is: {model}.", model=model_in_full(results.choice))
    unordered = Message(
        "choice-unordered", "A model with no known order of complexity can win only by the best mean score."
    )
    any_unordered = any(
        tried.complexity is None and tried.failure is None and tried.model != "baseline"
        for tried in results.candidates
    )
    return sentences(compared, rules[results.rule], chosen, unordered if any_unordered else None)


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
    elif results.loss.link == LOG:
        said.append(
            Message(
                "choice-log-link",
                "It minimises the {loss} loss with a log link, so its effects multiply and no "
                "prediction is negative.",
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


def _candidates(results: Results) -> Grid:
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
    if any(tried.params.get("roots") for tried in listed):
        notes.append(
            Message("grid-candidates-roots", "With roots, skewed columns also enter as their square roots.")
        )
    if any(tried.params.get("pools_rare") for tried in listed):
        notes.append(
            Message("grid-candidates-pooled", "Where it helped, categories with under 10 rows were pooled.")
        )
    header = (
        Message("header-model", "Model"),
        Message("header-settings", "Settings"),
        Message("header-cv", "Cross-validated {metric}", metric=results.metric.label),
        Message("header-gain", "Gain over the choice"),
    )
    title = Message("grid-candidates", "Candidates")
    return Grid(title, header, [row(tried) for tried in listed], sentences(*notes), n_text=2, marked=0)
