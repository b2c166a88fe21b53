"""The one way to compile a scalar loop, and to keep the compiled code between runs.

numba renews its cache only when a kernel's own file changes. So a kernel uses no kernel, and no constant, of
another module.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
REORDERED = {"reassoc", "contract"}


def kernel(function: Function) -> Function:
    """Compile with sums free to be reordered and fused, so that loops vectorise. NaN and inf keep working."""
    return _compile(function, REORDERED)


def subkernel(function: Function) -> Function:
    """For a part that only kernels call. It compiles faster, since it gets no entry from Python."""
    return cast(Function, register_jitable(error_model="numpy", fastmath=REORDERED)(function))


def exact_kernel(function: Function) -> Function:
    """Compile with every rounding as written, for compensated arithmetic."""
    return _compile(function, set())


def _compile(function: Function, fastmath: set[str]) -> Function:
    jit = partial(numba.njit, nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True)
    try:
        return cast(Function, jit(function, cache=True))
    except RuntimeError:  # There is no writable folder for a cache, as in a read-only install.
        return cast(Function, jit(function))
