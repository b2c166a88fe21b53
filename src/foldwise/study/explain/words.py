"""The words of each text column that move a model's predictions most."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.data.text import FEWEST_CELLS
from foldwise.data.variables import Inputs, Values
from foldwise.model.members import Linear
from foldwise.model.terms.words import token_coefficients
from foldwise.report.explanation import Effect

MOST_EACH_WAY = 10


def word_effects(
    member: Linear, inputs: Inputs, sample: Values, labels: Sequence[str | None]
) -> Iterator[Effect]:
    """For each text and output, the words that matter most: those that raise, and then those that lower.

    A word's effect is what it adds in a row that holds it, on average. Words are ranked as coefficients are,
    by the effect times the root of their share of the rows. Only those in the vocabulary are shown.
    """
    for variable, coef in token_coefficients(member.weighted()).items():
        text, texts = inputs.texts[variable], sample.texts[variable]
        rows = texts.weights.sign().sum(axis=0)
        is_known = (" " + texts.corpus.words + " ").is_in(text.vocabulary.tokens).to_numpy()
        common = np.flatnonzero(is_known & (rows >= FEWEST_CELLS))
        shares = rows[common] / len(sample)
        for own, label in zip(coef.T, labels, strict=True):
            effect = texts.word_effects(own).sum(axis=0)[common] / rows[common]
            order = np.argsort(-effect * np.sqrt(shares), kind="stable")
            raising, lowering = order[effect[order] > 0], order[effect[order] < 0]
            shown = np.append(raising[:MOST_EACH_WAY], lowering[-MOST_EACH_WAY:])
            if words := tuple(texts.corpus.shown_words.gather(common[shown])):
                yield Effect(
                    text.column, text.name, "text", words, effect[shown], None, None, shares[shown], label
                )
