"""Words, tokens and the vocabulary, against plain Python."""

import re
import unicodedata
from collections import Counter

import numpy as np
import polars as pl

from foldwise.data.text import Texts, Vocabulary

RANDOM = np.random.default_rng(0)
WORDS = ["".join(RANDOM.choice(list("abcÉ가각7"), RANDOM.integers(1, 5))) for _ in range(80)] + ["?!"]
CELLS = [" ".join(RANDOM.choice(WORDS, RANDOM.integers(0, 4))) for _ in range(120)] + ["ccc 77777"] * 20


def words(cell):
    return frozenset(unicodedata.normalize("NFKD", re.sub(r"\d{5,}", "00000", cell)).lower().split() or [""])


def tokens(word):
    spaced = f" {word} "
    return {spaced} | {spaced[at : at + n] for n in range(2, 6) for at in range(len(spaced) - n + 1)}


def test_only_tokens_of_several_cells_or_many_rows_are_kept():
    cells, rows = Counter(), Counter()
    for held, count in Counter(map(words, CELLS)).items():
        for token in set().union(*map(tokens, held)):
            cells[token], rows[token] = cells[token] + 1, rows[token] + count
    kept = sorted(token for token in cells if cells[token] >= 5 or rows[token] >= 20)
    assert " 00000 " in kept and 50 < len(kept) < len(cells) / 2
    assert list(Vocabulary.of(pl.Series(CELLS)).tokens) == kept


def test_the_factors_multiply_to_the_scaled_counts():
    vocabulary = Vocabulary.of(pl.Series(CELLS[:100]))
    counts = np.array(
        [
            [sum(token in tokens(word) for word in words(cell)) for token in vocabulary.tokens]
            for cell in CELLS
        ]
    )
    matrix = (counts / np.sqrt(np.maximum(counts.sum(axis=1, keepdims=True), 1)))[::-3]
    texts = Texts.of(pl.Series(CELLS), vocabulary).take(slice(None, None, -3))
    np.testing.assert_allclose(texts.scores(np.eye(matrix.shape[1])), matrix)
    np.testing.assert_allclose(texts.sums(np.eye(len(matrix))), matrix.T)
