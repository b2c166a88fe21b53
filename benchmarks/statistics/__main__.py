"""Print the tables of docs/statistics.md that need whole runs of `fit`.

python -m benchmarks.statistics [--samples N] [--only PART OF A CELL'S NAME] [--quick] [TABLE ...]

The real tables come from the folder that FOLDWISE_DATA names, and are left out without it.
"""

import argparse
import warnings

import numpy as np

import foldwise as fw
from benchmarks.statistics import cells, default_fits, learning
from benchmarks.statistics.printing import print_table

# A replication of the learning curve costs as much as this many of the others.
LEARNING_COST = 20
QUICK_SAMPLES, QUICK_ROWS = 8, 1000
# Table -> its title, one replication, its cells, and how many samples a cell has unless that is given.
TABLES = {
    "numbers": ("Regression", cells.with_signal, cells.NUMBERS, 500),
    "classes": ("Two classes", cells.with_signal, cells.CLASSES, 500),
    "noise": ("Pure noise", cells.on_noise, cells.NOISES, 500),
    "time": ("Clean rows, with --time", cells.in_time, cells.TIMED, 500),
    "populations": ("Real populations", default_fits.judged, default_fits.POPULATIONS, 300),
    "series": ("Series, with --time", default_fits.judged, default_fits.SERIES, 300),
    "weights": ("Lognormal weights", default_fits.judged, default_fits.WEIGHTS, 300),
    "many-classes": ("Many classes", default_fits.judged, default_fits.MANY_CLASSES, 300),
    "losses": ("Counts and costs", default_fits.judged, default_fits.LOSSES, 300),
}


def shown(key, values):
    if values.ndim == 2:
        return f"{100 * values[:, 0].mean():.1f} ({np.nanmedian(values[:, 1]):.3f})"
    error = values.std() / np.sqrt(max(len(values) - 1, 1))
    if key.endswith("AUC"):
        return f"{values.mean():+.4f} ± {error:.4f}"
    return f"{values.mean():.3f} ± {error:.3f}" if key.endswith("slope") else f"{100 * values.mean():.1f}"


def simulated(once, cases, samples):
    for name, cell in cases.items():
        outcomes = cells.replicate(once, cell, name, samples)
        yield name, {key: shown(key, values) for key, values in outcomes.items()}


def projections(cases, samples):
    for name, cell in cases.items():
        outcomes = cells.replicate(learning.projected, cell, name, max(samples // LEARNING_COST, 2))
        for times in learning.MULTIPLES:
            shares = {key: f"{100 * share:.1f}" for key, share in learning.judged(outcomes, times).items()}
            counts = {"rows": f"{cell[2]} x {times}", "curves": str(len(outcomes[f"gain {times}"]))}
            yield name, counts | shares


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help=f"any of: {', '.join(TABLES)}, learning")
    parser.add_argument("--samples", type=int)
    parser.add_argument("--only", action="append")
    parser.add_argument("--quick", action="store_true", help="few samples of the cells of 1,000 rows")
    asked = parser.parse_args()

    def chosen(cases):
        return {
            name: cell for name, cell in cases.items() if any(part in name for part in asked.only or [""])
        }

    warnings.simplefilter("ignore", fw.FoldwiseWarning)
    print("Coverage in % (median width); findings in % of the tables; AUC as its bias ± standard error.")
    for table in asked.tables or [*TABLES, *([] if asked.quick else ["learning"])]:
        if table == "learning":
            print_table("Learning curve, in %", projections(chosen(learning.tables()), asked.samples or 500))
            continue
        title, once, cases, usual = TABLES[table]
        if asked.quick:
            cases, usual = (
                {name: cell for name, cell in cases.items() if cell[1] == QUICK_ROWS},
                QUICK_SAMPLES,
            )
        samples = asked.samples or usual
        print_table(f"{title}, {samples} samples", simulated(once, chosen(cases), samples))


if __name__ == "__main__":
    main()
