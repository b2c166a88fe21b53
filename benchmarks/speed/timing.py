"""One rule for timing every side. It imports nothing of foldwise, since adelie's interpreter loads it too."""

import time

MOST_RUNS = 5
ENOUGH_SECONDS = 2.0


def timed(work, clock=time.process_time):
    """The least time of up to five runs, stopping once two seconds are spent; and the result."""
    times = []
    while len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS:
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result
