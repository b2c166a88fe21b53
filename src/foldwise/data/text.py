"""Text as sparse counts: a cell holds words, and a word holds tokens. Nothing here reads a target.

A word's tokens are the word itself and its short runs of characters, so no language needs a tokeniser of its
own. The rows-by-tokens matrix is never formed: its two factors are several times smaller.
"""

from collections.abc import Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from foldwise.core.arrays import Array, Floats, Ints, Matrix

RUNS = (2, 3, 4, 5)
# A token is kept if so many different cells hold it, or the second number of rows. A rarer one could be a
# person's name or address.
FEWEST_CELLS, FEWEST_ROWS = 5, 20
MOST_TOKENS = 50_000
# The one token of the empty word.
EMPTY = "  "
_WORD = r"\w+|[^\w\s]+"
_OPTION = r"[^;,|/+\[\]\n]+"
# Scripts that put no space between words.
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\p{M}*)"


@dataclass(frozen=True)
class Vocabulary:
    """tokens: in sorted order. A space marks where a word starts or ends.

    of_options: the cells are lists, such as a;c;f. Then each option is a word, and its own only token.
    """

    tokens: tuple[str, ...]
    of_options: bool = False

    def __post_init__(self) -> None:
        if len(set(self.tokens)) < len(self.tokens):
            raise ValueError("a vocabulary needs distinct tokens")

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        """The commonest tokens, of those that are not rare."""
        of_options = holds_options(cells.drop_nulls())
        words = pl.DataFrame({"word": words_of(cells, of_options)})
        counted = words.group_by("word").len("rows").with_row_index("cell").explode("word")
        # A word's first few cells are enough to tell whether its tokens pass.
        by_word = counted.group_by("word").agg(
            pl.col("cell", "rows").head(FEWEST_CELLS), uses=pl.col("rows").sum()
        )
        held = _tokens(by_word["word"], of_options)
        uses = held.with_columns(by_word["uses"].gather(held["at"])).group_by("token").agg(pl.sum("uses"))
        common = uses.filter(pl.col("uses") >= FEWEST_CELLS).with_row_index("number")
        cells_of = by_word.with_row_index("at").select("at", "cell", "rows").explode("cell", "rows")
        evidence = held.join(common, on="token").select("number", "at").lazy().join(cells_of.lazy(), on="at")
        passing = (
            evidence.unique(["number", "cell"])
            .group_by("number")
            .agg(pl.len(), pl.sum("rows"))
            .filter((pl.col("len") >= FEWEST_CELLS) | (pl.col("rows") >= FEWEST_ROWS))
        )
        kept = common.join(passing.collect(), on="number").top_k(MOST_TOKENS, by=["uses", "token"])
        return cls(tuple(kept["token"].sort()), of_options)

    @cached_property
    def numbered(self) -> pl.DataFrame:
        return pl.Series("token", self.tokens, pl.String).to_frame().with_row_index("number")


def holds_options(present: pl.Series) -> bool:
    """Cells such as a;c;f: lists of several lengths, with far fewer options than cells that differ."""
    lists = present.unique().str.extract_all(_OPTION)
    n_options = lists.explode().str.strip_chars().n_unique()
    return n_options <= len(lists) / 3 and lists.list.len().n_unique() > 2


def words_of(cells: pl.Series, of_options: bool = False) -> pl.Series:
    """Each cell's distinct words, sorted. A cell without any holds the empty word, so gaps count too."""
    # Decomposing turns Korean syllables into letters, so that the forms of a verb share their tokens.
    plain = cells.fill_null("").str.normalize("NFKD").str.to_lowercase()
    if of_options:
        words = plain.str.extract_all(_OPTION).list.eval(pl.element().str.strip_chars(" \t\r'\""))
    else:
        # A long number says only that it is one. Unspaced scripts become overlapping pairs of characters.
        plain = plain.str.replace_all(r"\d{5,}", "00000").str.replace_all(_UNSPACED, "$1 $1")
        words = plain.str.extract_all(_WORD)
    some = pl.when(pl.first().list.len() > 0).then(pl.first()).otherwise(pl.lit([""]))
    return words.to_frame().select(some.list.unique().list.sort()).to_series()


def _tokens(words: pl.Series, of_options: bool) -> pl.DataFrame:
    """Each `token` of each word, and the position that the word is `at`."""
    token = pl.col("token")
    whole = (" " + words + " ").to_frame("token").with_row_index("at")
    runs = (
        whole.filter(token.str.len_chars() > length)
        .with_columns(start=pl.int_ranges(token.str.len_chars() - length + 1))
        .explode("start")
        .select("at", token.str.slice("start", length))
        for length in (() if of_options else RUNS)
    )
    return pl.concat([whole, *runs])


@dataclass(frozen=True, eq=False)
class Corpus:
    """Some cells. They are split into words on first use, once for all the folds."""

    cells: pl.Series
    vocabulary: Vocabulary

    @cached_property
    def _split(self) -> pl.Series:
        return words_of(self.cells, self.vocabulary.of_options)

    @cached_property
    def words(self) -> pl.Series:
        """Sorted, so that a cell's sum has the same order among any other cells."""
        return self._split.explode().drop_nulls().unique().sort()

    @property
    def shown_words(self) -> pl.Series:
        """As people write them. The empty word is null."""
        return self.words.str.normalize("NFC").replace("", None)

    @cached_property
    def spelling(self) -> Matrix:
        """(words, tokens) 1 where the word holds the token."""
        known = _tokens(self.words, self.vocabulary.of_options).join(self.vocabulary.numbered, on="token")
        return _ones(known["at"].to_numpy(), known["number"].to_numpy(), self.words, self.vocabulary.tokens)

    @cached_property
    def weights(self) -> Matrix:
        """(cells, words). In prose a word weighs 1 over the root of the cell's count of known tokens."""
        rows = np.repeat(np.arange(len(self.cells)), self._split.list.len().to_numpy())
        words = self._split.explode().drop_nulls().rank("dense").to_numpy() - 1
        held = _ones(rows, words, self.cells, self.words)
        if not self.vocabulary.of_options:
            held.data /= np.sqrt(np.maximum(held @ self.spelling.sum(axis=1), 1))[rows]
        return held


def _ones(rows: Ints, columns: Ints, down: Sized, across: Sized) -> Matrix:
    """A sparse matrix with a 1 at each of these places, however often it is given."""
    from scipy.sparse import csr_array  # A model without text predicts without SciPy.

    places = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows)), places), (len(down), len(across))).sign()


@dataclass(frozen=True, eq=False)
class Texts:
    """Some rows of a corpus."""

    corpus: Corpus
    rows: Ints

    @classmethod
    def of(cls, cells: pl.Series, vocabulary: Vocabulary) -> Self:
        return cls(Corpus(cells, vocabulary), np.arange(len(cells)))

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.corpus, self.rows[rows])

    @property
    def cells(self) -> pl.Series:
        return self.corpus.cells.gather(self.rows)

    @cached_property
    def weights(self) -> Matrix:
        """(rows, words)."""
        return self.corpus.weights[self.rows]

    def scores(self, effects: Floats) -> Floats:
        """(rows, outputs) from the tokens' (tokens, outputs) effects."""
        return np.asarray(self.weights @ (self.corpus.spelling @ effects))

    def sums(self, values: Floats) -> Floats:
        """(tokens, outputs) from (rows, outputs): the transpose of `scores`."""
        return np.asarray(self.corpus.spelling.T @ (self.weights.T @ values))

    def word_effects(self, effects: Floats) -> Matrix:
        """(rows, words) the parts of `scores`, from the tokens' (tokens,) effects."""
        return (self.weights * (self.corpus.spelling @ effects)).tocsr()

    def squared_sums(self, values: Floats) -> Floats:
        """As `sums`, with squared weights. It is exact where no two words of a cell share the token."""
        return np.asarray(self.corpus.spelling.T @ (self.weights.power(2).T @ values))
