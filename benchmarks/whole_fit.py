"""What a user waits for: a whole `foldwise fit` process, against a plain pandas and scikit-learn script.

python -m benchmarks.whole_fit [ROUNDS]

The two take turns, and each figure is the median of the rounds. Nothing else should run meanwhile.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.processes import Cost, fit, measure
from benchmarks.tables import data_folder
from foldwise.cli.fitting import DEMO_TARGET, demo_table

SCRIPT = Path(__file__).with_name("plain_script.py")
ROUNDS = 3


def row(name: str, ours: list[Cost], theirs: list[Cost]) -> str:
    own, other = (median(each.wall for each in costs) for costs in (ours, theirs))
    own_cpu, other_cpu = (median(each.cpu for each in costs) for costs in (ours, theirs))
    return f"| {name} | {own:.1f} s | {other:.1f} s | {own / other:.2f}x | {own_cpu / other_cpu:.2f}x |"


def main(folder: Path, rounds: int) -> None:
    (demo := folder / "diabetes.csv").write_bytes(demo_table())
    tables = {
        "The demo (nested CV)": (demo, DEMO_TARGET),
        "Telco": (data_folder() / "Telco-Customer-Churn.csv", "Churn", "customerID"),
        "Ames": (data_folder() / "AmesHousing.txt", "SalePrice", "Order", "PID"),
    }
    # An empty cache of compiled solvers is what an install leaves.
    cache = {"NUMBA_CACHE_DIR": str(folder / "compiled")}
    first = fit(demo, DEMO_TARGET, cache)
    print("| Table | foldwise | Against | Ratio | Ratio of CPU time |\n|---|---|---|---|---|")
    warm = {}
    for name, (path, target, *ids) in tables.items():
        if path != demo:
            fit(path, target, cache)
        turns = [(fit(path, target, cache), measure(SCRIPT, path, target, *ids)) for _ in range(rounds)]
        warm[path], script = map(list, zip(*turns, strict=True))
        print(row(f"{name}, against the script", warm[path], script), flush=True)
    print(row("The first demo after an install, against a later one", [first], warm[demo]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else ROUNDS)
