"""How often the verdict's claims come true on real tables.

python -m benchmarks.verdicts [TABLE ...] [--save FOLDER] [--samples N]

Each table is fitted once at the defaults, and every claim is checked on rows that the fit never saw.
With --save, each table's verdict and outcomes are kept there, and a later run goes on from them.
`subgroup` and `miscalibrated` are then checked on simulated predictions, whose faults are known.
"""

import argparse
import json
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import foldwise as fw
from benchmarks.statistics.printing import print_table
from benchmarks.tables import TABLES
from benchmarks.verdicts import advice, scores

# The others are too small to cut in three, or take minutes.
LEFT_OUT = ("hitters", "auto", "prostate", "penguins", "riboflavin", "leaves", "splice", "amazon")


def outcomes(name, folder):
    saved = folder / f"{name}.json"
    if not saved.exists():
        study, claims = advice.audit(name)
        saved.with_suffix(".txt").write_text(f"{study}\n", "utf-8")
        saved.write_text(json.dumps([(claim, bool(is_true)) for claim, is_true in claims]), "utf-8")
    return json.loads(saved.read_text("utf-8"))


def rows(names, folder):
    cases = defaultdict(list)
    for name in names:
        for claim, is_true in outcomes(name, folder):
            cases[claim].append((name, is_true))
    for claim, found in sorted(cases.items()):
        false = [name for name, is_true in found if not is_true]
        yield (
            claim,
            {
                "True": f"{len(found) - len(false)} of {len(found)}",
                "False on": ", ".join(dict.fromkeys(false)),
            },
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=[name for name in TABLES if name not in LEFT_OUT])
    parser.add_argument("--save", type=Path)
    parser.add_argument("--samples", type=int, default=100, help="of each simulated case; 0 leaves them out")
    asked = parser.parse_args()
    warnings.simplefilter("ignore", fw.FoldwiseWarning)
    with tempfile.TemporaryDirectory() as scratch:
        folder = asked.save or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        print_table("Claim", rows(asked.tables, folder))
    if asked.samples:
        scores.print_audit(asked.samples)


if __name__ == "__main__":
    main()
