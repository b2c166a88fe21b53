"""Where work runs (threads, a helper process or a Dask cluster), and who hears of its progress."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate
from typing import Any, TypeVar

from foldwise.core import cluster
from foldwise.core.errors import FoldwiseError, user_error
from foldwise.core.helper import Declined, Helper, packed
from foldwise.core.messages import Message
from foldwise.core.threads import counted, in_callers_context, map_threads, uncounted

Result = TypeVar("Result")

AHEAD_PER_THREAD = 3

# Hears what is being done, and the share of its stage that is finished.
Report = Callable[[str, float], None]


class Progress:
    """Hears of each step, and does nothing. The command line draws a bar in its place."""

    def step(self, doing: str, share_done: float = 0.0) -> None:
        """The share is that of the step's stage, so a new stage starts at 0."""

    def rows(self, pass_number: int, done: int, total: int) -> None: ...


@dataclass
class Runner:
    jobs: int
    memory_bytes: int
    progress: Progress
    client: Any = None
    helper: Helper | None = None
    passes: int = 0
    # Threads last from pass to pass: new ones would each get a heap of their own, which keeps freed memory.
    pools: dict[int, ThreadPoolExecutor] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        """In another process it has one thread, and nobody hears of its progress."""
        return Runner, (1, self.memory_bytes, Progress())

    @property
    def fewest_parts(self) -> int:
        """Into how many parts a file must be cut to keep the cluster busy; 0 without one."""
        return 0 if self.client is None else 2 * cluster.count_threads(self.client)

    def cannot_stream(self, what: Message, instead: Message) -> FoldwiseError:
        if self.client is not None:
            return user_error(
                "cannot-stream-on-cluster",
                "{what} cannot stream, and this table streams on the cluster. "
                "Leave out --scheduler, or {instead}.",
                what=what,
                instead=instead,
            )
        return user_error(
            "cannot-stream",
            "{what} cannot stream, and this table is past the memory limit. "
            "Raise --memory-limit, or {instead}.",
            what=what,
            instead=instead,
        )

    def cannot_stream_model(self, name: str) -> FoldwiseError:
        return self.cannot_stream(
            Message("the-model", "The model {name!r}", name=name),
            Message("use-logistic-instead", "use logistic-l1 or logistic-l2"),
        )

    def map(self, work: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
        """`work(task)` for each task, in order."""
        tasks = list(tasks)
        if self.client is None:
            return map_threads(work, tasks, self.jobs)
        return counted(lambda: self._on_cluster(work, tasks, ahead=len(tasks)), len(tasks))

    def begin(
        self, work: Callable[[Any], Result], tasks: Iterable[Any], threads: int
    ) -> Callable[[], list[Result]]:
        """Hand the tasks to the helper or, if more than one thread pays, to another thread.

        What is returned gives their results in order. It takes back each task that has not been started.
        """
        tasks = list(tasks)
        aside: Callable[[Any], Result]
        if not (message := self.helper and packed(work)):
            self.stop_helper()  # With so large a table it would only take memory.
        if self.helper and message:
            aside = partial(self.helper.run, message)
        elif threads > 1:
            aside = in_callers_context(lambda task: uncounted(partial(work, task)))
        else:
            return cache(partial(map_threads, work, tasks, 1))
        handed = [self._pool(1).submit(aside, task) for task in tasks]

        def taken_back(at: int) -> Future[Result]:
            if not handed[at].cancel():
                return handed[at]
            # An error waits for its turn, so that the same one is raised whoever does the work.
            own = Future[Result]()
            try:
                own.set_result(work(tasks[at]))
            except Exception as error:
                own.set_exception(error)
            return own

        def awaited(future: Future[Result], task: Any) -> Result:
            with suppress(Declined):
                return future.result()
            return work(task)

        def results() -> list[Result]:
            return list(map(awaited, map_threads(taken_back, range(len(tasks)), threads - 1), tasks))

        return cache(results)

    def stop_helper(self) -> None:
        if self.helper:
            self.helper.stop()
        self.helper = None

    def one_pass(
        self, work: Callable[[Any], Any], tasks: Iterable[Any], sizes: Sequence[int], task_bytes: int
    ) -> Iterator[Any]:
        """Results in the tasks' order, however they finish. `sizes` are their rows.

        Threads share the memory limit, so beyond two there are only as many as tasks of that size fit in it.
        """
        self.passes += 1
        threads, total = min(self.jobs, max(self.memory_bytes // task_bytes, 2)), sum(sizes)
        self.progress.rows(self.passes, 0, total)
        for result, done in zip(self._results(work, tasks, threads), accumulate(sizes), strict=True):
            self.progress.rows(self.passes, done, total)
            yield result

    def _results(self, work: Callable[[Any], Any], tasks: Iterable[Any], threads: int) -> Iterator[Any]:
        if self.client is not None:
            return self._on_cluster(work, tasks, AHEAD_PER_THREAD * cluster.count_threads(self.client))
        if threads == 1:
            return map(work, tasks)
        pool, own = self._pool(threads), in_callers_context(work)
        futures = _started_ahead(lambda task: pool.submit(own, task), tasks, AHEAD_PER_THREAD * threads)
        return (future.result() for future in futures)

    def _on_cluster(self, work: Callable[[Any], Any], tasks: Iterable[Any], ahead: int) -> Iterator[Any]:
        for future in _started_ahead(cluster.submitter(self.client, work), tasks, ahead):
            yield cluster.result(self.client, future)

    def _pool(self, threads: int) -> ThreadPoolExecutor:
        if threads not in self.pools:
            self.pools[threads] = ThreadPoolExecutor(threads)
        return self.pools[threads]


def _started_ahead(submit: Callable[[Any], Any], tasks: Iterable[Any], ahead: int) -> Iterator[Any]:
    """Each task's future in turn. Only so many exist at once, so results that finish early cannot pile up."""
    pending: deque[Any] = deque()
    try:
        for task in tasks:
            pending.append(submit(task))
            if len(pending) >= ahead:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def running(
    scheduler: Any, jobs: int, memory_bytes: int, progress: Progress, helper: Helper | None = None
) -> Iterator[Runner]:
    with cluster.connected(scheduler) as client:
        runner = Runner(jobs, memory_bytes, progress, client, helper)
        if helper:
            # Until this returns, the tasks that queue behind it can be taken back.
            runner._pool(1).submit(helper.wait_until_ready)
        try:
            yield runner
        finally:
            runner.stop_helper()
            for pool in runner.pools.values():
                pool.shutdown(cancel_futures=True)
