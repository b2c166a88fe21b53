"""`foldwise score`."""

from pathlib import Path
from typing import Any, Literal

from foldwise.cli.flags import Data, ReadingFlags, given
from foldwise.cli.output import as_json, console, notices, print_json, say, stamped
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.folder import write_together
from foldwise.core.messages import Message, listing
from foldwise.core.options import Options
from foldwise.model.names import PROBABILITY_PREFIX


def score(
    data: Data,
    /,
    *,
    truth: str,
    score: str | None = None,
    predicted: str | None = None,
    positive: str | None = None,
    task: Literal["regression", "binary", "multiclass", "survival"] | None = None,
    beta: float | None = None,
    threshold: float | None = None,
    scale: Literal["probability", "log-odds", "rank"] | None = None,
    weight: str | None = None,
    group: str | None = None,
    loss: str | None = None,
    power: float | None = None,
    exposure: str | None = None,
    event: str | None = None,
    horizon: float | None = None,
    by: list[str] | None = None,
    cost_ratio: float | None = None,
    out: Path | None = None,
    json: bool = False,
    flags: ReadingFlags | None = None,
) -> None:
    """Give every metric of any model's predictions, each with an interval and a baseline.

    Example: `foldwise score results.csv --truth diagnosis --score risk --positive ill`

    Parameters
    ----------
    data
        A table that holds the truth and the predictions.
    truth
        The column of true labels or numbers.
    score
        The column of scores for the positive class; or one column for each class, with commas between.
    predicted
        The column of predicted labels or numbers.
    positive
        Of two classes, the one that the score is for.
    task
        Default: told from the truth.
    beta
        One more F-score to give, beside F0.5, F1 and F2.
    threshold
        Rows that score this or more are flagged. Default: 0.5.
    scale
        What the scores are. Default: probabilities if they lie between 0 and 1, and else ranks.
    weight
        A column that says how much each row counts.
    group
        A column that ties rows together, such as a patient; intervals then allow for it.
    loss
        For numbers, the loss whose deviance and D² to give, such as poisson or tweedie.
    power
        The power of the tweedie loss, between 1 and 2. Default: 1.5.
    exposure
        A column of time or size at risk, which the predictions already include. Implies --loss poisson.
    event
        The truth is a duration, and this column says whether it ended in the event.
    horizon
        With --event, the time by which the scores are risks. Default: the median duration.
    by
        Columns whose levels are scored one by one, with commas between.
    cost_ratio
        How many false alarms a miss costs. Gives the cost for each row, and sets the default threshold.
    out
        A folder to write score.html and score.json to.
    json
        Print the result as JSON.
    """
    from foldwise.data import open_table
    from foldwise.data.typing.missing import as_gaps
    from foldwise.report.terminal import show_scorecard
    from foldwise.study.score.columns import labels_read_together
    from foldwise.study.score.scores import score as score_predictions

    if not (score or predicted):
        raise user_error(
            "score-no-column", "There is nothing to score. Name a column with --score or --predicted."
        )
    options = Options.of(given(flags))
    compared = [truth, predicted] if predicted and not event else []
    table = open_table(data, options.reading, memory_limit=options.memory_bytes, as_text=compared)
    roles = {"truth": truth, "predicted": predicted, "weight": weight, "groups": group, "exposure": exposure}
    named = {role: table.find(name) for role, name in (roles | {"event": event}).items() if name is not None}
    scores = table.find_all([score]) if score else []
    subgroups = table.find_all(by) if by else []
    for name in (*(name for role, name in named.items() if role != "groups"), *scores):
        if table.columns[name].kind == "date":
            raise user_error(
                "score-dates",
                "Column {column!r} of {table} holds dates. Name one of numbers or labels.",
                column=name,
                table=table.name,
            )
    frame = table.frame([*named.values(), *scores, *subgroups])
    measured = {name for role, name in named.items() if role != "groups"}.union(scores)
    frame = frame.with_columns(as_gaps(frame[name], table.columns[name].codes) for name in measured)
    labels = labels_read_together(table, compared, options.reading)
    frame = frame.with_columns(labels)
    arguments: dict[str, Any] = {role: frame[name] for role, name in named.items()}
    if scores:
        arguments["score"] = frame[scores] if len(scores) > 1 else frame[scores[0]]
    # A column that `predict` wrote names its class.
    if positive is None and len(scores) == 1 and scores[0].startswith(PROBABILITY_PREFIX):
        positive = scores[0].removeprefix(PROBABILITY_PREFIX)
    betas = [0.5, 2.0, *([] if beta is None else [beta])]
    try:
        result = score_predictions(
            **arguments,
            positive=positive,
            task=task,
            beta=betas,
            threshold=threshold,
            scale=scale,
            loss=loss,
            power=power,
            horizon=horizon,
            by={name: frame[name] for name in subgroups},
            cost_ratio=cost_ratio,
        )
    except FoldwiseError as error:
        columns = {role: [name] for role, name in named.items()} | {"score": scores}
        key = ", ".join(f"{role} = {listing(names)}" for role, names in columns.items() if names)
        raise user_error(
            "score-in-table",
            "In {table} ({columns}): {error}",
            table=table.name,
            columns=key,
            error=error.args[0],
        ) from None
    # What was said of columns that have since been read as labels no longer holds.
    retyped = {each.name for each in labels}
    noticed = [
        each.message
        for each in table.notices
        if each.column in (None, *frame.columns) and retyped.isdisjoint(each.message.values.get("names", ()))
    ] + list(result.notices)
    if out is not None:
        from foldwise.report.page import score_page

        page = score_page(
            result.card,
            title=table.name,
            notices=noticed,
            threshold=result.threshold,
            in_log_odds=scale == "log-odds",
        )
        write_together(
            out,
            {"score.json": as_json(stamped(result.summary())).encode(), "score.html": page.encode()},
            table.paths,
        )
        say(Message("score-wrote", "Wrote score.html and score.json to {folder}", folder=str(out)))
    notices(noticed)
    if json:
        print_json(stamped(result.summary()))
    else:
        show_scorecard(result.card, console(), title=table.name)
