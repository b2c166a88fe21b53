"""How often the verdict's claims come true on real tables.

python -m benchmarks.verdicts [TABLE ...] [--jobs N] [--save FOLDER] [--samples N]

Each table is fitted once at the defaults, and every claim is checked on rows that the fit never saw.
With --save, each table's verdict and outcomes are kept there, and a later run goes on from them.
`subgroup` and `miscalibrated` are then checked on simulated predictions, whose faults are known.
"""

import argparse
import json
import tempfile
import time
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import foldwise as fw
from benchmarks.statistics.printing import print_table
from benchmarks.verdicts import advice, scores
from benchmarks.verdicts.tables import AUDITED


def outcomes(name, folder):
    saved = folder / f"{name}.json"
    if not saved.exists():
        warnings.simplefilter("ignore", fw.FoldwiseWarning)
        start = time.process_time()
        study, claims = advice.audit(name)
        saved.with_suffix(".txt").write_text(f"{study}\n", "utf-8")
        saved.write_text(json.dumps([(claim, bool(is_true)) for claim, is_true in claims]), "utf-8")
        print(f"{name}: {time.process_time() - start:.0f} s of CPU", flush=True)
    return json.loads(saved.read_text("utf-8"))


def simulated(samples, folder):
    saved = folder / f"simulated-{samples}.json"
    if not saved.exists():
        saved.write_text(json.dumps(list(scores.table(samples))), "utf-8")
    return json.loads(saved.read_text("utf-8"))


def rows(by_table):
    cases = defaultdict(list)
    for name, claims in by_table.items():
        for claim, is_true in claims:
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
    parser.add_argument("tables", nargs="*", default=list(AUDITED))
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--samples", type=int, default=100, help="of each simulated case; 0 leaves them out")
    asked = parser.parse_args()
    # A forked process could inherit a lock that one of polars' threads holds.
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(asked.jobs, get_context("spawn")) as pool,
    ):
        folder = asked.save or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        cases = pool.submit(simulated, asked.samples, folder) if asked.samples else None
        by_table = {name: pool.submit(outcomes, name, folder) for name in asked.tables}
        print_table("Claim", rows({name: each.result() for name, each in by_table.items()}))
        print_table("Case", cases.result() if cases else ())
