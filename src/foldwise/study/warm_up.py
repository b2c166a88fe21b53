"""Make a helper process ready for its share of the fits."""

from contextlib import suppress
from typing import Any

import numpy as np
from numba.core import event

import foldwise.study.evaluate.testing  # noqa: F401
from foldwise.core.helper import Declined
from foldwise.core.threads import one_blas_thread
from foldwise.learners.additive.terms import ShapedTerms


class _NoCompiling(event.Listener):  # type: ignore[misc]
    """Two processes that write numba's cache at once could mix up its files, so only the command does."""

    def on_start(self, _: Any) -> None:
        raise Declined

    def on_end(self, _: Any) -> None: ...


def warm_up() -> None:
    one_blas_thread()  # The limit holds from here on.
    event.register("numba:compile", _NoCompiling())
    # numba takes long over the first kernel that it loads.
    with suppress(Declined):
        ShapedTerms([]).shapes.effects(np.ones((1, 1)))
