"""Print the tables of docs/coverage.md that need whole runs of `fit`.

python -m benchmarks.statistics [TABLE ...] [--samples N] [--only PART OF A NAME] [--minutes M] [--save FILE]

Without --minutes it takes about a day. `--quick` is `--minutes 9`. The real tables come from the folder that
FOLDWISE_DATA names, and are left out without it.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import foldwise as fw
from benchmarks.statistics import cells, default_fits
from benchmarks.statistics.journal import Journal
from benchmarks.statistics.printing import print_table

SAMPLES, QUICK_MINUTES = 300, 9


def of_cases(once, cases):
    return {name: partial(lambda case, random: once(random, *case), case) for name, case in cases.items()}


def shown(key, values):
    """The mean and its standard error. Of an interval's outcome, the first part says whether it held."""
    values = values[:, 0] if values.ndim == 2 else values
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return ""
    mean, error = values.mean(), values.std(ddof=1) / np.sqrt(len(values))
    if key.endswith(("AUC", "slope", "ratio")):
        return f"{mean:.3f} ± {error:.3f}"
    if np.isin(values, (0, 1)).all() and not key.endswith("fresh"):
        return f"{values.sum():.0f}/{len(values)}"
    return f"{100 * mean:.1f} ± {100 * error:.1f}"


def means(outcomes):
    for name, found in outcomes.items():
        yield name, {key: shown(key, values) for key, values in found.items()}


# Table -> its title and its cells.
TABLES = {
    "populations": ("Real populations", default_fits.POPULATIONS),
    "series": ("Series, with --time", default_fits.SERIES),
    "weights": ("Lognormal weights", default_fits.WEIGHTS),
    "many-classes": ("Many classes", default_fits.MANY_CLASSES),
    "losses": ("Counts and costs", default_fits.LOSSES),
    "probabilities": ("Probabilities", default_fits.PROBABILITIES),
    "numbers": ("Lines, regression", of_cases(cells.with_signal, cells.NUMBERS)),
    "classes": ("Lines, two classes", of_cases(cells.with_signal, cells.CLASSES)),
    "noise": ("Lines, pure noise", of_cases(cells.on_noise, cells.NOISES)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"any of: {', '.join(TABLES)}")
    parser.add_argument("--samples", type=int, default=SAMPLES, help="the most samples of a cell")
    parser.add_argument("--only", action="append")
    parser.add_argument("--minutes", type=float, default=np.inf, help="stop after this much CPU time")
    parser.add_argument("--quick", dest="minutes", action="store_const", const=QUICK_MINUTES)
    parser.add_argument("--save", type=Path, help="add each sample to this file, and go on from those in it")
    asked = parser.parse_args()
    chosen = {
        name: (cell, asked.samples)
        for table in asked.tables
        for name, cell in TABLES[table][1].items()
        if any(part in name for part in asked.only or [""])
    }
    warnings.simplefilter("ignore", fw.FoldwiseWarning)
    journal = Journal(asked.save)
    journal.run(chosen, 60 * asked.minutes)
    print(
        "Samples that covered or raised a finding, of all; or a mean, in % for shares, ± its standard error."
    )
    for title, names in (TABLES[table] for table in asked.tables):
        outcomes = {
            name: journal.outcomes(name) for name in names if name in chosen and journal.samples[name]
        }
        print_table(title, means(outcomes))


if __name__ == "__main__":
    main()
