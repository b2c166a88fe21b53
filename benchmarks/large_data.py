"""Time, memory and traffic of streamed fits, here and on Dask workers. Prints Markdown.

python -m benchmarks.large_data [ROWS]

The default of 20,000,000 rows needs 11 GB of scratch space, and 9 GB of memory for polars to load the file.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from foldwise.core.runner import Progress
from foldwise.study.plan import Plan

N_COLUMNS, N_SIGNALS, WRITE_ROWS, WARM_UP_ROWS = 50, 10, 250_000, 30_000
OPTIONS = {"degree": 1, "folds": 10, "memory_limit": "200MB"}
SQUARED = {"target": "y", "drop": "label,count", "models": "lasso,ridge"}
LOGISTIC = {"target": "label", "drop": "y,count", "models": "logistic-l2"}
POISSON = {"target": "count", "drop": "y,label", "models": "ridge", "loss": "poisson"}
ADDITIVE = SQUARED | {"models": "additive", "degree": None}
START_SECONDS = 60


def write_table(path, n_rows):
    """Independent normal columns, which do not compress, with a number, a class and a count to fit."""
    # Imported here, so that it does not add to the memory of the measured processes.
    from pyarrow.parquet import ParquetWriter

    random = np.random.default_rng(0)
    coef = random.standard_normal(N_SIGNALS)

    def batch(size):
        X = random.standard_normal((N_COLUMNS, size))
        signal = coef @ X[:N_SIGNALS]
        targets = {
            "y": signal + 3 * random.standard_normal(size),
            "label": (signal / 2 + random.logistic(size=size) > 0).astype(np.int8),
            "count": random.poisson(np.exp(signal / 5)).astype(np.int16),
        }
        return pl.DataFrame({f"x{j}": column for j, column in enumerate(X)} | targets).to_arrow()

    with ParquetWriter(path, batch(1).schema, compression="zstd", use_dictionary=False) as writer:
        for start in range(0, n_rows, WRITE_ROWS):
            writer.write_table(batch(min(WRITE_ROWS, n_rows - start)))


@contextmanager
def local_cluster(folder, n_workers):
    """A scheduler and single-thread workers on loopback. Gives its address, and the workers' processes."""
    from distributed import Client

    contact, started = Path(tempfile.mkdtemp(dir=folder)) / "scheduler.json", []
    one_thread = dict.fromkeys(["POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1")
    # Dask serves its health pages at the dashboard's address even without a dashboard.
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *common, "--scheduler-file", str(contact)]
        environment = os.environ | one_thread | {"DASK_TEMPORARY_DIRECTORY": str(contact.parent)}
        started.append(psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(n_workers):
            start("worker", "--nthreads", "1", "--no-nanny")
        deadline = time.monotonic() + START_SECONDS
        while not (contact.exists() and contact.read_text().rstrip().endswith("}")):
            if time.monotonic() > deadline:
                raise TimeoutError("The scheduler did not start.")
            time.sleep(0.05)
        address = json.loads(contact.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(n_workers, timeout=START_SECONDS)
        yield address, started[1:]
    finally:
        for process in started:
            if process.poll() is None:
                process.kill()
                process.wait()


class Passes(Progress):
    count = 0

    def rows(self, pass_number, done, total):
        self.count = pass_number


def fit(path, options):
    from foldwise.study.fit import run

    passes = Passes()
    run(path, Plan.of(OPTIONS | options), passes)
    return {"passes": passes.count}


def load(path):
    pl.read_parquet(path)


def scan(path):
    pl.scan_parquet(path).sum().collect(engine="streaming")


def busy_seconds():
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def measured(work, *arguments, helpers=()):
    """`others` is the mean number of cores that were busy with anything else: near 0 in a quiet run."""

    def clocks():
        helping = [sum(helper.cpu_times()[:2]) for helper in helpers]
        return np.array([time.perf_counter(), busy_seconds(), time.process_time(), *helping])

    before = clocks()
    found = work(*arguments) or {}
    wall, busy, cpu, *helping = clocks() - before
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    others = max(busy - cpu - sum(helping), 0) / wall
    return found | {"wall": wall, "cpu": cpu, "worker_cpu": helping, "peak": peak, "others": others}


def on_workers(path, warm_up, n_workers):
    from distributed import Client, get_task_stream

    sent = {}

    class Counting(Client):
        def submit(self, call, *payloads, key):
            sent[key] = sum(map(len, payloads))
            return super().submit(call, *payloads, key=key)

    with local_cluster(path.parent, n_workers) as (address, workers), Counting(address) as client:
        options = SQUARED | {"scheduler": client, "diagnose": False}
        fit(warm_up, options)
        with get_task_stream(client) as stream:
            found = measured(fit, path, options, helpers=workers)
        address_of = {pid: worker for worker, pid in client.run(os.getpid).items()}
    to_worker, from_worker = Counter(), Counter()
    for task in stream.data:
        to_worker[task["worker"]] += sent[task["key"]]
        from_worker[task["worker"]] += task["nbytes"]
    return found | {
        "tasks": len(stream.data),
        "to": [to_worker[address_of[worker.pid]] for worker in workers],
        "from": [from_worker[address_of[worker.pid]] for worker in workers],
    }


def apart(work, *arguments):
    """In a process of its own, so that the peak of memory is its own too."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def line(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    line(*cells)
    line("---", *["--:"] * (len(cells) - 1))


def report_local(paths, sizes):
    tenth, quarter, full = sizes
    heading("Job", "Rows", "Wall s", "CPU s", "Peak MB", "Passes", "Cores busy elsewhere")

    def row(job, n_rows, work, *options):
        got = apart(measured, work, paths[n_rows], *options)
        times = (f"{got[name]:.1f}" for name in ("wall", "cpu"))
        line(
            job,
            f"{n_rows:,}",
            *times,
            f"{got['peak'] / 1e6:,.0f}",
            got.get("passes", 1),
            f"{got['others']:.1f}",
        )
        return got

    fits = {n_rows: row("Lasso and ridge", n_rows, fit, SQUARED) for n_rows in sizes}
    reads = {
        "read_parquet": row("polars `read_parquet`", full, load),
        "streamed sum": row("polars streamed sum", full, scan),
    }
    row("Logistic, L2", quarter, fit, LOGISTIC)
    row("Poisson, ridge", tenth, fit, POISSON)
    row("Additive", tenth, fit, ADDITIVE)

    heading("Ratio", "Wall", "CPU")
    for name, read in reads.items():
        line(f"Fit over polars {name}", *(f"{fits[full][t] / read[t]:.1f}x" for t in ("wall", "cpu")))
    for fewer, more in ((tenth, quarter), (quarter, full)):
        slopes = ((fits[more][t] - fits[fewer][t]) / (more - fewer) * 1e6 for t in ("wall", "cpu"))
        line(f"Seconds for each further million rows, {fewer:,} to {more:,}", *(f"{s:.2f}" for s in slopes))
    print(
        f"\nThe peak at {full:,} rows is {fits[full]['peak'] / fits[tenth]['peak']:.2f}x that at {tenth:,}."
    )


def report_cluster(path, n_rows, warm_up):
    columns = ("Wall s", "Client CPU s", "CPU s of each", "MB to each", "MB from each", "Tasks")
    heading(f"Workers, {n_rows:,} rows", *columns, "Cores busy elsewhere")
    for n_workers in (1, 2):
        got = apart(on_workers, path, warm_up, n_workers)
        each = (
            ", ".join(f"{value / unit:.1f}" for value in got[name])
            for name, unit in (("worker_cpu", 1), ("to", 1e6), ("from", 1e6))
        )
        line(
            n_workers, f"{got['wall']:.1f}", f"{got['cpu']:.1f}", *each, got["tasks"], f"{got['others']:.1f}"
        )


def main(n_rows=20_000_000):
    sizes = (n_rows // 10, n_rows // 4, n_rows)
    with tempfile.TemporaryDirectory() as folder:
        paths = {size: Path(folder) / f"{size}.parquet" for size in (WARM_UP_ROWS, *sizes)}
        for size, path in paths.items():
            apart(write_table, path, size)
        # Compiles the kernels, unless that is already done.
        for options in (SQUARED, LOGISTIC, POISSON, ADDITIVE):
            apart(fit, paths[WARM_UP_ROWS], options | {"memory_limit": "10MB"})
        size = paths[n_rows].stat().st_size / 1e9
        print(f"{n_rows:,} rows of {N_COLUMNS} inputs are {size:.1f} GB of Parquet. Cores: {os.cpu_count()}.")
        report_local(paths, sizes)
        report_cluster(paths[sizes[1]], sizes[1], paths[WARM_UP_ROWS])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
