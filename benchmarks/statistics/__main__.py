"""Print the tables of docs/statistics.md.

python -m benchmarks.statistics [REPLICATIONS] [numbers] [classes] [noise] [time] [learning]
"""

import sys
import warnings

import numpy as np

import foldwise as fw
from benchmarks.statistics import cells, learning

# A replication of the learning curve costs as much as this many of the others.
LEARNING_COST = 20
PARTS = {
    "numbers": ("Regression", cells.with_signal, cells.NUMBERS),
    "classes": ("Two classes", cells.with_signal, cells.CLASSES),
    "noise": ("Pure noise", cells.on_noise, cells.NOISES),
    "time": ("Clean rows, with --time", cells.in_time, cells.TIMED),
}


def shown(key, values):
    if values.ndim == 2:
        return f"{100 * values[:, 0].mean():.1f} ({np.nanmedian(values[:, 1]):.3f})"
    if key.endswith("AUC"):
        return f"{values.mean():+.4f} ± {values.std(ddof=1) / np.sqrt(len(values)):.4f}"
    return f"{100 * values.mean():.1f}"


def simulated(once, cases, replications):
    for name, cell in cases.items():
        outcomes = cells.replicate(once, cell, name, replications)
        yield name, {key: shown(key, values) for key, values in outcomes.items()}


def projections(replications):
    for name, cell in learning.tables().items():
        outcomes = cells.replicate(learning.projected, cell, name, max(replications // LEARNING_COST, 2))
        for times in learning.MULTIPLES:
            shares = {key: f"{100 * share:.1f}" for key, share in learning.judged(outcomes, times).items()}
            counts = {"rows": f"{cell[2]} x {times}", "curves": str(len(outcomes[f"gain {times}"]))}
            yield name, counts | shares


def print_table(title, rows):
    header = None
    for name, row in rows:
        if header != (header := list(row)):
            print(f"\n| {title} | {' | '.join(header)} |\n{'|---' * (len(header) + 1)}|")
        print(f"| {name} | {' | '.join(row.values())} |", flush=True)


def main(replications=500, *parts):
    warnings.simplefilter("ignore", fw.FoldwiseWarning)
    print("Coverage in % (median width); findings in % of the tables; AUC as its bias ± standard error.")
    for part in parts or (*PARTS, "learning"):
        if part == "learning":
            print_table("Learning curve, in %", projections(int(replications)))
        else:
            title, once, cases = PARTS[part]
            print_table(title, simulated(once, cases, int(replications)))


if __name__ == "__main__":
    main(*sys.argv[1:])
