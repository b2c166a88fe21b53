"""Run a workload on every side, and give the rows of the tables."""

import time
import tracemalloc
from functools import partial

import numpy as np

from benchmarks.speed.accuracy import Judge, answer_of, check_folds
from benchmarks.speed.peers import PEERS, able_to_solve
from benchmarks.speed.timing import timed
from benchmarks.speed.workloads import WORKLOADS, Absent

COLUMNS = (
    "Workload",
    "Shape",
    "foldwise",
    "Gap",
    "CV curve",
    "Extra memory",
    "Peer",
    "Time",
    "Gap",
    "Speed-up",
)
THREAD_COLUMNS = ("Workload", "One thread", "Two threads", "Speed-up", "Largest change in a loss")
THREADED = ("lasso-tall", "lasso-wide", "logistic-l1", "svm")
# Memory is a share of X only where X is tall, and large enough to outweigh the fixed costs.
FEWEST_TALL_ROWS = 10_000


def peer_rows(name, scale, all_peers, is_checked):
    """A row for each peer; foldwise's own figures stand in the first."""
    try:
        case = WORKLOADS[name].case(scale)
    except Absent as reason:
        yield name, f"absent: {reason}"
        return
    fit = partial(case.estimator().fit, case.X, case.y)
    fit()
    seconds, fitted = timed(fit)
    judge, accuracy = None, ("", "")
    if is_checked:
        judge = Judge(case, answer_of(fitted))
        gap, (curve_error, fold_gap) = judge.gap(answer_of(fitted)), check_folds(case, fitted)
        accuracy = _small(np.maximum(gap, fold_gap) if case.loss == "hinge" else gap), _small(curve_error)
    is_tall = len(case.y) >= max(FEWEST_TALL_ROWS, case.X.shape[1])
    ours = (
        name,
        "{:,} x {:,}".format(*case.X.shape),
        _seconds(seconds) + ("" if fitted.converged_ else " (not converged)"),
        *accuracy,
        f"{_peak_bytes(fit) / case.X.nbytes:.0%}" if is_tall else "",
    )
    for peer in able_to_solve(case) if all_peers else WORKLOADS[name].peers:
        try:
            theirs, answer, label = PEERS[peer](case)
        except Absent:
            yield *ours, peer, "absent"
        else:
            their_gap = _small(judge.gap(answer)) if judge else ""
            yield *ours, label, _seconds(theirs), their_gap, f"{theirs / seconds:.1f}x"
        ours = ("",) * len(ours)


def thread_row(name, scale):
    """By the wall clock, since CPU time adds the threads up."""
    case, seconds, losses = WORKLOADS[name].case(scale), [], []
    for n_jobs in (1, 2):
        fit = partial(case.estimator(n_jobs=n_jobs).fit, case.X, case.y)
        losses.append(fit().cv_losses_)
        seconds.append(timed(fit, time.perf_counter)[0])
    change = np.abs(losses[1] - losses[0]).max()
    return name, *map(_seconds, seconds), f"{seconds[0] / seconds[1]:.1f}x", _small(change)


def _peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _seconds(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1e3 * seconds:.3g} ms"


def _small(number):
    return "undefined" if np.isnan(number) else f"{number:.0e}" if number else "0"
