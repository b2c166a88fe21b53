"""What a user waits for: a whole `foldwise fit` process, against a script that fits CatBoost once.

python -m benchmarks.whole_fit [--rounds N] [--release FOLDER]

--release is the `src` folder of another version, to time beside this one. The two sides take turns, and each
figure is the median of the rounds. Nothing else should run meanwhile. It needs `pip install catboost`.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import polars as pl

from benchmarks.processes import Cost, fit, in_turns, measure
from benchmarks.tables import TABLES, data_folder
from foldwise.cli.fitting import DEMO_TARGET, demo_table

SCRIPT = Path(__file__).with_name("catboost_script.py")
# Every table of that size is timed, but for two on which CatBoost takes minutes.
FEWEST_ROWS, MOST_ROWS, LEFT_OUT = 300, 8_000, ("leaves", "splice")


def compared(name: str, ours: Callable[[], Cost], theirs: Callable[[], Cost], rounds: int) -> float:
    own, other = in_turns(ours, theirs, rounds)
    print(f"| {name} | {own:.1f} s | {other:.1f} s | {own / other:.2f} |", flush=True)
    return own / other


def against_catboost(folder: Path, rounds: int) -> None:
    print("| Table | foldwise | CatBoost | Ratio |\n|---|--:|--:|--:|")
    ratios = []
    for name, table in TABLES.items():
        path, target, frame = folder / f"{name}.csv", table.target, table.frame()
        if name in LEFT_OUT or not FEWEST_ROWS <= frame.height <= MOST_ROWS:
            continue
        # CatBoost would take a date as a category of many levels, and be slowed by it.
        frame.drop(pl.selectors.temporal()).write_csv(path)
        ratios.append(
            compared(name, partial(fit, path, target), partial(measure, SCRIPT, path, target), rounds)
        )
    print(f"| Geometric mean | | | {geometric_mean(ratios):.2f} |\n")


def against_release(demo: Path, release: Path, rounds: int) -> None:
    print("| Table | foldwise | The release | Ratio |\n|---|--:|--:|--:|")
    tables = {name: (data_folder() / TABLES[name].file, TABLES[name].target) for name in ("telco", "ames")}
    for name, table in {"demo": (demo, DEMO_TARGET), **tables}.items():
        sides = partial(fit, *table), partial(fit, *table, settings={"PYTHONPATH": str(release)})
        for warm_up in sides:
            warm_up()
        compared(name, *sides, rounds)


def first_run(demo: Path) -> None:
    """An empty cache of compiled solvers is what an install leaves."""
    with tempfile.TemporaryDirectory() as cache:
        first, warm = (fit(demo, DEMO_TARGET, settings={"NUMBA_CACHE_DIR": cache}).wall for _ in range(2))
    print(f"\nThe demo takes {first:.1f} s on its first run, and {warm:.1f} s after that.")


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--release", type=Path)
    options = parser.parse_args()
    (demo := folder / "diabetes.csv").write_bytes(demo_table())
    against_catboost(folder, options.rounds)
    if options.release:
        against_release(demo, options.release, options.rounds)
    first_run(demo)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
