"""censored: the table holds a duration and an event flag, and one of them is fitted as a plain target.

No statistic can tell such a pair from any other number and flag, so their names must say so too.
"""

import re

import numpy as np
import polars as pl

from foldwise.core.arrays import Bools
from foldwise.core.columns import Column
from foldwise.core.errors import FoldwiseError
from foldwise.core.labels import event_label
from foldwise.core.messages import Message
from foldwise.metrics.definitions import auc
from foldwise.report.results import Finding
from foldwise.study.prepare.screening import HEAD_ROWS
from foldwise.study.setup import Setup

DURATION = re.compile(r"(?<!over)time\b|\b(duration|days|weeks?|months|years|surv\w*|follow\w*|fu)\b|기간")
EVENT = re.compile(
    r"\b(event|fustat|cens\w*|death|dead|died|relaps\w*|recur\w*|fail(ed|ure)?)\b|사망|재발"
    # A loan's or a marriage's status is no event.
    r"|^((vital|surv\w*|patient|os|pfs|dfs|rfs) )?status$"
)
# A customer's tenure is known before they leave, so it is a fair input. Only as the target is it censored.
TENURE, LEAVING = re.compile(r"\btenure\b"), re.compile(r"\b(churn\w*|attrition|left|cancel\w*)\b")
NO_FOLLOW_UP = re.compile(r"\b(since|ago|age|prior|previous|per)\b")
FEWEST_DURATIONS = 8
# An event cuts a row's follow-up short. Where such rows last longer, at this AUC, the number is no follow-up.
LASTS_LONGER = 0.55


def censored(setup: Setup) -> Finding | None:
    """It looks at every column of the table, since dropping one of the two mends nothing."""
    target = setup.roles.target
    if setup.roles.event or setup.roles.exposure:
        return None
    for other in setup.table.columns.values():
        duration, flag = (other, target) if setup.outcome.classes else (target, other)
        if other is not target and _are_named_so(duration, flag, duration is target):
            rows = setup.train.rows.head([duration.name, flag.name], HEAD_ROWS).drop_nulls()
            lengths, is_event = rows[duration.name], _events(rows[flag.name])
            if is_event is None or lengths.n_unique() < FEWEST_DURATIONS or (lengths < 0).any():
                continue
            if auc(is_event, lengths.to_numpy()) < LASTS_LONGER:
                return _finding(duration.name, flag.name, duration is target, float(1 - is_event.mean()))
    return None


def _are_named_so(duration: Column, flag: Column, is_target: bool) -> bool:
    length, end = _words(duration.name), _words(flag.name)
    if duration.kind != "number" or NO_FOLLOW_UP.search(length):
        return False
    if is_target and (TENURE.search(length) or DURATION.search(length)) and LEAVING.search(end):
        return True
    # As in os and os_time, or arrest and time_to_arrest.
    is_its_own = length in (f"{end} time", f"time to {end}", f"days to {end}")
    return is_its_own or bool(DURATION.search(length) and EVENT.search(end))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def _events(flag: pl.Series) -> Bools | None:
    labels = flag.unique().sort().to_list()
    if len(labels) != 2:
        return None
    try:
        # Of 1 and 2, R takes the 2 for the event.
        at = 1 if labels == [1, 2] else event_label(labels, None, "", "")
    except FoldwiseError:
        return None
    return np.asarray(flag == labels[at])


def _finding(duration: str, flag: str, is_target: bool, share: float) -> Finding:
    if is_target:
        evidence = Message(
            "finding-censored-duration",
            "{duration!r} looks like a time to the event that {flag!r} marks. In {share:.0%} of the rows the "
            "event has not come yet, so their true times are longer, and the predictions are too short.",
            duration=duration,
            flag=flag,
            share=share,
        )
    else:
        evidence = Message(
            "finding-censored-flag",
            "{flag!r} looks like an event, and {duration!r} like how long each row was followed. A row "
            "without the event may only have been followed briefly, and that time is not known beforehand.",
            duration=duration,
            flag=flag,
        )
    next_step = Message(
        "step-censored",
        'Model the time to the event: --target "{duration}" --event "{flag}".',
        duration=duration,
        flag=flag,
    )
    return Finding("censored", evidence, next_step, (duration, flag))
