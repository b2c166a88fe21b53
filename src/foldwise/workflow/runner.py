"""Where work runs (threads here, or a Dask cluster), and who hears of its progress."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from joblib import cpu_count

from foldwise.core.plan import Plan
from foldwise.workflow import cluster


class Progress:
    """Hears of each step, and does nothing. The command line draws a bar in its place."""

    def step(self, doing: str, share_done: float) -> None: ...

    def rows(self, pass_number: int, done: int, total: int) -> None: ...


@dataclass
class Runner:
    jobs: int
    memory_bytes: int
    progress: Progress
    client: Any = None
    passes: int = 0

    def map(self, work: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
        return list(self._results(work, list(tasks)))

    def one_pass(
        self, work: Callable[[Any], Any], tasks: Sequence[Any], sizes: Sequence[int]
    ) -> Iterator[Any]:
        """Results in the tasks' order, however they finish; `sizes` are their rows."""
        self.passes += 1
        done = 0
        for result, size in zip(self._results(work, tasks), sizes, strict=True):
            done += size
            self.progress.rows(self.passes, done, sum(sizes))
            yield result

    def _results(self, work: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
        if self.client is not None:
            yield from cluster.results(self.client, work, tasks)
        elif self.jobs == 1:
            yield from map(work, tasks)
        else:
            with ThreadPoolExecutor(self.jobs) as pool:
                yield from pool.map(work, tasks)


@contextmanager
def running(plan: Plan, progress: Progress) -> Iterator[Runner]:
    jobs = plan.jobs if plan.jobs and plan.jobs > 0 else cpu_count()
    with cluster.connected(plan.scheduler) as client:
        yield Runner(jobs, plan.memory_bytes, progress, client)
