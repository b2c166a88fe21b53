"""The kinds of term, one in each file. `TERMS` lists those that a model file may hold."""

from foldwise.model.terms import curve, exponential, indicators, pair, product, steps, trees, words
from foldwise.model.terms.term import Term

TERMS: dict[str, type[Term]] = {
    kind.kind: kind
    for kind in (
        product.Product,
        indicators.Indicators,
        indicators.Codes,
        curve.Curve,
        steps.Steps,
        pair.Pair,
        trees.Trees,
        words.Words,
        exponential.Exponential,
    )
}
