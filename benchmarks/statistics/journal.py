"""Run the cells' samples in turn until the time is up, and keep every outcome in a file as it comes."""

import json
import time
import zlib
from collections import defaultdict

import numpy as np


class Journal:
    """One line of JSON for each sample. A run goes on from those that the file already holds."""

    def __init__(self, path):
        self.path, self.samples, self.seconds = path, defaultdict(list), defaultdict(float)
        for line in path.read_text().splitlines() if path and path.exists() else ():
            self._note(**json.loads(line))

    def run(self, cells, seconds):
        """cells: name -> a function of a random generator, and the samples wanted.

        A cell that costs four times as much gets half as many samples, which makes the errors least in sum.
        """
        deadline = time.process_time() + seconds
        while (start := time.process_time()) < deadline:
            unfinished = [name for name, (_, wanted) in cells.items() if len(self.samples[name]) < wanted]
            if not unfinished:
                return
            name = min(unfinished, key=lambda name: self.seconds[name] * len(self.samples[name]))
            random = np.random.default_rng([zlib.crc32(name.encode()), len(self.samples[name])])
            outcome = {key: np.array(value, float).tolist() for key, value in cells[name][0](random).items()}
            entry = {"name": name, "seconds": time.process_time() - start, "outcome": outcome}
            self._note(**entry)
            if self.path:
                with self.path.open("a") as file:
                    print(json.dumps(entry), file=file)

    def outcomes(self, name):
        """Outcome -> its value in each sample that has it."""
        values = defaultdict(list)
        for outcome in self.samples[name]:
            for key, value in outcome.items():
                values[key].append(value)
        return {key: np.array(each) for key, each in values.items()}

    def _note(self, name, seconds, outcome):
        self.samples[name].append(outcome)
        self.seconds[name] += seconds
