"""Print Markdown tables of foldwise's speed and accuracy beside its peers'.

RSCRIPT names an Rscript with glmnet, if that on PATH has none; ADELIE_PYTHON, a Python with adelie;
FOLDWISE_DATA, the folder of real tables.
"""

import argparse
import warnings
from itertools import chain

from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.speed.runner import COLUMNS, THREAD_COLUMNS, THREADED, peer_rows, thread_row
from benchmarks.speed.workloads import WORKLOADS
from foldwise.core.errors import suggestion

NAMES = [*WORKLOADS, "threads"]


def print_table(columns, rows):
    for row in chain([columns, ["---"] * len(columns)], rows):
        print("|", " | ".join([*row, *[""] * (len(columns) - len(row))]), "|", flush=True)
    print()


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="shrink the synthetic problems by this factor"
    )
    parser.add_argument("--all-peers", action="store_true", help="also run the peers known to be slower")
    parser.add_argument("--times-only", action="store_true", help="leave out the slow checks of accuracy")
    options = parser.parse_args()
    names = options.names or NAMES
    for name in set(names) - set(NAMES):
        parser.error(f"There is no workload {name!r}. {suggestion(name, NAMES)}")
    # A loose answer shows in the gap, and foldwise's own doubts beside its time.
    warnings.simplefilter("ignore")
    kernels = {str(pool.get("architecture")) for pool in threadpool_info() if pool["user_api"] == "blas"}
    print(f"BLAS kernels: {', '.join(sorted(kernels))}\n")
    with threadpool_limits(1):
        if with_peers := [name for name in names if name in WORKLOADS]:
            settings = options.scale, options.all_peers, not options.times_only
            rows = (row for name in with_peers for row in peer_rows(name, *settings))
            print_table(COLUMNS, rows)
        if "threads" in names:
            print_table(THREAD_COLUMNS, (thread_row(name, options.scale) for name in THREADED))


if __name__ == "__main__":
    main()
