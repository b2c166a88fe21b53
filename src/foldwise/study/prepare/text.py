"""Which columns are text, which tokens each keeps, and which rows are copies of one message."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.columns import Column
from foldwise.core.errors import user_error
from foldwise.core.folds import Layout
from foldwise.core.messages import Message
from foldwise.data import Table
from foldwise.data.selection import Selection
from foldwise.data.text import Vocabulary, holds_options
from foldwise.data.variables import Text
from foldwise.study.plan import Plan
from foldwise.study.prepare.roles import Roles

# Evenly spaced rows, at most so many, tell whether a column is text, and give its vocabulary.
KIND_ROWS, VOCABULARY_ROWS = 20_000, 50_000
MOST_CHARACTERS = 1_000_000
FEWEST_DIFFERENT_CELLS = 20
# Different people give the same short answer, but a cell of so many words that comes again is a copy.
MESSAGE_WORDS = 5
# Fewer copies than the first share of the rows move no score. A cell in over the second is a stock phrase.
FEWEST_COPIES, STOCK_PHRASE = 0.01, 0.05
_ABOUT_A_WORD = r"[\p{Han}\p{Hiragana}]{1,2}|\p{Thai}{1,4}|[^\s\p{Han}\p{Hiragana}\p{Thai}]+"


def with_text(roles: Roles, table: Table, rows: Selection, plan: Plan) -> Roles:
    """The same roles, with the kind `text` for the categories that hold it, if a model will read it."""
    for name in (each.name for each in roles.features if each.kind == "text"):
        if name in roles.forced or not _reads_text(plan):
            raise user_error(
                "text-unread",
                "{name!r} is text, which only the additive model, the trees and a raw Candidate read. It "
                "cannot go with --force, --degree, --bands or leave-one-out either. "
                "Take it out of --text.",
                name=name,
            )
    names = [
        each.name
        for each in roles.features
        if each.kind == "category" and not (table.readings[each.name].stated or each.name in roles.forced)
    ]
    if not (names and _reads_text(plan)):
        return roles
    texts = {each.name for each in rows.head(names, KIND_ROWS) if _is_text(each.drop_nulls())}
    features = (
        Column(each.name, "text", missing=each.missing) if each.name in texts else each
        for each in roles.features
    )
    return replace(roles, features=tuple(features))


def _reads_text(plan: Plan) -> bool:
    if any(not isinstance(each, str) and each.is_raw for each in plan.models):
        return True
    names = {each.lower() for each in plan.models if isinstance(each, str)}
    is_tried = bool(names & {"additive", "boosting"}) if plan.models else not plan.degree
    return is_tried and not plan.bands and not (plan.folds in ("loo", "alo") and plan.group is None)


def _is_text(present: pl.Series) -> bool:
    """Messages that come only a few times, phrases that often come once, loose labels, or lists."""
    different = present.unique()
    if len(different) < FEWEST_DIFFERENT_CELLS:
        return False
    if _are_messages(different).sum() > len(different) / 2:
        return len(different) > len(present) / 10
    if different.str.contains(r"[^\W\d]\W*\s\W*\w").sum() > len(different) / 2:
        return present.is_unique().sum() > len(present) / 5 or holds_options(different)
    # Labels that nearly all differ are ids, unless they are lists.
    return 0.5 < len(different) / len(present) <= 0.95 or holds_options(different)


def _are_messages(cells: pl.Series) -> pl.Series:
    return cells.str.count_matches(_ABOUT_A_WORD) >= MESSAGE_WORDS


def gather_tokens(rows: Selection, columns: Sequence[Column]) -> tuple[Text, ...]:
    """The variables of the text columns."""
    if not (names := [each.name for each in columns if each.kind == "text"]):
        return ()
    spaced = rows.take(np.arange(rows.n_rows) % -(-rows.n_rows // VOCABULARY_ROWS) == 0)
    return tuple(Text(cells.name, vocabulary=Vocabulary.of(cells)) for cells in spaced.frame(names))


def with_copies_grouped(layout: Layout, rows: Selection, roles: Roles, notices: list[str]) -> Layout:
    """Copies of a message form a group, unless the user's own groups or times say how to split."""
    names = [each.name for each in roles.features if each.kind == "text"]
    found = {name: _first_copies(rows, name) for name in names}
    counts = {name: int(np.count_nonzero(first != np.arange(len(first)))) for name, first in found.items()}
    if roles.group or roles.time or max(counts.values(), default=0) < FEWEST_COPIES * rows.n_rows:
        return layout
    name = max(counts, key=lambda name: counts[name])
    notices.append(
        Message(
            "copies-grouped",
            "{count:row repeats|rows repeat} an earlier text in {name!r}. Copies were kept on one side of "
            "every split, so the scores are those of new texts.",
            count=counts[name],
            name=name,
        )
    )
    return replace(layout, groups=found[name])


def _first_copies(rows: Selection, name: str) -> Ints:
    """For each row, the first that holds the same message, apart from case, spaces and punctuation."""
    keys, are_messages = [], []
    for frame in rows.frames([name]):
        cells = frame[name].fill_null("")
        _refuse_long(cells)
        keys.append(cells.str.to_lowercase().str.replace_all(r"\W", "").hash().to_numpy())
        are_messages.append(_are_messages(cells).to_numpy())
    _, first, kind, counts = np.unique(np.concatenate(keys), True, True, True)
    is_copied = np.concatenate(are_messages) & (counts[kind] <= STOCK_PHRASE * rows.n_rows)
    return np.where(is_copied, first[kind], np.arange(rows.n_rows))


def _refuse_long(cells: pl.Series) -> None:
    if (longest := int(cells.str.len_chars().to_numpy().max())) > MOST_CHARACTERS:
        raise user_error(
            "text-too-long",
            "Column {name!r} has a cell of {longest:,} characters; the limit is {most:,}. Shorten it, or "
            "leave the column out with --drop.",
            name=cells.name,
            longest=longest,
            most=MOST_CHARACTERS,
        )
