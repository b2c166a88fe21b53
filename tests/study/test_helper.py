"""Work that is handed to a second process."""

import os
import pickle
import time
from contextlib import closing
from functools import partial

import pytest
from shops import FEATURES, shops

from foldwise.core.catalogue import current_language
from foldwise.core.helper import Helper, SecondProcess
from foldwise.core.language import speaking
from foldwise.core.runner import Progress
from foldwise.study import fit
from foldwise.study.plan import Plan


@pytest.fixture
def helper():
    with closing(SecondProcess()) as helper:
        yield helper


def test_what_the_second_process_has_finished_is_not_done_again(helper):
    results = helper.share([os.getpid] * 3)
    next(results)
    other = helper.start(os.getpid)()  # The work goes in order, so by now the rest is done.
    assert other != os.getpid() and list(results) == [other, other]


def test_shared_work_never_waits_for_a_busy_process(helper):
    helper.start(partial(time.sleep, 600))
    assert list(helper.share([partial(pow, 2, n) for n in range(4)])) == [1, 2, 4, 8]


def test_work_keeps_its_language_and_may_print(helper):
    helper.start(partial(print, "noise"))
    with speaking("ko"):
        language = helper.start(current_language)
    assert language() == "ko"


def test_work_that_fails_there_is_done_here(helper):
    failing, later = helper.start(partial(int, "x")), helper.start(os.getpid)
    with pytest.raises(ValueError, match="'x'"):
        failing()
    assert later() == os.getpid()


def test_nested_folds_give_the_same_after_their_journey():
    class Copier(Helper):
        def share(self, works):
            shared.extend(works)
            return (pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))())) for work in works)

    shared = []
    options = {"target": "sales", "features": FEATURES, "models": "ridge,additive", "pairs": 0, "folds": 2}
    plan = Plan.of(options | {"diagnose": False, "degree": 1})
    here, there = (fit.run(shops(), plan, Progress(), helper) for helper in (Helper(), Copier()))
    assert len(shared) == 2 and there.summary() == here.summary()
