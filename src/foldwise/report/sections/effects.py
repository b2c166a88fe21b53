"""What drives the predictions: each column's importance, its effect, and the effects of pairs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from foldwise.core.columns import Kind
from foldwise.core.messages import Message
from foldwise.metrics.definitions import metric_label
from foldwise.model.members import Predictor
from foldwise.report import drivers
from foldwise.report.drawing import axes
from foldwise.report.drawing.plot import BLUE, INK, ORANGE, PALE, Axis, Plot, bars, cells, spans, tint
from foldwise.report.drivers import Scale
from foldwise.report.explanation import Importance, PairEffect, Points
from foldwise.report.layout import Exhibit, Section
from foldwise.report.naming import error_name
from foldwise.report.results import Results
from foldwise.report.sections import profiles, terms, words
from foldwise.report.words import brief, number, part_of, sentences, series, shorten, shorten_all

MOST_RANKED, MOST_EFFECTS, MOST_PAIRS, MOST_SHARED = 12, 7, 4, 4
# A pair is drawn if it moves the predictions by this share of what the strongest column does.
NOTABLE_PAIR = 0.1


def section(results: Results, predictor: Predictor | None) -> Section:
    charts = list(exhibits(results, predictor))
    if not results.effects:
        charts += [each for each in terms.exhibits(results) if each.name == "coefficients"]
    not_causes = Message(
        "drivers-not-causes", "These are patterns in the data. They do not show what causes what."
    )
    paragraphs = [sentences(not_causes, *_shared_credit(results))]
    if results.curves_explain is not None:
        paragraphs.append(
            Message(
                "drivers-curves-explain",
                "The model holds trees, so each curve is the whole model's average as that column changes. "
                "Added up, the curves explain {share:.0%} of how the predictions vary. The rest comes from "
                "columns acting together.",
                share=results.curves_explain,
            )
        )
    grids = [terms.inference_grid(results), terms.coefficient_grid(results)]
    if predictor is not None and any(each.kind != "text" for each in results.effects):
        paragraphs.append(profiles.average_row(results, predictor))
        grids.insert(0, profiles.reach_grid(results, predictor))
    title = Message("section-drivers", "What drives it")
    return Section("terms", title, paragraphs, exhibits=charts, grids=grids)


def _shared_credit(results: Results) -> list[Message]:
    if not results.shared_credit:
        return []
    shown = results.shared_credit[:MOST_SHARED]
    names = [name for columns in shown for name in columns]
    short = dict(zip(names, shorten_all(names, 30), strict=True))
    sets = "; ".join(series(short[name] for name in columns) for columns in shown)
    return [
        Message(
            "drivers-shared-credit",
            "Columns that are closely related share the credit, so each may matter more or less "
            "than it seems: {sets}.",
            sets=sets,
        )
    ]


def exhibits(results: Results, predictor: Predictor | None) -> Iterator[Exhibit]:
    ranked = [each for each in results.importance if each.gain.value][:MOST_RANKED]
    if ranked and results.out_of_fold_loss > 0:
        yield Exhibit(
            "importance",
            part_of(
                Message("chart-importance", "The columns that matter most"),
                len(ranked),
                len(results.importance),
            ),
            Message(
                "chart-importance-reading",
                "A bar shows how much the {error} on held-out rows rises when the column is shuffled. "
                "The line is its 95% interval.",
                error=error_name(metric_label(results.importance_loss)),
            ),
            _importance(ranked, results.out_of_fold_loss),
        )
    yield from words.exhibits(results)
    names = list(
        dict.fromkeys(
            [
                *(each.name for each in results.effects),
                *(name for pair in results.pairs for name in pair.names),
            ]
        )
    )
    titles = dict(zip(names, shorten_all(names, 60), strict=True))
    labels = dict(zip(names, axes.fitted_apart(names, 170), strict=True))
    if predictor is not None:
        for rank, effects in enumerate(islice(profiles.by_variable(results), MOST_EFFECTS), 1):
            name = effects[0].name
            yield profiles.exhibit(f"effect-{rank}", results, predictor, effects, titles[name], labels[name])
    strongest = max(map(drivers.spread, results.effects), default=0.0)
    notable = (pair for pair in results.pairs if drivers.spread(pair) > NOTABLE_PAIR * strongest)
    for rank, pair in enumerate(islice(notable, MOST_PAIRS), 1):
        one, other = (titles[name] for name in pair.names)
        title = Message("chart-pair", "{first} together with {second}", first=one, second=other)
        yield Exhibit(
            f"pair-{rank}", title, _pair_reading(pair, drivers.scale_of(results)), _pair(pair, labels)
        )


def _effect_text(effect: float, scale: Scale) -> str:
    if scale in ("multiplies", "odds", "hazard"):
        return f"×{drivers.ratio_text(effect)}"
    return "+" * bool(effect > 0) + number(effect)


def _importance(ranked: Sequence[Importance], loss: float) -> Plot:
    rise, low, high = axes.ends([each.gain for each in ranked]) / loss
    marks = (
        bars(rise, [BLUE if end > 0 else PALE for end in low]),
        spans("x", np.arange(len(ranked)), low, high, INK),
    )
    # A wild, uncertain bar must not squeeze the sure ones into a single line.
    reach = 2 * high[low > 0].max(initial=0.0) or np.inf
    label = Message("axis-importance", "rise in the error")
    x = Axis(label, within=(-reach / 4, reach), form=lambda share: f"{brief(100 * share)}%")
    return axes.by_rows(x, [each.column for each in ranked], marks)


def _pair_reading(pair: PairEffect, scale: Scale) -> str:
    seen = pair.effect[pair.shares > 0]
    reading = Message(
        "chart-pair-reading",
        "What the two add beyond their own effects. Blue raises the prediction, up to {highest}, and orange "
        "lowers it, down to {lowest}. Grey cells hold no rows.",
        highest=_effect_text(seen.max(), scale),
        lowest=_effect_text(seen.min(), scale),
    )
    of_class = pair.label and Message(
        "chart-pair-class", "It is drawn for the class {label!r}.", label=shorten(pair.label)
    )
    return sentences(reading, of_class)


def _pair(pair: PairEffect, labels: Mapping[str, str]) -> Plot:
    sides = list(
        zip([labels[name] for name in pair.names], pair.kinds, (pair.first, pair.second), strict=True)
    )
    effect = np.where(pair.shares > 0, pair.effect, np.nan)
    # Names of levels are easier to read beside the rows than under the columns.
    if pair.kinds[1] == "category" != pair.kinds[0]:
        sides, effect = sides[::-1], effect.T
    strengths = effect / (np.nanmax(np.abs(effect)) or 1.0)
    colours = [
        [PALE if np.isnan(each) else tint(BLUE if each > 0 else ORANGE, abs(each)) for each in row]
        for row in strengths
    ]
    y, x = (_pair_axis(*side) for side in sides)
    return Plot(replace(x, upright=sides[1][1] == "category"), y, [cells(colours)])


def _pair_axis(label: str, kind: Kind, points: Points) -> Axis:
    texts = axes.fitted_apart(profiles.point_texts(kind, points), 90)
    most = {"category": 14, "number": 5, "date": 3}[kind]
    return axes.named_axis(texts, label, step=-(-len(texts) // most))
