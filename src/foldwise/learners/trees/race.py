"""Which forests grow on after each stage. It reads only their held-out losses."""

import numpy as np

from foldwise.core.arrays import Floats

# A loss that falls by less than this share has settled.
LEAST_GAIN = 0.001
# Where classes are all but parted, the loss falls by a large share of next to nothing without end. So there a
# loss under this share of the constant's counts as that much.
SMALL_LOSS = 0.1
# Whatever would need this many more stages like the last one to catch up has lost.
STAGES_BEHIND = 3
# In the first stages the plain forest is still too near the constant to add to the mean.
FEWEST_STAGES = 3


class Race:
    """losses: (2,) of the models from which the mending forest and the plain one start.

    to_beat: that of the best other readable model.
    """

    def __init__(self, losses: Floats, to_beat: float, has_classes: bool) -> None:
        self.growing = [1, 0]
        self._last, self._of_mean = losses, [float(losses.min())]
        self._to_beat = min(to_beat, float(losses.min()))
        self._least = SMALL_LOSS * losses[1] if has_classes else 0.0

    def record(self, losses: Floats, share: float, of_mean: float) -> None:
        """After a stage: each forest's loss, the mending one's share in their mean, and the mean's loss."""
        before, now = np.append(self._last, self._of_mean[-1]), np.append(losses, of_mean)
        in_reach = now - STAGES_BEHIND * (before - now)
        self._last, self._of_mean = losses, [*self._of_mean, of_mean]
        is_done = len(self._of_mean) > FEWEST_STAGES and not self._gains(self._of_mean[-3], of_mean)
        if is_done or in_reach.min() > self._to_beat:
            self.growing = []
        has_lost = (np.array([share, 1 - share]) == 0) & (in_reach[:2] > losses.min())
        self.growing = [at for at in self.growing if self._gains(before[at], now[at]) and not has_lost[at]]

    def _gains(self, before: float, now: float) -> bool:
        return before - now > LEAST_GAIN * max(before, self._least)
